"""Several workers, which exchange arrays over gloo or NCCL."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from noisyor.inference.interface import AnyArray, Gradient
from noisyor.network.arrays import Ints
from noisyor.training.process_group import ProcessGroup

_SECONDS_TO_MEET = 120
_SHORTEST_MESSAGE = 4096  # In numbers. Each length compiles, and one this short costs only waiting.


class JaxGroup(ProcessGroup):
    """One process for each device.

    Make it before anything else uses JAX. `host` is this worker's own address.
    """

    def __init__(self, coordinator: str, host: str, rank: int, size: int) -> None:
        self.rank, self.size = rank, size
        # Its handler would keep a worker from ending when it is told to.
        jax.config.update("jax_enable_preemption_service", False)
        jax.distributed.initialize(
            coordinator,
            size,
            rank,
            cluster_detection_method="deactivate",
            coordinator_bind_address=coordinator,
            initialization_timeout=_SECONDS_TO_MEET,
        )
        devices = _start_backend(host)
        firsts = {device.process_index: device for device in reversed(devices)}
        mesh = Mesh(np.array([firsts[index] for index in range(size)]), "workers")
        self._sharding = NamedSharding(mesh, PartitionSpec("workers"))
        self._device = firsts[rank]
        spec, add = self._sharding.spec, partial(jax.lax.psum, axis_name="workers")
        deal = partial(
            jax.lax.all_to_all, axis_name="workers", split_axis=0, concat_axis=0, tiled=True
        )
        self._sum = jax.jit(jax.shard_map(add, mesh=mesh, in_specs=spec, out_specs=PartitionSpec()))
        self._deal = jax.jit(jax.shard_map(deal, mesh=mesh, in_specs=spec, out_specs=spec))
        # Gloo connects at the first collective, and waits only 30 seconds there. Later, one rank
        # may be compiling for longer than that.
        self.all_reduce(np.zeros(1, np.int64))

    def all_reduce(self, vector: AnyArray) -> AnyArray:
        if isinstance(vector, jax.Array):
            return self._run(self._sum, vector)
        padded = np.zeros(_padded_length(len(vector)), vector.dtype)
        padded[: len(vector)] = vector
        return np.asarray(self._run(self._sum, padded))[: len(vector)]

    def all_to_all(self, parts: Sequence[Ints]) -> list[Ints]:
        lengths = np.zeros((self.size, self.size), np.int64)
        lengths[self.rank] = list(map(len, parts))
        lengths = self.all_reduce(lengths.ravel()).reshape(lengths.shape)
        table = np.zeros((self.size, _padded_length(lengths.max())), np.int64)
        for line, part in zip(table, parts, strict=True):
            line[: len(part)] = part
        dealt = np.asarray(self._run(self._deal, table.ravel())).reshape(table.shape)
        return [line[:length] for line, length in zip(dealt, lengths[:, self.rank], strict=True)]

    def add_gradients(self, gradient: Gradient) -> Gradient:
        """One message a step, since its cost is mostly waiting."""
        if isinstance(gradient.parameters, jax.Array):
            parts: Gradient = _parted_on_device(self.all_reduce(_joined_on_device(gradient)))
            return parts
        return _parted(self.all_reduce(_joined(gradient, np)))

    def _run(self, collective: Any, vector: AnyArray) -> jax.Array:
        with jax.enable_x64(vector.dtype.itemsize == 8):
            everyones = jax.make_array_from_single_device_arrays(
                (self.size * len(vector),), self._sharding, [jax.device_put(vector, self._device)]
            )
            result: jax.Array = collective(everyones).addressable_data(0)
        return result

    def leave(self) -> None:
        jax.distributed.shutdown()


def _padded_length(length: int) -> int:
    return 1 << (max(int(length), _SHORTEST_MESSAGE) - 1).bit_length()


def _joined(gradient: Gradient, xp: Any = jnp) -> Any:
    return xp.concatenate([xp.ravel(part) for part in gradient])


def _parted(vector: Any) -> Gradient:
    return Gradient(vector[:-2], vector[-2], vector[-1])


_joined_on_device, _parted_on_device = jax.jit(_joined), jax.jit(_parted)


def _start_backend(host: str) -> list[Any]:
    """Gloo would listen on whatever the machine's name resolves to, and JAX has no setting."""
    from jaxlib import _jax

    on_host = partial(_jax.make_gloo_tcp_collectives, hostname=host)
    with mock.patch.object(_jax, "make_gloo_tcp_collectives", on_host), _polite_threads():
        return list(jax.devices())


@contextmanager
def _polite_threads() -> Iterator[None]:
    """Threads that start meanwhile never interrupt a running one when they wake.

    Gloo's thread otherwise interrupts the holder of a lock, and then spins on that lock for a whole
    time slice. On a busy machine that makes an all-reduce three times as slow.
    """
    with ExitStack() as stack:
        with suppress(AttributeError, OSError):  # Only Linux has this, and a sandbox may refuse.
            usual = os.sched_getscheduler(0), os.sched_getparam(0)
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
            stack.callback(os.sched_setscheduler, 0, *usual)
        yield
