"""The distribution in an environment of its own."""

import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

ROOT = Path(__file__).parent.parent
UV = [sys.executable, "-m", "uv", "--quiet"]


def check(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def as_wheel(scratch):
    check(*UV, "build", ROOT, "--out-dir", scratch)  # The wheel is built from the sdist.
    return next(scratch.glob("*.whl"))


def install(package, venv):
    """Returns the folder of packages."""
    check(*UV, "venv", "--python", sys.executable, venv)
    check(*UV, "pip", "install", "--python", venv, "--no-deps", package)
    site = next(venv.glob("lib/*/site-packages"))
    assert {path.name.split("-")[0] for path in site.glob("[!_]*")} == {"noisyor"}
    # The dependencies are borrowed. A path added this way brings no editable install with it.
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return site


def lend_kernels(site):
    """Each process of a job would compile them again. Numba's cache goes by a source's date."""
    for source in (site / "noisyor").rglob("*.py"):
        own = ROOT / source.relative_to(site)
        for kernel in (own.parent / "__pycache__").glob(f"{own.stem}.*.nb[ic]"):
            (source.parent / "__pycache__").mkdir(exist_ok=True)
            shutil.copy(kernel, source.parent / "__pycache__")
            shutil.copystat(own, source)
