"""Merging, removing and splitting topics. Each gives a new model."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from noisyor.errors import require
from noisyor.evaluation.coherence import coherence
from noisyor.evaluation.hierarchy import NO_HOME
from noisyor.evaluation.top_words import top_columns
from noisyor.inference.engines import EngineChoice
from noisyor.network.arrays import Floats, Ints
from noisyor.network.documents import Documents
from noisyor.network.network import Network
from noisyor.network.structure import Structure
from noisyor.preprocessing.in_memory import HeldSplit
from noisyor.topics.finding import check_topic
from noisyor.topics.manifest import BY_TOPIC
from noisyor.topics.model import TopicModel
from noisyor.topics.names import check_name
from noisyor.topics.tagging import Tagger
from noisyor.training.fit import fit
from noisyor.training.search.settings import Freedom, SearchSettings
from noisyor.training.settings import DEFAULT_TRAINING

_MOST_SPLITTING_ROWS = 20_000
_FEWEST_SPLITTING_ROWS = 4
_SUREST = 1 - 1e-9
_FAINT = 1e-5
_REFITTING = replace(DEFAULT_TRAINING, search=SearchSettings(rounds=0), learning_rate=0.1)
Ancestry = list[list[int]]  # For each new topic, the old ones that it comes from.


def merge_topics(model: TopicModel, groups: Sequence[Sequence[int]]) -> TopicModel:
    """A merged topic stands where its first part stood, and is on where any part would be."""
    require(
        isinstance(groups, Sequence | np.ndarray)
        and all(np.ndim(g) == 1 and len(g) > 1 for g in groups),
        "Give lists of two or more topics to merge, as in [[3, 7]].",
    )
    lists = [sorted(check_topic(model, topic) for topic in group) for group in groups]
    every, layers = [topic for group in lists for topic in group], _layers(model.network_)
    require(len(set(every)) == len(every), "A topic is named twice; put it in one list.")
    for group in lists:
        require(
            len(set(layers[group])) == 1, f"Topics {group} are not of one layer; merge within one."
        )
    by_first = {group[0]: group for group in lists}
    ancestry = [by_first.get(t, [t]) for t in range(len(layers)) if t in by_first or t not in every]
    return descendant(model, _regrouped(model.network_, ancestry), ancestry)


def remove_topics(model: TopicModel, topics: Sequence[int]) -> TopicModel:
    """The leaks take over what they caused."""
    require(np.ndim(topics) == 1, "Give a list of the topics to remove, as in [9].")
    gone = {check_topic(model, topic) for topic in topics}
    ancestry = [[topic] for topic in range(model.network_.structure.n_hidden) if topic not in gone]
    require(
        ancestry and _layers(model.network_)[ancestry[0][0]] == 0,
        "One topic of the first layer must stay.",
    )
    return descendant(model, _regrouped(model.network_, ancestry), ancestry)


def split_topic(
    model: TopicModel, topic: int, batches: Iterable[Documents], engine: EngineChoice
) -> TopicModel:
    """The larger half keeps the id, and the other comes last in the first layer."""
    network, topic = model.network_, check_topic(model, topic)
    n_words, width = network.n_visible, network.structure.layers[0]
    require(
        topic < width, f"Topic {topic} is a theme over other topics; split one of the first layer."
    )
    rows = _sample_of(batches)
    is_on = Tagger(network, 0.5, engine).tag(rows).probabilities[:, [topic]].toarray().ravel() > 0
    weights = network.weights.tolil()
    own = weights[[n_words + topic], :n_words].toarray().ravel()
    held = rows.take(np.flatnonzero(is_on)).to_matrix(n_words)[:, own > 0]
    require(
        held.shape[0] >= _FEWEST_SPLITTING_ROWS and len(np.unique(held.sum(axis=0))) > 1,
        f"Topic {topic} is in {held.shape[0]} of these documents, which cannot part it; give more.",
    )
    halves = _halves(held, own[own > 0], model.frequencies[own > 0])
    ancestry = [[t] for t in [*range(width), topic, *range(width, network.structure.n_hidden)]]
    doubled = _regrouped(network, ancestry)
    weights, leaks, nodes = (
        doubled.weights.tolil(),
        doubled.leaks,
        [n_words + topic, n_words + width],
    )
    for half, node in enumerate(nodes):
        part = (halves == half).mean()
        lift = (held[halves == half].mean(axis=0) + _FAINT) / (held.mean(axis=0) + _FAINT)
        weights[node, np.flatnonzero(own)] = np.maximum(own[own > 0] * np.minimum(lift, 5), _FAINT)
        weights[:, [node]], leaks[node] = weights[:, [node]] * part, leaks[node] * part
    start = assembled(
        sparse.csr_array(weights),
        leaks,
        doubled,
        doubled.structure.layers,
        doubled.outline,
        doubled.theme_words,
    )
    structure = start.structure
    is_free = np.r_[np.isin(structure.parents, nodes), np.zeros(structure.n_nodes, bool)]
    pinned = Structure.build(
        n_words, structure.layers, structure.parents, structure.children, frozen=~is_free
    )
    corpus = HeldSplit.of(rows, n_words)
    freedom = Freedom(topics=False, is_text=not model.is_table)
    found = fit(corpus, replace(start, structure=pinned), _REFITTING, 0, engine, freedom=freedom)
    edited = descendant(
        model, replace(start, parameters=found.parameters), ancestry, [topic, width]
    )
    if "coherence" in edited.origin:
        columns = top_columns(edited.network_, model.frequencies, 10)
        for at, value in zip(
            (topic, width), coherence([columns[topic], columns[width]], corpus), strict=True
        ):
            edited.origin["coherence"][at] = value
    return edited


def _sample_of(batches: Iterable[Documents]) -> Documents:
    random, keys, kept = np.random.default_rng(0), np.zeros(0), list[Documents]()
    for batch in batches:
        keys = np.r_[keys, random.random(len(batch))]
        chosen = np.argsort(keys, kind="stable")[:_MOST_SPLITTING_ROWS]
        keys, kept = keys[chosen], [Documents.concatenate([*kept, batch]).take(chosen)]
    require(len(keys), "There are no documents to split the topic by.")
    return replace(kept[0], ids=np.arange(len(keys)))


def _halves(held: sparse.csr_array, weights: Floats, frequencies: Floats) -> Ints:
    """Each document's, by the words that the topic caused. Half 0 is the larger."""
    from sklearn.cluster import KMeans  # Slow to load.
    from sklearn.preprocessing import normalize

    vectors = normalize(held @ sparse.diags_array(np.log1p(weights / frequencies)))
    vectors.indices, vectors.indptr = (
        vectors.indices.astype(np.int32),
        vectors.indptr.astype(np.int32),
    )
    labels = KMeans(2, n_init=10, random_state=0).fit_predict(vectors)
    require(labels.any(), "The topic's documents are all alike, so it cannot be split.")
    return np.asarray(labels if labels.mean() <= 0.5 else 1 - labels)


def _layers(network: Network) -> Ints:
    return np.repeat(np.arange(len(network.structure.layers)), network.structure.layers)


def _regrouped(network: Network, ancestry: Ancestry) -> Network:
    n_words, n_nodes = network.n_visible, network.structure.n_nodes
    olds = np.r_[np.arange(n_words), n_words + np.concatenate(ancestry)]
    news = np.r_[
        np.arange(n_words), n_words + np.repeat(np.arange(len(ancestry)), list(map(len, ancestry)))
    ]
    on, size = network.approximate_marginals().clip(1e-12, _SUREST), n_words + len(ancestry)
    gather = sparse.csr_array((np.ones(len(olds)), (news, olds)), (size, n_nodes))
    either = -np.expm1(gather @ np.log1p(-on))
    # A part is on in so much of the rows in which the whole is.
    shared = sparse.csr_array((on[olds] / either[news], (news, olds)), (size, n_nodes))
    firing, weights = network.weights, network.weights
    firing.data = -np.expm1(-firing.data)
    merged = shared @ firing
    merged.data = -np.log1p(-merged.data.clip(max=_SUREST))
    is_alone = sparse.diags_array(np.bincount(news) == 1, dtype=np.float64)
    outgoing = is_alone @ gather @ weights + merged - is_alone @ merged
    lost = sparse.diags_array(on * ~np.isin(np.arange(n_nodes), olds)) @ firing
    lost.data = -np.log1p(-lost.data.clip(max=_SUREST))
    edges = sparse.csr_array(outgoing @ gather.T)
    edges = sparse.triu(edges, 1, "csr") + sparse.tril(edges, -1, "csr")
    layers = [n for n in np.bincount(_layers(network)[[g[0] for g in ancestry]]).tolist() if n]
    leaks = gather @ (network.leaks + lost.sum(axis=0))
    shared = network.theme_words
    if shared is not None:
        shared = (gather[n_words:, n_words:] @ shared).minimum(1)
    return assembled(edges, leaks, network, layers, _outline(network, ancestry), shared)


def _outline(network: Network, ancestry: Ancestry) -> Ints | None:
    """A topic whose theme has gone moves to the theme above that."""
    if network.outline is None:
        return None
    heirs = {old: new for new, group in enumerate(ancestry) for old in group} | {NO_HOME: NO_HOME}
    homes = []
    for group in ancestry:
        home = int(network.outline[group[0]])
        while home not in heirs:
            home = int(network.outline[home])
        homes.append(heirs[home])
    return np.array(homes)


def assembled(
    weights: sparse.csr_array,
    leaks: Floats,
    like: Network,
    layers: Sequence[int],
    outline: Ints | None,
    theme_words: sparse.csr_array | None,
) -> Network:
    weights.eliminate_zeros()
    edges = weights.T.tocsr().sorted_indices().tocoo()
    structure = Structure.build(len(leaks) - sum(layers), layers, edges.col, edges.row)
    rest = like.exposure, outline, theme_words, like.least_odds
    return Network(structure, np.r_[edges.data, leaks], *rest)


def descendant(
    model: TopicModel, network: Network, ancestry: Ancestry, changed: Sequence[int] = ()
) -> TopicModel:
    """With the old topics' names and figures. Those of `changed` topics start afresh."""
    origin, named = dict(model.origin), model.edited_names
    is_same = [len(group) == 1 and at not in changed for at, group in enumerate(ancestry)]
    for key in set(BY_TOPIC) & set(origin):
        old, is_figure = origin[key], key not in ("topic_names", "background")
        origin[key] = [
            None if is_figure and not same else old[g[0]]
            for g, same in zip(ancestry, is_same, strict=True)
        ]
    if "background" in origin:
        origin["background"] = [
            all(model.origin["background"][t] for t in group) for group in ancestry
        ]
    if "categories" in origin:  # The larger half of a split one keeps the name.
        own = (
            next(filter(None, map(model.origin["categories"].__getitem__, g)), None)
            for g in ancestry
        )
        origin["categories"] = [None if at in changed[1:] else name for at, name in enumerate(own)]
    for later in changed[1:] if model.has_user_structure else ():
        origin["topic_names"][later] += " 2"
    origin["previous_ids"] = ancestry
    origin.pop("held_out_novelty", None)
    firsts = (next((named[t] for t in group if t in named), None) for group in ancestry)
    names = {at: name for at, name in enumerate(firsts) if name is not None and at not in changed}
    return TopicModel(network, model.encoder, model.frequencies, origin, names)


def rename_topics(model: TopicModel, names: Mapping[int, str]) -> TopicModel:
    require(isinstance(names, Mapping), "Give the names by topic, as in {3: 'Tariffs'}.")
    given = {check_topic(model, topic): check_name(name, topic) for topic, name in names.items()}
    return TopicModel(
        model.network_,
        model.encoder,
        model.frequencies,
        dict(model.origin),
        model.edited_names | given,
    )
