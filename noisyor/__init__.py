"""Deep noisy-OR Bayesian networks, trained by max-product and variational inference."""

from importlib import import_module
from typing import TYPE_CHECKING

from noisyor import moved
from noisyor.errors import InputError

if TYPE_CHECKING:
    from noisyor.estimator import NoisyOR, load
    from noisyor.inference.queries import map_states
    from noisyor.matrices.features import deconvolve, factorize
    from noisyor.mbest.explanations import m_best
    from noisyor.network.joint import log_joint
    from noisyor.network.network import Network

__version__ = "0.3.0"
__all__ = [
    "InputError",
    "Network",
    "NoisyOR",
    "__version__",
    "deconvolve",
    "factorize",
    "load",
    "log_joint",
    "m_best",
    "map_states",
]

# Imported on first use, so that the command line starts without NumPy, Numba or JAX.
_HOMES = {
    "Network": "noisyor.network.network",
    "NoisyOR": "noisyor.estimator",
    "deconvolve": "noisyor.matrices.features",
    "factorize": "noisyor.matrices.features",
    "load": "noisyor.estimator",
    "log_joint": "noisyor.network.joint",
    "m_best": "noisyor.mbest.explanations",
    "map_states": "noisyor.inference.queries",
}

moved.install()


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'noisyor' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
