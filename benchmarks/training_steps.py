"""Whole training steps on the Numba engine: two threads beside one, and VI beside max-product."""

import argparse
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks import timing, workloads
from noisyor import Network
from noisyor.inference.interface import Gradient, Variational
from noisyor.inference.numba_engine.engine import NumbaEngine
from noisyor.preprocessing.shards import Split
from noisyor.training.settings import TrainSettings

_REPEATS = 9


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
    engine, steps = _TimedEngine(network.structure, threads), 100 if variational else 600
    engine.calls = []
    cost = timing.step_seconds(engine, network, split, settings, variational, steps)
    return cost, sum(engine.calls[-steps:]) / steps / cost


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", default="ag_news", help="a folder under $NOISYOR_DATA")
    with tempfile.TemporaryDirectory() as scratch:
        shards = workloads.corpus(Path(scratch), parser.parse_args().corpus)
        for preset, (_, settings) in workloads.PRESETS.items():
            timing.use_cores(2)
            network = workloads.trained(shards, preset)
            settings = replace(settings, variational=Variational())  # From the max-product state.
            cases = [(threads, vi) for vi in (False, True) for threads in (1, 2)]
            # Interleaved, so that a noisy moment falls on both sides of each ratio.
            runs = [
                {case: _measure(network, shards.train, settings, *case) for case in cases}
                for _ in range(_REPEATS)
            ]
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
                ratios = [run[slow][0] / run[fast][0] for run in runs]
                print(f"  {title}: {median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})")


if __name__ == "__main__":
    main()
