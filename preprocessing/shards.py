"""The stored shards: Parquet files of (row id, sorted word ids), a vocabulary and a manifest."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal, get_args

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from msgspec import Meta

from noisyor import storage
from noisyor.network.arrays import Floats, Ints, starts_of
from noisyor.network.documents import Documents
from noisyor.network.files import LANDMARKS_FILE
from noisyor.outputs import Format
from noisyor.paths import AnyPath, open_file
from noisyor.preprocessing.meaning.files import read_landmarks
from noisyor.preprocessing.standard.rules import Rules
from noisyor.preprocessing.text_settings import TokenizerName
from noisyor.preprocessing.validation import fair_sample
from noisyor.preprocessing.vocabulary import Vocabulary
from noisyor.storage import Count, Manifest, Positive

VOCABULARY_FILE = "vocabulary.json"
ROWS_PER_SHARD = 32_768
STRIPE_ROWS = 256  # In a row group. Workers own stripes, and read only their own.
ORIGINALS_FILE = "originals.safetensors"
# Copies neither teach nor are scored. They are there to be tagged.
SplitName = Literal["train", "test", "copies", "test-copies"]
SPLITS: tuple[SplitName, ...] = get_args(SplitName)


@dataclass(frozen=True)
class _StoredSplit:
    shard_rows: Annotated[tuple[Positive, ...], Meta(min_length=1)]
    empty_rows: Count
    validation_rows: Count | None = None


@dataclass(frozen=True)
class _StoredCopies:
    shard_rows: tuple[Positive, ...] = ()


@dataclass(frozen=True)
class _Manifest:
    tokenizer: TokenizerName
    max_tokens: Positive | None
    train: _StoredSplit
    test: _StoredSplit
    text_columns: tuple[str, ...] = ()
    seconds: float = 0.0
    outside_test_words: tuple[list[float], list[float]] | None = None
    has_test_input: bool = False
    originals_sha256: str = ""


@dataclass(frozen=True)
class _StoredVocabulary:
    words: Annotated[tuple[str, ...], Meta(min_length=1)]
    documents: list[Count]
    unobserved: list[Count] | None = None
    rules: Rules | None = None
    forms: dict[str, int] = field(default_factory=dict)
    seen: str = ""
    versions: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        sizes = {len(set(self.words)), len(self.documents), len(self.unobserved or self.words)}
        if sizes != {len(self.words)}:
            raise ValueError("its words and their counts do not match")


def _shard_name(split: str, index: int) -> str:
    return f"{split}/{index:05d}.parquet"


def shard_path(folder: AnyPath, split: str, index: int) -> AnyPath:
    return folder / _shard_name(split, index)


def _listed(manifest: Manifest) -> Iterator[str]:
    has_copies = manifest["format_version"] >= 3
    yield from (VOCABULARY_FILE, ORIGINALS_FILE) if has_copies else (VOCABULARY_FILE,)
    yield from [LANDMARKS_FILE] * ("landmarks" in manifest)
    for split in SPLITS if has_copies else SPLITS[:2]:
        yield from (_shard_name(split, at) for at, _ in enumerate(manifest[split]["shard_rows"]))


_SHARD_GLOBS = (f"{split}/{'[0-9]' * 5}.parquet" for split in SPLITS)
_FILES = (VOCABULARY_FILE, ORIGINALS_FILE, LANDMARKS_FILE, *_SHARD_GLOBS)
SHARDS = Format("shard set", 3, _FILES, listed=_listed)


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
    options = {"use_dictionary": False, "write_statistics": False, "write_page_checksum": True}
    pq.write_table(to_table(documents), content, STRIPE_ROWS, compression="zstd", **options)
    path.parent.mkdir(exist_ok=True)
    storage.write_atomically(path, content.getvalue().to_pybytes())


def write_originals(folder: AnyPath, originals: Ints | None) -> str:
    """Only the copies' are stored. Returns the checksum."""
    found = np.zeros(0, np.int64) if originals is None else originals
    rows = np.flatnonzero(found != np.arange(len(found)))
    return storage.write_arrays(folder / ORIGINALS_FILE, {"rows": rows, "originals": found[rows]})


def _read_rows(raw: pa.NativeFile, rows: Ints | None) -> tuple[Documents, int]:
    """From the row groups that hold any of them. Also gives the file's number of rows."""
    with pq.ParquetFile(raw, page_checksum_verification=True, pre_buffer=True) as file:
        facts = file.metadata
        if rows is None or rows.max(initial=0) >= facts.num_rows:
            return from_table(file.read(use_threads=False)), facts.num_rows
        sizes = np.array([facts.row_group(n).num_rows for n in range(facts.num_row_groups)])
        homes = np.searchsorted(starts_of(sizes), rows, "right") - 1
        groups, places = np.unique(homes, return_inverse=True)
        found = from_table(file.read_row_groups(groups.tolist(), use_threads=False))
    wanted = rows - starts_of(sizes)[homes] + starts_of(sizes[groups])[places]
    return found if len(found) == len(rows) else found.take(wanted), facts.num_rows


@dataclass(frozen=True)
class Split:
    """Rows that are read a shard at a time. Those for training and testing are shuffled."""

    paths: tuple[AnyPath, ...]
    shard_rows: tuple[int, ...]
    n_words: int
    # How many of the first rows are whole documents for validation, where rows are passages.
    n_validation: int | None = field(default=None, kw_only=True)

    @property
    def n_rows(self) -> int:
        return sum(self.shard_rows)

    def read(self, index: int, rows: Ints | None = None) -> Documents:
        """A shard, or some of its rows, which are in ascending order."""
        path = self.paths[index]
        if not path.is_file():
            raise storage.damaged(path, "it is missing")
        with open_file(path) as raw:
            try:
                documents, n_rows = _read_rows(raw, rows)
            except (OSError, KeyError, pa.ArrowException) as error:
                if "AWS Error" in str(error):  # A store's failure is no damage.
                    raise
                raise storage.damaged(path, str(error).strip()) from error
        # The kernels do not check indices.
        highest = max(
            each.words.view(np.uint32).max(initial=0) for each in (documents, documents.gaps)
        )
        if n_rows != self.shard_rows[index] or highest >= self.n_words:
            raise storage.damaged(path, "its rows or words are not those of the manifest")
        return documents

    def sample(self, count: int) -> Documents:
        """Up to so many rows, at random."""
        return self.read(0, np.array(fair_sample(self.shard_rows[0], self.n_validation, count)))

    def part(self, first: int, stop: int) -> "Split":
        """Some of the shards, as a task's argument."""
        return replace(
            self,
            paths=self.paths[first:stop],
            shard_rows=self.shard_rows[first:stop],
            n_validation=None if first else self.n_validation,
        )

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
    copies: tuple[Split, Split] | None = None  # Of the training input, and of a given test input.
    folder: AnyPath | None = None

    @property
    def has_every_row(self) -> bool:
        """Formats 1 and 2 have no copies, and do not say which input the test rows are from."""
        return self.copies is not None

    def of_input(self, test: bool = False) -> list[Split]:
        """The splits that hold each row of the training input once, or of a given test input."""
        if self.copies is None:
            return [] if test else [self.train]
        if self.manifest.get("has_test_input"):
            return [self.test, self.copies[1]] if test else [self.train, self.copies[0]]
        return [] if test else [self.train, self.test, self.copies[0]]

    def originals(self) -> Ints:
        """For each row of the training input, the first row of its group of copies."""
        assert self.folder is not None
        path = self.folder / ORIGINALS_FILE
        stored = storage.read_arrays(path, self.manifest.get("originals_sha256", ""))
        originals = np.arange(sum(split.n_rows for split in self.of_input()))
        try:
            originals[stored["rows"]] = stored["originals"]
        except (KeyError, IndexError, ValueError) as error:
            raise storage.damaged(path, "its rows are not those of the manifest") from error
        return originals

    @property
    def frequencies(self) -> Floats:
        """The share of training documents that hold each word, smoothed by half a document."""
        recorded = self.train.n_rows - self.unobserved_counts
        return np.asarray((self.document_counts + 0.5) / (recorded + 1))

    @classmethod
    def open(cls, folder: AnyPath) -> "Shards":
        manifest, path = SHARDS.read(folder), folder / VOCABULARY_FILE
        header = storage.checked(manifest, _Manifest, folder / SHARDS.manifest)
        stored = storage.checked(storage.read_json(path), _StoredVocabulary, path)

        def split(name: SplitName, rows: tuple[int, ...], n_validation: int | None = None) -> Split:
            paths = tuple(shard_path(folder, name, index) for index in range(len(rows)))
            return Split(paths, rows, len(stored.words), n_validation=n_validation)

        def copies(name: SplitName) -> Split:
            facts = storage.checked(manifest.get(name), _StoredCopies, folder / SHARDS.manifest)
            return split(name, facts.shard_rows)

        landmarks = read_landmarks(folder, manifest)
        try:
            forms, versions = tuple(stored.forms.items()), tuple(stored.versions.items())
            learned = stored.rules, forms, stored.seen, versions
            vocabulary = Vocabulary(header.tokenizer, stored.words, header.max_tokens, *learned)
            vocabulary = replace(vocabulary, landmarks=landmarks)
        except ValueError as error:
            raise storage.damaged(path, str(error)) from error
        counts, gaps = np.array(stored.documents), np.array(stored.unobserved or 0)
        if max(counts.max(), gaps.max()) > sum(header.train.shard_rows):
            raise storage.damaged(path, "it counts more documents than there are")
        train = split("train", header.train.shard_rows, header.train.validation_rows)
        test = split("test", header.test.shard_rows)
        both = (copies("copies"), copies("test-copies")) if manifest["format_version"] > 2 else None
        return cls(vocabulary, counts, train, test, manifest, gaps, both, folder)
