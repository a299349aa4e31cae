"""Which encoder a fit has, and its step from texts to landmarks. Both ways to fit come here."""

from typing import Any

from noisyor.errors import require
from noisyor.paths import AnyPath
from noisyor.pool import Pool
from noisyor.preprocessing.meaning.corpus import with_landmarks
from noisyor.preprocessing.meaning.encoders import Encoder
from noisyor.preprocessing.meaning.store import VectorStore
from noisyor.preprocessing.prepare import TokenisedCorpus
from noisyor.preprocessing.vocabulary import Vocabulary
from noisyor.progress import Progress


def choose_encoder(
    source: Any, has_vectors: bool, known: Vocabulary | None, is_table: bool, progress: Progress
) -> Encoder | None:
    """The `source` is what the user named, if anything. A `known` vocabulary keeps its own."""
    is_asked = source is not None or has_vectors
    require(not (is_asked and is_table), "Embeddings are of texts, and this input is a table.")
    if known is None:
        if source is None:
            return None
        with progress.task("Loading the encoder"):
            return Encoder.of(source)
    if known.landmarks is None:
        require(not is_asked, "The model reads words alone; leave out the embeddings.")
        return None
    landmarks = known.landmarks if source is None else known.landmarks.with_encoder(source)
    return landmarks.encoder if has_vectors else landmarks.own_encoder().opened()


def add_meaning(
    tokenised: TokenisedCorpus,
    encoder: Encoder | None,
    folder: AnyPath | None,
    progress: Progress,
    pool: Pool,
    places: Pool,
    *,
    grows: bool,
    remembers: bool = False,
) -> TokenisedCorpus:
    """The encoder works in the `places`, and its vectors go to the `folder`.

    With no folder, the corpus has the user's own vectors.
    """
    store = None
    if folder is not None:
        assert encoder is not None
        store = VectorStore(folder, encoder, remembers)
        batches = [batch for piece in tokenised.corpus.pieces for batch in piece.batches]
        store.fill(batches, pool, places, progress)
    return with_landmarks(tokenised, encoder, store, progress, pool, grows)
