"""What is serial in a run, what two threads and two workers gain, and what more workers might."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from unittest import mock

import psutil
from threadpoolctl import threadpool_limits

from benchmarks import workloads
from noisyor import storage
from noisyor.inference.engines import EngineChoice
from noisyor.inference.interface import AnyArray, Gradient
from noisyor.inference.numba_engine import jobs
from noisyor.pool import Pool
from noisyor.preprocessing.graph.build import GraphSettings, build_graph
from noisyor.preprocessing.text_settings import STANDARD_TEXT
from noisyor.threads import Threads
from noisyor.training.callbacks import Callback
from noisyor.training.fit import fit
from noisyor.training.process_group import ProcessGroup
from noisyor.training.search.settings import Freedom
from noisyor.training.settings import DEFAULT_TRAINING

_LAYERS = (100, 30, 10, 3)
_BYTES_A_SECOND = 1.25e9  # The projection's network, like the next.
_SECONDS_A_HOP = 50e-6


class _Stopwatch(Callback, ProcessGroup):
    """Each stage's time, and how much of it is in tasks that a pool would share out."""

    def __init__(self) -> None:
        self.whole, self.shared = Counter[str](), Counter[str]()
        self.stage, self.began, self.n_collectives = "prepare", time.perf_counter(), 0

    def enter(self, stage: str) -> None:
        now = time.perf_counter()
        self.whole[self.stage] += now - self.began  # type: ignore[assignment]
        self.stage, self.began = stage, now

    def timed(self, work: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: object) -> Any:
            began = time.perf_counter()
            result = work(*arguments)
            self.shared[self.stage] += time.perf_counter() - began  # type: ignore[assignment]
            return result

        return call

    def before_steps(self, *_: object) -> None:
        self.enter("Adam")

    def all_reduce(self, vector: AnyArray) -> AnyArray:
        self.n_collectives += 1
        return vector

    def add_gradients(self, gradient: Gradient) -> Gradient:
        self.n_collectives += 1
        return gradient


def _serial_by_stage(corpus: str, scratch: Path) -> _Stopwatch:
    watch = _Stopwatch()

    def timed_map(_: Pool, task: Callable[..., Any], items: Iterable[Any]) -> Iterator[Any]:
        return map(watch.timed(task), items)

    work: Any = watch.timed(jobs.work)
    work.overloads = True
    with ExitStack() as stack:
        stack.enter_context(threadpool_limits(1))
        stack.enter_context(mock.patch.object(jobs, "work", work))
        stack.enter_context(mock.patch.object(Threads, "together", watch.timed(Threads.together)))
        for kind in (Pool, Threads):
            stack.enter_context(mock.patch.object(kind, "map", timed_map))
        shards = workloads.corpus(scratch, corpus, STANDARD_TEXT)
        watch.enter("graph")
        start = build_graph(shards, GraphSettings(_LAYERS), 0).network
        watch.enter("search")
        engine = EngineChoice("numba", 1)
        fit(
            shards.train,
            start,
            DEFAULT_TRAINING,
            0,
            engine,
            freedom=Freedom(is_text=True),
            group=watch,
            callbacks=[watch],
        )
        watch.enter("")
    return watch


def _run(corpus: str, outs: list[Path], threads: int, workers: int = 1) -> dict[str, float]:
    """Whole commands, side by side. Returns each stage's mean wall time."""
    folder = Path(os.environ["NOISYOR_DATA"]) / corpus
    command = [sys.executable, "-m", "noisyor", "run", str(folder / "train.parquet")]
    command += ["--test", str(folder / "test.parquet"), "--text-column=text", "--engine=numba"]
    command += [f"--topics={','.join(map(str, _LAYERS))}", f"--workers={workers}"]
    command += ["--set=tracking.enabled=false", f"--set=threads={threads}"]
    options: Any = {"env": os.environ | {"OMP_NUM_THREADS": "1"}, "stdout": sys.stderr}
    running = [subprocess.Popen([*command, f"--out={out}"], **options) for out in outs]
    if sum(process.wait() != 0 for process in running):
        raise subprocess.SubprocessError("A run failed.")
    found = [storage.read_json(out / "metrics.json")["seconds"] for out in outs]
    stages = ("prepare", "graph", "train")
    return {stage: sum(each[stage] for each in found) / len(found) for stage in stages}


def _project(watch: _Stopwatch, sent_by_each_of_two: float) -> None:
    """In a ring, each worker sends at most twice what each of two does."""
    whole, shared = (times["search"] + times["Adam"] for times in (watch.whole, watch.shared))
    for count in (8, 64):
        waiting = watch.n_collectives * 2 * (count - 1) * _SECONDS_A_HOP
        talking = 2 * sent_by_each_of_two / _BYTES_A_SECOND + waiting
        seconds = whole - shared + shared / count + talking
        print(
            f"projected for {count} workers: training in {seconds:.1f} s, of which {talking:.1f} "
            f"on the network; {whole / seconds:.1f} times as fast"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", help="a folder under $NOISYOR_DATA")
    corpus = parser.parse_args().corpus
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        watch = _serial_by_stage(corpus, scratch)
        for stage, seconds in watch.whole.items():
            print(f"{stage:8}{seconds:7.1f} s, of which {seconds - watch.shared[stage]:.1f} serial")
        print(f"serial: {1 - watch.shared.total() / watch.whole.total():.1%}", flush=True)
        runs = {
            "one thread": _run(corpus, [scratch / "one"], 1),
            "two unrelated processes": _run(corpus, [scratch / "a", scratch / "b"], 1),
            "two threads": _run(corpus, [scratch / "threads"], 2),
        }
        before = psutil.net_io_counters(pernic=True)["lo"].bytes_sent
        runs["two workers"] = _run(corpus, [scratch / "workers"], 1, 2)
        sent = (psutil.net_io_counters(pernic=True)["lo"].bytes_sent - before) / 2
    ideal = sum(runs["two unrelated processes"].values()) / 2
    for title, stages in runs.items():
        share = f"; {ideal / sum(stages.values()):.0%} of the unrelated processes' gain"
        listed = ", ".join(f"{stage} {seconds:.1f} s" for stage, seconds in stages.items())
        print(f"{title}: {listed}{share * title.endswith(('threads', 'workers'))}")
    print(f"each of two workers sent {sent / 1e6:.0f} MB, with {watch.n_collectives} all-reduces")
    _project(watch, sent)


if __name__ == "__main__":
    main()
