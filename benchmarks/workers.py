"""Two one-thread Ray Train workers beside one, at a batch of 1,024, and the all-reduce's cost."""

import argparse
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import timing, workloads
from noisyor import Network, storage
from noisyor.inference.interface import Gradient, Inference, Variational
from noisyor.inference.numba_engine.engine import NumbaEngine
from noisyor.pipeline.cluster.session import ray_session
from noisyor.preprocessing.shards import Split
from noisyor.progress import SILENT
from noisyor.training.team import ALONE, Team

_BATCH, _REPEATS = 1024, 21


def _round(team: Team, network: Network, split: Split, preset: str) -> dict[str, float]:
    """Seconds a step. The worker that sits a case out waits in the next `gather`."""
    engine = NumbaEngine(network.structure, threads=1)
    settings = replace(workloads.PRESETS[preset][1], batch_size=_BATCH, variational=Variational())
    step = partial(timing.step_seconds, engine, network, split)
    cases: dict[str, Callable[[], float]] = {
        "one worker": lambda: 0.0 if team.rank else step(settings, False, 20, ALONE),
        "two workers": lambda: step(settings, False, 40, team),
        "two that share nothing": lambda: step(
            replace(settings, batch_size=_BATCH // 2), False, 40, ALONE
        ),
        "one worker, local VI": lambda: 0.0 if team.rank else step(settings, True, 6, ALONE),
        "two workers, local VI": lambda: step(settings, True, 12, team),
        "all-reduce": lambda: _all_reduce_seconds(
            team, engine.gradient(network.parameters, split.read(0).slice(0, 8), Inference())
        ),
    }
    return {name: max(map(float, team.gather(str(case())))) for name, case in cases.items()}


def _all_reduce_seconds(team: Team, gradient: Gradient, count: int = 100) -> float:
    team.all_reduce(gradient)
    began = time.perf_counter()
    for _ in range(count):
        team.all_reduce(gradient)
    return (time.perf_counter() - began) / count


def _work(network: Network, split: Split, preset: str, home: str | None, out: Path) -> None:
    from noisyor.pipeline.cluster.worker import Placement, join_team

    team = join_team(Placement(home, on_gpu=False))
    rounds = [_round(team, network, split, preset) for _ in range(_REPEATS + 1)][1:]
    if team.rank == 0:
        storage.write_json(out, rounds)
    team.leave()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", default="ag_news", help="a folder under $NOISYOR_DATA")
    parser.add_argument("--preset", default="paper", choices=list(workloads.PRESETS))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, ray_session(False, SILENT) as home:
        from noisyor.pipeline.cluster.trainer import run_on_workers

        shards, out = workloads.corpus(Path(scratch), options.corpus), Path(scratch) / "rounds.json"
        network = workloads.trained(shards, options.preset)
        work = partial(_work, network, shards.train, options.preset, home, out)
        run_on_workers(work, {"CPU": 1}, 2, Path(scratch) / "train")
        rounds = storage.read_json(out)
    for name in rounds[0]:
        print(f"  {name:24}{np.median([each[name] for each in rounds]) * 1e3:7.2f} ms")
    for slow, fast in [
        ("one worker", "two workers"),
        ("one worker, local VI", "two workers, local VI"),
        ("one worker", "two that share nothing"),
    ]:
        print(
            f"  {fast} over one: {timing.quartiles([each[slow] / each[fast] for each in rounds])}"
        )


if __name__ == "__main__":
    main()
