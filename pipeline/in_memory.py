"""The estimator's way into the command's stages, with rows that stay in memory."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from threadpoolctl import threadpool_limits

from noisyor import __version__
from noisyor.errors import InputError, require
from noisyor.inference.engines import EngineChoice
from noisyor.network.arrays import Ints
from noisyor.network.documents import Documents
from noisyor.pipeline.config.settings import (
    HELD_OUT_TO_GROW,
    PAPER_GRAPH_OF_WORDS,
    Config,
    growth_settings,
)
from noisyor.pipeline.learning import Learning
from noisyor.pipeline.meaning import add_meaning, choose_encoder
from noisyor.pipeline.stages.tag import counted_figures
from noisyor.pool import SERIAL
from noisyor.preprocessing.corpus import Batch, Corpus, Input
from noisyor.preprocessing.graph.build import check_graph
from noisyor.preprocessing.graph.user_network import UserNetwork
from noisyor.preprocessing.prepare import tokenise_corpus
from noisyor.preprocessing.reading.tables import check_names
from noisyor.preprocessing.sharding import hold_shards
from noisyor.preprocessing.shards import ROWS_PER_SHARD, Shards
from noisyor.preprocessing.survey import warn_if_long
from noisyor.preprocessing.text_settings import TextSettings
from noisyor.preprocessing.vocabulary import Vocabulary
from noisyor.progress import Progress
from noisyor.storage import Manifest
from noisyor.threads import Threads
from noisyor.topics.inputs import Table, Texts
from noisyor.topics.model import TopicModel
from noisyor.topics.tag_set import tag_shards
from noisyor.training.callbacks import ProgressBars


def fit_model(
    rows: Texts | Table,
    passage_of: Ints,
    config: Config,
    own: UserNetwork | None,
    progress: Progress,
    embeddings: Any = None,
) -> TopicModel:
    """`passage_of` has the document of each row. `embeddings` is the estimator's."""
    facts: Manifest = {"noisyor_version": __version__, "preset": config.preset, "seed": config.seed}
    if isinstance(rows, Texts):
        require(own is None, "A given network needs a table with named columns, not texts.")
        n_rows = len(rows.values)
        require(n_rows >= 2, f"Training needs at least 2 documents, and there are {n_rows}.")
        shards = _shards(rows, passage_of, config, progress, embeddings=embeddings)
    else:
        require(own is None or rows.names, "A given network needs named columns; pass a DataFrame.")
        require(embeddings is None, "Embeddings are of texts, and X is a matrix or a table.")
        shards = _shards(rows.documents, passage_of, config, progress, _columns_of(rows))
        facts |= {"named_columns": rows.names is not None, "unobserved": config.data.unobserved}
    return _learn(Learning(shards, config, progress), facts, own)


def grow_model(
    earlier: TopicModel, rows: Texts | Table, passage_of: Ints, config: Config, progress: Progress
) -> TopicModel:
    growth = growth_settings(config.text, earlier.encoder.tokenizer)
    if not isinstance(rows, Texts) or len(rows.values) < 3:
        raise InputError("To grow, a model needs at least 3 texts.")
    shards = _shards(earlier.as_read(rows), passage_of, config, progress, earlier.encoder, growth)
    return _learn(Learning(shards, config, progress, earlier, grows=True), {})


def continue_model(
    earlier: TopicModel, rows: Texts | Table, passage_of: Ints, config: Config, progress: Progress
) -> TopicModel:
    if isinstance(rows, Texts) and not earlier.is_table:
        given: Texts | Documents = earlier.as_read(rows)
    else:
        given = earlier.documents(rows)
    require(len(passage_of), "There are no rows to learn from; pass at least one.")
    shards = _shards(given, passage_of, config, progress, earlier.encoder)
    return _learn(Learning(shards, config, progress, earlier), {})


def _learn(learning: Learning, facts: Manifest, own: UserNetwork | None = None) -> TopicModel:
    config, shards, progress = learning.config, learning.shards, learning.progress
    engine = EngineChoice(config.engine, config.threads)
    check_graph(config.graph, shards.vocabulary, shards.train.n_rows)
    start, graph = learning.first_network(own, Threads(config.threads))
    network = learning.fit(start, graph, engine, [ProgressBars(progress, config.train)])
    model = learning.model(network, graph, facts, engine)
    tags = tag_shards(model.network_, shards, engine, progress=progress)
    model.origin |= counted_figures(model, shards, tags, False)
    return model


def _shards(
    rows: Texts | Documents,
    passage_of: Ints,
    config: Config,
    progress: Progress,
    known: Vocabulary | None = None,
    growth: TextSettings | None = None,
    embeddings: Any = None,
) -> Shards:
    """Rows are held out only to judge a growing model's new topics."""
    threads, held_out = Threads(config.threads), HELD_OUT_TO_GROW if growth else 0
    encoder, has_vectors = None, isinstance(rows, Texts) and rows.vectors is not None
    if isinstance(rows, Texts):
        given = Input([Batch.of(texts, vectors=own) for texts, own in rows.with_vectors()])
        encoder = choose_encoder(embeddings, has_vectors, known, False, progress)
    else:
        given = Input(list(map(Batch.of, rows.batches(ROWS_PER_SHARD))))
    corpus = replace(
        Corpus.of(given, None, held_out, config.split_seed, width=threads.width),
        is_table=isinstance(rows, Documents),
        documents=passage_of if config.data.whole_documents else None,
    )
    if isinstance(rows, Texts) and not (rows.are_tokens or known):
        warn_if_long(given.n_rows, sum(batch.n_bytes for batch in given.batches), progress)
    tokenised = tokenise_corpus(corpus, config.text, known, growth, progress, threads)
    if encoder or has_vectors:
        require(config.graph.method != "linkage" or known, PAPER_GRAPH_OF_WORDS)
        with TemporaryDirectory(prefix="noisyor-") as scratch, threadpool_limits(config.threads):
            folder = None if has_vectors else Path(scratch)
            tokenised = add_meaning(
                tokenised,
                encoder,
                folder,
                progress,
                threads,
                SERIAL,
                grows=bool(growth),
                remembers=True,
            )
    return hold_shards(tokenised, progress, threads)


def _columns_of(table: Table) -> Vocabulary:
    shape = table.present.shape
    for count, what in zip(shape, ("sample(s)", "feature(s)"), strict=True):
        require(
            count >= 2, f"X has {count} {what} (shape={shape}) while a minimum of 2 is required."
        )
    check_names(table.names or ())
    words = table.names or tuple(map(str, range(shape[1])))
    return Vocabulary("table", words, None)
