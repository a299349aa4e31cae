"""Test the CUDA engine on the card, then time it beside Numba on 1 and on all cores, and JAX."""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import timing, workloads
from noisyor import Network
from noisyor.inference.batched import SCORING, infer_rows
from noisyor.inference.cuda_engine.check import find_disagreement
from noisyor.inference.cuda_engine.discovery import open_device, runs_on_host
from noisyor.inference.cuda_engine.engine import CudaEngine
from noisyor.inference.engines import EngineChoice, leave_room_on_the_card, takes_gpu
from noisyor.inference.interface import Engine, Inference
from noisyor.network.documents import Documents
from noisyor.preprocessing.graph.build import GraphSettings, build_graph
from noisyor.threads import usable_cores
from noisyor.training.fit import fit
from noisyor.training.settings import DEFAULT_TRAINING

_GRAPH = GraphSettings((100, 30, 10, 3))
_COMPARED_ROWS = 4096
_WORKOUT = """
from noisyor.inference.cuda_engine.discovery import open_device
from tests import cuda_workout
cuda_workout.digest(open_device(1))
"""


def _test_the_card() -> None:
    if answer := find_disagreement(open_device(usable_cores())):
        sys.exit(f"The kernels' {answer} are not Numba's.")
    print("The kernels agree with Numba.", flush=True)
    if find_spec("pytest") and not runs_on_host():
        files = [
            f"tests/test_{name}.py" for name in ("cuda_engine", "engine_contract", "statistics")
        ]
        subprocess.run([sys.executable, "-m", "pytest", "-q", "-k", "cuda", *files], check=True)
    if runs_on_host() or not shutil.which("compute-sanitizer"):
        print("compute-sanitizer was not run.")
        return
    for tool in ("memcheck", "racecheck", "synccheck"):
        command = ["compute-sanitizer", f"--tool={tool}", "--error-exitcode=1", sys.executable]
        subprocess.run([*command, "-c", _WORKOUT], check=True)


def _engines(network: Network) -> dict[str, Engine[Any]]:
    choices = {"numba, 1 thread": ("numba", 1), "numba, all cores": ("numba", usable_cores())}
    choices |= {"jax": ("jax", 1)} if takes_gpu("jax") else {}
    choices |= {"cuda": ("cuda", usable_cores())}
    engines = {
        title: EngineChoice(*each).make(network.structure) for title, each in choices.items()
    }
    if not runs_on_host():
        from noisyor.inference.cuda_engine.card import Card

        for lanes in (32, 64, 128, 256):
            engines[f"cuda, {lanes} lanes"] = CudaEngine(network.structure, Card(lanes))
    return engines


def _time_inference(network: Network, rows: Documents, n_timed: int) -> None:
    """As a round of the search does it, with the rows already on the device."""
    print(f"{'engine':20}{'us a document':>14}{'ratio':>8}{'log joint':>11}{'Elbo':>11}")
    baseline = 0.0
    for title, engine in _engines(network).items():
        found: Any = infer_rows(engine, network, rows.slice(0, _COMPARED_ROWS), SCORING)
        count = n_timed if title.startswith("cuda") else min(n_timed, 65_536)
        timed, kernels = rows.take(np.arange(count) % len(rows)), engine.statistics
        blocks = [
            kernels.hold(partial(timed.slice, a, a + 32_768)) for a in range(0, count, 32_768)
        ]
        work = partial(kernels.infer, blocks, engine, network, Inference(), 0)
        cost = min(timing.seconds(work, clock=time.perf_counter) for _ in range(3)) / count
        baseline = baseline or cost
        print(
            f"{title:20}{cost * 1e6:14.3f}{baseline / cost:8.2f}"
            f"{found.log_joint.mean():11.3f}{found.bound.mean():11.3f}",
            flush=True,
        )


def _time_training(network: Network, n_rows: int, scratch: Path) -> None:
    shards = workloads.stored(network.sample(n_rows, 0)[0], scratch)
    start, seconds = build_graph(shards, _GRAPH, 0).network, {}
    for name in ("cuda", "numba"):
        arguments = (shards.train, start, DEFAULT_TRAINING, 0, EngineChoice(name, usable_cores()))
        seconds[name] = timing.seconds(fit, *arguments, clock=time.perf_counter)
    ours, theirs = seconds["cuda"], seconds["numba"]
    print(
        f"training on {n_rows:,} drawn documents: {ours:.1f} s, and {theirs:.1f} on "
        f"{usable_cores()} cores; {theirs / ours:.1f} times as fast"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "corpora", nargs="*", default=["ag_news", "imdb"], help="under $NOISYOR_DATA"
    )
    parser.add_argument("--documents", type=int, default=1_000_000)
    options = parser.parse_args()
    leave_room_on_the_card("cuda")
    if not (runs_on_host() or takes_gpu("cuda")):
        sys.exit("CuPy finds no GPU. NOISYOR_CUDA_HOST=1 tries this script on CPU threads.")
    _test_the_card()
    for name in options.corpora:
        with tempfile.TemporaryDirectory() as scratch:
            shards = workloads.corpus(Path(scratch), name)
            network = workloads.fitted(shards, _GRAPH)
            _time_inference(network, shards.test.read(0), options.documents)
            if name == options.corpora[0]:
                _time_training(network, options.documents, Path(scratch))


if __name__ == "__main__":
    main()
