"""The step of `prepare` that gives a tokenised corpus its landmarks."""

from collections.abc import Callable
from functools import partial

import numpy as np

from noisyor.errors import require
from noisyor.network.arrays import Ints
from noisyor.network.documents import Documents
from noisyor.pool import Pool
from noisyor.preprocessing import shards
from noisyor.preprocessing.corpus import Batch, Corpus, PlacedPiece
from noisyor.preprocessing.meaning.columns import uneven_vectors
from noisyor.preprocessing.meaning.encoders import SAME_VECTOR, Encoder
from noisyor.preprocessing.meaning.landmarks import SAMPLED_POINTS, Landmarks
from noisyor.preprocessing.meaning.store import VectorStore
from noisyor.preprocessing.meaning.vectors import Vectors, cosines
from noisyor.preprocessing.prepare import TokenisedCorpus
from noisyor.preprocessing.spills import Scratch, Segment, spill
from noisyor.progress import Progress

Reader = Callable[[Batch], Vectors]
_BYTES_A_PIECE = 250  # About, in a text of several.
_COMPARED_TEXTS = 16


def with_landmarks(
    tokenised: TokenisedCorpus,
    encoder: Encoder | None,
    store: VectorStore | None,
    progress: Progress,
    pool: Pool,
    grows: bool,
) -> TokenisedCorpus:
    """The `store` must be filled. With none, the corpus has the user's own vectors.

    A vocabulary that has landmarks keeps them, and gets more if it `grows`.
    """
    corpus, vocabulary = tokenised.corpus, tokenised.vocabulary
    read, landmarks = store.read if store else _given, vocabulary.landmarks
    if encoder and not store:
        _check_given(corpus.train[0].batches[0], encoder)
    if landmarks is None or grows:
        with progress.task("Choosing landmarks"):
            sample = _sample(corpus, read, pool)
            landmarks = landmarks.grown(sample) if landmarks else Landmarks.fitted(sample, encoder)
        vocabulary = vocabulary.with_landmarks(landmarks)
    task = partial(_locate, read=read, landmarks=landmarks, scratch=corpus.scratch)
    found = pool.shown(task, corpus.pieces, "Finding each text's landmarks", progress)
    pieces = [p._replace(landmarks=own) for p, own in zip(tokenised.pieces, found, strict=True)]
    return tokenised._replace(pieces=pieces, vocabulary=vocabulary)


def _given(batch: Batch) -> Vectors:
    return Vectors.of_wholes(batch.vectors())


def _check_given(batch: Batch, encoder: Encoder) -> None:
    """A text that is read in pieces has another vector than the user's, so it shows nothing."""
    texts, given = batch.segment.read()["text"], batch.vectors()
    rows = np.flatnonzero(given.any(axis=1))[:_COMPARED_TEXTS]
    if not len(rows):
        return
    own = encoder.encode(texts.take(rows).to_pylist())
    is_same = own.wholes.shape[1] == given.shape[1]
    if is_same and (is_whole := np.diff(own.starts) == 0).any():
        is_same = np.median(cosines(own.wholes, given[rows]).diagonal()[is_whole]) > SAME_VECTOR**10
    require(
        is_same,
        f"The given vectors are not those that {encoder.name} makes of their texts; name the "
        "encoder that made them, or none.",
    )


def _sample(corpus: Corpus, read: Reader, pool: Pool) -> Vectors:
    """The first training rows, in the shuffled order."""
    length = sum(piece.n_bytes for piece in corpus.train) / corpus.train[0].input_rows
    count = max(1, int(SAMPLED_POINTS // max(1, length // _BYTES_A_PIECE)))
    task = partial(_sample_piece, read=read, count=min(count, corpus.n_train))
    positions, parts = zip(*(p for own in pool.map(task, corpus.train) for p in own), strict=True)
    widths = sorted({part.wholes.shape[1] for part in parts} - {0})
    if len(widths) > 1:
        raise uneven_vectors(widths)
    sample = Vectors.concatenate([part.widened(sum(widths)) for part in parts])
    return sample.take(np.argsort(np.concatenate(positions)))


def _sample_piece(placed: PlacedPiece, read: Reader, count: int) -> list[tuple[Ints, Vectors]]:
    return [
        (positions[rows], read(batch).take(rows))
        for batch, (_, positions) in zip(placed.batches, placed.places(), strict=True)
        if len(rows := np.flatnonzero(positions < count))
    ]


def _locate(
    placed: PlacedPiece, read: Reader, landmarks: Landmarks, scratch: Scratch
) -> list[Segment]:
    """Spill each batch's landmarks, in the form of a shard."""
    found = (landmarks.near(read(batch).widened(len(landmarks.mean))) for batch in placed.batches)
    tables = (shards.to_table(Documents.from_matrix(each)) for each in found)
    return spill(scratch, f"{placed.name}.landmarks", tables)
