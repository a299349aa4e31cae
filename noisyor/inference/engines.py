"""Choosing an engine by name. Each is imported only when it is chosen."""

import os
from importlib.util import find_spec
from pathlib import Path
from typing import Any, get_args

from noisyor.errors import require
from noisyor.inference.interface import Engine, EngineName
from noisyor.network.structure import Structure
from noisyor.progress import SILENT, Progress


def check_installed(name: str) -> None:
    names = get_args(EngineName)
    require(name in names, f"There is no engine {name!r}; choose one of {', '.join(names)}.")
    require(
        name != "pgmax" or (find_spec("pgmax") and find_spec("absl")),
        "The pgmax engine needs PGMax; run `pip install --no-deps pgmax==0.6.1 absl-py`.",
    )


def make_engine(
    name: str, structure: Structure, threads: int | None = None, progress: Progress = SILENT
) -> Engine[Any]:
    check_installed(name)
    if name == "auto":
        name = _best_engine(progress) if structure.n_hidden else "numba"
    if name == "jax":
        from noisyor.inference.jax_engine.engine import JaxEngine

        return JaxEngine(structure)
    if name == "pgmax":
        from noisyor.inference.pgmax_engine import PgmaxEngine

        return PgmaxEngine(structure, threads)
    from noisyor.inference.numba_engine.engine import NumbaEngine

    return NumbaEngine(structure, threads)


def takes_gpu(name: str) -> bool:
    """Whether that engine would run on a GPU in this process."""
    if name == "numba":
        return False
    import jax

    return jax.default_backend() == "gpu"


def _best_engine(progress: Progress) -> str:
    if takes_gpu("jax"):
        return "jax"
    if _has_nvidia_card() and not _gpus_are_hidden():
        progress.warn(
            "This machine has an NVIDIA GPU that JAX cannot use, so the CPU does the work. Install "
            "noisyor with its cuda12 or cuda13 extra, whichever `nvidia-smi` names."
        )
    return "numba"


def _has_nvidia_card() -> bool:
    return any(Path("/dev").glob("nvidia[0-9]*"))


def _gpus_are_hidden() -> bool:
    """Whether the user asked for the CPU."""
    return (
        os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
        or os.environ.get("JAX_PLATFORMS") == "cpu"
    )
