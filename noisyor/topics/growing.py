"""Growing a model: a second one learns from the new documents alone, and gives it what is new."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from noisyor.evaluation.hierarchy import NO_HOME
from noisyor.inference.engines import EngineChoice
from noisyor.network.arrays import Floats, Ints
from noisyor.network.network import Network
from noisyor.network.widening import with_more_landmarks
from noisyor.preprocessing import seen_words
from noisyor.preprocessing.shards import Shards
from noisyor.progress import Progress
from noisyor.topics.editing import assembled
from noisyor.topics.model import TopicModel
from noisyor.topics.rising import Trial
from noisyor.topics.tagging import Tagger

_SAME_WORDS = 0.5  # The cosine from which a topic is one that the model has.
_LEAST_RISE = 2.0  # How much commoner a new topic's words must be among the new documents.
_LEAST_Z = 2.0  # Of a word's rise.
_SURE_Z = 4.0
_FEWEST_SURE_WORDS = 3  # Without them, the new documents have nothing new in common.
_DUPLICATE = 0.7  # The cosine from which a new topic repeats a commoner one.
_LEAST_COMMON = 0.6  # Of a word's rise, the part that goes to the topic of all new documents.
_FIGURES = ("coherence", "stability", "background")


def grown(
    earlier: TopicModel, fresh: TopicModel, shards: Shards, engine: EngineChoice, progress: Progress
) -> TopicModel:
    """`fresh` learned from `shards`, which have the earlier vocabulary and then new words."""
    earlier = _with_landmarks_of(fresh, earlier)
    old, new = earlier.network_, fresh.network_
    before = np.r_[
        earlier.frequencies, _earlier_rates(earlier, fresh.encoder.words[old.n_visible :])
    ]
    chosen = _new_topics(old, fresh, before, _pooled(earlier, fresh, before))
    common = _common_words(fresh, before, _scale(old, new))
    has_common = _is_distinct(common, _edges(old, new, chosen))
    model = _joined(earlier, fresh, before, chosen, common if has_common else None)
    width = old.structure.layers[0]
    rises = np.ones(len(chosen) + has_common, bool)
    if len(rises):
        tagger = Tagger(model.network_, choice=engine)
        rises = Trial.of(shards, old, before).passed_by(tagger, width + np.arange(len(rises)))
    if not rises.all():
        progress.note(
            f"Of {len(rises):,} proposed topics, {rises.sum():,} rose in the "
            f"{shards.test.n_rows:,} new documents that were held out."
        )
        kept = common if has_common and rises[-1] else None
        model = _joined(earlier, fresh, before, chosen[rises[: len(chosen)]], kept)
    progress.note(f"New words: {new.n_visible - old.n_visible:,}. New topics: {rises.sum():,}.")
    for topic in range(width, width + rises.sum()):
        progress.note(f"  {topic}  {model.topic_names_[topic]}")
    return model


def _with_landmarks_of(fresh: TopicModel, earlier: TopicModel) -> TopicModel:
    """New landmarks lie where none of the earlier texts did."""
    landmarks, first = fresh.encoder.landmarks, earlier.network_.n_landmarks
    if landmarks is None or len(landmarks) == first:
        return earlier
    count, never = len(landmarks) - first, 0.5 / (earlier.n_documents + 1)
    return TopicModel(
        with_more_landmarks(earlier.network_, count, never),
        earlier.encoder.with_landmarks(landmarks),
        np.insert(earlier.frequencies, first, np.full(count, never)),
        earlier.origin,
        earlier.edited_names,
    )


def _pooled(earlier: TopicModel, fresh: TopicModel, before: Floats) -> Floats:
    sizes = [earlier.n_documents, fresh.n_documents]
    return np.asarray(np.average([before, fresh.frequencies], 0, sizes))


def _scale(old: Network, new: Network) -> float:
    """An exposure of 1 is a document of the mean length, which may differ between the two."""
    is_exposed = not (old.exposure.is_plain or new.exposure.is_plain)
    return (old.exposure.mean_words + 1) / (new.exposure.mean_words + 1) if is_exposed else 1.0


def _edges(old: Network, new: Network, topics: Ints) -> sparse.csr_array:
    """Of some of the new network's topics, on the old one's scale."""
    weights = new.weights[new.n_visible + topics, : new.n_visible]
    return _scale(old, new) ** new.exposure_power * weights


def _joined(
    earlier: TopicModel, fresh: TopicModel, before: Floats, chosen: Ints, common: Floats | None
) -> TopicModel:
    """The `chosen` topics end layer 1, and then one with the `common` weights."""
    old, new = earlier.network_, fresh.network_
    n_old, n_words, width = old.n_visible, new.n_visible, old.structure.layers[0]
    part = fresh.n_documents / (fresh.n_documents + earlier.n_documents)
    frequencies, added = _pooled(earlier, fresh, before), _edges(old, new, chosen)
    rates = new.approximate_marginals()[n_words + chosen]
    fresh_leaks = _scale(old, new) * new.leaks[:n_words]
    if common is not None:
        added, rates = sparse.vstack([added, common[None]], "csr"), np.r_[rates, 1.0]
        fresh_leaks = np.maximum(fresh_leaks - common, -np.log1p(-before))
    n_new = len(rates)
    n_topics = old.structure.n_hidden + n_new
    ids = np.r_[np.arange(width), np.arange(width + n_new, n_topics)]
    nodes, edges, extra = np.r_[np.arange(n_old), n_words + ids], old.weights.tocoo(), added.tocoo()
    ends = np.r_[nodes[edges.row], n_words + width + extra.row], np.r_[nodes[edges.col], extra.col]
    weights = sparse.csr_array((np.r_[edges.data, extra.data], ends), 2 * (n_words + n_topics,))
    leaks = np.r_[-np.log1p(-before), np.zeros(n_topics)]
    leaks[nodes] = old.leaks
    leaks[:n_words] = (1 - part) * leaks[:n_words] + part * fresh_leaks
    leaks[n_words + width : n_words + width + n_new] = -np.log1p(-(part * rates).clip(1e-6, 0.99))
    outline = None
    if old.outline is not None:
        outline = np.full(n_topics, NO_HOME)
        outline[ids] = np.r_[ids, NO_HOME][old.outline]
    layers = [width + n_new, *old.structure.layers[1:]]
    shared = old.theme_words
    if shared is not None:
        cells, shape = shared.tocoo(), (n_topics, len(frequencies))
        shared = sparse.csr_array((cells.data, (ids[cells.row], cells.col)), shape)
    network = assembled(weights, leaks, old, layers, outline, shared)
    origin = earlier.origin | _origin(earlier, fresh, chosen, n_new)
    for outdated in ("held_out_novelty", "main_shares"):
        origin.pop(outdated, None)
    names = {int(ids[topic]): name for topic, name in earlier.edited_names.items()}
    return TopicModel(network, fresh.encoder, frequencies, origin, names)


def _earlier_rates(earlier: TopicModel, words: Sequence[str]) -> Floats:
    """Of words that are new to the vocabulary. One that training met may have just missed it."""
    never, seen = 0.5 / (earlier.n_documents + 1), earlier.encoder.seen
    were_met = (
        seen_words.were_seen(seen_words.unpacked(seen), words) if seen else [0.5] * len(words)
    )
    return np.asarray(never + np.asarray(were_met) * earlier.frequencies.min())


def _new_topics(old: Network, fresh: TopicModel, before: Floats, frequencies: Floats) -> Ints:
    profiles = [_profiles(network, frequencies) for network in (fresh.network_, old)]
    nearest = (profiles[0] @ profiles[1].T).max(axis=1).toarray().ravel()
    rise = profiles[0].power(2) @ np.log(fresh.frequencies / before)
    has_words = np.array(fresh.kinds[: len(rise)]) != "unused"
    new = np.flatnonzero((nearest < _SAME_WORDS) & (rise > np.log(_LEAST_RISE)) & has_words)
    new = new[np.argsort(-fresh.shares[new], kind="stable")]
    likeness = sparse.tril(profiles[0][new] @ profiles[0][new].T, -1, "csr")
    return np.asarray(new[(likeness > _DUPLICATE).sum(axis=1) == 0])


def _common_words(fresh: TopicModel, before: Floats, scale: float) -> Floats:
    """The weights of one more topic. What all new documents share is noise to their own model."""
    rates, earlier = -scale * np.log1p(-fresh.frequencies.clip(max=0.99)), -np.log1p(-before)
    z = (rates - earlier) * np.sqrt(fresh.n_documents / rates) * (rates > _LEAST_RISE * earlier)
    leaks = scale * fresh.network_.leaks[: len(before)]
    excess = np.maximum(leaks - earlier, _LEAST_COMMON * (rates - earlier))
    return np.where((z > _LEAST_Z) & ((z > _SURE_Z).sum() >= _FEWEST_SURE_WORDS), excess, 0)


def _is_distinct(weights: Floats, others: sparse.csr_array) -> bool:
    weights, others = -np.expm1(-weights), -(-others).expm1()
    lengths = np.sqrt(others.power(2).sum(axis=1)) * np.linalg.norm(weights)
    return bool(weights.any() and (others @ weights <= _DUPLICATE * lengths).all())


def _profiles(network: Network, frequencies: Floats) -> sparse.csr_array:
    """The first layer's topics as unit vectors of their words' merits."""
    n_words = network.n_visible
    firing = network.weights[n_words : n_words + network.structure.layers[0], :n_words]
    firing.resize((firing.shape[0], len(frequencies)))
    chances = -np.expm1(-firing.data)
    firing.data = np.sqrt(chances * np.log1p(chances / frequencies[firing.indices]))
    return sparse.diags_array(1 / np.sqrt(firing.power(2).sum(axis=1) + 1e-300)) @ firing


def _origin(earlier: TopicModel, fresh: TopicModel, chosen: Ints, n_new: int) -> dict[str, object]:
    width = earlier.network_.structure.layers[0]

    def spliced(olds: Sequence[object], news: Sequence[object]) -> list[object]:
        return [*olds[:width], *news, *olds[width:]]

    olds = range(earlier.network_.structure.n_hidden)
    origin: dict[str, object] = {
        key: fresh.origin[key]
        for key in ("made_from", "noisyor_version", "text_columns")
        if key in fresh.origin
    }
    for key in set(_FIGURES) & set(earlier.origin):
        # Filler among the new documents alone may be a subject among all.
        news = [False] * n_new if key == "background" else [fresh.figure(key)[t] for t in chosen]
        origin[key] = spliced(earlier.figure(key), [*news, None][:n_new])
    if "categories" in earlier.origin:
        origin["categories"] = spliced(earlier.figure("categories"), [None] * n_new)
    return origin | {
        "documents": earlier.n_documents + fresh.n_documents,
        "shares": spliced([None] * len(olds), [None] * n_new),
        "previous_ids": spliced([[topic] for topic in olds], [[] for _ in range(n_new)]),
        # The frequencies that rank a topic's words have moved.
        "kept_names": spliced(earlier.default_names, [None] * n_new),
    }
