"""The Python side of the dense path, and when it is taken."""

from concurrent.futures import wait

import numpy as np

from noisyor.inference.interface import AnyArray, Inference
from noisyor.inference.numba_engine.dense import layout
from noisyor.inference.numba_engine.dense.batch import GRADIENT, ROWS, TABLES, Batch, run
from noisyor.inference.numba_engine.dense.lanes import WIDTH
from noisyor.inference.numba_engine.rows import Plan
from noisyor.network.documents import Documents
from noisyor.network.structure import Structure
from noisyor.threads import Threads

_LEAST_EDGES = 256  # With fewer, the general kernels are as fast.
_LARGEST_GRID = 2**24  # Each thread holds five of them.
_LINKS_PER_THREAD = 50_000  # With fewer, waking a thread costs more than it saves.


def suits(structure: Structure) -> bool:
    """One layer over the words, with an edge for every eight places in the grid."""
    n_words, grid = structure.n_visible, structure.n_visible * structure.n_hidden
    return bool(
        structure.n_edges >= _LEAST_EDGES
        and grid <= min(WIDTH * structure.n_edges, _LARGEST_GRID)
        and structure.children.max() < n_words <= structure.parents.min()
    )


def serves(documents: Documents, inference: Inference) -> bool:
    # Any batch of a table with gaps, even a full one: a row's bits must not depend on its batch.
    if documents.unobserved is not None or documents.exposures is not None:
        return False
    if inference.variational is None:
        return not inference.max_product.polish
    return inference.variational.start == "half" and not inference.variational.local


class DensePath:
    def __init__(self, structure: Structure, threads: Threads, in_parallel: bool = False) -> None:
        self._layer, self._threads = layout.new_layer(structure, in_parallel), threads
        self._workspaces = [layout.new_workspace(self._layer) for _ in range(threads.count)]

    def solve(self, parameters: AnyArray, documents: Documents, plan: Plan) -> tuple[Batch, float]:
        """The batch with its answers, and with a gradient how many topics were on."""
        layer, n_rows, is_summed = self._layer, len(documents), plan.want_gradient
        layer.parameters[:-1] = np.asarray(parameters)
        batch = Batch(
            # Copies: anything but writable C arrays of these types is compiled for separately.
            documents.ids.astype(np.int64),
            documents.starts.astype(np.int64),
            documents.words.astype(np.int32),
            np.empty(n_rows),
            np.zeros((0 if is_summed else n_rows, layer.n_topics), np.float32),
            np.empty((len(layer.parameters) - 1) * is_summed),
        )
        own, last = self._workspaces[0], GRADIENT * is_summed
        threads = min(len(self._workspaces), len(batch.words) * layer.width // _LINKS_PER_THREAD)
        if threads <= 1:
            return batch, run(layer, own, plan, batch, TABLES | ROWS | last, 0, 1)
        self._share_rows(plan, batch, threads)
        return batch, run(layer, own, plan, batch, last, 0, 1)

    def _share_rows(self, plan: Plan, batch: Batch, threads: int) -> None:
        layer, (own, *others) = self._layer, self._workspaces[:threads]
        run(layer, own, plan, batch, TABLES, 0, 1)
        parts = [(layer, work, plan, batch, ROWS, n, threads) for n, work in enumerate(others, 1)]
        futures = [self._threads.start(run, *part) for part in parts]
        run(layer, own, plan, batch, ROWS, 0, threads)
        for future, part in zip(futures, parts, strict=True):
            if future.cancel():  # Its helper is busy.
                run(*part)
        wait([future for future in futures if not future.cancelled()])
        for work in others if plan.want_gradient else ():
            for mine, theirs in ((own.credit, work.credit), (own.times_on, work.times_on)):
                mine += theirs
                theirs[:] = 0
