"""Finding the copies among texts that pass by once."""

from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from noisyor.network.arrays import Bools, Floats, Ints
from noisyor.preprocessing.copies import groups
from noisyor.preprocessing.copies.bigrams import least_surprise
from noisyor.preprocessing.copies.short import Cores
from noisyor.preprocessing.copies.sketches import Sketches
from noisyor.preprocessing.text_parts import in_parts

_BYTES_AT_ONCE = 2**19
_SAMPLED_PARTS = 3  # The stream's opening shows which wordings are usual.
_FEWEST_LONG = 20  # Different texts, to show that the whole input is repeated.


def witnesses(batches: Iterable[pa.Array], documents: Ints) -> Ints:
    """Each text's document or, if it is a copy, that of its original."""
    parts, opening, n_rows = _parts(batches), list[pa.Array](), len(documents)
    for part in parts:
        opening.append(part)
        if sum(each.nbytes for each in opening) > _SAMPLED_PARTS * _BYTES_AT_ONCE:
            break
    if not opening:
        return documents
    model = groups.learn_model(pa.concat_arrays(opening), n_rows)
    hashes, surprises = list[Ints](), list[Floats]()

    def sketches() -> Iterator[Sketches]:
        for part in chain(opening, parts):
            found = Sketches.of(part, model)
            hashes.append(np.fromiter(map(hash, part.to_pylist()), np.int64))
            surprises.append(found.surprises)
            # The opening cannot show that a word is one text's own: the rows may be sorted.
            yield found._replace(cores=Cores.empty())

    originals = groups.originals_of(sketches(), n_rows, n_rows)
    is_long = np.concatenate(surprises) > least_surprise(n_rows)
    _, codes, sizes = np.unique(documents, return_inverse=True, return_counts=True)
    short = np.flatnonzero(~is_long & (sizes[codes] == 1))
    _join_short_copies(originals, is_long, short, np.concatenate(hashes))
    return documents[originals]


def _join_short_copies(originals: Ints, is_long: Bools, short: Ints, hashes: Ints) -> None:
    """Chance repeats short texts. But if the long ones are there ten times, so are they."""
    sizes = np.unique(originals[is_long], return_counts=True)[1]
    if len(sizes) < _FEWEST_LONG or (times := int(np.quantile(sizes, 0.25))) == 1:
        return
    rows = short[np.argsort(hashes[short], kind="stable")]
    places = np.arange(len(rows))
    ranks = places - np.searchsorted(hashes[rows], hashes[rows])
    originals[rows] = rows[places - ranks % times]


def _parts(batches: Iterable[pa.Array]) -> Iterator[pa.Array]:
    for batch in batches:
        texts = pc.utf8_slice_codeunits(batch, 0, groups.LONGEST_SAMPLED)
        yield from in_parts(texts, _BYTES_AT_ONCE)
