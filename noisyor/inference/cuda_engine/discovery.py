"""Finding the device that the kernels will run on."""

import os
from functools import cache
from importlib.util import find_spec

from noisyor.inference.cuda_engine.device import Device


def runs_on_host() -> bool:
    return os.environ.get("NOISYOR_CUDA_HOST") == "1"


@cache
def why_no_card() -> str | None:
    if not find_spec("cupy"):
        return "CuPy is not installed"
    try:
        import cupy

        return None if cupy.cuda.runtime.getDeviceCount() else "CuPy sees no GPU"
    except (ImportError, RuntimeError, OSError) as error:
        return f"CuPy cannot reach a GPU ({' '.join(str(error).split())[:200]})"


def open_device(n_threads: int) -> Device:
    if runs_on_host():
        from noisyor.inference.cuda_engine.host import Host

        return Host(blocks=n_threads)
    from noisyor.inference.cuda_engine.card import the_card

    return the_card()
