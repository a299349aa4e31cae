"""The one place that makes engines. Each is imported only when it is chosen."""

import os
from dataclasses import dataclass
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path
from typing import Any, get_args

from noisyor.errors import require
from noisyor.inference.interface import Engine, EngineName
from noisyor.network.structure import Structure
from noisyor.progress import SILENT, Progress


@dataclass(frozen=True)
class EngineChoice:
    """What the user asked for. It is small, and can be sent to another process."""

    name: str = "numba"
    threads: int | None = None
    # PGMax's order of messages, for one layer. `inference.paper_schedule` describes it.
    paper_schedule: bool = False

    def __post_init__(self) -> None:
        check_installed(self.name)

    def make(self, structure: Structure, progress: Progress = SILENT) -> Engine[Any]:
        """An engine that cannot take the structure passes it on, and says why."""
        name = _best_engine(progress) if self.name == "auto" else self.name
        if name == "jax" and not structure.n_hidden:
            progress.note("The jax engine needs a hidden node, so the numba engine does the work.")
            name = "numba"
        require(
            not self.paper_schedule or name == "pgmax" or _is_one_layer(structure),
            "The paper's schedule takes one layer of topics; use the pgmax engine.",
        )
        return self._build(name, structure)

    def _build(self, name: str, structure: Structure) -> Engine[Any]:
        if name == "pgmax":
            from noisyor.inference.pgmax_engine import PgmaxEngine

            return PgmaxEngine(structure, self.threads)
        if name == "jax" and self.paper_schedule:
            from noisyor.inference.jax_engine.grid_engine import GridEngine

            return GridEngine(structure)
        if name == "jax":
            from noisyor.inference.jax_engine.engine import JaxEngine

            return JaxEngine(structure, self.threads)
        from noisyor.inference.numba_engine.engine import NumbaEngine

        return NumbaEngine(structure, self.threads, self.paper_schedule)


def check_installed(name: str) -> None:
    names = get_args(EngineName)
    require(name in names, f"There is no engine {name!r}; choose one of {', '.join(names)}.")
    require(
        name != "pgmax" or (find_spec("pgmax") and find_spec("absl")),
        "The pgmax engine needs PGMax; run `pip install --no-deps pgmax==0.6.1 absl-py`.",
    )


def takes_gpu(name: str) -> bool:
    """Whether that engine would run on a GPU in this process.

    JAX is not started where it has no plugin for one, since a process cannot fork after that.
    """
    if name == "numba" or not (find_spec("jax_plugins") or entry_points(group="jax_plugins")):
        return False
    import jax

    return jax.default_backend() == "gpu"


def _is_one_layer(structure: Structure) -> bool:
    return bool(structure.children.max() < structure.n_visible <= structure.parents.min())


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
