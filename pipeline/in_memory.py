"""The command's stages on rows that are in memory."""

from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from noisyor import __version__
from noisyor.errors import require
from noisyor.evaluation.figures import topic_figures
from noisyor.inference.engines import EngineChoice
from noisyor.network.documents import Documents
from noisyor.network.network import Network
from noisyor.network.unobserved import check_leaves
from noisyor.pipeline.config.settings import Config
from noisyor.preprocessing.bags import merge_counts, tokenise
from noisyor.preprocessing.graph.build import build_graph, check_graph, user_network
from noisyor.preprocessing.graph.user_network import UserNetwork
from noisyor.preprocessing.in_memory import hold_shards
from noisyor.preprocessing.prepare import warn_if_long, warn_if_unspaced
from noisyor.preprocessing.reading.tables import check_names
from noisyor.preprocessing.shuffle import shuffled_positions
from noisyor.preprocessing.standard.rules import Rules
from noisyor.preprocessing.text_settings import TextSettings
from noisyor.preprocessing.vocabulary import Vocabulary, choose_vocabulary
from noisyor.progress import Progress
from noisyor.threads import Threads
from noisyor.topics.inputs import Table, Texts
from noisyor.topics.model import TopicModel
from noisyor.training.callbacks import ProgressBars
from noisyor.training.fit import fit
from noisyor.training.ownership import Sharded
from noisyor.training.replay import WithReplay
from noisyor.training.search.settings import EDGES_ONLY, Freedom


def fit_model(
    rows: Texts | Table, config: Config, own: UserNetwork | None, progress: Progress
) -> TopicModel:
    facts: dict[str, object] = {
        "noisyor_version": __version__,
        "preset": config.preset,
        "seed": config.seed,
    }
    if isinstance(rows, Texts):
        require(own is None, "A given network needs a table with named columns, not texts.")
        vocabulary, documents = _from_texts(rows, config, progress)
    else:
        require(own is None or rows.names, "A given network needs named columns; pass a DataFrame.")
        vocabulary, documents = _from_table(rows)
        facts |= {"named_columns": rows.names is not None, "unobserved": config.data.unobserved}
    facts["documents"] = len(documents)
    shards = hold_shards(documents, vocabulary, config.split_seed)
    if own is None:
        check_graph(config.graph, vocabulary, len(documents))
        threads = Threads(config.threads)
        start, starts = build_graph(shards, config.graph, config.seed, progress, threads)
        freedom = Freedom.of(config.graph, isinstance(rows, Texts))
        network = _fit(shards.train, start, config, freedom, progress)
        facts |= topic_figures(network, shards, starts)
    else:
        start, _, facts["topic_names"] = user_network(
            own, shards, config.train.search.rounds > 0, progress
        )
        check_leaves(start.structure, documents, vocabulary.words)
        network = _fit(shards.train, start, config, EDGES_ONLY, progress)
    return TopicModel(network, vocabulary, shards.frequencies, facts)


def continue_model(
    earlier: TopicModel, documents: Documents, config: Config, progress: Progress
) -> TopicModel:
    require(len(documents), "There are no rows to learn from; pass at least one.")
    shards = hold_shards(documents, earlier.encoder, config.split_seed)
    corpus = WithReplay(shards.train, earlier.network_, earlier.n_documents, config.seed)
    network = _fit(corpus, earlier.network_, config, EDGES_ONLY, progress)
    return earlier.continued(network, shards.frequencies, {"documents": len(documents)})


def _fit(
    corpus: Sharded, start: Network, config: Config, freedom: Freedom, progress: Progress
) -> Network:
    engine, bars = (
        EngineChoice(config.engine, config.threads),
        [ProgressBars(progress, config.train)],
    )
    return fit(
        corpus,
        start,
        config.train,
        config.seed,
        engine,
        freedom=freedom,
        callbacks=bars,
        progress=progress,
    )


def _from_texts(texts: Texts, config: Config, progress: Progress) -> tuple[Vocabulary, Documents]:
    n_rows, settings = len(texts.values), config.text
    require(n_rows >= 2, f"Training needs at least 2 documents, and there are {n_rows}.")
    threads = Threads(config.threads)
    n_bytes = sum(len(text.encode()) for text in texts.values)
    if not texts.are_tokens:
        warn_if_long(n_rows, n_bytes, progress)
    rules = learn_from(texts.values, settings, config.split_seed, progress)
    task = partial(tokenise, tokenizer=rules or settings.tokenizer, max_tokens=settings.max_tokens)
    bags, counts = zip(*threads.map(task, texts.batches()), strict=True)
    vocabulary = choose_vocabulary(merge_counts(counts), n_rows, settings, rules)
    warn_if_unspaced(vocabulary, progress)
    documents = Documents.concatenate(list(threads.map(vocabulary.encode_bags, bags)))
    return vocabulary, replace(documents, ids=np.arange(n_rows))


def learn_from(
    texts: list[str], settings: TextSettings, seed: int, progress: Progress
) -> Rules | None:
    """From the rows that the command would sample."""
    if settings.tokenizer != "standard":
        return None
    from noisyor.preprocessing.standard import learning

    count = learning.sample_size(len(texts), sum(len(text.encode()) for text in texts))
    rows = np.argsort(shuffled_positions(np.arange(len(texts)), len(texts), seed))[:count]
    sample = pa.array([texts[row][: learning.LONGEST_SAMPLED] for row in rows.tolist()])
    return learning.learn_rules(sample, len(texts), settings, progress)


def _from_table(table: Table) -> tuple[Vocabulary, Documents]:
    shape = table.present.shape
    for count, what in zip(shape, ("sample(s)", "feature(s)"), strict=True):
        require(
            count >= 2, f"X has {count} {what} (shape={shape}) while a minimum of 2 is required."
        )
    check_names(table.names or ())
    words = table.names or tuple(map(str, range(shape[1])))
    return Vocabulary("table", words, None), table.documents
