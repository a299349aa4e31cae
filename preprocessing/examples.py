"""A sample of the input's texts and a few for each topic, which are all that a run keeps."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from noisyor import storage
from noisyor.network.arrays import Ints
from noisyor.outputs import Format
from noisyor.paths import AnyPath
from noisyor.pool import Pool
from noisyor.preprocessing.corpus import PlacedPiece
from noisyor.preprocessing.tokenizers import TOKEN_END, joined_tokens
from noisyor.preprocessing.validation import fair_sample
from noisyor.progress import Progress

MOST_EXAMPLES = 10_000
LONGEST_EXAMPLE = 1_200  # In characters.
_TEXTS_FILE = "texts.parquet"
EXAMPLES = Format("example set", 1, (_TEXTS_FILE,))
_SCHEMA = pa.schema({"row": pa.int64(), "text": pa.string()})


def write_examples(parts: Iterable[pa.Table], folder: AnyPath) -> None:
    table = pa.concat_tables(parts).sort_by("row").combine_chunks()
    content = pa.BufferOutputStream()
    pq.write_table(table, content, compression="zstd", write_page_checksum=True)
    EXAMPLES.begin(folder)
    storage.write_atomically(folder / _TEXTS_FILE, content.getvalue().to_pybytes())
    EXAMPLES.finish(folder, {"rows": len(table), "longest": LONGEST_EXAMPLE})


def as_examples(texts: dict[int, str]) -> pa.Table:
    return pa.table([list(texts), list(texts.values())], schema=_SCHEMA)


def read_examples(folder: AnyPath) -> dict[int, str]:
    """Each text by its row in the input."""
    EXAMPLES.read(folder)
    path = folder / _TEXTS_FILE
    if not path.is_file():
        raise storage.damaged(path, "it is missing")
    content = pa.BufferReader(path.read_bytes())
    try:
        with pq.ParquetFile(content, page_checksum_verification=True) as file:
            table = file.read(use_threads=False)
        return dict(zip(table["row"].to_pylist(), table["text"].to_pylist(), strict=True))
    except (OSError, KeyError, pa.ArrowException) as error:
        raise storage.damaged(path, str(error).strip()) from error


class InputTexts(NamedTuple):
    """The training input's rows, while they lie in the scratch folder."""

    pieces: Sequence[PlacedPiece]
    columns: Sequence[str] | None  # A table's.

    def examples(self, rows: Ints | int, pool: Pool, progress: Progress) -> list[pa.Table]:
        task = partial(examples_of, columns=self.columns, rows=rows)
        parts = pool.shown(task, self.pieces, "Keeping examples", progress)
        return [table for part in parts for table in part]


def examples_of(
    placed: PlacedPiece, columns: Sequence[str] | None, rows: Ints | int
) -> list[pa.Table]:
    """The starts of some `rows`, or of the first shard's sample of so many.

    A table's row is quoted as the names of its `columns` that are present.
    """
    found = []
    for batch, (first, positions) in zip(placed.batches, placed.places(), strict=True):
        if isinstance(rows, int):
            sampled = fair_sample(placed.train_rows, placed.n_validation, rows)
            chosen: Ints = np.flatnonzero((sampled.start <= positions) & (positions < sampled.stop))
        else:
            chosen = np.sort(rows[(first <= rows) & (rows < first + batch.n_rows)]) - first
        table = batch.segment.read().take(chosen)
        if columns is None:
            texts = table["text"].to_pylist()
        else:
            texts = [joined_tokens(columns[at] for at in row) for row in table["words"].to_pylist()]
        found.append(pa.table([first + chosen, list(map(shortened, texts))], schema=_SCHEMA))
    return found


def shortened(text: str, longest: int = LONGEST_EXAMPLE) -> str:
    if TOKEN_END in text:  # A list of tokens, or a table's row.
        present = filter(None, text.split(TOKEN_END))
        return joined_tokens(present)[:longest].rpartition(TOKEN_END)[0] + TOKEN_END
    text = text.strip()
    if len(text) <= longest:
        return text
    start = text[: longest - 2]
    whole_words = start.rsplit(None, 1)[0]
    return (whole_words if 2 * len(whole_words) > len(start) else start) + " …"
