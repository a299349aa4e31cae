"""Several workers. Their devices exchange arrays over NCCL or gloo, and their hosts directly."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any, cast
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.multihost_utils import process_allgather
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from noisyor.inference.interface import AnyArray, Gradient
from noisyor.training.peers import Peers
from noisyor.training.process_group import ProcessGroup, Vector

_SECONDS_TO_MEET = 120
_ADDRESS_BYTES = 512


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
        self._sum = jax.jit(jax.shard_map(add, mesh=mesh, in_specs=spec, out_specs=PartitionSpec()))
        # Gloo connects at the first collective, and waits only 30 seconds there. Later, one rank
        # may be compiling for longer than that.
        self._run(self._sum, np.zeros(1, np.int32))
        self._peers = Peers(host, rank, _gather_addresses)

    @property
    def bytes_sent(self) -> int:
        return self._peers.bytes_sent

    @property
    def seconds_waiting(self) -> float:
        return self._peers.seconds_waiting

    def all_to_all(self, parts: Sequence[Vector]) -> list[Vector]:
        kind = parts[self.rank].dtype
        messages = [np.ascontiguousarray(part, kind).view(np.uint8) for part in parts]
        return [cast(Vector, part.view(kind)) for part in self._peers.exchange(messages)]

    def add_gradients(self, gradient: Gradient) -> Gradient:
        """One message a step, since its cost is mostly waiting."""
        if isinstance(gradient.parameters, jax.Array):
            parts: Gradient = _parted_on_device(self._run(self._sum, _joined_on_device(gradient)))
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
        self._peers.close()


def _gather_addresses(own: str) -> list[str]:
    padded = np.frombuffer(own.encode().ljust(_ADDRESS_BYTES), np.uint8)
    return [line.tobytes().decode() for line in process_allgather(padded)]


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
