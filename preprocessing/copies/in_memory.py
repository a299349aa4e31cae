"""Finding the copies among texts that are in memory, as the command finds them in files."""

from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from noisyor.network.arrays import Bools
from noisyor.pool import SERIAL, Pool
from noisyor.preprocessing.copies import groups
from noisyor.preprocessing.copies.sketches import Sketches
from noisyor.preprocessing.shuffle import shuffled_positions


def find_originals(texts: Sequence[str], batches: Iterable[pa.Array], pool: Pool = SERIAL) -> Bools:
    """Whether each text is a copy of no earlier one. `batches` holds the same texts."""
    n_rows = len(texts)
    count = groups.sample_size(n_rows, sum(len(text.encode()) for text in texts))
    rows = np.argsort(shuffled_positions(np.arange(n_rows), n_rows, groups.SAMPLE_SEED))[:count]
    sample = pa.array([texts[row][: groups.LONGEST_SAMPLED] for row in rows.tolist()], pa.string())
    sketch = partial(Sketches.of, model=groups.learn_model(sample, n_rows))
    return groups.are_first(pool.map(sketch, batches), n_rows, n_rows)
