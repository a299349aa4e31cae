"""A trained topic model: a network, and what turns text into its rows."""

import math
import os
from collections.abc import Iterable, Mapping
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from noisyor import storage
from noisyor.errors import InputError, require
from noisyor.evaluation.top_words import top_columns
from noisyor.network.arrays import Floats
from noisyor.network.files import MODEL, load_network, save_network
from noisyor.network.network import Network
from noisyor.pipeline.names import MOST_NAME_LENGTH, check_name, read_names, write_names
from noisyor.places import Place, as_place
from noisyor.preprocessing.reading.settings import MAX_DOCUMENT_LENGTH, too_long
from noisyor.preprocessing.tokenizers import TOKENIZERS
from noisyor.preprocessing.vocabulary import Vocabulary
from noisyor.storage import Manifest

_TEXTS_AT_ONCE, _WORDS_IN_A_NAME = 4096, 3
_STAGED = ".replacement"
_ORIGIN = ("documents", "made_from", "noisyor_version", "text_columns", "preset", "named_columns")


class TopicModel:
    """What a model folder holds. `noisyor.load` wraps it in an estimator."""

    def __init__(
        self,
        network: Network,
        vocabulary: Vocabulary,
        frequencies: Floats,
        origin: Manifest,
        given_names: Mapping[int, str] | None = None,
    ) -> None:
        self.network_ = network
        self.vocabulary_ = {word: column for column, word in enumerate(vocabulary.words)}
        self.encoder = vocabulary
        self.frequencies = frequencies
        self.origin = origin
        self._given_names = dict(given_names or {})

    @property
    def n_documents(self) -> int:
        """How many it was trained on, with those of any model that it continues."""
        return int(self.origin["documents"])

    @property
    def text_columns(self) -> tuple[str, ...]:
        """Those of the training files."""
        return tuple(self.origin.get("text_columns", ()))

    @cached_property
    def _default_names(self) -> list[str]:
        named = enumerate(self.top_words(_WORDS_IN_A_NAME))
        return [" ".join(words)[:MOST_NAME_LENGTH] or f"topic {topic}" for topic, words in named]

    @cached_property
    def topic_names_(self) -> list[str]:
        """The user may edit this list."""
        return [self._given_names.get(t, name) for t, name in enumerate(self._default_names)]

    @property
    def edited_names(self) -> dict[int, str]:
        pairs = enumerate(zip(self.topic_names_, self._default_names, strict=True))
        return {topic: name for topic, (name, default) in pairs if name != default}

    def continued(self, network: Network, frequencies: Floats, origin: Manifest) -> "TopicModel":
        """This model after more training, on documents that the last two arguments describe."""
        sizes = [self.n_documents, origin["documents"]]
        mean = np.average([self.frequencies, frequencies], 0, sizes)
        origin = self.origin | origin | {"documents": sum(sizes)}
        return TopicModel(network, self.encoder, mean, origin, self.edited_names)

    def binarize(self, texts: Iterable[str | None]) -> sparse.csr_array:
        """A sparse (documents, words) matrix of 0 and 1, as training saw its documents."""
        require(
            isinstance(texts, Iterable)
            and not isinstance(texts, str | bytes | Mapping)
            and not hasattr(texts, "columns"),
            f"Pass a list of texts, such as [text] or table['text'], not a {type(texts).__name__}.",
        )
        n_words = self.network_.n_visible
        blocks = [sparse.csr_array((0, n_words), dtype=np.int32)]
        checked = (_as_text(value, row) for row, value in enumerate(texts))
        while batch := list(islice(checked, _TEXTS_AT_ONCE)):
            documents = self.encoder.encode(pa.array(batch, pa.large_string()))
            blocks.append(documents.to_matrix(n_words))
        return sparse.vstack(blocks, format="csr")

    def top_words(self, count: int = 10) -> list[list[str]]:
        """The best words of each topic, through all layers from the words upward."""
        require(count >= 1, f"The number of words must be at least 1, not {count}.")
        columns = top_columns(self.network_, self.frequencies, count)
        return [[self.encoder.words[column] for column in topic] for topic in columns]

    def save(self, folder: str | os.PathLike[str] | Place, overwrite: bool = False) -> None:
        place, names = as_place(folder), self.topic_names_
        require(
            len(names) == self.network_.structure.n_hidden,
            f"There are {len(names)} names for {self.network_.structure.n_hidden} topics.",
        )
        checked = [check_name(name, topic) for topic, name in enumerate(names)]
        require(not place.is_file(), f"{place} is a file; name a folder.")
        require(not MODEL.is_complete(place / "model"), f"{place} is a run; name its model folder.")
        if MODEL.is_complete(place):
            require(overwrite, f"{place} holds a model; choose another, or pass overwrite=True.")
            # The old model stays whole until the new one is, and a crash leaves one of the two.
            staged = place / _STAGED
            MODEL.discard(staged)
            self.save(staged)
            (place / MODEL.manifest).unlink()
        fields = {
            "tokenizer": self.encoder.tokenizer,
            "max_tokens": self.encoder.max_tokens,
            "vocabulary": self.encoder.words,
            "frequencies": self.frequencies.tolist(),
        }
        place.mkdir(parents=True, exist_ok=True)
        write_names(place, checked)
        save_network(self.network_, place, MODEL, self.origin | fields)
        MODEL.discard(place / _STAGED)

    def __repr__(self) -> str:
        return (
            f"TopicModel(words={self.network_.n_visible}, topics={self.network_.structure.layers})"
        )


def _as_text(value: Any, row: int) -> str:
    if isinstance(value, pa.Scalar):
        value = value.as_py()
    if isinstance(value, str):
        if len(value) > MAX_DOCUMENT_LENGTH:
            raise too_long(f"Text {row}")
        return value.encode(errors="replace").decode()
    is_nan = isinstance(value, float | np.floating) and math.isnan(value)
    if value is None or is_nan or type(value).__name__ == "NAType":  # pandas.NA
        return ""
    raise InputError(f"Text {row} is a {type(value).__name__}; pass a string, or None if missing.")


def load(folder: str | os.PathLike[str] | Place) -> TopicModel:
    """Open a model folder, or the model of a run folder."""
    path = as_place(folder)
    require(
        not (path / "seeds").is_dir(),
        f"{path} holds a sweep; name one of its runs, which are in {path / 'seeds'}.",
    )
    inner = ("model", "artifacts/model", _STAGED, f"model/{_STAGED}")  # The second is MLflow's.
    found = next(filter(MODEL.is_complete, [path, *(path / name for name in inner)]), None)
    if found is None:
        raise InputError(
            f"{path} holds no finished model; name the --out folder of a run that has ended."
        )
    path = found
    network, manifest = load_network(
        path, MODEL, "tokenizer", "max_tokens", "vocabulary", "frequencies", "documents"
    )
    tokenizer, limit, words = manifest["tokenizer"], manifest["max_tokens"], manifest["vocabulary"]
    require(
        tokenizer in list(TOKENIZERS),
        f"{path} uses the tokenizer {tokenizer!r}, which this release lacks; upgrade noisyor.",
    )
    try:
        frequencies = np.array(manifest["frequencies"], np.float64)
        sound = (
            all(isinstance(word, str) for word in words)
            and (len(words),) == (len(set(words)),) == frequencies.shape == (network.n_visible,)
            and (frequencies > 0).all()
            and (limit is None or limit >= 1)
        )
    except (TypeError, ValueError):
        sound = False
    if not sound:
        raise storage.damaged(path / MODEL.manifest, "its vocabulary does not fit its network")
    origin = {key: manifest[key] for key in _ORIGIN if key in manifest}
    names = read_names(path, network.structure.n_hidden)
    vocabulary = Vocabulary(tokenizer, tuple(words), limit)
    return TopicModel(network, vocabulary, frequencies, origin, names)
