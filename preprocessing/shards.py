"""The stored shards: Parquet files of (row id, sorted word ids), a vocabulary and a manifest."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from noisyor import storage
from noisyor.network.arrays import Floats, Ints
from noisyor.network.documents import Documents
from noisyor.paths import AnyPath
from noisyor.preprocessing.vocabulary import Vocabulary

SHARDS = storage.Format("shard set", 1)
VOCABULARY_FILE = "vocabulary.json"
SplitName = Literal["train", "test"]


def shard_path(folder: AnyPath, split: str, index: int) -> AnyPath:
    return folder / split / f"{index:05d}.parquet"


def to_table(documents: Documents) -> pa.Table:
    def lists(rows: Documents) -> pa.Array:
        return pa.ListArray.from_arrays(pa.array(rows.starts, pa.int32()), rows.words)

    gaps = {} if documents.unobserved is None else {"unobserved": lists(documents.unobserved)}
    return pa.table({"row": documents.ids, "words": lists(documents)} | gaps)


def from_table(table: pa.Table) -> Documents:
    def rows(name: str) -> Documents:
        lists = table[name].combine_chunks()
        starts, words = np.array(lists.offsets, np.int64), np.array(lists.flatten(), np.int32)
        return Documents(np.array(table["row"], np.int64), starts - starts[0], words)

    gaps = rows("unobserved") if "unobserved" in table.column_names else None
    return replace(rows("words"), unobserved=gaps if gaps and len(gaps.words) else None)


def write_shard(path: AnyPath, documents: Documents) -> None:
    content = pa.BufferOutputStream()
    pq.write_table(to_table(documents), content, compression="zstd", write_page_checksum=True)
    path.parent.mkdir(exist_ok=True)
    storage.write_atomically(path, content.getvalue().to_pybytes())


@dataclass(frozen=True)
class Split:
    """The training or the test documents, already shuffled, read a shard at a time."""

    paths: tuple[AnyPath, ...]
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
        in_range = np.r_[documents.words, documents.gaps.words].view(np.uint32) < self.n_words
        if len(documents) != self.shard_rows[index] or not in_range.all():
            raise storage.damaged(path, "its rows or words are not those of the manifest")
        return documents

    def part(self, first: int, stop: int) -> "Split":
        """Some of the shards, as a task's argument."""
        return Split(self.paths[first:stop], self.shard_rows[first:stop], self.n_words)

    def parts(self, n_shards: int) -> list["Split"]:
        return [self.part(at, at + n_shards) for at in range(0, len(self.shard_rows), n_shards)]

    def __iter__(self) -> Iterator[Documents]:
        return map(self.read, range(len(self.shard_rows)))


@dataclass(frozen=True)
class Shards:
    vocabulary: Vocabulary
    document_counts: Ints  # (words,), in the training split
    train: Split
    test: Split
    manifest: dict[str, Any]
    unobserved_counts: Ints | int = 0

    @property
    def frequencies(self) -> Floats:
        """The share of training documents that hold each word, smoothed by half a document."""
        recorded = self.train.n_rows - self.unobserved_counts
        return np.asarray((self.document_counts + 0.5) / (recorded + 1))

    @classmethod
    def open(cls, folder: AnyPath) -> "Shards":
        manifest = SHARDS.read(folder, "train", "test", "tokenizer", "max_tokens")
        stored = storage.read_json(folder / VOCABULARY_FILE)
        words = tuple(stored["words"])

        def split(name: SplitName) -> Split:
            rows = tuple(manifest[name]["shard_rows"])
            paths = tuple(shard_path(folder, name, index) for index in range(len(rows)))
            return Split(paths, rows, len(words))

        vocabulary = Vocabulary(manifest["tokenizer"], words, manifest["max_tokens"])
        counts, gaps = np.array(stored["documents"]), np.array(stored.get("unobserved", 0))
        return cls(vocabulary, counts, split("train"), split("test"), manifest, gaps)
