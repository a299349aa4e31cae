"""The Python side of the device engine."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import reduce
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from noisyor.errors import require
from noisyor.inference.interface import AnyArray, Gradient, Inference, Posterior
from noisyor.inference.jax_engine.compilation import compiled_programs
from noisyor.inference.jax_engine.layout import build_layout
from noisyor.inference.jax_engine.packing import Packed, Packer
from noisyor.network.arrays import Bools
from noisyor.network.documents import Documents
from noisyor.network.structure import Structure

Pieces = list[tuple[int, Packed]]

_BATCHES_AHEAD = 2
_CPU_MEMORY = 2**27  # A CPU has more, but is fastest while the messages stay in its cache.

_add = jax.jit(lambda left, right: jax.tree.map(jnp.add, left, right))


class JaxEngine:
    """Runs on JAX's first device. `memory` caps a step's bytes; larger batches are split."""

    def __init__(self, structure: Structure, memory: int | None = None) -> None:
        require(structure.n_hidden, "The jax engine needs a hidden node; use the numba engine.")
        self._programs = compiled_programs()
        self._device = device = jax.local_devices()[0]
        layout, self.depth = build_layout(structure)
        self.layout = jax.device_put(layout)
        memory = memory or (device.memory_stats() or {}).get("bytes_limit", _CPU_MEMORY)
        self._packer = Packer(layout, structure.n_visible, memory)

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
    ) -> Posterior:
        pieces = self._packer.pack(documents)
        answers = jax.device_get(
            self._each(self._programs.posterior, parameters, pieces, inference, key, states)
        )
        # Only the last piece is padded.
        return Posterior(
            *jax.tree.map(lambda *parts: np.concatenate(parts)[: len(documents)], *answers)
        )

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
        return sums

    def _each(
        self,
        program: Any,
        parameters: AnyArray,
        pieces: Pieces,
        inference: Inference,
        key: int,
        states: Bools | None,
    ) -> list[Any]:
        if not isinstance(parameters, jax.Array):
            parameters = jax.device_put(np.asarray(parameters, np.float32))
        results, first = [], 0
        for n_rows, piece in pieces:
            given = None
            if states is not None:
                padding = (0, piece.rows.shape[1] - n_rows), (0, 0)
                given = np.pad(states[first : first + n_rows], padding)
            arguments = (self.layout, parameters, piece, np.uint32(key), given)
            results.append(program(*arguments, inference=inference, depth=self.depth))
            first += n_rows
        return results
