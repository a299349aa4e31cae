"""Topics that pay in likelihood, and yet are no subject. They are put aside as background."""

from collections.abc import Callable

import numpy as np

from noisyor.network.arrays import Bools, Floats, Ints, ranks_within
from noisyor.network.network import Network
from noisyor.training.ownership import decided
from noisyor.training.priors import smallness
from noisyor.training.process_group import ALONE, ProcessGroup
from noisyor.training.search.ranking import best_within

_WORDS = 10
_LEAST_CONTRAST = 3.0
_RARE_SHARE, _LEAST_BOND = 0.01, 0.125
_LEAST_COMPANY = 1.0  # In nats a document, from all of a topic's words but the best.
_HALF_KNOWN = 300  # With so few documents, much of a word's company has no edge yet.
_FEWEST_WORDS, _FEWEST_DOCUMENTS = 3, 5
_STYLE_SHARE = 0.02  # A rarer subject may have no landmark of its own.
_COMMON_SHARE = 0.1  # In a tiny corpus, a subject has only a few documents.


def find_filler(
    network: Network,
    frequencies: Floats,
    n_rows: int,
    count_pairs: Callable[[Ints], Ints],
    floor: int = 0,
    group: ProcessGroup = ALONE,
) -> Bools:
    """By topic of the first layer. `count_pairs` gives the rows, of `n_rows`, with both words.

    There are five kinds. *Common words* are hardly likelier with their topic than without it. A
    *hub* is one word with neighbours that have nothing to do with each other, such as "ground"
    with "common", "FedEx" and "beef". A *lone word*, such as "please", says next to nothing of the
    rest of its document. A *handful* of documents is learned by heart. *Luck* is a word or two
    that pay for a topic with many neighbours, none of which they meet beyond chance.
    With landmarks there is a sixth: *style*, such as a language, which brings words and no meaning.
    """
    words = decided(group, _top_words, network, frequencies)
    one, other = np.triu_indices(_WORDS - 1)
    pairs = np.stack([words[:, 1 + one], words[:, 1 + other]], axis=-1)
    is_real = pairs.min(axis=-1) >= 0
    rates = np.zeros(is_real.shape)
    rates[is_real] = count_pairs(pairs[is_real]) / (n_rows + 1)

    def judge() -> Bools:
        return _judge(network, frequencies, n_rows, words, _bonds(rates, is_real), floor)

    return decided(group, judge)


def _top_words(network: Network, frequencies: Floats) -> Ints:
    """(topics, words), in order, and then -1."""
    n_words, n_topics = network.n_visible, network.structure.layers[0]
    cells = network.weights[n_words : n_words + n_topics, :n_words].tocoo()
    firing = -np.expm1(-cells.data)
    merits = firing * np.log1p(firing / frequencies[cells.col])
    top = np.flatnonzero(best_within(cells.row, merits, _WORDS))
    words = np.full((n_topics, _WORDS), -1)
    words[cells.row[top], ranks_within(cells.row[top], merits[top])] = cells.col[top]
    return words


def _judge(
    network: Network, frequencies: Floats, n_rows: int, words: Ints, bonds: Floats, floor: int
) -> Bools:
    n_words, n_topics = network.n_visible, network.structure.layers[0]
    cells = network.weights[n_words : n_words + n_topics, :n_words].tocoo()
    firing, is_top = -np.expm1(-cells.data), (words[cells.row] == cells.col[:, None]).any(axis=1)
    n_top = (words >= 0).sum(axis=1)
    shares = network.approximate_marginals()[n_words:][:n_topics].clip(1e-12, 0.99)
    elsewhere = np.maximum(frequencies[cells.col] - shares[cells.row] * firing, 1e-12)
    # One word that the topic has all to itself must not outweigh the other nine.
    without = np.maximum(elsewhere, frequencies[cells.col] * (1 - shares[cells.row]) / _WORDS)
    contrasts = np.bincount(cells.row, np.log1p(firing / without) * is_top, n_topics)
    # A topic that is nearly always on takes over the leaks, which flatters its contrast.
    is_common = contrasts < n_top * np.log(_LEAST_CONTRAST / (1 - shares))
    is_hub = (shares < _RARE_SHARE) & (bonds < _LEAST_BOND)
    is_few = (shares * n_rows < _FEWEST_DOCUMENTS) & (shares < _COMMON_SHARE)
    rates = elsewhere + firing
    evidence = n_rows * shares[cells.row] * (rates * np.log(rates / elsewhere) - firing)
    is_lone = _is_lone(cells.row, evidence, n_rows * shares)
    # Any word may be lucky in any topic, and a false topic needs two such words beside its own.
    luck = np.log(n_words) + np.log(max(int(np.count_nonzero(n_top)), 1)) / 2
    is_sure = evidence > smallness(n_rows) * luck
    is_luck = np.bincount(cells.row, is_sure, n_topics) < _FEWEST_WORDS
    is_luck[:floor] = False  # Parallel analysis vouches for these.
    near = np.bincount(cells.row, firing * (cells.col < network.n_landmarks), n_topics)
    usual = min(float(frequencies[: network.n_landmarks].sum()) / 4, 1.0)
    is_style = (near < usual) & (shares >= _STYLE_SHARE)
    found, structure = is_common | is_hub | is_lone | is_few | is_style, network.structure
    found &= (n_top[~found & ~is_luck] > 0).any()  # Or else there would be nothing to show.
    found = (found | is_luck) & (n_top > 0)
    seeded = structure.parents[structure.frozen[structure.ties[: structure.n_edges]]] - n_words
    found[seeded[seeded < n_topics]] = False
    return np.asarray(found)


def _is_lone(topics: Ints, evidence: Floats, n_documents: Floats) -> Bools:
    """`evidence` is what each edge gains in all the `n_documents` of its topic."""
    company = np.bincount(topics, evidence * ~best_within(topics, evidence, 1), len(n_documents))
    least = _LEAST_COMPANY * n_documents / (n_documents + _HALF_KNOWN)
    return np.asarray(company / n_documents < least)


def _bonds(both: Floats, is_real: Bools) -> Floats:
    """The mean NPMI of each line's pairs of words, where those that avoid each other count 0."""
    one, other = np.triu_indices(_WORDS - 1)
    alone = both[:, one == other]
    is_pair, has_met = is_real & (one < other), both > 0
    npmi = np.zeros_like(both)
    npmi[has_met] = np.log((alone[:, one] * alone[:, other])[has_met]) / np.log(both[has_met]) - 1
    return np.asarray((npmi.clip(0) * is_pair).sum(axis=1) / np.maximum(is_pair.sum(axis=1), 1))
