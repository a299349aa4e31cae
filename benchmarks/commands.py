"""Whole commands, with the CPU time and the peak memory of all their processes."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

ROOT = Path(__file__).parents[1]
UNTRACKED = "--set=tracking.enabled=false"


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_bytes: int  # Of the largest process.


def data_folder(name: str) -> Path:
    return Path(os.environ["NOISYOR_DATA"]).resolve() / name


def check_out(commit: str, folder: Path) -> Path:
    folder.mkdir()
    archive = subprocess.check_output(["git", "archive", commit], cwd=ROOT)
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    return folder


class Watch:
    """Of some processes and their descendants. One that ends keeps what it was last seen with."""

    def __init__(self) -> None:
        self.cpu_seconds: dict[int, float] = {}
        self.peak_bytes: dict[int, int] = {}

    def look(self, parent: psutil.Process) -> None:
        with suppress(psutil.Error):
            for process in (parent, *parent.children(recursive=True)):
                with suppress(psutil.Error, OSError, IndexError):  # It has just ended.
                    self.cpu_seconds[process.pid] = sum(process.cpu_times()[:2])
                    status = Path(f"/proc/{process.pid}/status").read_text()
                    peak = int(status.partition("VmHWM:")[2].split()[0]) * 1024
                    self.peak_bytes[process.pid] = peak


def run(*arguments: object, version: Path = ROOT, threads: int = 1) -> Cost:
    """`noisyor run`, as that folder's source has it."""
    variables = os.environ | {"PYTHONPATH": str(version), "OMP_NUM_THREADS": "1"}
    options: Sequence[object] = (*arguments, UNTRACKED, f"--set=threads={threads}")
    command = [sys.executable, "-m", "noisyor", "run", *map(str, options)]
    watch, began = Watch(), time.perf_counter()
    with (
        tempfile.TemporaryFile("w+") as log,
        psutil.Popen(command, stdout=log, stderr=log, cwd=version, env=variables) as driver,
    ):
        while driver.poll() is None:
            watch.look(driver)
            time.sleep(0.2)
        if driver.returncode:
            log.seek(0)
            raise subprocess.SubprocessError(log.read())
    seconds = time.perf_counter() - began
    return Cost(seconds, sum(watch.cpu_seconds.values()), max(watch.peak_bytes.values()))
