"""The distribution, away from the checkout."""

import shutil
import sys

import pytest

from tests.commands import SHORT, UNTRACKED, succeed, weights_of
from tests.installing import ROOT, check, install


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


@pytest.mark.slow
def test_an_installed_copy_runs_beside_the_users_own_modules(tmp_path, themed_file, themed_run):
    venv, home = tmp_path / "venv", tmp_path / "home"
    site = install(as_git_url(tmp_path / "source"), venv)
    home.mkdir()
    for name in ("training", "preprocessing", "evaluation", "pipeline"):
        (home / f"{name}.py").write_text("raise SystemExit('the user\\'s own module was imported')")
    python = venv / "bin/python"
    assert str(site) in check(python, "-c", "import noisyor; print(noisyor.__file__)", cwd=home)
    arguments = ["run", themed_file, "--out", "run", "--topics", "4,2", *SHORT, *UNTRACKED]
    check(python, "-m", "noisyor", *arguments, cwd=home)
    assert weights_of(home / "run") == weights_of(themed_run)
    listed = check(venv / "bin/noisyor", "topics", "run", cwd=home)
    assert listed == succeed("topics", themed_run).out
    assert "flute" in listed


def test_the_mathematics_needs_none_of_the_outside():
    script = """
import sys
sys.modules.update(dict.fromkeys(
    "filelock mlflow pydantic ray regex rich sklearn tensorflow typer yaml".split()
))
import benchmarks.gpu, benchmarks.jax_engine
import noisyor.training.checkpoints, noisyor.evaluation.top_words
network = noisyor.Network.from_arrays([[0, 0], [3, 0]], [0.01, 0.5], 1)
print(noisyor.map_states(network, [[1], [0]]).toarray().tolist())
"""
    assert check(sys.executable, "-c", script, cwd=ROOT) == "[[1], [0]]\n"
