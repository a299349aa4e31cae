"""Scratch files of Arrow tables, each of which can be read alone with one request."""

from collections.abc import Iterable
from typing import NamedTuple

import pyarrow as pa

from noisyor import paths, storage
from noisyor.paths import AnyPath


class Segment(NamedTuple):
    path: AnyPath
    offset: int
    size: int

    def read(self) -> pa.Table:
        with paths.open_file(self.path) as file:
            return pa.ipc.open_stream(file.read_at(self.size, self.offset)).read_all()


def write_spill(path: AnyPath, tables: Iterable[pa.Table]) -> list[Segment]:
    content, segments = pa.BufferOutputStream(), []
    options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
    for table in tables:
        offset = content.tell()
        with pa.ipc.new_stream(content, table.schema, options=options) as writer:
            writer.write_table(table)
        segments.append(Segment(path, offset, content.tell() - offset))
    path.parent.mkdir(exist_ok=True)
    storage.write_atomically(path, content.getvalue().to_pybytes())
    return segments
