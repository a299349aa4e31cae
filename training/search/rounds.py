"""The search's loop. Max-product runs as tasks, so nothing here depends on who runs them."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from noisyor.inference.interface import Inference
from noisyor.inference.numba_engine.engine import NumbaEngine
from noisyor.network.arrays import Floats
from noisyor.network.documents import Documents
from noisyor.network.network import Network
from noisyor.pool import SERIAL, Pool
from noisyor.preprocessing.shards import Split
from noisyor.seeding import Stream, generator
from noisyor.training.replay import Replay
from noisyor.training.search.draft import Draft
from noisyor.training.search.revision import merge_spare_topics, revise
from noisyor.training.search.settings import SearchSettings

_ROWS_PER_TASK, _ROWS_AT_ONCE = 8192, 1024
_VALIDATION_SHARE, _VALIDATION_ROWS = 0.05, range(50, 2049)
_PATIENCE = 2  # Rounds, over which the gain is measured.


class SearchState(NamedTuple):
    network: Network
    elbos: tuple[float, ...] = ()  # On the validation rows, as each finished round began.
    is_final: bool = False


def search(
    state: SearchState,
    split: Split,
    settings: SearchSettings,
    seed: int,
    pool: Pool = SERIAL,
    threads: int | None = None,
    replay: Replay | None = None,
    keep_topics: bool = False,
) -> Iterator[SearchState]:
    """Yield after each round. With a `replay` or `keep_topics`, only edges come and go."""
    while not state.is_final and len(state.elbos) < settings.rounds:
        number, network = len(state.elbos), state.network
        n_held = count_validation_rows(split)
        documents = _sample(
            split, n_held, settings.sample_words, generator(seed, Stream.SAMPLE, number)
        )
        infer, parts = partial(_infer, network, threads), list(documents.batches(_ROWS_PER_TASK))
        blocks, joints = zip(*pool.map(infer, parts), strict=True)
        elbos = (*state.elbos, float(np.concatenate(joints)[: n_held or None].mean()))
        is_final = len(elbos) == settings.rounds or _has_settled(elbos, settings.tolerance)
        first = 0 if is_final else n_held
        rows, states = (
            documents.slice(first, len(documents)),
            sparse.vstack(blocks, format="csr")[first:],
        )
        if replay is not None:
            rows = Documents.concatenate([rows, Documents.from_matrix(replay.words)])
            states = sparse.vstack([states, replay.states], format="csr")
        draft = Draft(
            network, rows.to_matrix(split.n_words), states, rows.gaps.to_matrix(split.n_words)
        )
        is_fixed = keep_topics or replay is not None
        if is_final and not is_fixed:
            merge_spare_topics(draft)
        random = None if is_final or is_fixed else generator(seed, Stream.RESTARTS, number)
        state = SearchState(revise(draft, settings, random), elbos, is_final)
        yield state


def count_validation_rows(split: Split) -> int:
    """They open the first shard. A tiny corpus has none, and is judged on its training rows."""
    n_held = min(int(_VALIDATION_SHARE * split.shard_rows[0]), _VALIDATION_ROWS[-1])
    return n_held * (n_held in _VALIDATION_ROWS)


def _has_settled(elbos: tuple[float, ...], tolerance: float) -> bool:
    return len(elbos) > 2 * _PATIENCE and (
        elbos[-1] - elbos[-1 - _PATIENCE] < tolerance * abs(elbos[-1])
    )


def _sample(split: Split, n_held: int, n_words: int, random: np.random.Generator) -> Documents:
    """The validation rows, then whole shards in a new order until there are enough words."""
    parts = [split.read(0).slice(0, n_held)]
    for index in random.permutation(len(split.shard_rows)).tolist():
        shard = split.read(index).slice(0 if index else n_held, split.shard_rows[index])
        # A row costs something even with no words.
        sizes = shard.starts[1:] + shard.gaps.starts[1:] + np.arange(1, len(shard) + 1)
        if sizes[-1] > n_words:
            count = int(np.searchsorted(sizes, n_words)) + 1
            parts.append(shard.take(random.permutation(len(shard))[:count]))
            break
        parts.append(shard)
        n_words -= int(sizes[-1])
    return Documents.concatenate(parts)


def _infer(
    network: Network, threads: int | None, documents: Documents
) -> tuple[sparse.csr_array, Floats]:
    """Always on the CPU kernels: a device would compile anew for each round's structure."""
    engine, blocks, joints = NumbaEngine(network.structure, threads), [], []
    for batch in documents.batches(_ROWS_AT_ONCE):
        answer = engine.infer(network.parameters, batch, Inference())
        blocks.append(sparse.csr_array(answer.states))
        joints.append(np.asarray(answer.log_joint))
    return sparse.vstack(blocks, format="csr"), np.concatenate(joints)
