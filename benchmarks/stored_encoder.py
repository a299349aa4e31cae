"""A sentence encoder that keeps its vectors, so that every system and every run gets the same."""

import sqlite3
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from noisyor.preprocessing.meaning import library


class StoredEncoder:
    def __init__(self, name: str, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.name, self.path = name, folder / f"{name.replace('/', '--')}.sqlite"

    @property
    def max_seq_length(self) -> int:
        return int(library.open_model(self.name).max_seq_length)

    @property
    def tokenizer(self) -> Any:
        return library.open_model(self.name).tokenizer

    def encode(self, texts: Sequence[str]) -> NDArray[np.float32]:
        with closing(sqlite3.connect(self.path, timeout=60)) as store, store:
            store.execute("CREATE TABLE IF NOT EXISTS vectors (text PRIMARY KEY, vector)")
            query = "SELECT vector FROM vectors WHERE text = ?"
            found = {text: store.execute(query, [text]).fetchone() for text in texts}
            if new := [text for text, row in found.items() if row is None]:
                vectors = library.open_model(self.name).encode(new, normalize_embeddings=True)
                rows = list(zip(new, map(np.ndarray.tobytes, vectors), strict=True))
                store.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", rows)
                found |= {text: (vector,) for text, vector in rows}
        return np.array([np.frombuffer(found[text][0], np.float32) for text in texts])
