"""The first reading of a piece: its digest, and which document each of its rows belongs to."""

from collections.abc import Iterator
from dataclasses import replace
from hashlib import blake2b
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from noisyor.errors import InputError
from noisyor.network.arrays import Ints
from noisyor.preprocessing.digest import Digest
from noisyor.preprocessing.reading import records
from noisyor.preprocessing.reading.pieces import Piece, read_piece
from noisyor.preprocessing.reading.rows import read_rows
from noisyor.preprocessing.reading.spans import with_line_numbers


class Survey(NamedTuple):
    digest: Digest
    opening: str  # Of the first text that is not blank.
    # Each row's, if rows are passages: a number in the piece, or a negative hash of its name.
    documents: Ints


def survey_piece(piece: Piece) -> Survey:
    """Read everything once, so that bad input is met before any long work."""

    def survey(files: Piece) -> Survey:
        digest, opening, documents = Digest(), "", list[Ints]([np.zeros(0, np.int64)])
        for texts, keys in _with_documents(files):
            contents = texts.cast(pa.binary()).to_pylist()
            digest = digest.followed_by(Digest.of(contents))
            opening = opening or next(filter(bytes.strip, contents), b"")[:400].decode(
                errors="ignore"
            )
            documents += [] if keys is None else [keys]
        return Survey(digest, opening, np.concatenate(documents))

    try:
        return survey(piece)
    except InputError:  # Meet the fault again, knowing its line in the whole file.
        return survey(replace(piece, files=tuple(map(with_line_numbers, piece.files))))


def _with_documents(piece: Piece) -> Iterator[tuple[pa.Array, Ints | None]]:
    """A name joins rows wherever they lie in the input. A blank one joins none."""
    settings = piece.settings
    if not settings.holds_out_documents:
        yield from ((texts, None) for texts in read_piece(piece))
        return
    names = (settings.document,) if settings.document else ()
    unnamed = replace(piece, settings=replace(settings, keep=names, document=None))
    for texts, keys, columns in read_rows(unnamed):
        if names:
            cells = pc.dictionary_encode(records.texts_of(columns, 0).fill_null(""))
            hashes = np.array([_hash(name.strip()) for name in cells.dictionary.to_pylist()])
            named = hashes[np.asarray(cells.indices)]
            yield texts, np.where(named, named, keys)
        else:
            yield texts, keys


def _hash(name: str) -> int:
    """Negative, or 0 for no name."""
    return ~(int.from_bytes(blake2b(name.encode(), digest_size=8).digest()) >> 1) if name else 0
