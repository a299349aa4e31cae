"""The command's stages on rows that are in memory."""

from dataclasses import replace

import numpy as np

from noisyor import __version__
from noisyor.errors import require
from noisyor.network.documents import Documents
from noisyor.network.unobserved import check_leaves
from noisyor.pipeline.config.settings import Config
from noisyor.preprocessing.graph.build import build_network, check_graph, user_network
from noisyor.preprocessing.graph.user_network import UserNetwork
from noisyor.preprocessing.in_memory import hold_shards
from noisyor.preprocessing.prepare import warn_if_unspaced
from noisyor.preprocessing.reading.tables import check_names
from noisyor.preprocessing.vocabulary import (
    Vocabulary,
    choose_vocabulary,
    count_words,
    merge_counts,
)
from noisyor.progress import Progress
from noisyor.topics.inputs import Table, Texts
from noisyor.topics.model import TopicModel
from noisyor.training.recipe import learn
from noisyor.training.replay import draw_replay


def fit_model(
    rows: Texts | Table, config: Config, given: UserNetwork | None, progress: Progress
) -> TopicModel:
    facts: dict[str, object] = {"noisyor_version": __version__, "preset": config.preset}
    if isinstance(rows, Texts):
        require(given is None, "A given network needs a table with named columns, not texts.")
        vocabulary, documents = _from_texts(rows, config, progress)
    else:
        require(
            given is None or rows.names, "A given network needs named columns; pass a DataFrame."
        )
        vocabulary, documents = _from_table(rows)
        facts |= {"named_columns": rows.names is not None, "unobserved": config.data.unobserved}
    facts["documents"] = len(documents)
    shards = hold_shards(documents, vocabulary, config.split_seed)
    if given is None:
        check_graph(config.graph, vocabulary, len(documents))
        start = build_network(shards, config.graph, config.seed, progress)
    else:
        start, _, facts["topic_names"] = user_network(
            given, shards, config.train.search.rounds > 0, progress
        )
        check_leaves(start.structure, documents, vocabulary.words)
    how = (config.train, config.seed, config.engine, config.threads)
    network = learn(start, shards.train, *how, progress=progress, keep_topics=given is not None)
    return TopicModel(network, vocabulary, shards.frequencies, facts)


def continue_model(
    earlier: TopicModel, documents: Documents, config: Config, progress: Progress
) -> TopicModel:
    require(len(documents), "There are no rows to learn from; pass at least one.")
    shards = hold_shards(documents, earlier.encoder, config.split_seed)
    replay = draw_replay(earlier.network_, earlier.n_documents, config.seed)
    how = (config.train, config.seed, config.engine, config.threads)
    network = learn(earlier.network_, shards.train, *how, replay, progress)
    return earlier.continued(network, shards.frequencies, {"documents": len(documents)})


def _from_texts(texts: Texts, config: Config, progress: Progress) -> tuple[Vocabulary, Documents]:
    n_rows, settings = len(texts.values), config.text
    require(n_rows >= 2, f"Training needs at least 2 documents, and there are {n_rows}.")
    counts = merge_counts(count_words(batch, settings.tokenizer) for batch in texts.batches())
    vocabulary = choose_vocabulary(counts, n_rows, settings)
    warn_if_unspaced(vocabulary, progress)
    documents = Documents.concatenate([vocabulary.encode(batch) for batch in texts.batches()])
    return vocabulary, replace(documents, ids=np.arange(n_rows))


def _from_table(table: Table) -> tuple[Vocabulary, Documents]:
    shape = table.present.shape
    for count, what in zip(shape, ("sample(s)", "feature(s)"), strict=True):
        require(
            count >= 2, f"X has {count} {what} (shape={shape}) while a minimum of 2 is required."
        )
    check_names(table.names or ())
    words = table.names or tuple(map(str, range(shape[1])))
    return Vocabulary("table", words, None), table.documents
