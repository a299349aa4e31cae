"""Each stage's time and largest process, with two workers, on a generated file of two sizes."""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

from benchmarks import workloads
from noisyor import storage

_STAGES = ("prepare", "graph", "train", "evaluate")


def _write_text(path: Path, n_documents: int) -> None:
    """One planted document in five gets a rare word, mostly a new one."""
    rare = np.random.default_rng(1).integers(10**7, size=n_documents)
    with path.open("w") as file:
        file.writelines(
            f"{text} x{word}\n" if word % 5 == 0 else f"{text}\n"
            for text, word in zip(workloads.planted_text(n_documents), rare, strict=True)
        )


def _peak_bytes(process: psutil.Process) -> int:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024


def _run(*arguments: str) -> tuple[int, int]:
    """The peak resident memory of the driver, and of the largest other process."""
    peaks: dict[int, int] = {}
    command = [sys.executable, "-m", "noisyor", *arguments]
    with (
        tempfile.TemporaryFile("w+") as log,
        psutil.Popen(command, stdout=log, stderr=log) as driver,
    ):
        while driver.poll() is None:
            with suppress(psutil.Error):
                for process in (driver, *driver.children(recursive=True)):
                    with suppress(OSError, IndexError):  # It has just ended.
                        peaks[process.pid] = _peak_bytes(process)
            time.sleep(0.5)
        if driver.returncode:
            log.seek(0)
            raise subprocess.SubprocessError(log.read())
    return peaks.pop(driver.pid), max(peaks.values(), default=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--documents", type=int, nargs="+", default=[500_000, 5_000_000])
    parser.add_argument("--preset", default="default", choices=list(workloads.PRESETS))
    parser.add_argument("--topics", help="Widths, to hold the model's size still.")
    options = parser.parse_args()
    print(f"{'documents':>10} {'stage':9}{'seconds':>8}{'driver MB':>11}{'largest other MB':>18}")
    for n_documents in options.documents:
        with tempfile.TemporaryDirectory() as scratch:
            text, out = Path(scratch) / "text.txt", Path(scratch) / "run"
            _write_text(text, n_documents)
            first = [str(text), "--preset", options.preset, "--set", "tracking.enabled=false"]
            first += ["--topics", options.topics] if options.topics else []
            peaks = {
                stage: _run(stage, *first * (stage == "prepare"), "--out", str(out), "--workers=2")
                for stage in _STAGES
            }
            metrics = storage.read_json(out / "metrics.json")
            print(f"Layers {metrics['layers']}, test Elbo {metrics['test_elbo']:.2f}")
            for stage, seconds in metrics["seconds"].items():
                driver, other = (peak / 1e6 for peak in peaks[stage])
                print(
                    f"{n_documents:10,} {stage:9}{seconds:8.1f}{driver:11,.0f}{other:18,.0f}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
