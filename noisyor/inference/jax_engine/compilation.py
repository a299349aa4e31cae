"""Compiling the engine's programs for the device at hand, and keeping them on disk."""

from functools import cache, partial
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.experimental.compilation_cache import compilation_cache

from noisyor.inference.jax_engine import grid, programs

# By default XLA asks the host whether a loop goes on. These put the whole step, loops included,
# into one CUDA graph, so that the host only launches it.
_CUDA_GRAPHS = {
    "xla_gpu_enable_command_buffer": "FUSION,CUSTOM_CALL,CONDITIONAL,WHILE",
    "xla_gpu_graph_min_graph_size": 1,
    "xla_gpu_command_buffer_unroll_loops": True,
}


class Programs(NamedTuple):
    posterior: Any
    gradient: Any


@cache
def compiled_programs() -> Programs:
    """Shared by all engines, so that a network of the same shape compiles nothing new."""
    jit = partial(jax.jit, static_argnames=("inference", "depth"), compiler_options=_options())
    return Programs(jit(programs.posterior), jit(programs.gradient))


@cache
def compiled_grid_programs() -> Programs:
    jit = partial(jax.jit, static_argnames="search", compiler_options=_options())
    return Programs(jit(grid.posterior), jit(grid.gradient))


@cache
def _options() -> dict[str, Any] | None:
    _cache_on_disk()
    return _accepted(_CUDA_GRAPHS) if jax.default_backend() == "gpu" else None


def _accepted(options: dict[str, Any]) -> dict[str, Any]:
    """XLA's options come and go, and these only save time."""
    kept = {}
    for name, value in options.items():
        try:
            jax.jit(lambda x: x + 1, compiler_options={name: value})(np.float32(0))
        except jax.errors.JaxRuntimeError:
            continue
        kept[name] = value
    return kept


def _cache_on_disk() -> None:
    """Use the user's cache folder, unless JAX has been given another."""
    if jax.config.values["jax_compilation_cache_dir"] is not None:
        return
    from platformdirs import user_cache_path

    try:
        folder = user_cache_path("noisyor") / "jax"
        folder.mkdir(parents=True, exist_ok=True)
    except (OSError, RuntimeError):
        return
    compilation_cache.set_cache_dir(str(folder))
    compilation_cache.reset_cache()  # JAX looks for a cache only once.
