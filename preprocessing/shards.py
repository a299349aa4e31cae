"""The stored shards: Parquet files of (row id, sorted word ids), a vocabulary and a manifest."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from noisyor import storage
from noisyor.network.arrays import Floats, Ints
from noisyor.network.documents import Documents
from noisyor.places import Place
from noisyor.preprocessing.vocabulary import Vocabulary

SHARDS = storage.Format("shard set", 1)
VOCABULARY_FILE = "vocabulary.json"
SplitName = Literal["train", "test"]


def shard_path(folder: Place, split: str, index: int) -> Place:
    return folder / split / f"{index:05d}.parquet"


def to_table(documents: Documents) -> pa.Table:
    words = pa.ListArray.from_arrays(pa.array(documents.starts, pa.int32()), documents.words)
    return pa.table({"row": documents.ids, "words": words})


def from_table(table: pa.Table) -> Documents:
    words = table["words"].combine_chunks()
    starts = np.array(words.offsets, np.int64)
    return Documents(
        np.array(table["row"], np.int64), starts - starts[0], np.array(words.flatten(), np.int32)
    )


def write_shard(path: Place, documents: Documents) -> None:
    content = pa.BufferOutputStream()
    pq.write_table(to_table(documents), content, compression="zstd", write_page_checksum=True)
    path.parent.mkdir(exist_ok=True)
    storage.write_atomically(path, content.getvalue().to_pybytes())


@dataclass(frozen=True)
class Split:
    """The training or the test documents, already shuffled, read a shard at a time."""

    paths: tuple[Place, ...]
    shard_rows: tuple[int, ...]
    n_words: int

    @property
    def n_rows(self) -> int:
        return sum(self.shard_rows)

    def read(self, index: int) -> Documents:
        path = self.paths[index]
        if not path.is_file():
            raise storage.damaged(path, "it is missing")
        content = pa.BufferReader(path.read_bytes())  # A store's failure here is no damage.
        try:
            with pq.ParquetFile(content, page_checksum_verification=True) as file:
                documents = from_table(file.read(use_threads=False))
        except (OSError, KeyError, pa.ArrowException) as error:
            raise storage.damaged(path, str(error).strip()) from error
        # The kernels do not check indices.
        in_range = documents.words.view(np.uint32) < self.n_words
        if len(documents) != self.shard_rows[index] or not in_range.all():
            raise storage.damaged(path, "its rows or words are not those of the manifest")
        return documents

    def part(self, first: int, stop: int) -> "Split":
        """Some of the shards, as a task's argument."""
        return Split(self.paths[first:stop], self.shard_rows[first:stop], self.n_words)

    def parts(self, n_shards: int) -> list["Split"]:
        return [self.part(at, at + n_shards) for at in range(0, len(self.paths), n_shards)]

    def __iter__(self) -> Iterator[Documents]:
        return map(self.read, range(len(self.paths)))


@dataclass(frozen=True)
class Shards:
    vocabulary: Vocabulary
    document_counts: Ints  # (words,), in the training split
    train: Split
    test: Split
    manifest: dict[str, Any]

    @property
    def frequencies(self) -> Floats:
        """The share of training documents that hold each word, smoothed by half a document."""
        return np.asarray((self.document_counts + 0.5) / (self.train.n_rows + 1))

    @classmethod
    def open(cls, folder: Place) -> "Shards":
        manifest = SHARDS.read(folder, "train", "test", "tokenizer", "max_tokens")
        stored = storage.read_json(folder / VOCABULARY_FILE)
        words = tuple(stored["words"])

        def split(name: SplitName) -> Split:
            rows = tuple(manifest[name]["shard_rows"])
            paths = tuple(shard_path(folder, name, index) for index in range(len(rows)))
            return Split(paths, rows, len(words))

        vocabulary = Vocabulary(manifest["tokenizer"], words, manifest["max_tokens"])
        return cls(
            vocabulary, np.array(stored["documents"]), split("train"), split("test"), manifest
        )
