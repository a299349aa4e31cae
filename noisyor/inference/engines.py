"""The one place that makes engines. Each is imported only when it is chosen."""

import os
from dataclasses import dataclass
from functools import cache
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path
from typing import Any, get_args

from noisyor.errors import require
from noisyor.inference.cuda_engine.device import Device
from noisyor.inference.cuda_engine.discovery import open_device, runs_on_host, why_no_card
from noisyor.inference.interface import Engine, EngineName
from noisyor.network.structure import Structure
from noisyor.progress import SILENT, Progress
from noisyor.threads import default_threads

_ADVICE = "Install noisyor with its cuda12 or cuda13 extra, whichever `nvidia-smi` names."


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
        if name == "cuda" and (cause := self._why_not_cuda(structure)):
            name = "jax" if structure.n_hidden and takes_gpu("jax") else "numba"
            progress.note(f"The cuda engine {cause}, so the {name} engine does the work.")
        if name == "jax" and not structure.n_hidden:
            progress.note("The jax engine needs a hidden node, so the numba engine does the work.")
            name = "numba"
        require(
            not self.paper_schedule or name == "pgmax" or _is_one_layer(structure),
            "The paper's schedule takes one layer of topics; use the pgmax engine.",
        )
        return self._build(name, structure)

    def _why_not_cuda(self, structure: Structure) -> str | None:
        from noisyor.inference.cuda_engine.network import why_not_covered

        if self.paper_schedule:
            return "does not have the paper's schedule"
        self._device()  # With no card, that is the error to give.
        return why_not_covered(structure)

    def _device(self) -> Device:
        cause = None if runs_on_host() else why_no_card()
        require(cause is None, f"The cuda engine cannot run: {cause}. {_ADVICE}")
        leave_room_on_the_card(self.name)
        return open_device(self.threads or default_threads())

    def _build(self, name: str, structure: Structure) -> Engine[Any]:
        if name == "pgmax":
            from noisyor.inference.pgmax_engine import PgmaxEngine

            return PgmaxEngine(structure, self.threads)
        if name == "cuda":
            from noisyor.inference.cuda_engine.engine import CudaEngine

            return CudaEngine(structure, self._device(), self.threads)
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
    if name == "cuda" or (name == "auto" and _has_usable_card()):
        return why_no_card() is None
    if name == "numba" or not (find_spec("jax_plugins") or entry_points(group="jax_plugins")):
        return False
    import jax

    return jax.default_backend() == "gpu"


def leave_room_on_the_card(name: str) -> None:
    """Call it before JAX starts. JAX would take three quarters of the card, only to add sums."""
    if name in ("auto", "cuda") and find_spec("cupy"):
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


def _is_one_layer(structure: Structure) -> bool:
    return bool(structure.children.max() < structure.n_visible <= structure.parents.min())


def _best_engine(progress: Progress) -> str:
    if runs_on_host() or _has_usable_card():
        leave_room_on_the_card("auto")
        if not (fault := _cuda_fault()):
            return "cuda"
        name = "jax" if takes_gpu("jax") else "numba"
        progress.warn(f"The cuda engine failed its check ({fault}), so the {name} engine runs.")
        return name
    if takes_gpu("jax"):
        progress.note(f"{why_no_card()}, so the slower jax engine drives the GPU.")
        return "jax"
    if _has_nvidia_card() and not _gpus_are_hidden():
        progress.warn(
            "This machine has an NVIDIA GPU that CuPy and JAX cannot use, so the CPU does the "
            f"work. {_ADVICE}"
        )
    else:
        progress.note("There is no GPU to use, so the numba engine does the work.")
    return "numba"


@cache
def _cuda_fault() -> str | None:
    from noisyor.inference.cuda_engine.check import find_fault_in_a_child

    return find_fault_in_a_child()


def _has_usable_card() -> bool:
    return not _gpus_are_hidden() and why_no_card() is None


def _has_nvidia_card() -> bool:
    return any(Path("/dev").glob("nvidia[0-9]*"))


def _gpus_are_hidden() -> bool:
    """Whether the user asked for the CPU."""
    return (
        os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
        or os.environ.get("JAX_PLATFORMS") == "cpu"
    )
