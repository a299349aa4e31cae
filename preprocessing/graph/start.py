"""The default first network, whose weights are fitted to the states of a sample's factors."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from noisyor.network.arrays import Floats, ranks_within
from noisyor.network.exposure import PLAIN
from noisyor.network.network import Network
from noisyor.network.structure import Structure
from noisyor.preprocessing.graph import factors, spectrum
from noisyor.preprocessing.graph.seeds import Seed, with_seeds
from noisyor.preprocessing.shards import Shards, Split
from noisyor.preprocessing.validation import count_validation_rows
from noisyor.threads import Threads

_MOST_FACTORS = 256  # Their cost grows with their square. The search adds any further topics.
_MOST_COUNTED = 64  # Where there are more subjects, the score finds them without a floor.
_SAMPLED_ENTRIES, _COUNTED_ENTRIES = 500_000, 80_000
_UNUSED_LEAK = 1e-6
_LANDMARKS_LEAD = (
    0.25  # Of the entries. Longer texts have many subjects each, and words to count by.
)


def _sample(split: Split, n_entries: int) -> sparse.csr_array:
    """The rows are shuffled, so the first after the validation rows are a fair sample."""
    rows = split.read(0)
    first = count_validation_rows(len(rows), split.n_validation)
    stop = max(first + 1, int(np.searchsorted(rows.starts, rows.starts[first] + n_entries)))
    return rows.slice(first, stop).to_matrix(split.n_words).astype(np.float64)


def first_network(
    shards: Shards,
    widths: Sequence[int],
    is_auto: bool,
    n_parents: int | None,
    seeds: Sequence[Seed],
    random: np.random.Generator,
    threads: Threads,
) -> tuple[Network, int, bool]:
    """Each layer's states are factors of the layer below.

    Also gives the floor under the topics, and whether landmarks have counted them.
    """
    is_text, n_words = shards.vocabulary.tokenizer != "table", shards.train.n_words
    rows, most = _sample(shards.train, _SAMPLED_ENTRIES), min(widths[0], _MOST_COUNTED)
    n_landmarks = shards.vocabulary.n_landmarks
    near = rows[:, :n_landmarks]
    floor = spectrum.count_regions(near) if near.nnz > _LANDMARKS_LEAD * rows.nnz else 0
    if is_counted := floor > 1:
        widths = (max(floor, len(seeds) + floor // 2),) if is_auto else widths
        floor = min(floor, widths[0])
    else:
        floor = spectrum.count_subjects(_sample(shards.train, _COUNTED_ENTRIES), most, random)
        if is_auto and floor < _MOST_COUNTED:
            widths = (max(floor + 1, len(seeds)),)
    lengths = rows.sum(axis=1) + 1
    exposures = lengths / lengths.mean() if is_text else np.ones(len(lengths))
    blocks, leaks = [], []
    for layer, width in enumerate(widths):
        states, strengths = factors.factor_states(rows, min(width, _MOST_FACTORS), threads)
        states.resize(rows.shape[0], width)
        if seeds and not layer:
            states = with_seeds(states, rows, seeds)
        start = factors.fit_to_states(rows, states, exposures)
        if not (layer or is_counted) and _has_one_more(floor, strengths, start.divergences):
            floor += 1
        blocks.append(_strongest(start.weights, n_parents))
        leaks.append(start.leaks)
        rows, exposures = states, np.ones(len(lengths))
    leaks.append(-np.log1p(-rows.sum(axis=0) / (len(lengths) + 1)))
    edges = sparse.block_diag(blocks, format="coo")
    structure = Structure.build(n_words, widths, n_words + edges.row, edges.col)
    thetas = np.r_[edges.data, np.concatenate(leaks).clip(_UNUSED_LEAK)]
    network = Network(structure, thetas, replace(PLAIN, n_landmarks=n_landmarks))
    return network, floor * is_text, is_counted


def _has_one_more(count: int, strengths: Floats, divergences: Floats) -> bool:
    """Subjects that exclude each other are one more than their directions.

    Otherwise the next factor is chance, which is weak, or filler, whose rows are like any others.
    """
    if not 0 < count < len(strengths):
        return False
    own = divergences[: count + 1]
    return bool(2 * strengths[count] > strengths[count - 1] and 3 * own.min() > np.median(own))


def _strongest(weights: sparse.csr_array, n_parents: int | None) -> sparse.coo_array:
    edges = weights.tocoo()
    is_kept = (edges.data > 0) & (ranks_within(edges.col, edges.data) < (n_parents or np.inf))
    cells = edges.row[is_kept], edges.col[is_kept]
    return sparse.coo_array((edges.data[is_kept], cells), edges.shape)
