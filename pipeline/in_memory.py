"""The command's stages on rows that are in memory."""

from dataclasses import replace

from noisyor import __version__
from noisyor.errors import InputError, require
from noisyor.evaluation.figures import topic_figures
from noisyor.inference.engines import EngineChoice
from noisyor.network.arrays import Ints
from noisyor.network.documents import Documents
from noisyor.network.network import Network
from noisyor.network.unobserved import check_leaves
from noisyor.pipeline.config.settings import HELD_OUT_TO_GROW, Config, growth_settings
from noisyor.pipeline.stages.tag import counted_figures
from noisyor.preprocessing.corpus import Batch, Corpus, Input
from noisyor.preprocessing.graph.build import build_graph, check_graph, user_network
from noisyor.preprocessing.graph.user_network import UserNetwork
from noisyor.preprocessing.prepare import tokenise_corpus
from noisyor.preprocessing.reading.tables import check_names
from noisyor.preprocessing.sharding import hold_shards
from noisyor.preprocessing.shards import ROWS_PER_SHARD, Shards
from noisyor.preprocessing.survey import warn_if_long
from noisyor.preprocessing.text_settings import TextSettings
from noisyor.preprocessing.vocabulary import Vocabulary
from noisyor.progress import Progress
from noisyor.threads import Threads
from noisyor.topics.growing import grown
from noisyor.topics.inputs import Table, Texts
from noisyor.topics.model import TopicModel
from noisyor.topics.tag_set import tag_shards
from noisyor.topics.verdict import warn_if_few
from noisyor.training.callbacks import ProgressBars
from noisyor.training.fit import fit
from noisyor.training.ownership import Sharded
from noisyor.training.replay import WithReplay
from noisyor.training.search.settings import Freedom


def fit_model(
    rows: Texts | Table,
    passage_of: Ints,
    config: Config,
    own: UserNetwork | None,
    progress: Progress,
) -> TopicModel:
    """`passage_of` has the document of each row."""
    facts: dict[str, object] = {
        "noisyor_version": __version__,
        "preset": config.preset,
        "seed": config.seed,
    }
    if isinstance(rows, Texts):
        require(own is None, "A given network needs a table with named columns, not texts.")
        shards = _of_texts(rows, passage_of, config, progress)
    else:
        require(own is None or rows.names, "A given network needs named columns; pass a DataFrame.")
        shards = _shards(rows.documents, passage_of, config, progress, _columns_of(rows))
        facts |= {"named_columns": rows.names is not None, "unobserved": config.data.unobserved}
    facts["documents"], vocabulary = shards.train.n_rows, shards.vocabulary
    if own is None:
        model = _from_scratch(shards, config, facts, progress)
        warn_if_few(model, config.graph.widths, progress)
        return model
    will_search = config.train.search.rounds > 0
    start, _, facts["topic_names"] = user_network(own, shards, will_search, progress)
    for documents in shards.train:
        check_leaves(start.structure, documents, vocabulary.words)
    network = _fit(shards.train, start, config, Freedom(topics=False), progress)
    return TopicModel(network, vocabulary, shards.frequencies, facts)


def _from_scratch(
    shards: Shards, config: Config, facts: dict[str, object], progress: Progress
) -> TopicModel:
    vocabulary, threads = shards.vocabulary, Threads(config.threads)
    check_graph(config.graph, vocabulary, shards.train.n_rows)
    start, floor = build_graph(shards, config.graph, config.seed, progress, threads)
    freedom = Freedom.of(config.graph, vocabulary.tokenizer != "table", floor)
    network = _fit(shards.train, start, config, freedom, progress)
    model = TopicModel(network, vocabulary, shards.frequencies, facts)
    model.origin = facts | topic_figures(network, shards, floor)
    tags = tag_shards(network, shards, EngineChoice(config.engine, config.threads))
    model.origin |= counted_figures(model, shards, tags, False)
    return model


def grow_model(
    earlier: TopicModel, rows: Texts | Table, passage_of: Ints, config: Config, progress: Progress
) -> TopicModel:
    known, settings = earlier.encoder, growth_settings(config.text, earlier.encoder.tokenizer)
    if not isinstance(rows, Texts) or len(rows.values) < 3:
        raise InputError("To grow, a model needs at least 3 texts.")
    shards = _shards(rows, passage_of, config, progress, known, settings)
    fresh = _from_scratch(shards, config, {"documents": shards.train.n_rows}, progress)
    return grown(earlier, fresh, shards, EngineChoice(config.engine, config.threads), progress)


def continue_model(
    earlier: TopicModel, rows: Texts | Table, passage_of: Ints, config: Config, progress: Progress
) -> TopicModel:
    given = rows if isinstance(rows, Texts) and not earlier.is_table else earlier.documents(rows)
    require(len(passage_of), "There are no rows to learn from; pass at least one.")
    shards = _shards(given, passage_of, config, progress, earlier.encoder)
    corpus = WithReplay(shards.train, earlier.network_, earlier.n_documents, config.seed)
    freedom = Freedom(topics=False, is_text=not earlier.is_table)
    network = _fit(corpus, earlier.network_, config, freedom, progress)
    return earlier.continued(network, shards.frequencies, {"documents": shards.train.n_rows})


def _shards(
    rows: Texts | Documents,
    passage_of: Ints,
    config: Config,
    progress: Progress,
    known: Vocabulary | None = None,
    growth: TextSettings | None = None,
) -> Shards:
    """Rows are held out only to judge a growing model's new topics."""
    threads, held_out = Threads(config.threads), HELD_OUT_TO_GROW if growth else 0
    parts = rows.batches() if isinstance(rows, Texts) else rows.batches(ROWS_PER_SHARD)
    given = Input(list(map(Batch.of, parts)))
    corpus = replace(
        Corpus.of(given, None, held_out, config.split_seed, width=threads.width),
        is_table=isinstance(rows, Documents),
        documents=passage_of if config.data.whole_documents else None,
    )
    if isinstance(rows, Texts) and not (rows.are_tokens or known):
        warn_if_long(given.n_rows, sum(batch.n_bytes for batch in given.batches), progress)
    tokenised = tokenise_corpus(corpus, config.text, known, growth, progress, threads)
    return hold_shards(tokenised, progress, threads)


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


def _of_texts(texts: Texts, passage_of: Ints, config: Config, progress: Progress) -> Shards:
    n_rows = len(texts.values)
    require(n_rows >= 2, f"Training needs at least 2 documents, and there are {n_rows}.")
    return _shards(texts, passage_of, config, progress)


def _columns_of(table: Table) -> Vocabulary:
    shape = table.present.shape
    for count, what in zip(shape, ("sample(s)", "feature(s)"), strict=True):
        require(
            count >= 2, f"X has {count} {what} (shape={shape}) while a minimum of 2 is required."
        )
    check_names(table.names or ())
    words = table.names or tuple(map(str, range(shape[1])))
    return Vocabulary("table", words, None)
