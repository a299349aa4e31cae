"""Texts to shards, in three passes: survey, count, encode."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

from noisyor import storage
from noisyor.errors import require
from noisyor.preprocessing import tasks
from noisyor.preprocessing.reading.pieces import PIECE_BYTES, plan_pieces
from noisyor.preprocessing.reading.settings import DataSettings
from noisyor.preprocessing.shards import SHARDS, VOCABULARY_FILE, Shards, SplitName
from noisyor.preprocessing.tasks import PlacedPiece
from noisyor.preprocessing.tokenizers import is_unspaced
from noisyor.preprocessing.vocabulary import (
    TextSettings,
    Vocabulary,
    choose_vocabulary,
    merge_counts,
)
from noisyor.progress import SILENT, Progress
from noisyor.storage import Manifest

ROWS_PER_SHARD = 32_768
Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Corpus:
    """Inputs that have been read once, and found sound."""

    pieces: tuple[PlacedPiece, ...]
    n_train: int
    n_test: int
    digest: str  # Of the texts and their split, whatever the files are called.


def survey_corpus(
    settings: DataSettings, seed: int, progress: Progress = SILENT, piece_bytes: int = PIECE_BYTES
) -> Corpus:
    placed, digests = [], []
    n_train = n_test = 0
    sources = [settings.train] if settings.test is None else [settings.train, settings.test]
    for index, source in enumerate(sources):
        pieces = plan_pieces(source, settings, piece_bytes)
        surveys = list(_each(tasks.survey_piece, pieces, f"Checking {source}", progress))
        n_rows = sum(survey.n_rows for survey in surveys)
        needed = 1 if index else 2 + (settings.test is None)
        require(
            n_rows >= needed,
            f"{source} holds {n_rows} document{'s' * (n_rows != 1)}, and at least {needed} are "
            "needed; add documents, or see data.format for how files are split.",
        )
        progress.note(f"{source}: {n_rows:,} documents, {pieces[0].describe()}.")
        if settings.test is None:
            train_rows = n_rows - min(max(1, round(settings.held_out * n_rows)), n_rows - 2)
        else:
            train_rows = 0 if index else n_rows
        first = 0
        for number, (piece, survey) in enumerate(zip(pieces, surveys, strict=True)):
            placed.append(PlacedPiece(piece, f"{index}-{number}", first, n_rows, train_rows, seed))
            first += survey.n_rows
        n_train, n_test = n_train + train_rows, n_test + n_rows - train_rows
        digests.append([train_rows, seed, [survey.digest for survey in surveys]])
    return Corpus(tuple(placed), n_train, n_test, storage.fingerprint(digests))


def build_vocabulary(
    corpus: Corpus, settings: TextSettings, progress: Progress = SILENT
) -> Vocabulary:
    pieces = [piece for piece in corpus.pieces if piece.train_rows]
    count = partial(tasks.count_piece, tokenizer=settings.tokenizer)
    counts = merge_counts(_each(count, pieces, "Counting words", progress))
    vocabulary = choose_vocabulary(counts, corpus.n_train, settings)
    if 10 * sum(map(is_unspaced, vocabulary.words)) > len(vocabulary.words):
        progress.warn(
            "Much of the text is in a script without spaces, so its words are pairs of characters "
            "(with the paper's tokenizer, whole phrases). For real words, put spaces between "
            "them first, with a segmenter such as jieba, MeCab or ICU, and use --tokenizer paper."
        )
    return vocabulary


def write_shards(
    corpus: Corpus,
    vocabulary: Vocabulary,
    folder: Path,
    progress: Progress = SILENT,
    fields: Callable[[], Manifest] = dict,
    rows_per_shard: int = ROWS_PER_SHARD,
) -> Shards:
    """Fill `folder`, which must not exist. `fields` is asked for more manifest at the end."""
    spill = folder / "spill"
    folder.mkdir(parents=True)
    spill.mkdir()
    encode = partial(
        tasks.encode_piece, vocabulary=vocabulary, rows_per_shard=rows_per_shard, spill=spill
    )
    spills = [
        path for paths in _each(encode, corpus.pieces, "Encoding", progress) for path in paths
    ]
    manifest: Manifest = {"tokenizer": vocabulary.tokenizer, "max_tokens": vocabulary.max_tokens}
    splits: dict[SplitName, int] = {"train": corpus.n_train, "test": corpus.n_test}
    for split, n_rows in splits.items():
        gather = partial(
            tasks.gather_shard,
            spills,
            folder,
            split,
            rows_per_shard=rows_per_shard,
            n_words=len(vocabulary.words),
        )
        indices = range(-(-n_rows // rows_per_shard))
        summaries = list(_each(gather, indices, f"Writing the {split} shards", progress))
        counts = sum(summary.document_counts for summary in summaries)
        manifest[split] = {
            "shard_rows": [summary.n_rows for summary in summaries],
            "empty_rows": sum(summary.n_empty for summary in summaries),
        }
        require(
            sum(manifest[split]["shard_rows"]) == n_rows,
            "The input changed while it was being read; run the command again.",
        )
        if split == "train":
            stored = {"words": vocabulary.words, "documents": counts.tolist()}  # type: ignore[union-attr]
            storage.write_json(folder / VOCABULARY_FILE, stored)
    shutil.rmtree(spill)
    SHARDS.finish(folder, manifest | fields())
    return Shards.open(folder)


def _each(
    task: Callable[[Item], Result], items: Sequence[Item], title: str, progress: Progress
) -> Iterator[Result]:
    with progress.task(title, len(items) if len(items) > 1 else None) as advance:
        for item in items:
            yield task(item)
            advance(1)
