"""Texts to shards, by a survey of the input, a sample for the tokenizer, and the tokenising."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from noisyor import paths, storage
from noisyor.errors import require
from noisyor.network.arrays import Bools, Ints
from noisyor.paths import AnyPath
from noisyor.pool import SERIAL, Pool
from noisyor.preprocessing import holdout, seen_words, tasks
from noisyor.preprocessing.bags import merge_counts
from noisyor.preprocessing.digest import Digest
from noisyor.preprocessing.reading.pieces import PIECE_BYTES, Piece, plan_pieces
from noisyor.preprocessing.reading.rows import with_kept_names
from noisyor.preprocessing.reading.settings import DataSettings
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
from noisyor.preprocessing.standard.rules import Rules
from noisyor.preprocessing.survey import Survey, survey_piece
from noisyor.preprocessing.tasks import Bucket, PlacedPiece, TokenisedPiece
from noisyor.preprocessing.taught import TAUGHT_FIELD, Taught, find_taught
from noisyor.preprocessing.text_settings import TextSettings
from noisyor.preprocessing.tokenizers import TOKEN_END
from noisyor.preprocessing.unicode_words import is_unspaced
from noisyor.preprocessing.vocabulary import Vocabulary, choose_vocabulary, grown_vocabulary
from noisyor.progress import SILENT, Progress
from noisyor.storage import Manifest

CHANGED = "The input changed while it was being read; run the command again."
# Every spill has a part for every bucket, so small buckets would make the reads quadratic.
_BUCKET_TEXT_BYTES = 64 * 2**20
_LONG_BYTES = 2500


@dataclass(frozen=True)
class Corpus:
    """Inputs that have been read once, and found sound."""

    pieces: tuple[PlacedPiece, ...]
    n_train: int
    n_test: int
    digest: str  # Of the texts and their split, whatever files they lie in.
    documents: Ints | None = None  # Each row's in the training input, if rows are passages.
    n_validation: int | None = None
    earlier_texts: str = ""  # The filter of those that taught a model which is continued.
    taught: Taught | None = None  # The training input's rows that are among them.
    originals: Ints | None = None  # The first row of each one's group, in the training input.

    @property
    def n_bytes(self) -> int:
        return sum(piece.n_bytes for piece in self.pieces)


class TokenisedCorpus(NamedTuple):
    corpus: Corpus
    pieces: list[TokenisedPiece]
    vocabulary: Vocabulary
    examples: list[pa.Table]
    taught: Bools  # The filter of the training texts, with the earlier ones.


def survey_corpus(
    settings: DataSettings,
    seed: int,
    progress: Progress = SILENT,
    pool: Pool = SERIAL,
    piece_bytes: int = PIECE_BYTES,
) -> Corpus:
    placed, digests = [], []
    n_train = n_test = 0
    documents = None
    for index, source in enumerate(settings.sources):
        pieces = _plan(source, settings, bool(index), piece_bytes)
        surveys = list(pool.shown(survey_piece, pieces, f"Checking {source}", progress))
        parts, opening = (
            [each.digest for each in surveys],
            max(surveys, key=lambda s: bool(s.opening)).opening,
        )
        whole = reduce(Digest.followed_by, parts)
        n_rows, needed = whole.n_rows, 1 if index else 2 + (settings.test is None)
        require(
            n_rows >= needed,
            f"{source} holds {n_rows} document{'s' * (n_rows != 1)}, and at least {needed} are "
            "needed; add documents, or see data.format for how files are split.",
        )
        progress.note(f"{source}: {describe_input(pieces[0], n_rows, opening)}")
        if not index and settings.split is None and TOKEN_END not in opening:
            warn_if_long(n_rows, whole.n_bytes, progress)
        train_rows = 0 if index else training_rows(n_rows, settings)
        first = 0
        for number, (piece, part) in enumerate(zip(pieces, parts, strict=True)):
            name = f"{index}-{number}"
            placed.append(PlacedPiece(piece, name, part.n_bytes, first, n_rows, train_rows, seed))
            first += part.n_rows
        n_train, n_test = n_train + train_rows, n_test + n_rows - train_rows
        digests.append([train_rows, seed, whole])
        if pieces[0].settings.holds_out_documents:
            documents = _documents(surveys)
            digests.append([hashlib.sha256(documents.astype("<i8").tobytes()).hexdigest()])
    return Corpus(tuple(placed), n_train, n_test, storage.fingerprint(digests), documents)


def after_texts(corpus: Corpus, earlier_texts: str, progress: Progress, pool: Pool) -> Corpus:
    """The corpus, knowing which of its rows an earlier model has learned from."""
    corpus = replace(corpus, earlier_texts=earlier_texts)
    if not earlier_texts or not all(piece.train_rows for piece in corpus.pieces):
        return corpus
    task = partial(find_taught, taught=earlier_texts)
    rows = np.concatenate(list(pool.shown(task, corpus.pieces, "Finding earlier texts", progress)))
    require(len(rows) == corpus.pieces[0].input_rows, CHANGED)
    taught = Taught(rows, float(seen_words.unpacked(earlier_texts).mean()))
    return replace(corpus, taught=taught) if taught.is_beyond_chance else corpus


def _plan(source: str, settings: DataSettings, is_test: bool, piece_bytes: int) -> list[Piece]:
    """A given test set is not split, so it needs no column of documents."""
    own = replace(settings, whole_documents=False) if is_test else settings
    pieces = plan_pieces(source, own, piece_bytes)
    if not (own.holds_out_documents and own.document):
        return pieces
    name = with_kept_names(pieces[0]).settings.document
    return [replace(each, settings=replace(each.settings, document=name)) for each in pieces]


def _documents(surveys: list[Survey]) -> Ints:
    keys, first = [], 0
    for digest, _, own in surveys:
        keys.append(np.where(own < 0, own, first + own))
        first += digest.n_rows
    return holdout.numbered(np.concatenate(keys))


def training_rows(n_rows: int, settings: DataSettings) -> int:
    """Of the training input's. The rest are held out."""
    if settings.test is not None:
        return n_rows
    return n_rows - min(max(1, round(settings.held_out * n_rows)), n_rows - 2)


def describe_input(piece: Piece, n_rows: int, opening: str) -> str:
    what = "documents" if piece.settings.split is None else "passages of documents"
    start = " ".join(opening.replace(TOKEN_END, " ").split())
    shown = (
        "" if piece.settings.table else f" The first is {start[:60] + '...' * (len(start) > 60)!r}."
    )
    return f"{n_rows:,} {what}, {piece.describe()}.{shown}"


def warn_if_long(n_rows: int, n_bytes: int, progress: Progress) -> None:
    """A long document has most words of most topics, so it takes many to tell topics apart."""
    length = n_bytes / n_rows
    if length > _LONG_BYTES and n_rows < length / 10:
        progress.warn(
            f"There are only {n_rows:,} documents, of {length / 1000:,.0f} kB on average. Topics "
            "are better learned from many short ones: cut them, as --split paragraphs or --split "
            "200 does."
        )


def divide_large_pieces(
    corpus: Corpus, scratch: AnyPath, progress: Progress, pool: Pool, piece_bytes: int = PIECE_BYTES
) -> Corpus:
    """A packed file or a CSV has no safe places to cut. Copy any that would leave tasks idle."""
    limit = max(2 * piece_bytes, corpus.n_bytes // pool.width)
    large = [piece for piece in corpus.pieces if piece.n_bytes > limit]
    if not large:
        return corpus
    divide = partial(tasks.divide_piece, scratch=scratch, piece_bytes=piece_bytes)
    divided = list(pool.shown(divide, large, "Dividing large files", progress))
    pieces = [
        part
        for piece in corpus.pieces
        for part in (divided.pop(0) if piece.n_bytes > limit else [piece])
    ]
    return replace(corpus, pieces=tuple(pieces))


def tokenise_corpus(
    corpus: Corpus,
    text: TextSettings | Vocabulary,
    scratch: AnyPath,
    progress: Progress = SILENT,
    pool: Pool = SERIAL,
    growth: TextSettings | None = None,
) -> TokenisedCorpus:
    """Leave the texts' bags in `scratch`, and choose a vocabulary, or grow or keep a given one."""
    rules = text.rules if isinstance(text, Vocabulary) else _learn(corpus, text, progress, pool)
    task = partial(
        tasks.tokenise_piece,
        tokenizer=rules or text.tokenizer,
        max_tokens=text.max_tokens,
        scratch=scratch,
    )
    pieces, examples = list[TokenisedPiece](), list[pa.Table]()
    taught = seen_words.bits_of([], corpus.earlier_texts)

    def counted() -> Iterator[pa.Table]:
        results = pool.shown(task, corpus.pieces, "Counting words", progress)
        for piece, counts, found, bits in results:
            taught[bits] = True
            pieces.append(piece)
            examples.extend(found)
            yield counts

    def recount(words: Vocabulary) -> Ints:
        return np.asarray(sum(pool.map(partial(tasks.count_documents, vocabulary=words), pieces)))

    counts = merge_counts(counted())
    if isinstance(text, Vocabulary):
        known = grown_vocabulary(text, counts, corpus.n_train, growth, recount) if growth else text
        return TokenisedCorpus(corpus, pieces, known, examples, taught)
    vocabulary = choose_vocabulary(counts, corpus.n_train, text, recount, rules)
    warn_if_unspaced(vocabulary, progress)
    return TokenisedCorpus(corpus, pieces, vocabulary, examples, taught)


def _learn(corpus: Corpus, text: TextSettings, progress: Progress, pool: Pool) -> Rules | None:
    if text.tokenizer != "standard":
        return None
    from noisyor.preprocessing.standard import learning

    pieces = [piece for piece in corpus.pieces if piece.train_rows]
    count = learning.sample_size(pieces[0].input_rows, sum(piece.n_bytes for piece in pieces))
    task = partial(tasks.sample_piece, count=count, longest=learning.LONGEST_SAMPLED)
    sample = pa.concat_tables(pool.shown(task, pieces, "Sampling", progress)).sort_by("position")
    with progress.task("Finding phrases"):
        return learning.learn_rules(sample["text"].combine_chunks(), corpus.n_train, text, progress)


def warn_if_unspaced(vocabulary: Vocabulary, progress: Progress) -> None:
    unspaced = sum(map(is_unspaced, vocabulary.words))
    if vocabulary.tokenizer in ("unicode", "paper") and 10 * unspaced > len(vocabulary.words):
        progress.warn(
            "Much of the text is in a script without spaces, so its words are pairs of characters "
            "(with the paper's tokenizer, whole phrases). --tokenizer standard finds real words."
        )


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
    n_words, scratch = len(vocabulary.words), storage.temporary_in(folder)
    buckets = _encode(tokenised, scratch, rows_per_shard, progress, pool)
    write = partial(
        tasks.write_bucket, folder=folder, rows_per_shard=rows_per_shard, n_words=n_words
    )
    splits: Manifest = {name: {"shard_rows": [], "empty_rows": 0} for name in SPLITS}
    counts = np.zeros((2, n_words), np.int64)
    summaries = pool.shown(write, buckets, "Writing the shards", progress)
    for summary, bucket in zip(summaries, buckets, strict=True):
        splits[bucket.split]["shard_rows"] += summary.shard_rows
        splits[bucket.split]["empty_rows"] += summary.n_empty
        counts += summary.document_counts * (bucket.split == "train")
    sizes = [sum(splits[name]["shard_rows"]) for name in ("train", "test")]
    require(sizes == [corpus.n_train, corpus.n_test], CHANGED)
    if corpus.n_validation is not None:
        splits["train"]["validation_rows"] = corpus.n_validation
    stored = {"words": vocabulary.words, "documents": counts[0].tolist()}
    stored |= vocabulary.learned()
    if counts[1].any():
        stored["unobserved"] = counts[1].tolist()
    storage.write_json(folder / VOCABULARY_FILE, stored)
    paths.remove_tree(scratch)
    header: Manifest = {"tokenizer": vocabulary.tokenizer, "max_tokens": vocabulary.max_tokens}
    header["has_test_input"] = not all(piece.train_rows for piece in corpus.pieces)
    header["originals_sha256"] = write_originals(folder, corpus.originals)
    if vocabulary.tokenizer != "table":  # Chance repeats a table's rows.
        header[TAUGHT_FIELD] = seen_words.packed(tokenised.taught)
    SHARDS.finish(folder, header | splits | fields())
    return Shards.open(folder)


def _encode(
    tokenised: TokenisedCorpus,
    scratch: AnyPath,
    rows_per_shard: int,
    progress: Progress,
    pool: Pool,
) -> list[Bucket]:
    """Spill the binary rows. Returns each split's buckets in order."""
    corpus, pieces, vocabulary, *_ = tokenised
    shard_bytes = rows_per_shard * (16 + corpus.n_bytes // (corpus.n_train + corpus.n_test))
    n_shards = max(1, _BUCKET_TEXT_BYTES // shard_bytes)
    encode = partial(
        tasks.encode_piece,
        vocabulary=vocabulary,
        rows_per_bucket=n_shards * rows_per_shard,
        scratch=scratch,
    )
    segments: defaultdict[tuple[SplitName, int], list[Segment]] = defaultdict(list)
    for written in pool.shown(encode, pieces, "Encoding", progress):
        for split, number, segment in written:
            segments[split, number].append(segment)
    return [Bucket(split, n * n_shards, segments[split, n]) for split, n in sorted(segments)]
