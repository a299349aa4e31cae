"""From texts to vectors, by one encoder and no other."""

import os
from collections import OrderedDict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import blake2b
from inspect import signature
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from noisyor.errors import InputError, require
from noisyor.preprocessing.meaning import library
from noisyor.preprocessing.meaning.pieces import cut
from noisyor.preprocessing.meaning.vectors import (
    MOST_DIMENSIONS,
    Points,
    Vectors,
    as_points,
    cosines,
)
from noisyor.preprocessing.tokenizers import TOKEN_END

# An encoder is known by its vector of this, whatever it is called and wherever it lies.
_PROBE = "A parcel of 12 blue lamps reached Lisbon late, and nobody answered my letter."
SAME_VECTOR = 0.999  # A cosine. Processors and precisions differ by far less.
_USUAL_WINDOW = 500  # In characters, for an encoder that does not tell its own.
_LONGEST_TOKEN = 16  # In characters. A text of longer ones is cut without being counted.
_REMEMBERED_BYTES = 32 * 2**20


@dataclass(frozen=True, eq=False)
class Encoder:
    name: str  # On the hub, or a folder's path, or the class of the user's object.
    revision: str
    probe: Points  # It has no row if the encoder knows only its own texts, as a table does.
    is_object: bool = False  # Then only the user can bring it back.
    given: Any = field(default=None, repr=False)  # The user's object.

    @classmethod
    def of(cls, source: Any) -> "Encoder":
        """`source` is a name on the hub, a folder, or an object with `encode`."""
        if isinstance(source, str | os.PathLike):
            name = library.lasting_name(os.fspath(source))
            model = library.open_model(name)
            return cls(name, library.revision_of(name), _checked(model, [_PROBE]))._with(model)
        require(
            callable(getattr(source, "encode", None)) and not isinstance(source, bytes | type),
            "embeddings must be a name on the Hugging Face hub, a folder, or an object with an "
            f"`encode` method, not a {type(source).__name__}.",
        )
        probe = np.zeros((0, 0), np.int16)
        with suppress(LookupError):
            probe = _checked(source, [_PROBE])
        return cls(type(source).__name__, "", probe, True, source)

    def _with(self, model: Any) -> "Encoder":
        vars(self)["_model"] = model
        return self

    def is_from(self, source: Any) -> bool:
        if isinstance(source, str | os.PathLike):
            return self.name in (os.fspath(source), str(Path(source).expanduser().absolute()))
        return source is self.given

    def opened(self) -> "Encoder":
        """So that one which is missing, or has changed, is met before any long work."""
        self._model  # noqa: B018
        return self

    def confirmed(self, other: "Encoder") -> "Encoder":
        """`other`, if it is this encoder under any name."""
        self._check(other.name, other.probe)
        is_kept = other.is_object and not self.is_object  # A saved model still knows its name.
        return replace(self, given=other.given) if is_kept else other

    def _check(self, name: str, probe: Points) -> None:
        is_same = probe.shape == self.probe.shape and (
            (probe == self.probe).all() or cosines(probe, self.probe).item() > SAME_VECTOR
        )
        revision = f", at revision {self.revision[:12]}" * bool(self.revision)
        require(
            is_same and (len(probe) or name == self.name),
            f"The model's encoder is {self.name}{revision}, and {name} now gives other vectors; "
            "use the model's own, or train a new model.",
        )

    @cached_property
    def _model(self) -> Any:
        if self.given is not None:
            return self.given
        require(
            not self.is_object,
            f"The model's encoder was a Python object ({self.name}), which is not stored; pass it "
            "again, as in `noisyor.load(MODEL, embeddings=encoder)`.",
        )
        model = library.open_model(self.name, self.revision)
        self._check(self.name, _checked(model, [_PROBE]))
        return model

    @cached_property
    def _memory(self) -> OrderedDict[bytes, bytes]:
        """The latest pieces' vectors, so that `fit` and then `predict` encode a text once."""
        return OrderedDict()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def encode(self, texts: Sequence[str], remembers: bool = True) -> Vectors:
        fits = _window_of(self._model)
        pieces = [cut(text.replace(TOKEN_END, " "), fits) for text in texts]
        flat, memory = list(chain.from_iterable(pieces)), self._memory if remembers else {}
        keys = {piece: blake2b(piece.encode(), digest_size=16).digest() for piece in flat}
        found = {piece: memory.get(key) for piece, key in keys.items()}
        if new := [piece for piece, known in found.items() if known is None]:
            found |= zip(new, map(np.ndarray.tobytes, _checked(self._model, new)), strict=True)
        content = [found[piece] or b"" for piece in flat]
        width = len(content[0]) // 2 if flat else 0
        require(
            {*map(len, content)} <= {2 * width},
            f"The encoder {self.name} gives vectors of different lengths.",
        )
        if remembers:
            self._memory.update((keys[piece], found[piece] or b"") for piece in new)
            while len(self._memory) * (2 * width + 200) > _REMEMBERED_BYTES:
                self._memory.popitem(last=False)
        points = np.frombuffer(b"".join(content), np.int16).reshape(len(flat), width)
        counts, sizes = (np.array([*map(len, each)], np.int64) for each in (pieces, flat))
        return Vectors.of_pieces(points, counts, sizes)


def _window_of(model: Any) -> Callable[[str], bool]:
    """Whether the model reads all of a text."""
    most, tokenizer = getattr(model, "max_seq_length", None), getattr(model, "tokenizer", None)
    if not (isinstance(most, int) and hasattr(tokenizer, "num_special_tokens_to_add")):
        return lambda text: len(text) <= _USUAL_WINDOW
    assert tokenizer is not None
    prompt = getattr(model, "prompts", {}).get(getattr(model, "default_prompt_name", None)) or ""
    room = most - tokenizer.num_special_tokens_to_add()

    def fits(text: str) -> bool:
        if len((prompt + text).encode()) < room:  # No token is shorter than a byte.
            return True
        if len(text) > _LONGEST_TOKEN * room:
            return False
        return bool(len(tokenizer(prompt + text, verbose=False)["input_ids"]) <= most)

    return fits


def _checked(model: Any, texts: list[str]) -> Points:
    options = {}
    with suppress(TypeError, ValueError):  # A compiled method may have no signature.
        if "show_progress_bar" in signature(model.encode).parameters:
            options["show_progress_bar"] = False
    found, name = model.encode(texts, **options), type(model).__name__
    try:
        values = np.asarray(found.toarray() if hasattr(found, "toarray") else found, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name}.encode must give an array of numbers ({error}).") from error
    require(
        values.ndim == 2 and len(values) == len(texts) and 2 <= values.shape[1] <= MOST_DIMENSIONS,
        f"{name}.encode must give a vector of 2 to {MOST_DIMENSIONS:,} numbers for each text, and "
        f"gave the shape {values.shape} for {len(texts):,}.",
    )
    require(np.isfinite(values).all(), f"{name}.encode gave NaN or infinity.")
    return as_points(values)
