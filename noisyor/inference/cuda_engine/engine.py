"""The Python side of the GPU engine."""

from collections.abc import Callable, Iterator
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from noisyor.inference.cuda_engine.device import Device
from noisyor.inference.cuda_engine.network import DeviceNetwork
from noisyor.inference.cuda_engine.statistics import CudaStatistics
from noisyor.inference.cuda_engine.structs import DeviceArray, Fields
from noisyor.inference.cuda_engine.transfers import DeviceRows, Listing, with_room
from noisyor.inference.interface import (
    AnyArray,
    ArrayLibrary,
    Gradient,
    Inference,
    Posterior,
    Variational,
)
from noisyor.inference.statistics import UNIT
from noisyor.network.arrays import Bools, Floats
from noisyor.network.documents import Documents
from noisyor.network.structure import Structure
from noisyor.threads import Threads

_SWEEPS = 12
_SWEEPS_A_LEVEL = 3
_DAMPING = 0.5
_FULL_BATCH = 32_768
_ROWS_A_BLOCK = 2  # With only one, every block would wait for the longest row.
_SMALLEST_PROBABILITY = float(np.finfo(np.float32).smallest_normal)
_CELLS_WORTH_A_GUESS = 2**24  # Up to here, a listing gets all the room that it could need.
_ANSWERS = ("states", "probable", "probabilities", "least_probability", "credits", "chances")


class Found(NamedTuple):
    """A `Posterior` that is still on the device."""

    states: Listing
    probable: Listing
    probabilities: DeviceArray
    log_joints: DeviceArray
    bounds: DeviceArray


class CudaEngine:
    """Gives the same bits for any number of lanes and blocks."""

    full_batch = _FULL_BATCH

    def __init__(self, structure: Structure, device: Device, threads: int | None = None) -> None:
        self.structure, self._device, self._threads = structure, device, Threads(threads)
        self._network = DeviceNetwork(structure, device)
        self._lent: DeviceArray = None

    @cached_property
    def arrays(self) -> ArrayLibrary:
        """With JAX on the same device, Adam's weights and sums never leave it."""
        return "jax.numpy" if self._device.shares_with_jax() else "numpy"

    @property
    def description(self) -> str:
        return f"cuda, on {self._device.name}"

    @property
    def least_batch(self) -> int:
        return _ROWS_A_BLOCK * self._network.most_blocks

    @property
    def statistics(self) -> CudaStatistics:
        return CudaStatistics(self._device, self._threads)

    def rewired(self, structure: Structure) -> "CudaEngine":
        return CudaEngine(structure, self._device, self._threads.count)

    def feed(self, batches: Iterator[Documents]) -> Iterator[DeviceRows]:
        return (DeviceRows.upload(self._device, batch) for batch in batches)

    def infer(
        self,
        parameters: Floats,
        documents: Documents,
        inference: Inference,
        key: int = 0,
        states: Bools | None = None,
        threshold: float = 0.0,
    ) -> Posterior:
        device, rows = self._device, DeviceRows.upload(self._device, documents)
        found = self.begin(parameters, rows, inference, key, states, threshold)()
        shape, has_vi = (rows.n_rows, self.structure.n_hidden), inference.variational is not None
        return Posterior(
            found.states.to_matrix(device, shape) if inference.needs_state else None,
            device.download(found.log_joints)[: rows.n_rows] if inference.needs_state else None,
            found.probable.to_matrix(device, shape, found.probabilities) if has_vi else None,
            device.download(found.bounds)[: rows.n_rows] if has_vi else None,
        )

    def begin(
        self,
        parameters: Floats,
        rows: DeviceRows,
        inference: Inference,
        key: int = 0,
        states: Bools | None = None,
        threshold: float = 0.0,
    ) -> Callable[[], Found]:
        """Launch, and return a function that waits for the answer."""
        device, n_cells = self._device, rows.n_rows * self.structure.n_hidden

        def launch(state_room: int, probable_room: int) -> tuple[list[Listing], Found]:
            on, probable = (
                Listing.empty(device, rows.n_rows, n) for n in (state_room, probable_room)
            )
            probabilities = device.empty(probable_room, np.float32)
            answers = {
                "states": on._asdict(),
                "probable": probable._asdict(),
                "probabilities": probabilities,
                "least_probability": max(threshold, _SMALLEST_PROBABILITY),
            }
            elbos = self._launch(parameters, rows, inference, key, states, answers)
            return [on, probable], Found(on, probable, probabilities, *elbos)

        guess = min(n_cells, rows.n_words + 4 * rows.n_rows)
        wide_guess = max(guess, min(n_cells, _CELLS_WORTH_A_GUESS))
        return with_room(device, launch, guess, wide_guess if inference.variational else 0)

    def gradient(
        self,
        parameters: AnyArray,
        batch: DeviceRows,
        inference: Inference,
        key: int = 0,
        states: Bools | None = None,
    ) -> Gradient:
        """In float64, which holds the sums exactly, so workers' shares add to the same bits.

        Given JAX's parameters, it copies nothing and returns without waiting.
        """
        device, structure, network = self._device, self.structure, self._network
        sums = {
            "credits": device.zeros(len(structure.ties), np.int64),
            "chances": device.zeros(2 * (structure.n_hidden + 1), np.int64),
        }
        log_joints, bounds = self._launch(parameters, batch, inference, key, states, sums)
        gradient = device.zeros(structure.n_parameters + 2, np.int64)
        job = {"net": network.wiring, "ties": network.ties, "gradient": gradient, **sums}
        job |= {"n_rows": batch.n_rows, "elbos": bounds if inference.variational else log_joints}
        device.launch(
            "collect_gradient", network.by_node, n_parameters=structure.n_parameters, **job
        )
        if isinstance(parameters, np.ndarray):
            found = device.download(gradient) * UNIT
            return Gradient(found[:-2], *found[-2:])
        # JAX may let go of an array when it has queued its reading. The last one is safe to reuse
        # now, since this step's launches wait for the parameters that came of it.
        self._lent = gradient
        return _in_jax(device, gradient)

    def _launch(
        self,
        parameters: Floats,
        rows: DeviceRows,
        inference: Inference,
        key: int,
        states: Bools | None,
        answers: Fields,
    ) -> tuple[DeviceArray, DeviceArray]:
        """Returns the log joints and the bounds."""
        device = self._device
        log_joints, bounds = (device.empty(rows.n_rows, np.float64) for _ in range(2))
        job = {
            "net": self._network.wiring,
            "tables": self._network.tables(parameters),
            "rows": rows.fields(),
            "plan": _plan(inference, key, self._network.n_levels),
            "answers": dict.fromkeys(_ANSWERS)
            | answers
            | {"log_joints": log_joints, "bounds": bounds},
            "initial_states": None if states is None else device.upload(states, np.uint8),
        }
        for grid, room in self._network.launches(rows):
            counter = device.zeros(1, np.int32)
            device.launch("infer_rows", grid, next_row=counter, **room, **job)
        return log_joints, bounds


def _in_jax(device: Device, wide: DeviceArray) -> Gradient:
    import jax

    with jax.enable_x64(True):
        gradient: Gradient = _compiled_parting()(device.to_jax(wide))
    return gradient


@cache
def _compiled_parting() -> Callable[[AnyArray], AnyArray]:
    import jax

    def parted(wide: AnyArray) -> Gradient:
        sums = wide.astype(np.float64) * UNIT
        return Gradient(sums[:-2], *sums[-2:].astype(np.float32))

    return jax.jit(parted)


def _plan(inference: Inference, key: int, n_levels: int) -> Fields:
    search, fit = inference.max_product, inference.variational or Variational()
    sweeps = _SWEEPS + _SWEEPS_A_LEVEL * n_levels if search.sweeps is None else search.sweeps
    counts = {
        "sweeps": sweeps,
        "vi_rounds": fit.rounds if inference.variational else 0,
        "vi_sweeps": fit.sweeps,
        "vi_refits": fit.refits,
    }
    return {
        "finds_state": inference.needs_state,
        "temperature": search.temperature,
        "key": key,
        "prunes": search.prune,
        "damping": _DAMPING if search.damping is None else search.damping,
        "tolerance": search.tolerance,
        "polishes": search.polish,
        "vi_everywhere": not fit.local,
        "vi_tolerance": fit.tolerance,
        **{name: min(count, 2**31 - 1) for name, count in counts.items()},
    }
