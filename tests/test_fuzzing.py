"""A seeded minute of fuzzing, and each input that longer runs have found."""

import subprocess
import sys
from pathlib import Path

import pytest

from noisyor import InputError
from tests.fuzzing.targets import TARGETS

FOUND = []


def test_no_input_gives_anything_but_a_result_or_a_refusal(tmp_path):
    pytest.importorskip("atheris")
    command = [sys.executable, "-m", "tests.fuzzing", ",".join(TARGETS), tmp_path]
    done = subprocess.run(
        [*command, "-seed=1", "-runs=2500", "-timeout=120"],
        cwd=Path(__file__).parent.parent,
        capture_output=True,
        text=True,
    )
    assert [fault.read_text(errors="replace") for fault in (tmp_path / "faults").iterdir()] == []
    assert "Done 2500 runs" in done.stderr, done.stderr[-3000:]


@pytest.mark.parametrize(("parser", "data"), FOUND)
def test_what_once_broke_a_parser_is_refused(tmp_path, parser, data):
    with pytest.raises(InputError):
        TARGETS[parser](tmp_path)(data)
