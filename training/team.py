"""The workers that share each batch, and the all-reduce that adds their gradients."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from noisyor.inference.interface import Gradient

_SECONDS_TO_MEET = 120
_GATHERED_BYTES = 256


class Team:
    """One worker alone."""

    rank = 0
    size = 1

    def all_reduce(self, gradient: Gradient) -> Gradient:
        return gradient

    def gather(self, text: str) -> list[str]:
        """Every worker's short text, by rank."""
        return [text]

    def leave(self) -> None:
        """Wait for the others, and stop."""


ALONE = Team()


class JaxTeam(Team):
    """One process for each device. Sums go from worker to worker, over gloo or NCCL.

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
        add = partial(jax.lax.psum, axis_name="workers")
        self._sum = jax.jit(
            jax.shard_map(add, mesh=mesh, in_specs=self._sharding.spec, out_specs=PartitionSpec())
        )

    def all_reduce(self, gradient: Gradient) -> Gradient:
        if isinstance(gradient.parameters, np.ndarray):
            total = np.asarray(self._total(_joined(gradient, np)))
            return _parted(total)
        parts: Gradient = _parted_on_device(self._total(_joined_on_device(gradient)))
        return parts

    def gather(self, text: str) -> list[str]:
        own, table = text.encode()[:_GATHERED_BYTES], np.zeros((self.size, _GATHERED_BYTES), "f4")
        table[self.rank, : len(own)] = list(own)
        rows = np.asarray(self._total(table.ravel())).astype(np.uint8).reshape(table.shape)
        return [row.tobytes().rstrip(b"\0").decode(errors="replace") for row in rows]

    def _total(self, vector: Any) -> jax.Array:
        """One message a step, since its cost is mostly waiting."""
        everyones = jax.make_array_from_single_device_arrays(
            (self.size * len(vector),), self._sharding, [jax.device_put(vector, self._device)]
        )
        total: jax.Array = self._sum(everyones).addressable_data(0)
        return total

    def leave(self) -> None:
        jax.distributed.shutdown()


def _joined(gradient: Gradient, xp: Any = jnp) -> Any:
    return xp.concatenate([xp.ravel(xp.asarray(part, "float32")) for part in gradient])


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
