"""Whole training steps on the Numba engine: two threads beside one, and VI beside max-product."""

import argparse
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks import timing, workloads
from noisyor import Network
from noisyor.inference.interface import Gradient, Inference, Variational
from noisyor.inference.numba_engine.engine import NumbaEngine
from noisyor.preprocessing.shards import Split
from noisyor.training.settings import TrainSettings

_REPEATS = 31


class _TimedEngine(NumbaEngine):
    calls: list[float]

    def gradient(self, *arguments: Any, **options: Any) -> Gradient:
        began = time.perf_counter()
        result = super().gradient(*arguments, **options)
        self.calls.append(time.perf_counter() - began)
        return result


def _measure(
    network: Network, split: Split, settings: TrainSettings, threads: int, variational: bool
) -> tuple[float, float]:
    """A step's seconds, and the part of them that is inference."""
    timing.use_cores(threads)
    engine, steps = _TimedEngine(network.structure, threads), 40 if variational else 200
    engine.calls = []
    cost = timing.step_seconds(engine, network, split, settings, variational, steps)
    return cost, sum(engine.calls[-steps:]) / steps / cost


def _machines_own_gain(network: Network, split: Split) -> float:
    """What two cores give to two engines that share nothing: the most that threads could gain."""
    timing.use_cores(2)
    documents = split.read(0).slice(0, 8192)
    engines = [NumbaEngine(network.structure, 1) for _ in range(2)]

    def work(engine: NumbaEngine) -> None:
        for batch in documents.batches(1024):
            engine.gradient(network.parameters, batch, Inference())

    with ThreadPoolExecutor(2) as pool:
        apart = timing.seconds(lambda: list(map(work, engines)), clock=time.perf_counter)
        return apart / timing.seconds(
            lambda: list(pool.map(work, engines)), clock=time.perf_counter
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", default="ag_news", help="a folder under $NOISYOR_DATA")
    with tempfile.TemporaryDirectory() as scratch:
        shards = workloads.corpus(Path(scratch), parser.parse_args().corpus)
        for preset, (_, settings) in workloads.PRESETS.items():
            timing.use_cores(2)
            network = workloads.trained(shards, preset)
            settings = replace(settings, batch_size=128, variational=Variational())
            cases = [(threads, vi) for vi in (False, True) for threads in (1, 2)]
            # Interleaved, so that a noisy moment falls on both sides of each ratio.
            runs, ceilings = [], []
            for _ in range(_REPEATS):
                runs.append({c: _measure(network, shards.train, settings, *c) for c in cases})
                ceilings.append(_machines_own_gain(network, shards.train))
            for threads, vi in cases:
                costs, shares = zip(*(run[threads, vi] for run in runs), strict=True)
                print(
                    f"  {'local VI' if vi else 'max-product':12}{threads} thread(s): "
                    f"{median(costs) * 1e3:6.2f} ms a step, {median(shares):.0%} of it inference"
                )
            for title, slow, fast in [
                ("two threads over one, max-product", (1, False), (2, False)),
                ("two threads over one, local VI", (1, True), (2, True)),
                ("a VI step in max-product steps", (1, True), (1, False)),
            ]:
                print(
                    f"  {title}: {timing.quartiles([run[slow][0] / run[fast][0] for run in runs])}"
                )
            print(f"  two cores over one, for unrelated work: {timing.quartiles(ceilings)}")


if __name__ == "__main__":
    main()
