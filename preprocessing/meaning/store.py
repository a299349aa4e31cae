"""A corpus's vectors on disk, so that a stopped or changed run encodes nothing twice.

A file is named by its encoder and its texts. So it is right wherever it is found, whoever wrote it.
"""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import safetensors
import safetensors.numpy

from noisyor import storage
from noisyor.network.arrays import Ints
from noisyor.outputs import Format
from noisyor.paths import AnyPath
from noisyor.pool import SERIAL, Pool
from noisyor.preprocessing.corpus import Batch
from noisyor.preprocessing.meaning.encoders import Encoder
from noisyor.preprocessing.meaning.vectors import Vectors
from noisyor.progress import Progress

VECTORS = Format("vector set", 1, (f"{'[0-9a-f]' * 32}.safetensors",))
_BYTES_IN_A_FILE = 2**16  # Of text. A CPU takes some seconds over them.
_TASKS_PER_PLACE = 8  # In the pool. On a GPU, each loads the encoder.


class _Missing(NamedTuple):
    batch: Batch
    name: str
    rows: slice  # Of the batch's different texts.


@dataclass(frozen=True)
class VectorStore:
    folder: AnyPath
    encoder: Encoder
    # Whether the encoder's memory is used. Workers would each have their own, and round otherwise.
    remembers: bool = False

    def fill(self, batches: Sequence[Batch], pool: Pool, places: Pool, progress: Progress) -> None:
        """Encode what is missing, in the `places`, and delete the vectors of other texts."""
        if not VECTORS.is_complete(self.folder):
            VECTORS.begin(self.folder)
            VECTORS.finish(self.folder, {})
        VECTORS.read(self.folder)
        wanted = {file.name: file for files in pool.map(self._files, batches) for file in files}
        present = set(VECTORS.own_files(self.folder)) - {VECTORS.manifest}
        missing = [file for name, file in wanted.items() if name not in present]
        size = 1 if places is SERIAL else -(-len(missing) // (_TASKS_PER_PLACE * places.width))
        tasks = [missing[at : at + size] for at in range(0, len(missing), max(size, 1))]
        total, left = _count(list(wanted.values())), _count(missing)
        if left < total:
            progress.note(f"{total - left:,} of {total:,} texts have their vectors already.")
        with progress.task(f"Encoding with {self.encoder.name}", total, total - left) as advance:
            for count in places.map(self._write, tasks):
                advance(count)
        for name in present - wanted.keys():
            (self.folder / name).unlink()

    def read(self, batch: Batch) -> Vectors:
        texts, codes = _different(batch)
        parts = [self._read(self.folder / name) for name, _ in self._named(texts)]
        width = max(part.wholes.shape[1] for part in parts)
        return Vectors.concatenate([part.widened(width) for part in parts]).take(codes)

    def _files(self, batch: Batch) -> list[_Missing]:
        return [_Missing(batch, *each) for each in self._named(_different(batch)[0])]

    def _named(self, texts: pa.Array) -> Iterator[tuple[str, slice]]:
        sizes = np.asarray(pc.binary_length(texts), np.int64)
        cuts = np.flatnonzero(np.diff((sizes + 16).cumsum() // _BYTES_IN_A_FILE)) + 1
        for first, stop in pairwise([0, *cuts.tolist(), len(texts)]):
            source = storage.fingerprint(self.encoder.name, self.encoder.revision)
            digest = hashlib.sha256(source.encode() + sizes[first:stop].tobytes())
            digest.update("".join(texts[first:stop].to_pylist()).encode())
            yield f"{digest.hexdigest()[:32]}.safetensors", slice(first, stop)

    def _write(self, files: list[_Missing]) -> int:
        for batch, name, rows in files:
            texts = _different(batch)[0][rows].to_pylist()
            vectors = self.encoder.encode(texts, remembers=self.remembers)
            storage.write_arrays(self.folder / name, vectors._asdict())
        return _count(files)

    def _read(self, path: AnyPath) -> Vectors:
        try:
            return Vectors(**safetensors.numpy.load(path.read_bytes()))
        except (FileNotFoundError, TypeError, safetensors.SafetensorError) as error:
            raise storage.DamageError(
                f"{path} is damaged ({error}); delete it, and its texts are encoded again."
            ) from error


def _count(files: list[_Missing]) -> int:
    return sum(file.rows.stop - file.rows.start for file in files)


def _different(batch: Batch) -> tuple[pa.Array, Ints]:
    """Each of the batch's texts once, and each row's place among those."""
    coded = batch.segment.read()["text"].combine_chunks().dictionary_encode()
    return coded.dictionary, np.asarray(coded.indices, np.int64)
