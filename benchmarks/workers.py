"""What two threads and two workers gain, what eight ranks each do, and what more might."""

import argparse
import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path
from typing import Any
from unittest import mock

import pyarrow.parquet as pq

from benchmarks import commands
from noisyor import storage

_BYTES_A_SECOND = 1.25e9  # The projection's network.
_KERNELS_ON_A_GPU = 50  # Times as fast as one core. It is a guess, since no card has run them.
_PHASES = ("search", "max_product", "variational")


def _run(source: Path, out: Path, threads: int = 1, workers: int = 1) -> dict[str, Any]:
    """The run's metrics, with the whole command's wall time."""
    arguments = ("--text-column=text", "--engine=numba", f"--workers={workers}", f"--out={out}")
    cost = commands.run(source, *arguments, threads=threads)
    return {**storage.read_json(out / "metrics.json"), "whole": cost.seconds}


def _show(title: str, found: dict[str, Any], unrelated: list[dict[str, Any]]) -> None:
    """Two unrelated runs do twice the work in their time, so the best that one can do is half."""
    whole = sum(each["whole"] for each in unrelated) / 4 / found["whole"]
    train = sum(each["seconds"]["train"] for each in unrelated) / 4 / found["seconds"]["train"]
    stages = ", ".join(f"{stage} {seconds:.1f}" for stage, seconds in found["seconds"].items())
    print(
        f"{title}: {found['whole']:.1f} s ({stages}); of the unrelated runs' gain, {whole:.0%} in "
        f"all and {train:.0%} in training; test Elbo {found['test_elbo']:.3f}",
        flush=True,
    )


def _project(one: dict[str, float], eight: dict[str, float]) -> None:
    """A part of a rank's time stays, and the rest is shared. Its bytes stay as for eight."""
    alone, busiest = one["busiest_rank_cpu_seconds"], eight["busiest_rank_cpu_seconds"]
    stays, talks = (8 * busiest - alone) / 7, eight["busiest_rank_bytes_sent"] / _BYTES_A_SECOND
    kernels, host = (
        sum(one[f"{p}_{kind}_seconds"] for p in _PHASES) for kind in ("kernel", "host")
    )
    saved = alone * kernels / (kernels + host) * (1 - 1 / _KERNELS_ON_A_GPU)
    for title, seconds in (
        ("64 workers", stays + (alone - stays) / 64 + talks),
        ("8 GPUs", max(stays, busiest - saved / 8) + talks),
    ):
        print(
            f"projected, {title}: trained in {seconds:.1f} s, {alone / seconds:.1f} times as fast"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", help="a folder under $NOISYOR_DATA")
    parser.add_argument("--threads-only", action="store_true")
    options = parser.parse_args()
    source = commands.data_folder(options.corpus) / "train.parquet"
    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor(2) as both:
        scratch = Path(name)
        pq.write_table(pq.read_table(source)[:2000], small := scratch / "small.parquet")
        _run(small, scratch / "warm-up")
        unrelated = list(both.map(_run, [source] * 2, [scratch / "a", scratch / "b"]))
        _show("one of two unrelated runs", unrelated[0], unrelated)
        _show("two threads", _run(source, scratch / "threads", 2), unrelated)
        if options.threads_only:
            return
        two = _run(source, scratch / "two", 1, 2)
        _show("two workers", two, unrelated)
        # Ray is told of cores that the machine may lack, since only CPU time counts here.
        starting = import_module("tests.servers").ray_head({}, "--num-cpus=8")
        with starting as head, mock.patch.dict(os.environ, head.variables):
            eight = _run(source, scratch / "eight", 1, 8)
        costs = [each["training"] for each in (unrelated[0], two, eight)]
    for count, cost in zip((1, 2, 8), costs, strict=True):
        seconds = cost["busiest_rank_cpu_seconds"]
        print(
            f"the busiest of {count}: {seconds:.1f} CPU s in training, which is "
            f"{seconds * count / costs[0]['busiest_rank_cpu_seconds']:.2f} of an even share, and "
            f"{cost['busiest_rank_bytes_sent'] / 1e6:,.0f} MB sent"
        )
    _project(costs[0], costs[2])


if __name__ == "__main__":
    main()
