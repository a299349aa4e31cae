"""From a tokenised corpus to its shards, in a folder or in memory."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from noisyor import storage
from noisyor.network.arrays import Ints
from noisyor.paths import AnyPath
from noisyor.pool import SERIAL, Pool
from noisyor.preprocessing import seen_words, tasks
from noisyor.preprocessing.in_memory import HeldSplit
from noisyor.preprocessing.meaning.files import landmark_parts
from noisyor.preprocessing.prepare import TokenisedCorpus
from noisyor.preprocessing.shards import (
    ROWS_PER_SHARD,
    SHARDS,
    SPLITS,
    VOCABULARY_FILE,
    Shards,
    SplitName,
    write_originals,
)
from noisyor.preprocessing.spills import Segment
from noisyor.preprocessing.tasks import Bucket, BucketSummary
from noisyor.preprocessing.taught import TAUGHT_FIELD
from noisyor.progress import SILENT, Progress
from noisyor.storage import Manifest

# Every spill has a part for every bucket, so small buckets would make the reads quadratic.
_BUCKET_TEXT_BYTES = 64 * 2**20
_BUCKETS_OF_A_WORKER = 4


def write_shards(
    tokenised: TokenisedCorpus,
    folder: AnyPath,
    progress: Progress = SILENT,
    pool: Pool = SERIAL,
    fields: Callable[[], Manifest] = dict,
    rows_per_shard: int = ROWS_PER_SHARD,
) -> Shards:
    """Replace the folder's shards. `fields` is asked for more manifest at the end."""
    SHARDS.begin(folder)
    corpus, vocabulary = tokenised.corpus, tokenised.vocabulary
    found, counts = _shuffle(tokenised, folder, rows_per_shard, progress, pool)
    splits: Manifest = {
        name: {
            "shard_rows": [size for summary in found[name] for size in summary.shard_rows],
            "empty_rows": sum(summary.n_empty for summary in found[name]),
        }
        for name in SPLITS
    }
    if corpus.n_validation is not None:
        splits["train"]["validation_rows"] = corpus.n_validation
    stored = {"words": vocabulary.words, "documents": counts[0].tolist()} | vocabulary.learned()
    if counts[1].any():
        stored["unobserved"] = counts[1].tolist()
    storage.write_json(folder / VOCABULARY_FILE, stored)
    header: Manifest = {
        "tokenizer": vocabulary.tokenizer,
        "max_tokens": vocabulary.max_tokens,
        "has_test_input": bool(corpus.test),
        "originals_sha256": write_originals(folder, corpus.originals),
    }
    if tokenised.taught is not None:  # Chance repeats a table's rows.
        header[TAUGHT_FIELD] = seen_words.packed(tokenised.taught)
    files, described = landmark_parts(vocabulary.landmarks)
    for name, content in files.items():
        storage.write_atomically(folder / name, content)
    SHARDS.finish(folder, header | described | splits | fields())
    return Shards.open(folder)


def hold_shards(
    tokenised: TokenisedCorpus, progress: Progress = SILENT, pool: Pool = SERIAL
) -> Shards:
    """The shards that `write_shards` would write."""
    found, counts = _shuffle(tokenised, None, ROWS_PER_SHARD, progress, pool)

    def split(name: SplitName) -> HeldSplit:
        held = tuple(shard for summary in found[name] for shard in summary.held)
        return HeldSplit((), tuple(map(len, held)), counts.shape[1], held)

    train = replace(split("train"), n_validation=tokenised.corpus.n_validation)
    test, copies = split("test"), (split("copies"), split("test-copies"))
    manifest = {"has_test_input": bool(tokenised.corpus.test)}
    return Shards(tokenised.vocabulary, counts[0], train, test, manifest, counts[1], copies)


def _shuffle(
    tokenised: TokenisedCorpus,
    folder: AnyPath | None,
    rows_per_shard: int,
    progress: Progress,
    pool: Pool,
) -> tuple[dict[SplitName, list[BucketSummary]], Ints]:
    """Each split's buckets in order, and the sum of the training split's `document_counts`."""
    n_words = len(tokenised.vocabulary.words)
    buckets = _encode(tokenised, rows_per_shard, progress, pool)
    write = partial(
        tasks.write_bucket, folder=folder, rows_per_shard=rows_per_shard, n_words=n_words
    )
    found: dict[SplitName, list[BucketSummary]] = {name: [] for name in SPLITS}
    counts = np.zeros((2, n_words), np.int64)
    summaries = pool.shown(write, buckets, "Making the shards", progress)
    for summary, bucket in zip(summaries, buckets, strict=True):
        counts += summary.document_counts * (bucket.split == "train")
        found[bucket.split].append(summary._replace(document_counts=counts[:0]))
    return found, counts


def _encode(
    tokenised: TokenisedCorpus, rows_per_shard: int, progress: Progress, pool: Pool
) -> list[Bucket]:
    """Spill the binary rows. Returns each split's buckets in order."""
    corpus, pieces, vocabulary, _ = tokenised
    n_rows, n_bytes = corpus.n_train + corpus.n_test, sum(p.n_bytes for p in corpus.pieces)
    most_rows = min(
        _BUCKET_TEXT_BYTES // (16 + n_bytes // n_rows),
        n_rows // (_BUCKETS_OF_A_WORKER * pool.width),
    )
    n_shards = max(1, most_rows // rows_per_shard)
    encode = partial(
        tasks.encode_piece,
        vocabulary=vocabulary,
        rows_per_bucket=n_shards * rows_per_shard,
        scratch=corpus.scratch,
    )
    segments: defaultdict[tuple[SplitName, int], list[Segment]] = defaultdict(list)
    for written in pool.shown(encode, pieces, "Making rows", progress):
        for split, number, segment in written:
            segments[split, number].append(segment)
    return [Bucket(split, n * n_shards, segments[split, n]) for split, n in sorted(segments)]
