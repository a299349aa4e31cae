"""How much of a default run is serial, and how much is outside the kernels and the tokenizer."""

import argparse
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from unittest import mock

import pyarrow.parquet as pq
from numba.extending import is_jitted
from threadpoolctl import threadpool_limits

from benchmarks import commands
from noisyor.cli.main import app
from noisyor.inference.numba_engine import jobs
from noisyor.pool import Pool
from noisyor.preprocessing.tokenizers import tokens_of
from noisyor.threads import Threads


class _Clocks:
    """Each kind's CPU time. A call within another of its kind is not counted twice."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = {"shared": 0.0, "kernels": 0.0}
        self._open = Counter[str]()

    def timed(self, kind: str, work: Callable[..., Any]) -> Any:
        def call(*arguments: object, **options: object) -> Any:
            began = time.process_time()
            self._open[kind] += 1
            try:
                return work(*arguments, **options)
            finally:
                self._open[kind] -= 1
                self.seconds[kind] += (time.process_time() - began) * (not self._open[kind])

        vars(call)["overloads"] = True  # The engine asks whether its kernel is compiled.
        return call


def _patches(clocks: _Clocks) -> Iterator[Any]:
    def timed_map(_: Pool, task: Callable[..., Any], items: Iterable[Any]) -> Iterator[Any]:
        return map(clocks.timed("shared", task), items)

    for name, module in list(sys.modules.items()):
        for key, value in list(vars(module).items()) if name.startswith("noisyor.") else ():
            # Only those that Python calls have a cache. The others must stay as Numba knows them.
            if value is tokens_of or (is_jitted(value) and value.stats.cache_path):
                yield mock.patch.object(module, key, clocks.timed("kernels", value))
    yield mock.patch.object(jobs, "work", clocks.timed("shared", jobs.work))
    yield mock.patch.object(Threads, "together", clocks.timed("shared", Threads.together))
    yield from (mock.patch.object(kind, "map", timed_map) for kind in (Pool, Threads))


def _run(source: Path, out: Path) -> None:
    arguments = [str(source), "--text-column=text", f"--out={out}", "--set=threads=1"]
    app(["run", *arguments, commands.UNTRACKED], standalone_mode=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", help="a folder under $NOISYOR_DATA")
    source, clocks = commands.data_folder(parser.parse_args().corpus) / "train.parquet", _Clocks()
    with tempfile.TemporaryDirectory() as name, threadpool_limits(1), ExitStack() as stack:
        scratch = Path(name)
        pq.write_table(pq.read_table(source)[:5000], small := scratch / "small.parquet")
        _run(small, scratch / "start-up")
        for patch in _patches(clocks):
            stack.enter_context(patch)
        began = time.process_time()
        _run(source, scratch / "run")
        whole = time.process_time() - began
    serial, outside = (whole - clocks.seconds[kind] for kind in ("shared", "kernels"))
    print(
        f"Of {whole:.1f} CPU s beyond starting up, {serial:.1f} ({serial / whole:.1%}) are serial, "
        f"and {outside:.1f} ({outside / whole:.1%}) are outside the kernels and the tokenizer."
    )


if __name__ == "__main__":
    main()
