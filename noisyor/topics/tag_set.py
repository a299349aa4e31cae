"""The tags of every row of some shards. Each row is inferred once, and all else reads these."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from functools import partial
from operator import add
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy import sparse

from noisyor import storage
from noisyor.evaluation.elbo import Scores
from noisyor.evaluation.hierarchy import hierarchy_of, with_ancestors
from noisyor.inference.engines import EngineChoice
from noisyor.network.arrays import Floats, Ints
from noisyor.network.files import network_digest
from noisyor.network.network import Network
from noisyor.outputs import Format
from noisyor.paths import AnyPath, open_file
from noisyor.pool import SERIAL, Pool
from noisyor.preprocessing.shards import SPLITS, Shards, Split
from noisyor.progress import SILENT, Progress
from noisyor.storage import Count, DamageError, Manifest, Positive
from noisyor.topics.main_topic import NO_TOPIC, MainTopics
from noisyor.topics.tagged_rows import TaggedRows
from noisyor.topics.tagging import ON, THRESHOLD, Tagger, Tags

_TASKS_PER_PLACE = 4  # In the pool. Each starts an engine.
_STAMP = b"made_from"  # In a file's metadata, so that a killed run can tell which files to keep.


def _file_name(split: str, index: int) -> str:
    return f"{split}/{index:05d}.parquet"


def _listed(manifest: Manifest) -> Iterator[str]:
    for split, sizes in dict(manifest["shard_rows"]).items():
        yield from (_file_name(split, index) for index, _ in enumerate(sizes))


TAGS = Format(
    "tag set", 1, tuple(f"{split}/{'[0-9]' * 5}.parquet" for split in SPLITS), listed=_listed
)


class Counts(NamedTuple):
    n_documents: int
    having: Ints  # (topics,): the documents that have each.
    within: Ints  # Those that have it, or one beneath it in the tree.

    @classmethod
    def empty(cls, n_topics: int) -> "Counts":
        return cls(0, *np.zeros((2, n_topics), np.int64))

    @classmethod
    def of(cls, network: Network, on: sparse.csr_array) -> "Counts":
        """`on` is (rows, topics), with an entry where a row has a topic."""
        # Tags hold an outline's themes already.
        is_nested = network.outline is not None
        nested = on if is_nested else with_ancestors(hierarchy_of(network).homes, on)
        having, within = (np.bincount(each.indices, minlength=on.shape[1]) for each in (on, nested))
        return cls(on.shape[0], having, within)

    def plus(self, other: "Counts") -> "Counts":
        return Counts._make(map(add, self, other))

    @property
    def shares(self) -> Floats:
        return self.having / self.n_documents


@dataclass(frozen=True)
class _Manifest:
    made_from: str
    documents: Positive
    having: list[Count]
    within: list[Count]
    seconds: float


@dataclass(frozen=True)
class TaggedShard:
    rows: Split  # Of one shard.
    path: AnyPath | None
    stamp: str
    n_topics: int
    held: Tags | None = None  # In place of a file.

    def topics(self) -> tuple[Ints, sparse.csr_array]:
        """The rows' ids and their topics' probabilities, in the shard's order."""
        if self.held is not None:
            return self.rows.read(0).ids, self.held.probabilities
        with self._checked():
            table = self._read(["row", "topics", "probabilities"])
            topics, chances = (table[name].combine_chunks() for name in ("topics", "probabilities"))
            places = np.array(topics.values), np.array(topics.offsets)
            cells = np.array(chances.values, np.float64), *places
            probabilities = sparse.csr_array(cells, (self.rows.n_rows, self.n_topics))
            probabilities.check_format(full_check=True)
        return table["row"].to_numpy(), probabilities

    def tagged_rows(self) -> TaggedRows:
        return TaggedRows(self.rows.read(0), self.topics()[1] >= ON)

    def score_sums(self) -> Floats:
        if self.held is not None:
            return np.array([getattr(self.held, name).sum() for name in Scores._fields])
        with self._checked():
            return np.array([each.to_numpy().sum() for each in self._read(Scores._fields).columns])

    def _read(self, columns: Sequence[str]) -> pa.Table:
        assert self.path is not None
        with (
            open_file(self.path) as raw,
            pq.ParquetFile(raw, page_checksum_verification=True, pre_buffer=True) as file,
        ):
            if (file.schema_arrow.metadata or {}).get(_STAMP) != self.stamp.encode():
                raise ValueError("it has the tags of another model, or of other documents")
            return file.read(list(columns), use_threads=False).select(columns)

    @contextmanager
    def _checked(self) -> Iterator[None]:
        assert self.path is not None
        try:
            yield
        except (OSError, KeyError, ValueError, pa.ArrowException) as error:
            if "AWS Error" in str(error):  # A store's failure is no damage.
                raise
            raise DamageError(
                f"{self.path} is damaged ({str(error).strip()}); delete "
                f"{self.path.parent.parent}, and the documents are tagged again."
            ) from error


def _write(path: AnyPath, ids: Ints, tags: Tags, stamp: str) -> None:
    found, content = tags.probabilities, pa.BufferOutputStream()
    lists = partial(pa.ListArray.from_arrays, pa.array(found.indptr, pa.int32()))
    columns = {
        "row": ids,
        "topics": lists(found.indices.astype(np.int32)),
        "probabilities": lists(found.data.astype(np.float32)),  # As the engines give them.
        "elbo": tags.elbo,
    } | {name: getattr(tags, name) for name in Scores._fields}
    options = {"use_dictionary": False, "write_statistics": False, "write_page_checksum": True}
    table = pa.table(columns, metadata={_STAMP: stamp})
    # Floats would hardly shrink.
    codecs = dict.fromkeys(["row", "topics.list.element", "topics_on"], "zstd")
    pq.write_table(table, content, compression=codecs, **options)
    path.parent.mkdir(exist_ok=True)
    storage.write_atomically(path, content.getvalue().to_pybytes())


@dataclass(frozen=True)
class TagSet:
    train: list[TaggedShard]
    test: list[TaggedShard]
    of_input: list[TaggedShard]  # They hold each row of the training input once.
    counts: Counts  # Of those rows.
    seconds: float  # What tagging took.

    def rows(self) -> Iterator[TaggedRows]:
        """Each row of the input once, a shard at a time."""
        return map(TaggedShard.tagged_rows, self.of_input)

    def main_shares(self, main: MainTopics, pool: Pool = SERIAL) -> Floats:
        """For each topic, the part of the input's rows whose main topic it is."""
        size = -(-len(self.of_input) // (_TASKS_PER_PLACE * pool.width))
        tasks = (self.of_input[at : at + size] for at in range(0, len(self.of_input), size))
        counts = sum(pool.map(partial(_count_main, main), tasks))
        return np.asarray(counts / self.counts.n_documents)

    def test_scores(self) -> Scores:
        sums = np.sum([shard.score_sums() for shard in self.test], axis=0)
        return Scores(*(sums / sum(shard.rows.n_rows for shard in self.test)).tolist())


def _count_main(main: MainTopics, shards: list[TaggedShard]) -> Ints:
    counts = np.zeros(shards[0].n_topics, np.int64)
    for shard in shards:
        chosen = main.choose(shard.rows.read(0), shard.topics()[1])
        counts += np.bincount(chosen[chosen != NO_TOPIC], minlength=len(counts))
    return counts


def tag_shards(
    network: Network,
    shards: Shards,
    engine: EngineChoice,
    folder: AnyPath | None = None,
    pool: Pool = SERIAL,
    progress: Progress = SILENT,
) -> TagSet:
    """What `folder` has of these tags already is kept. With no folder, they are held in memory.

    `pool` has the places where the engine runs.
    """
    splits = dict(zip(SPLITS, (shards.train, shards.test, *(shards.copies or ())), strict=False))
    sizes = {name: split.shard_rows for name, split in splits.items()}
    outline = None if network.outline is None else network.outline.tolist()
    sources = network_digest(network), network.exposure.to_json(), outline, sizes
    stamp = storage.fingerprint(*sources, shards.manifest.get("made_from"))
    n_topics = network.structure.n_hidden
    names = [name for name, split in splits.items() for _ in split.shard_rows]
    tagged = [
        TaggedShard(rows, folder and folder / _file_name(name, index), stamp, n_topics)
        for name, split in splits.items()
        for index, rows in enumerate(split.parts(1))
    ]
    counted = {name for name, split in splits.items() if any(split is s for s in shards.of_input())}
    if stored := folder and _finished(folder, stamp, n_topics):
        counts = Counts(stored.documents, np.array(stored.having), np.array(stored.within))
        seconds = stored.seconds
    else:
        if folder and (TAGS.is_complete(folder) or not TAGS.own_files(folder)):
            TAGS.begin(folder)
        began, counts = time.perf_counter(), Counts.empty(n_topics)
        results = _tag_all(Tagger(network, THRESHOLD, engine), tagged, pool, progress)
        for at, (shard, own) in enumerate(results):
            tagged[at], counts = shard, counts.plus(own) if names[at] in counted else counts
        seconds = time.perf_counter() - began
        if folder:
            lists = counts.having.tolist(), counts.within.tolist()
            fields = asdict(_Manifest(stamp, counts.n_documents, *lists, seconds))
            TAGS.finish(folder, {"threshold": THRESHOLD, "shard_rows": sizes} | fields)

    def of(*wanted: str) -> list[TaggedShard]:
        return [shard for name, shard in zip(names, tagged, strict=True) if name in wanted]

    return TagSet(of("train"), of("test"), of(*counted), counts, seconds)


def _finished(folder: AnyPath, stamp: str, n_topics: int) -> _Manifest | None:
    """None unless the folder holds all of these tags."""
    with suppress(DamageError):
        if TAGS.is_complete(folder):
            found = storage.checked(TAGS.read(folder), _Manifest, folder)
            if found.made_from == stamp and len(found.having) == len(found.within) == n_topics:
                return found
    return None


def _tag_all(
    tagger: Tagger, shards: list[TaggedShard], pool: Pool, progress: Progress
) -> Iterator[tuple[TaggedShard, Counts]]:
    size = -(-len(shards) // (_TASKS_PER_PLACE * pool.width))
    tasks = (shards[first : first + size] for first in range(0, len(shards), size))
    with progress.task("Tagging", sum(shard.rows.n_rows for shard in shards)) as advance:
        for results in pool.map(partial(_tag_some, tagger), tasks):
            yield from results
            advance(sum(counts.n_documents for _, counts in results))


def _tag_some(tagger: Tagger, shards: list[TaggedShard]) -> list[tuple[TaggedShard, Counts]]:
    """A second thread reads ahead and writes behind, so that the engine does not wait."""

    def keep(shard: TaggedShard, ids: Ints, tags: Tags) -> tuple[TaggedShard, Counts]:
        if shard.path is not None:
            _write(shard.path, ids, tags, shard.stamp)
        return shard if shard.path else replace(shard, held=tags), Counts.of(
            tagger.network, tags.on
        )

    earlier = [_earlier_counts(tagger.network, shard) for shard in shards]
    missing = [shard for shard, counts in zip(shards, earlier, strict=True) if counts is None]
    with ThreadPoolExecutor(1) as helper:
        ahead, written = [helper.submit(shard.rows.read, 0) for shard in missing[:1]], []
        for at, shard in enumerate(missing, 1):
            rows = ahead.pop().result()
            ahead = [helper.submit(each.rows.read, 0) for each in missing[at : at + 1]]
            written.append(helper.submit(keep, shard, rows.ids, tagger.tag(rows)))
    fresh = (each.result() for each in written)
    return [
        (s, counts) if counts else next(fresh) for s, counts in zip(shards, earlier, strict=True)
    ]


def _earlier_counts(network: Network, shard: TaggedShard) -> Counts | None:
    """Of the tags that a killed run, or a lost task, has left."""
    with suppress(DamageError):
        if shard.path is not None and shard.path.is_file():
            return Counts.of(network, shard.topics()[1] >= ON)
    return None
