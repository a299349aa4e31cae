"""On one thread, beside an earlier commit: a default fit, or the stage that prepares the shards."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import commands

# Each runs from a version's own folder, and uses only what both have released.
_FIT = """
import sys, time
import pyarrow.parquet as pq
from noisyor import NoisyOR

train, test = (
    pq.read_table(f"{sys.argv[1]}/{name}.parquet")["text"].to_pylist() for name in ("train", "test")
)
shared = {"tokenizer": "paper", "random_state": 0, "n_jobs": 1}  # So that the Elbos compare.
NoisyOR((4, 2), **shared).fit(train[:300])  # Compiles the kernels.
began = time.process_time()
model = NoisyOR(**shared).fit(train)
print(time.process_time() - began, f"a test Elbo of {model.score(test):.2f}")
"""
_PREPARE = """
import contextlib, os, resource, runpy, sys, tempfile, time

corpus = sys.argv[1]
for name in ("test", "train"):  # The first compiles the kernels.
    with tempfile.TemporaryDirectory() as out, contextlib.suppress(SystemExit):
        began = time.process_time()
        sys.argv[1:] = ["prepare", f"{corpus}/{name}.parquet", "--out", out, "--set=threads=1"]
        try:
            runpy.run_module("noisyor", run_name="__main__")
        finally:
            seconds = time.process_time() - began
            assert os.path.exists(f"{out}/shards/manifest.json")
print(seconds, f"a peak of {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1000} MB")
"""


def _measure(script: str, version: Path, corpus: Path) -> tuple[float, str]:
    variables = os.environ | {"PYTHONPATH": str(version), "OMP_NUM_THREADS": "1"}
    command = [sys.executable, "-c", script, str(corpus)]
    printed = subprocess.check_output(command, cwd=version, env=variables, text=True)
    seconds, _, remark = printed.strip().partition(" ")
    return float(seconds), remark


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="+", help="folders under $NOISYOR_DATA")
    parser.add_argument("--commit", default="3c4b3ae")
    parser.add_argument("--prepare", action="store_true", help="each with its default tokenizer")
    options = parser.parse_args()
    script = _PREPARE if options.prepare else _FIT
    with tempfile.TemporaryDirectory() as scratch:
        earlier = commands.check_out(options.commit, Path(scratch) / "source")
        for name in options.corpora:
            corpus = commands.data_folder(name)
            (before, was), (now, is_now) = (
                _measure(script, v, corpus) for v in (earlier, commands.ROOT)
            )
            print(
                f"{name}: {now:.1f} CPU s and {is_now}; {options.commit} has {before:.1f} and "
                f"{was}; {now / before:.2f} of its time",
                flush=True,
            )


if __name__ == "__main__":
    main()
