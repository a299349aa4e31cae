"""Arrow tables that wait between two steps: in scratch files, or else in memory."""

from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

import pyarrow as pa

from noisyor import paths, storage
from noisyor.paths import AnyPath

Scratch: TypeAlias = AnyPath | None


class _Stored(NamedTuple):
    """It can be read alone, with one request."""

    path: AnyPath
    offset: int
    size: int

    def read(self) -> pa.Table:
        with paths.open_file(self.path) as file:
            return pa.ipc.open_stream(file.read_at(self.size, self.offset)).read_all()


class _Held(NamedTuple):
    table: pa.Table

    def read(self) -> pa.Table:
        return self.table


Segment: TypeAlias = _Stored | _Held


def spill(scratch: Scratch, name: str, tables: Iterable[pa.Table]) -> list[Segment]:
    if scratch is None:
        return list(map(_Held, tables))
    path, content, segments = scratch / name, pa.BufferOutputStream(), list[Segment]()
    options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
    for table in tables:
        offset = content.tell()
        with pa.ipc.new_stream(content, table.schema, options=options) as writer:
            writer.write_table(table)
        segments.append(_Stored(path, offset, content.tell() - offset))
    scratch.mkdir(exist_ok=True)
    # No later run reads it, so it need not outlive a crash.
    storage.write_atomically(path, content.getvalue().to_pybytes(), is_lasting=False)
    return segments
