"""A table's topics that stand for two causes: their children's residuals move in two camps.

Pairs of columns cannot show that in a dense table, where other causes bring any two together.
"""

import numpy as np
from scipy import sparse

from noisyor.network.arrays import Floats
from noisyor.network.documents import Documents
from noisyor.network.network import Network
from noisyor.training.search.splits import MOST_VOTERS, Split

_CHILDREN = 40  # Of a topic's, the strongest.
_FEWEST_ROWS = 40
_CHANCES = (0.02, 0.98)  # Beyond these, one surprise would outweigh all the other rows.
_BEYOND_NOISE = 1.5  # Times the largest eigenvalue that independent residuals have.
_LEAST_LOADING = 0.4  # Of the largest.


def find_mixtures(
    network: Network, rows: Documents, states: sparse.csr_array, n_rows: int
) -> list[Split]:
    """From a sample of the `n_rows`, with its topics' states."""
    n_words, splits = network.n_visible, []
    weights, by_topic = network.weights[n_words:, :n_words], states.T.tocsr()
    present, missed = (each.to_matrix(n_words) for each in (rows, rows.gaps))
    for topic in range(network.structure.layers[0]):
        own, on = weights[[topic]], by_topic[[topic]].indices
        words = own.indices[np.argsort(-own.data, kind="stable")[:_CHILDREN]]
        if len(on) < _FEWEST_ROWS or len(words) < 4:
            continue
        drives = (states[on] @ weights[:, words]).toarray() + network.leaks[words]
        chances, seen = np.clip(-np.expm1(-drives), *_CHANCES), present[on][:, words].toarray()
        residuals = (seen - chances) / np.sqrt(chances * (1 - chances))
        variance, loadings = _first_component(residuals * (missed[on][:, words].toarray() == 0))
        camps = [np.argsort(-side, kind="stable")[:MOST_VOTERS] for side in (loadings, -loadings)]
        camps = [
            camp[sign * loadings[camp] > _LEAST_LOADING * np.abs(loadings).max()]
            for sign, camp in zip((1, -1), camps, strict=True)
        ]
        noise = (1 + np.sqrt(len(words) / len(on))) ** 2  # Marchenko and Pastur's edge.
        if variance > _BEYOND_NOISE * noise and min(map(len, camps)) >= 2:
            gain = (variance - 1 - np.log(variance)) / 2 * len(on) * n_rows / len(rows)
            # A camp's mean count lies between its counts with its cause on and off.
            one, other = (int(np.ceil(seen[:, camp].sum() / len(on))) for camp in camps)
            halves = words[camps[0]], words[camps[1]]
            splits.append(Split(n_words + topic, *halves, round(float(gain)), (one, other)))
    return splits


def _first_component(residuals: Floats) -> tuple[float, Floats]:
    """Of their correlations, with the largest loading positive."""
    centred = residuals - residuals.mean(axis=0)
    centred /= np.maximum(np.linalg.norm(centred, axis=0), 1e-9)
    values, vectors = np.linalg.eigh(np.einsum("ri,rj->ij", centred, centred))
    loadings = vectors[:, -1]
    return float(values[-1]), loadings * np.sign(loadings[np.abs(loadings).argmax()])
