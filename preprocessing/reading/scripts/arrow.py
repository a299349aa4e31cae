"""Turns an Arrow or Feather file into a stream of small, checked, unpacked batches.

Standard input lists the places of the columns that are wanted, or none for all.
"""

import json
import resource
import sys
from collections.abc import Iterator

import pyarrow as pa

_ROWS_AT_ONCE, _BYTES_AT_ONCE = 1024, 4 * 2**20


def _plain(kind: pa.DataType) -> pa.DataType:
    """A slice of views, or of a dictionary's indices, would be sent with all of the data."""
    if pa.types.is_dictionary(kind):
        return _plain(kind.value_type)
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return pa.large_list(_plain(kind.value_type))
    views = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
    return views.get(kind, kind)


def _cast(column: pa.Array, kind: pa.DataType) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        return column.dictionary.cast(kind).take(column.indices)
    return column if column.type == kind else pa.concat_arrays([column]).cast(kind)


def _open(path: str) -> tuple[pa.Schema, Iterator[pa.RecordBatch]]:
    """A mapped file does not count against the limit, so an unpacked batch may be of any size."""
    source, options = pa.memory_map(path), pa.ipc.IpcReadOptions(use_threads=False)
    start = source.read_at(min(6, source.size()), 0)
    if start != b"ARROW1":
        # An old stream starts with a length, for which Arrow would take any four bytes.
        if int.from_bytes(start[:4], "little", signed=True) > source.size():
            sys.exit("it does not start as one")
        stream = pa.ipc.open_stream(source, options=options)
        return stream.schema, iter(stream)
    file = pa.ipc.open_file(source, options=options)
    return file.schema, map(file.get_batch, range(file.num_record_batches))


def main(most_bytes: int, path: str) -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (most_bytes, most_bytes))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    stored, batches = _open(path)
    wanted = json.loads(sys.stdin.readline()) or range(len(stored))
    schema = pa.schema([(stored.names[at], _plain(stored.types[at])) for at in wanted])
    with pa.ipc.new_stream(sys.stdout.buffer, schema) as writer:
        for whole in batches:
            batch = pa.record_batch([whole.column(at) for at in wanted], schema.names)
            batch.validate(full=True)
            size = max(batch.get_total_buffer_size(), 1)
            n_rows = max(1, min(_ROWS_AT_ONCE, _BYTES_AT_ONCE * len(batch) // size))
            for first in range(0, len(batch), n_rows):
                columns = map(_cast, batch.slice(first, n_rows).columns, schema.types)
                writer.write_batch(pa.record_batch(list(columns), schema=schema))
            del whole, batch


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2])
