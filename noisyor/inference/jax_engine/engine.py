"""The Python side of the device engine."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import reduce
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from noisyor.inference.interface import AnyArray, ArrayLibrary, Gradient, Inference, Posterior
from noisyor.inference.jax_engine.compilation import compiled_programs
from noisyor.inference.jax_engine.layout import build_layout
from noisyor.inference.jax_engine.packing import Packed, Packer
from noisyor.inference.numba_engine.statistics import CpuStatistics
from noisyor.network.arrays import Bools, Ints, is_read_only
from noisyor.network.documents import Documents
from noisyor.network.structure import Structure
from noisyor.threads import Threads

Pieces = list[tuple[int, Packed]]

_BATCHES_AHEAD = 2
_FULL_BATCH = 16_384  # Eight of the packer's largest pieces.
_LEAST_BATCH = 2048  # One of them.
_FULL_BATCH_ON_A_CPU = 4096
_SPARE_LEAK = 1e-6  # Keeps a padded layout's spare topics off.
_CPU_MEMORY = 2**27  # A CPU has more, but is fastest while the messages stay in its cache.

_add = jax.jit(lambda left, right: jax.tree.map(jnp.add, left, right))


class JaxEngine:
    """Runs on JAX's first device. `memory` caps a step's bytes; larger batches are split."""

    arrays: ArrayLibrary = "jax.numpy"

    def __init__(
        self,
        structure: Structure,
        threads: int | None = None,
        memory: int | None = None,
        padded: bool = False,
    ) -> None:
        self.structure, self._threads, self._is_padded = structure, threads, padded
        self._programs = compiled_programs()
        self._device = device = jax.local_devices()[0]
        layout, self.depth = build_layout(structure, padded)
        self.layout = jax.device_put(layout)
        self._memory = memory or (device.memory_stats() or {}).get("bytes_limit", _CPU_MEMORY)
        self._packer = Packer(layout, structure.n_visible, self._memory)
        self._uploaded: tuple[AnyArray, AnyArray] = (None, None)

    @property
    def full_batch(self) -> int:
        return _FULL_BATCH_ON_A_CPU if self._device.platform == "cpu" else _FULL_BATCH

    @property
    def least_batch(self) -> int:
        return 1 if self._device.platform == "cpu" else _LEAST_BATCH

    @property
    def statistics(self) -> CpuStatistics:
        return CpuStatistics(Threads(self._threads))

    def rewired(self, structure: Structure) -> "JaxEngine":
        engine = JaxEngine(structure, self._threads, self._memory, padded=True)
        engine._packer.start_from(self._packer)
        return engine

    @property
    def description(self) -> str:
        return (
            f"jax, on {'the CPU' if self._device.platform == 'cpu' else self._device.device_kind}"
        )

    def feed(self, batches: Iterator[Documents]) -> Iterator[Pieces]:
        """Read, pack and send the next batches in a thread, while the device works on this one."""

        def fetch() -> Pieces | None:
            batch = next(batches, None)
            if batch is None:
                return None
            return [(n, jax.device_put(piece)) for n, piece in self._packer.pack(batch)]

        with ThreadPoolExecutor(1, "noisyor-feed") as thread:
            ahead: deque[Future[Pieces | None]] = deque(
                thread.submit(fetch) for _ in range(_BATCHES_AHEAD)
            )
            while (pieces := ahead.popleft().result()) is not None:
                ahead.append(thread.submit(fetch))
                yield pieces

    def infer(
        self,
        parameters: AnyArray,
        documents: Documents,
        inference: Inference,
        key: int = 0,
        states: Bools | None = None,
        threshold: float = 0.0,
    ) -> Posterior:
        pieces, n_topics = self._packer.pack(documents), self.structure.n_hidden
        answers = self._each(self._programs.posterior, parameters, pieces, inference, key, states)

        def unpadded(answer: Any, n_rows: int) -> Posterior:
            def cut(part: Any) -> Any:
                return part[:n_rows, :n_topics] if part.ndim > 1 else part[:n_rows]

            return Posterior.from_dense(jax.tree.map(cut, jax.device_get(answer)), threshold)

        return Posterior.concatenate(list(map(unpadded, answers, (n for n, _ in pieces))))

    def gradient(
        self,
        parameters: AnyArray,
        batch: Pieces,
        inference: Inference,
        key: int = 0,
        states: Bools | None = None,
    ) -> Gradient:
        """Returns without waiting, with arrays that stay on the device."""
        sums: Gradient = reduce(
            _add, self._each(self._programs.gradient, parameters, batch, inference, key, states)
        )
        if not self._is_padded:
            return sums
        by_theta, structure = np.asarray(sums.parameters)[self._real_thetas()], self.structure
        return sums._replace(parameters=jnp.asarray(np.bincount(structure.ties, by_theta)))

    def _real_thetas(self) -> Ints:
        """Their places among a padded layout's."""
        first_leak, structure = len(self.layout.edge_parent), self.structure
        return np.append(np.arange(structure.n_edges), first_leak + np.arange(structure.n_nodes))

    def _on_device(self, parameters: AnyArray) -> AnyArray:
        if isinstance(parameters, jax.Array) and not self._is_padded:
            return parameters
        if parameters is self._uploaded[0]:
            return self._uploaded[1]
        values = np.asarray(parameters, np.float32)
        if self._is_padded:
            values, real = np.full(len(self.layout.inner_slot), _SPARE_LEAK, np.float32), values
            values[self._real_thetas()] = real[self.structure.ties]
        self._uploaded = parameters if is_read_only(parameters) else None, jax.device_put(values)
        return self._uploaded[1]

    def _each(
        self,
        program: Any,
        parameters: AnyArray,
        pieces: Pieces,
        inference: Inference,
        key: int,
        states: Bools | None,
    ) -> list[Any]:
        parameters = self._on_device(parameters)
        results, first = [], 0
        for n_rows, piece in pieces:
            initial = None
            if states is not None:
                initial = np.zeros((piece.rows.shape[1], len(self.layout.topic_position)), bool)
                initial[:n_rows, : states.shape[1]] = states[first : first + n_rows]
            arguments = (self.layout, parameters, piece, np.uint32(key), initial)
            results.append(program(*arguments, inference=inference, depth=self.depth))
            first += n_rows
        return results
