"""A default fit on one thread, beside an earlier commit's, in CPU seconds and test Elbo."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

_ROOT = Path(__file__).parents[1]
# Run from each version's own folder. It uses only what both have released.
_FIT = """
import sys, time
import pyarrow.parquet as pq
from noisyor import NoisyOR

train, test = (
    pq.read_table(f"{sys.argv[1]}/{name}.parquet")["text"].to_pylist() for name in ("train", "test")
)
NoisyOR((4, 2), random_state=0, n_jobs=1).fit(train[:300])  # Compiles the kernels.
began = time.process_time()
model = NoisyOR((100, 30, 10, 3), random_state=0, n_jobs=1).fit(train)
print(time.process_time() - began, model.score(test))
"""


def _measure(version: Path, corpus: Path) -> tuple[float, float]:
    variables = os.environ | {"PYTHONPATH": str(version), "OMP_NUM_THREADS": "1"}
    command = [sys.executable, "-c", _FIT, str(corpus)]
    seconds, elbo = subprocess.check_output(command, cwd=version, env=variables).split()
    return float(seconds), float(elbo)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="+", help="folders under $NOISYOR_DATA")
    parser.add_argument("--commit", default="64be04b")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as earlier:
        archive = subprocess.check_output(["git", "archive", options.commit], cwd=_ROOT)
        subprocess.run(["tar", "-x", "-C", earlier], input=archive, check=True)
        for name in options.corpora:
            corpus = Path(os.environ["NOISYOR_DATA"]).resolve() / name
            (before, was), (now, is_now) = (_measure(v, corpus) for v in (Path(earlier), _ROOT))
            print(
                f"{name}: {now:.1f} CPU s and a test Elbo of {is_now:.2f}; {options.commit} has "
                f"{before:.1f} and {was:.2f}; {now / before:.2f} of its time",
                flush=True,
            )


if __name__ == "__main__":
    main()
