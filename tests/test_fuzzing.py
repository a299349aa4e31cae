"""A seeded minute of fuzzing."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.fuzzing.targets import TARGETS


def test_no_input_gives_anything_but_a_result_or_a_refusal(tmp_path):
    pytest.importorskip("atheris")
    # `timeout` also forks: a direct child would count pytest's peak memory as its own.
    command = ["timeout", "900", sys.executable, "-m", "tests.fuzzing", ",".join(TARGETS), tmp_path]
    done = subprocess.run(
        [*command, "-seed=1", "-runs=2500", "-timeout=120"],
        cwd=Path(__file__).parent.parent,
        capture_output=True,
        text=True,
    )
    assert [fault.read_text(errors="replace") for fault in (tmp_path / "faults").iterdir()] == []
    assert "Done 2500 runs" in done.stderr, done.stderr[-3000:]
