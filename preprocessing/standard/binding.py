"""Whether two neighbouring words are one term, or two witnesses of one subject.

A phrase replaces its words. That costs nothing if, in documents of the phrase's kind, neither word
is found without the other: "york" is rare by itself, and "new" by itself is about other things.
But "card" is as common as "credit card" in requests about one.
"""

from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from noisyor.inference.numba_engine.compiler import inlined, standalone
from noisyor.network.arrays import Floats, Ints
from noisyor.pool import SERIAL, Pool

_PAIRS_AT_ONCE = 256


def binding(
    holding: sparse.csr_array, joined: sparse.csr_array, pairs: Ints, pool: Pool = SERIAL
) -> Floats:
    """How far each word of each pair is bound to the other, as a kappa: 0 by chance, 1 wholly.

    `holding` is (words, documents), `joined` is (phrases, documents), and `pairs` and the result
    are (phrases, 2). Agreement is the phrase's share of the word's documents, where a document
    counts as far as its other words are those of the phrase's documents. Chance is how surely the
    subject alone brings a word along, which sets a term apart from a list in a fixed order.
    """
    present, usual = holding.T.tocsr(), np.diff(holding.indptr) / (holding.shape[1] + 1)
    # Documents are compared as vectors of their words' idf, of length 1, less the mean vector.
    idf = -np.log(np.where(usual > 0, usual, 1))
    scales = np.where(np.diff(present.indptr) > 0, present @ idf**2, 1) ** -0.5
    mean = idf * (holding @ scales) / len(scales)
    shared = *_lists(present), *_lists(holding), idf, scales, mean, usual
    spans = (slice(at, at + _PAIRS_AT_ONCE) for at in range(0, len(pairs), _PAIRS_AT_ONCE))
    parts = ((pairs[span].astype(np.int64), *_lists(joined[span])) for span in spans)
    return np.concatenate(list(pool.map(partial(_kappas, shared), parts)))


def _kappas(shared: tuple[Any, ...], part: tuple[Any, ...]) -> Floats:
    # Ray gives read-only arrays, for which Numba would compile again.
    pairs, *arrays = (np.require(each, requirements="W") for each in (*part, *shared))
    joined, present, holding = (tuple(arrays[at : at + 2]) for at in (0, 2, 4))
    kappas = np.empty(pairs.shape)
    _fill_kappas(kappas, pairs, present, holding, joined, *arrays[6:])
    return kappas


def _lists(matrix: sparse.csr_array) -> tuple[Ints, Ints]:
    return matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32)


@standalone
def _fill_kappas(
    kappas: Any,
    pairs: Any,
    present: Any,
    holding: Any,
    joined: Any,
    idf: Any,
    scales: Any,
    mean: Any,
    usual: Any,
) -> None:
    for phrase in range(len(pairs)):
        left, right = pairs[phrase, 0], pairs[phrase, 1]
        n = joined[0][phrase + 1] - joined[0][phrase]
        context, squares, met = np.zeros(len(idf)), np.zeros(len(idf)), np.zeros(len(idf))
        for at in range(joined[0][phrase], joined[0][phrase + 1]):
            document = joined[1][at]
            for place in range(present[0][document], present[0][document + 1]):
                word = present[1][place]
                value = idf[word] * scales[document]
                context[word] += value
                squares[word] += value * value
                met[word] += 1
        inside = noise = offset = surest = chance = 0.0
        for word in range(len(idf)):
            total, context[word] = context[word], 0
            if word != left and word != right:
                centred = total - n * mean[word]
                inside += centred * centred
                noise += squares[word] - mean[word] * (total + centred)
                offset += centred * mean[word]
                context[word] = centred * idf[word]
                # Each rate is given one more miss, so that a few documents prove little.
                excess = _beyond(met[word] / (n + 1), usual[word])
                # The surest companion may be the phrase's third word, so the next one counts.
                surest, chance = max(surest, excess), max(chance, min(surest, excess))
        # With a document's likeness to itself, every rare phrase would be a kind apart.
        likeness = (inside - noise) / (n - 1)
        for side in range(2):
            word = pairs[phrase, side]
            count = holding[0][word + 1] - holding[0][word]
            outside = _product(context, word, present, holding, scales) - count * offset - inside
            alone = min(max(outside / likeness, 0), count - n) if likeness > 0 else count - n
            agreement = _beyond(n / (n + alone + 1), usual[pairs[phrase, 1 - side]])
            kappas[phrase, side] = _beyond(agreement, chance)


@inlined
def _beyond(rate: float, chance: float) -> float:
    return (rate - chance) / (1 - chance)


@inlined
def _product(context: Any, word: int, present: Any, holding: Any, scales: Any) -> float:
    """Of `context` with all the documents that hold `word`."""
    total = 0.0
    for at in range(holding[0][word], holding[0][word + 1]):
        document, part = holding[1][at], 0.0
        for place in range(present[0][document], present[0][document + 1]):
            part += context[present[1][place]]
        total += part * scales[document]
    return total
