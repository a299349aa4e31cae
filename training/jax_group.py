"""Several workers. Their devices exchange arrays over NCCL or gloo, and their hosts directly."""

import os
from collections.abc import Callable, Iterator, Sequence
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

    _sent_by_device = 0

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
        self._scatter = self._collective(partial(jax.lax.psum_scatter, tiled=True))
        self._gather = self._collective(partial(jax.lax.all_gather, tiled=True))
        # Gloo connects at the first collective, and waits only 30 seconds there. Later, one rank
        # may be compiling for longer than that.
        self._scatter(np.zeros(size, np.float32)).block_until_ready()
        self._peers = Peers(host, rank, _gather_addresses)

    @property
    def bytes_sent(self) -> int:
        return self._peers.bytes_sent + self._sent_by_device

    @property
    def seconds_waiting(self) -> float:
        return self._peers.seconds_waiting

    def all_to_all(self, parts: Sequence[Vector]) -> list[Vector]:
        kind = parts[self.rank].dtype
        messages = [np.ascontiguousarray(part, kind).view(np.uint8) for part in parts]
        return [cast(Vector, part.view(kind)) for part in self._peers.exchange(messages)]

    def join_ranges(self, own: AnyArray, length: int) -> AnyArray:
        if not isinstance(own, jax.Array):
            return super().join_ranges(own, length)
        line = _resized(own, self.own_range(length, 0).stop)
        self._sent_by_device += line.nbytes * (self.size - 1)
        return _resized(self._gather(line), length)

    def add_gradients(self, gradient: Gradient) -> Gradient:
        """A device's sums never touch the host, and go in one message."""
        if not isinstance(gradient.parameters, jax.Array):
            return super().add_gradients(gradient)
        own = self.own_range(len(gradient.parameters))
        with jax.enable_x64(True):
            line = self._scatter(_in_lines(gradient, self.size))
            sums: Gradient = _from_line(line, own.stop - own.start)
        self._sent_by_device += line.nbytes * (self.size - 1)
        return sums

    def _collective(self, operation: Callable[..., jax.Array]) -> Callable[[AnyArray], jax.Array]:
        """A function from this rank's vector to its answer. Lengths are the same on all ranks."""
        mesh, spec = self._sharding.mesh, self._sharding.spec
        on_each = partial(operation, axis_name="workers")
        compiled = jax.jit(jax.shard_map(on_each, mesh=mesh, in_specs=spec, out_specs=spec))

        def run(vector: AnyArray) -> jax.Array:
            everyones = jax.make_array_from_single_device_arrays(
                (self.size * len(vector),), self._sharding, [jax.device_put(vector, self._device)]
            )
            result: jax.Array = compiled(everyones).addressable_data(0)
            return result

        return run

    def leave(self) -> None:
        jax.distributed.shutdown()
        self._peers.close()


def _gather_addresses(own: str) -> list[str]:
    padded = np.frombuffer(own.encode().ljust(_ADDRESS_BYTES), np.uint8)
    return [line.tobytes().decode() for line in process_allgather(padded)]


@partial(jax.jit, static_argnums=1)
def _resized(vector: jax.Array, length: int) -> jax.Array:
    return jnp.pad(vector[:length], (0, max(0, length - len(vector))))


@partial(jax.jit, static_argnums=1)
def _in_lines(gradient: Gradient, size: int) -> jax.Array:
    """A line for each rank, with its range of the parameters, and then the two totals."""
    values, *totals = gradient
    ranges = _resized(values, -(-len(values) // size) * size).reshape(size, -1)
    return jnp.hstack([ranges, jnp.tile(jnp.array(totals, values.dtype), (size, 1))]).ravel()


@partial(jax.jit, static_argnums=1)
def _from_line(line: jax.Array, length: int) -> Gradient:
    return Gradient(line[:length], *line[-2:].astype(np.float32))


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
