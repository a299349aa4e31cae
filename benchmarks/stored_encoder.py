"""A sentence encoder that keeps its vectors, so that every system and every run gets the same."""

import sqlite3
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from noisyor.preprocessing.meaning import library

_CASTS = {"float32": "float", "bfloat16": "bfloat16"}  # PyTorch's methods.


@dataclass
class StoredEncoder:
    name: str
    folder: Path
    precision: str = "float32"  # Of the vectors that it does not have yet.

    @property
    def max_seq_length(self) -> int:
        return int(library.open_model(self.name).max_seq_length)

    @property
    def tokenizer(self) -> Any:
        return library.open_model(self.name).tokenizer

    def encode(self, texts: Sequence[str]) -> NDArray[np.float32]:
        path = self.folder / f"{self.name.replace('/', '--')}.sqlite"
        with closing(sqlite3.connect(path, timeout=60)) as store, store:
            store.execute("CREATE TABLE IF NOT EXISTS vectors (text PRIMARY KEY, vector)")
            query = "SELECT vector FROM vectors WHERE text = ?"
            found = {text: store.execute(query, [text]).fetchone() for text in texts}
            if new := [text for text, row in found.items() if row is None]:
                rows = list(zip(new, map(np.ndarray.tobytes, self._vectors(new)), strict=True))
                store.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", rows)
                found |= {text: (vector,) for text, vector in rows}
        return np.array([np.frombuffer(found[text][0], np.float32) for text in texts])

    def _vectors(self, texts: list[str]) -> NDArray[np.float32]:
        model = getattr(library.open_model(self.name), _CASTS[self.precision])()
        return np.asarray(model.encode(texts, normalize_embeddings=True), np.float32)
