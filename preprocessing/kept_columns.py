"""The training input's other columns, as text, and each passage's document."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from itertools import accumulate
from typing import Annotated, NamedTuple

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
from noisyor.preprocessing.reading import records
from noisyor.preprocessing.spills import Segment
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


class KeptPart(NamedTuple):
    """The columns of one piece of the input, which wait in the scratch folder."""

    number: int
    first_row: int
    segments: list[Segment]


class KeptColumns(NamedTuple):
    names: tuple[str, ...]
    parts: list[KeptPart]  # It is empty if there are neither columns nor passages.


def as_kept(documents: Ints, columns: pa.Table) -> pa.Table:
    """A batch as a part's segments hold it."""
    cells = (records.texts_of(columns, at) for at in range(columns.num_columns))
    starts = (pc.utf8_slice_codeunits(each, 0, LONGEST_CELL) for each in cells)
    return pa.table([documents, *starts], schema=_schema(columns.column_names).remove(0))


def _schema(names: Sequence[str]) -> pa.Schema:
    kept = {f"kept.{name}": pa.string() for name in names}
    return pa.schema({"row": pa.int64(), "document": pa.int64()} | kept)


def write_columns(kept: KeptColumns, folder: AnyPath, progress: Progress, pool: Pool) -> None:
    """Replace the folder's."""
    COLUMNS.discard(folder)
    if not kept.parts:
        return
    COLUMNS.begin(folder)
    task = partial(_write_part, names=kept.names, folder=folder)
    written = list(pool.shown(task, kept.parts, "Keeping columns", progress))
    firsts = accumulate((count for count, _ in written), initial=0)
    parts = [asdict(_Part(_name(part), n)) for part, n in zip(kept.parts, firsts, strict=False)]
    fields = {"names": kept.names, "parts": parts, "digest": storage.fingerprint(written)}
    COLUMNS.finish(folder, fields)


def _name(part: KeptPart) -> str:
    return f"0-{part.number}.parquet"


def _write_part(part: KeptPart, names: tuple[str, ...], folder: AnyPath) -> tuple[int, str]:
    """Returns the number of documents, and a digest."""
    content, first, n_documents = pa.BufferOutputStream(), part.first_row, 0
    with pq.ParquetWriter(content, _schema(names), compression="zstd") as writer:
        for segment in part.segments:
            table = segment.read()
            writer.write_table(table.add_column(0, "row", pa.array(first + np.arange(len(table)))))
            first, n_documents = first + len(table), table["document"][-1].as_py() + 1
    stored = content.getvalue().to_pybytes()
    storage.write_atomically(folder / _name(part), stored)
    return n_documents, hashlib.sha256(stored).hexdigest()


def digest_of(folder: AnyPath) -> str | None:
    return _manifest(folder).digest if COLUMNS.is_complete(folder) else None


def column_names(folder: AnyPath) -> tuple[str, ...]:
    return _manifest(folder).names


def read_batches(folder: AnyPath) -> Iterator[pa.RecordBatch]:
    """All the rows, in order: `row`, `document`, and `kept.NAME` for each column."""
    manifest = _manifest(folder)
    try:
        for part in manifest.parts:
            with open_file(folder / part.file) as raw, pq.ParquetFile(raw) as file:
                for batch in file.iter_batches(use_threads=False):
                    documents = pc.add(batch["document"], part.first_document)
                    yield batch.set_column(1, "document", documents).select(
                        _schema(manifest.names).names
                    )
    except (OSError, KeyError, ValueError, pa.ArrowException) as error:
        raise storage.damaged(folder, str(error).strip()) from error


def read_columns(folder: AnyPath, rows: Ints) -> tuple[pa.Table, Ints]:
    """The columns and the documents of some of the training input's rows, in their order."""
    batches = [batch.filter(np.isin(batch["row"], rows)) for batch in read_batches(folder)]
    table = pa.Table.from_batches(batches)
    table = table.take(pc.index_in(pa.array(rows, pa.int64()), table["row"].combine_chunks()))
    kept = pa.table({name: table[f"kept.{name}"] for name in column_names(folder)})
    return kept, table["document"].to_numpy()


def _manifest(folder: AnyPath) -> _Manifest:
    return storage.checked(COLUMNS.read(folder), _Manifest, folder / COLUMNS.manifest)
