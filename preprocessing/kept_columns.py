"""The training input's other columns, as text, and each passage's document."""

import hashlib
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import accumulate
from typing import Annotated

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from msgspec import Meta

from noisyor import storage
from noisyor.network.arrays import Ints
from noisyor.outputs import Format
from noisyor.paths import AnyPath, open_file
from noisyor.pool import Pool
from noisyor.preprocessing.prepare import Corpus
from noisyor.preprocessing.reading import records
from noisyor.preprocessing.reading.pieces import Piece
from noisyor.preprocessing.reading.rows import FILE_COLUMN, read_rows, with_kept_names
from noisyor.preprocessing.tasks import PlacedPiece
from noisyor.progress import Progress
from noisyor.storage import Count

COLUMNS = Format(
    "column set",
    1,
    ("[0-9]*-[0-9]*.parquet",),
    listed=lambda manifest: [part["file"] for part in manifest["parts"]],
)
LONGEST_CELL = 1000  # In characters.


@dataclass(frozen=True)
class _Part:
    file: Annotated[str, Meta(pattern=r"^\d+-\d+\.parquet$")]
    first_document: Count


@dataclass(frozen=True)
class _Manifest:
    names: tuple[str, ...]
    parts: tuple[_Part, ...]
    digest: str


def write_columns(corpus: Corpus, folder: AnyPath, progress: Progress, pool: Pool) -> None:
    """Replace the folder's. The corpus must be as it was surveyed."""
    COLUMNS.discard(folder)
    first = corpus.pieces[0].source
    assert isinstance(first, Piece)
    if first.files[0].format == "documents":
        first = replace(first, settings=replace(first.settings, keep=(FILE_COLUMN,)))
    settings = with_kept_names(first).settings
    if not (settings.keep or settings.split):
        return
    COLUMNS.begin(folder)
    names, pieces = settings.keep, [piece for piece in corpus.pieces if piece.train_rows]
    task = partial(_write_part, names=names, document=settings.document, folder=folder)
    written = list(pool.shown(task, pieces, "Keeping columns", progress))
    firsts = accumulate((count for count, _ in written), initial=0)
    parts = [asdict(_Part(f"{p.name}.parquet", n)) for p, n in zip(pieces, firsts, strict=False)]
    COLUMNS.finish(folder, {"names": names, "parts": parts, "digest": storage.fingerprint(written)})


def _write_part(
    placed: PlacedPiece, names: tuple[str, ...], document: str | None, folder: AnyPath
) -> tuple[int, str]:
    """Returns the number of documents, and a digest."""
    assert isinstance(placed.source, Piece)
    piece = replace(
        placed.source, settings=replace(placed.source.settings, keep=names, document=document)
    )
    fields = {"row": pa.int64(), "document": pa.int64()} | {f"kept.{n}": pa.string() for n in names}
    content, first, n_documents = pa.BufferOutputStream(), placed.first_row, 0
    with pq.ParquetWriter(content, pa.schema(fields), compression="zstd") as writer:
        for texts, documents, columns in read_rows(piece):
            cells = (records.texts_of(columns, at) for at in range(len(names)))
            starts = (pc.utf8_slice_codeunits(each, 0, LONGEST_CELL) for each in cells)
            writer.write_table(
                pa.table([first + np.arange(len(texts)), documents, *starts], list(fields))
            )
            first, n_documents = first + len(texts), int(documents[-1]) + 1
    stored = content.getvalue().to_pybytes()
    storage.write_atomically(folder / f"{placed.name}.parquet", stored)
    return n_documents, hashlib.sha256(stored).hexdigest()


def digest_of(folder: AnyPath) -> str | None:
    return _manifest(folder).digest if COLUMNS.is_complete(folder) else None


def read_columns(folder: AnyPath, rows: Ints) -> tuple[pa.Table, Ints]:
    """The columns and the documents of some of the training input's rows, in their order."""
    manifest, tables, wanted = _manifest(folder), [], pa.array(rows, pa.int64())
    try:
        for part in manifest.parts:
            with open_file(folder / part.file) as raw, pq.ParquetFile(raw) as file:
                for batch in file.iter_batches(use_threads=False):
                    found = batch.filter(pc.is_in(batch["row"], wanted))
                    tables.append(
                        found.set_column(
                            1, "document", pc.add(found["document"], part.first_document)
                        )
                    )
        table = pa.Table.from_batches(tables)
        table = table.take(pc.index_in(wanted, table["row"].combine_chunks()))
        kept = pa.table({name: table[f"kept.{name}"] for name in manifest.names})
        return kept, table["document"].to_numpy()
    except (OSError, KeyError, ValueError, pa.ArrowException) as error:
        raise storage.damaged(folder, str(error).strip()) from error


def _manifest(folder: AnyPath) -> _Manifest:
    return storage.checked(COLUMNS.read(folder), _Manifest, folder / COLUMNS.manifest)
