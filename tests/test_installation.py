"""The distribution, away from the checkout."""

import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.commands import SHORT, UNTRACKED, weights_of

ROOT = Path(__file__).parent.parent
UV = [sys.executable, "-m", "uv", "--quiet"]


def check(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def as_wheel(scratch):
    check(*UV, "build", ROOT, "--out-dir", scratch)  # The wheel is built from the sdist.
    return next(scratch.glob("*.whl"))


def as_git_url(scratch):
    """A repository of the files as they are now, committed or not."""
    for name in ("noisyor", "preprocessing", "training", "evaluation", "pipeline"):
        litter = shutil.ignore_patterns("__pycache__")
        shutil.copytree(ROOT / name, scratch / name, symlinks=True, ignore=litter)
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, scratch)
    git = ["git", "-C", scratch, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "All"]):
        check(*git, *arguments)
    return f"git+{scratch.as_uri()}"


@pytest.mark.parametrize("package", [as_wheel, as_git_url])
@pytest.mark.slow
def test_an_installed_copy_runs_beside_the_users_own_modules(
    tmp_path, package, themed_file, themed_run
):
    venv, home = tmp_path / "venv", tmp_path / "home"
    check(*UV, "venv", "--python", sys.executable, venv)
    check(*UV, "pip", "install", "--python", venv, "--no-deps", package(tmp_path / "source"))
    site = next(venv.glob("lib/*/site-packages"))
    assert {path.name.split("-")[0] for path in site.glob("[!_]*")} == {"noisyor"}
    # The dependencies are borrowed. A path added this way brings no editable install with it.
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    home.mkdir()
    for name in ("training", "preprocessing", "evaluation", "pipeline"):
        (home / f"{name}.py").write_text("raise SystemExit('the user\\'s own module was imported')")
    python = venv / "bin/python"
    assert str(site) in check(python, "-c", "import noisyor; print(noisyor.__file__)", cwd=home)
    arguments = ["run", themed_file, "--out", "run", "--topics", "4,2", *SHORT, *UNTRACKED]
    check(python, "-m", "noisyor", *arguments, cwd=home)
    assert weights_of(home / "run") == weights_of(themed_run)
    assert "Layer 2" in check(venv / "bin/noisyor", "topics", "run", cwd=home)


def test_the_mathematics_needs_none_of_the_outside():
    script = """
import sys
sys.modules.update(dict.fromkeys(
    "filelock mlflow pydantic ray regex rich sklearn tensorflow typer yaml".split()
))
import benchmarks.jax_engine, noisyor.training.checkpoints, noisyor.evaluation.top_words
network = noisyor.Network.from_arrays([[0, 0], [3, 0]], [0.01, 0.5], 1)
print(noisyor.map_states(network, [[1], [0]]).toarray().tolist())
"""
    assert check(sys.executable, "-c", script, cwd=ROOT) == "[[1], [0]]\n"
