"""The command's stages on rows that are in memory."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import compress

import numpy as np
import pyarrow as pa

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
from noisyor.preprocessing.bags import Bags, merge_counts, tokenise
from noisyor.preprocessing.copies import groups
from noisyor.preprocessing.copies.in_memory import find_originals
from noisyor.preprocessing.graph.build import build_graph, check_graph, user_network
from noisyor.preprocessing.graph.user_network import UserNetwork
from noisyor.preprocessing.holdout import order_rows
from noisyor.preprocessing.in_memory import HeldSplit, hold_shards
from noisyor.preprocessing.prepare import warn_if_long, warn_if_unspaced
from noisyor.preprocessing.reading.tables import check_names
from noisyor.preprocessing.shards import Shards
from noisyor.preprocessing.standard.rules import Rules
from noisyor.preprocessing.text_settings import TextSettings
from noisyor.preprocessing.tokenizers import Tokenizer
from noisyor.preprocessing.vocabulary import Vocabulary, choose_vocabulary, grown_vocabulary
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
        vocabulary, documents = _from_texts(rows, config, progress, passage_of)
    else:
        require(own is None or rows.names, "A given network needs named columns; pass a DataFrame.")
        vocabulary, documents = _from_table(rows)
        facts |= {"named_columns": rows.names is not None, "unobserved": config.data.unobserved}
    facts["documents"] = len(documents)
    shards = _shards(documents, vocabulary, config, passage_of)
    if own is None:
        model = _from_scratch(shards, config, facts, progress)
        warn_if_few(model, config.graph.widths, progress)
        return model
    will_search = config.train.search.rounds > 0
    start, _, facts["topic_names"] = user_network(own, shards, will_search, progress)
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
    texts, ids = _without_copies(rows, 3, config, progress)
    homes = _homes(ids, config, passage_of)
    order = order_rows(homes, max(1, round(HELD_OUT_TO_GROW * len(ids))), config.split_seed)
    is_taught = order.positions < order.n_train
    taught, held_out = (
        texts._replace(values=list(compress(texts.values, side)))
        for side in (is_taught, ~is_taught)
    )
    bags, counts = _bags(taught, known.reader, known.max_tokens, config)
    vocabulary = grown_vocabulary(
        known, counts, order.n_train, settings, lambda words: words.count_documents(bags)
    )
    rows_taught = _encoded(bags, ids[is_taught], vocabulary, config)
    shards = _shards(rows_taught, vocabulary, config, passage_of)
    fresh = _from_scratch(shards, config, {"documents": order.n_train}, progress)
    shards = replace(shards, test=HeldSplit.of(fresh.documents(held_out), len(vocabulary.words)))
    return grown(earlier, fresh, shards, EngineChoice(config.engine, config.threads), progress)


def continue_model(
    earlier: TopicModel, rows: Texts | Table, passage_of: Ints, config: Config, progress: Progress
) -> TopicModel:
    documents = earlier.documents(rows)
    require(len(documents), "There are no rows to learn from; pass at least one.")
    if isinstance(rows, Texts) and not earlier.is_table:
        documents = documents.take(_without_copies(rows, 1, config, progress)[1])
    shards = _shards(documents, earlier.encoder, config, passage_of)
    corpus = WithReplay(shards.train, earlier.network_, earlier.n_documents, config.seed)
    freedom = Freedom(topics=False, is_text=not earlier.is_table)
    network = _fit(corpus, earlier.network_, config, freedom, progress)
    return earlier.continued(network, shards.frequencies, {"documents": len(documents)})


def _shards(rows: Documents, vocabulary: Vocabulary, config: Config, passage_of: Ints) -> Shards:
    return hold_shards(rows, vocabulary, config.split_seed, _homes(rows.ids, config, passage_of))


def _homes(ids: Ints, config: Config, passage_of: Ints) -> Ints:
    """The document of each of some rows."""
    return passage_of[ids] if config.data.whole_documents else ids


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


def _from_texts(
    texts: Texts, config: Config, progress: Progress, passage_of: Ints
) -> tuple[Vocabulary, Documents]:
    n_rows, settings = len(texts.values), config.text
    require(n_rows >= 2, f"Training needs at least 2 documents, and there are {n_rows}.")
    n_bytes = sum(len(text.encode()) for text in texts.values)
    if not texts.are_tokens:
        warn_if_long(n_rows, n_bytes, progress)
    texts, ids = _without_copies(texts, 2, config, progress)
    order = order_rows(_homes(ids, config, passage_of), 0, config.split_seed)
    rules = _learn_rules(texts.values, settings, order.positions, progress)
    bags, counts = _bags(texts, rules or settings.tokenizer, settings.max_tokens, config)
    vocabulary = choose_vocabulary(
        counts, len(ids), settings, lambda words: words.count_documents(bags), rules
    )
    warn_if_unspaced(vocabulary, progress)
    return vocabulary, _encoded(bags, ids, vocabulary, config)


def _without_copies(
    texts: Texts, needed: int, config: Config, progress: Progress
) -> tuple[Texts, Ints]:
    """The first text of each group, and its row."""
    if not config.text.drop_copies or config.text.tokenizer == "table":
        return texts, np.arange(len(texts.values))
    is_first = find_originals(texts.values, texts.batches(), Threads(config.threads))
    groups.report(is_first, needed, progress)
    return texts._replace(values=list(compress(texts.values, is_first))), np.flatnonzero(is_first)


def _bags(
    texts: Texts, tokenizer: Tokenizer, max_tokens: int | None, config: Config
) -> tuple[Sequence[Bags], pa.Table]:
    task = partial(tokenise, tokenizer=tokenizer, max_tokens=max_tokens)
    bags, counts = zip(*Threads(config.threads).map(task, texts.batches()), strict=True)
    return bags, merge_counts(counts)


def _encoded(bags: Sequence[Bags], ids: Ints, vocabulary: Vocabulary, config: Config) -> Documents:
    documents = Documents.concatenate(
        list(Threads(config.threads).map(vocabulary.encode_bags, bags))
    )
    return replace(documents, ids=ids)


def _learn_rules(
    texts: list[str], settings: TextSettings, positions: Ints, progress: Progress
) -> Rules | None:
    """From the rows that the command would sample."""
    if settings.tokenizer != "standard":
        return None
    from noisyor.preprocessing.standard import learning

    count = learning.sample_size(len(texts), sum(len(text.encode()) for text in texts))
    rows = np.argsort(positions)[:count]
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
