"""An engine that trains one layer on a device, with the paper's schedule of messages."""

from collections.abc import Iterator
from typing import Any

import jax
import numpy as np

from noisyor.inference.interface import AnyArray, Gradient, Inference, Posterior
from noisyor.inference.jax_engine import grid
from noisyor.inference.jax_engine.compilation import compiled_grid_programs
from noisyor.inference.jax_engine.engine import JaxEngine
from noisyor.inference.jax_engine.layout import round_up
from noisyor.inference.noise import hash_ids
from noisyor.network.arrays import Bools, Ints
from noisyor.network.documents import Documents
from noisyor.network.structure import Structure


class GridEngine:
    """Polish, VI and unobserved cells go to the general engine. A batch is never split."""

    def __init__(self, structure: Structure) -> None:
        self._general = general = JaxEngine(structure)
        self.structure, self.arrays, self.rewired = structure, general.arrays, general.rewired
        self.description = general.description
        self.full_batch, self.least_batch = general.full_batch, general.least_batch
        self.statistics, self._programs = general.statistics, compiled_grid_programs()
        self._grid = jax.device_put(grid.build_grid(structure))
        self._n_words, self._n_slots = structure.n_visible, 1

    def feed(self, batches: Iterator[Documents]) -> Iterator[Documents]:
        return batches

    def infer(
        self,
        parameters: AnyArray,
        documents: Documents,
        inference: Inference,
        key: int = 0,
        states: Bools | None = None,
        threshold: float = 0.0,
    ) -> Posterior:
        if not _serves(documents, inference, states):
            return self._general.infer(parameters, documents, inference, key, states, threshold)
        answer = self._run(self._programs.posterior, parameters, documents, inference, key)
        return Posterior.from_dense((*jax.device_get(answer), None, None), threshold)

    def gradient(
        self,
        parameters: AnyArray,
        batch: Documents,
        inference: Inference,
        key: int = 0,
        states: Bools | None = None,
    ) -> Gradient:
        if not _serves(batch, inference, states):
            (pieces,) = self._general.feed(iter([batch]))
            return self._general.gradient(parameters, pieces, inference, key, states)
        return Gradient(*self._run(self._programs.gradient, parameters, batch, inference, key))

    def _run(
        self,
        program: Any,
        parameters: AnyArray,
        documents: Documents,
        inference: Inference,
        key: int,
    ) -> Any:
        if not isinstance(parameters, jax.Array):
            parameters = np.asarray(parameters, np.float32)
        rows = self._pack(documents, key)
        return program(self._grid, parameters, rows, search=inference.max_product)

    def _pack(self, documents: Documents, key: int) -> Ints:
        """One array, since each costs a transfer. Slots only grow, so that few shapes compile."""
        lengths = documents.lengths
        if lengths.max() > self._n_slots:
            self._n_slots = min(round_up(lengths.max(), 8), self._n_words)
        rows = np.full((len(documents), 2 + self._n_slots), self._n_words, np.uint32)
        rows[:, 0], rows[:, 1] = key, hash_ids(documents.ids)
        rows[:, 2:][np.arange(self._n_slots) < lengths[:, None]] = documents.words
        return rows


def _serves(documents: Documents, inference: Inference, states: Bools | None) -> bool:
    search = inference.max_product
    return (
        len(documents) > 0
        and documents.unobserved is None
        and documents.exposures is None
        and states is None
        and inference.variational is None
        and not search.polish
        and None not in (search.sweeps, search.damping)
    )
