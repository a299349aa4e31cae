"""Check the CUDA kernels on the card, and time them and a whole job beside Numba.

Each part runs in a process of its own, which is ended when its share of the time has gone.
"""

import argparse
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from noisyor.inference.batched import SCORING, infer_rows
from noisyor.inference.cuda_engine.check import find_disagreement
from noisyor.inference.cuda_engine.device import Device
from noisyor.inference.cuda_engine.discovery import open_device, runs_on_host, why_no_card
from noisyor.inference.cuda_engine.engine import CudaEngine
from noisyor.inference.engines import EngineChoice, leave_room_on_the_card
from noisyor.inference.interface import Engine, Inference
from noisyor.network.documents import Documents
from noisyor.network.network import Network
from noisyor.network.structure import Structure
from noisyor.threads import usable_cores

Options = argparse.Namespace

_WORDS_A_TOPIC = 10
_PARENTS_A_WORD = 4
_TOPICS_A_THEME = 20
_TIMED_ROWS = 32_768
_WARM_UP_ROWS = 2000
_SANITIZED_ROWS = 12
_SECONDS_TO_END = 10


def _devices() -> dict[str, Device]:
    """The usual one first, and then others that might suit the card better."""
    if runs_on_host():
        return {"cuda": open_device(usable_cores())}
    from noisyor.inference.cuda_engine.card import Card

    unshared = Card()
    unshared.most_shared_bytes = 0
    by_lanes = {f"cuda, {lanes} lanes": Card(lanes) for lanes in (32, 64, 256)}
    return {"cuda": open_device(1), **by_lanes, "cuda, tables in scratch": unshared}


def _workout(device: Device, n_rows: int = 40) -> str:
    return str(import_module("tests.cuda_workout").digest(device, n_rows))


def _check(_: Options) -> None:
    devices = _devices()
    if answer := find_disagreement(devices["cuda"]):
        sys.exit(f"The kernels' {answer} are not Numba's.")
    if len(set(map(_workout, devices.values()))) > 1:
        sys.exit("The kernels' answers depend on their grid.")
    place = "the device" if devices["cuda"].shares_with_jax() else "the host: JAX cannot reach it"
    print(f"On {devices['cuda'].name}, the kernels agree with Numba. Adam runs on {place}.")


def _planted(n_topics: int) -> Network:
    """Each word has one strong cause and some weak ones, and a row has about ten words."""
    random, n_words = np.random.default_rng(0), _WORDS_A_TOPIC * n_topics
    n_themes, words, topics = -(-n_topics // _TOPICS_A_THEME), *map(np.arange, (n_words, n_topics))
    hops = random.integers(1, n_topics // _PARENTS_A_WORD, (n_words, _PARENTS_A_WORD))
    causes = (words[:, None] // _WORDS_A_TOPIC + hops.cumsum(axis=1) - hops[:, :1]) % n_topics
    parents = n_words + np.r_[causes.ravel(), n_topics + topics // _TOPICS_A_THEME]
    children = np.r_[words.repeat(_PARENTS_A_WORD), n_words + topics]
    structure = Structure.build(n_words, [n_topics, n_themes], parents, children)
    is_strong = structure.parents - n_words == structure.children // _WORDS_A_TOPIC
    leaks = [
        np.full(size, rate / size) for size, rate in ((n_words, 3), (n_topics, 1), (n_themes, 1))
    ]
    return Network(structure, np.concatenate([np.where(is_strong, 0.4, 0.03), *leaks]))


def _fastest(work: Callable[[], object]) -> float:
    """Of three runs, the first of which may compile."""
    ends = [time.perf_counter()]
    for _ in range(3):
        work()
        ends.append(time.perf_counter())
    return float(np.diff(ends).min())


def _step(engine: Engine[Any], parameters: Any, batch: Any) -> float:
    return float(engine.gradient(parameters, batch, SCORING).elbo)


def _time_kernels(options: Options) -> None:
    """A round's inference and a step's gradient, with the rows already on the device."""
    devices, n_rows = _devices(), min(options.documents, _TIMED_ROWS)
    print(f"{'topics':>7} {'engine':24}{'states':>9}{'VI step':>9}{'Elbo':>9}  (us a document)")
    for n_topics in options.topics:
        network = _planted(n_topics)
        rows, structure = Documents.from_matrix(network.sample(n_rows, 0)[0]), network.structure
        engines = {
            f"numba, {count} thread{'s' * (count > 1)}": EngineChoice("numba", count).make(
                structure
            )
            for count in sorted({1, usable_cores()})
        }
        engines |= {title: CudaEngine(structure, device) for title, device in devices.items()}
        for title, engine in engines.items():
            kernels, batch = engine.statistics, next(engine.feed(iter([rows])))
            blocks = [kernels.hold(partial(rows.slice, 0, n_rows))]
            parameters = import_module(engine.arrays).asarray(network.parameters, np.float32)
            states = partial(kernels.infer, blocks, engine, network, Inference(), 0)
            step = partial(_step, engine, parameters, batch)
            costs = "".join(f"{_fastest(work) / n_rows * 1e6:9.3f}" for work in (states, step))
            print(f"{n_topics:7,} {title:24}{costs}{step() / n_rows:9.3f}")


def _prepare(options: Options) -> None:
    from benchmarks import workloads
    from noisyor.preprocessing.reading.settings import DataSettings

    for name, count in (("warm-up", _WARM_UP_ROWS), ("whole", options.documents)):
        (folder := options.scratch / name).mkdir()
        if not (source := options.input if name == "whole" else None):
            source = folder / "text.txt"
            source.write_text("".join(f"{text}\n" for text in workloads.planted_text(count)))
        began = time.perf_counter()
        shards = workloads.prepared(folder, DataSettings(str(source)))
    print(
        f"{options.input or 'Generated text'}: {shards.train.n_rows:,} documents are read and "
        f"tokenised in {time.perf_counter() - began:.1f} s, for either engine."
    )


def _job(name: str, folder: Path, say: Callable[[str], object]) -> None:
    """The first graph, the search, Adam, and every document's topics."""
    from noisyor.preprocessing.graph.build import GraphSettings, build_graph
    from noisyor.preprocessing.shards import Shards
    from noisyor.training.callbacks import Callback, FitState
    from noisyor.training.costs import Lap
    from noisyor.training.fit import fit
    from noisyor.training.search.settings import Freedom
    from noisyor.training.settings import DEFAULT_TRAINING

    seconds: Any = Counter()

    class Laps(Callback):
        def after_lap(self, state: FitState, lap: Lap) -> None:
            seconds[f"{lap.phase} kernels"] += lap.costs.kernel_seconds[0]
            seconds[f"{lap.phase} host"] += lap.costs.host_seconds[0]

    shards, graph, settings = Shards.open(folder / "shards"), GraphSettings(), DEFAULT_TRAINING
    if not find_spec("optax"):
        say("optax is not installed, so Adam's steps are left out.")
        settings = replace(settings, max_product_steps=0, variational_steps=0)
    choice, began = EngineChoice(name, usable_cores()), time.perf_counter()
    start, floor, *_ = build_graph(shards, graph, 0)
    seconds["first graph"], freedom = time.perf_counter() - began, Freedom.of(graph, True, floor)
    network = fit(shards.train, start, settings, 0, choice, freedom=freedom, callbacks=[Laps()])
    trained, engine = time.perf_counter(), choice.make(network.structure)
    for rows in shards.train:
        infer_rows(engine, network, rows, threshold=0.1)
    tested: list[Any] = [infer_rows(engine, network, rows, threshold=0.1) for rows in shards.test]
    seconds["tags"], whole = time.perf_counter() - trained, time.perf_counter() - began
    say(", ".join(f"{part} {value:.1f} s" for part, value in seconds.items()))
    say(
        f"{engine.description}: {whole:.1f} s, {shards.train.n_rows / whole:,.0f} documents a "
        f"second, {network.structure.n_hidden:,} topics, test Elbo "
        f"{np.concatenate([found.bound for found in tested]).mean():.3f}"
    )


def _time_job(name: str, options: Options) -> None:
    _job(name, options.scratch / "warm-up", lambda _: None)  # It compiles the kernels.
    _job(name, options.scratch / "whole", print)


def _under_a_sanitizer(_: Options) -> None:
    _workout(open_device(1), _SANITIZED_ROWS)


# Each with its weight. What one leaves of its time goes to those after it.
_PARTS: dict[str, tuple[Callable[[Options], None], int]] = {
    "check": (_check, 7),
    "kernels": (_time_kernels, 3),
    "text": (_prepare, 2),
    "job on cuda": (partial(_time_job, "cuda"), 5),
    "job on numba": (partial(_time_job, "numba"), 5),
    "memcheck": (_under_a_sanitizer, 1),
    "racecheck": (_under_a_sanitizer, 1),
    "synccheck": (_under_a_sanitizer, 1),
}


def _run_part(part: str, scratch: str, seconds: float) -> bool:
    command = [sys.executable, *sys.orig_argv[1:], "--part", part, "--scratch", scratch]
    if _PARTS[part][0] is _under_a_sanitizer:
        command = ["compute-sanitizer", f"--tool={part}", "--error-exitcode=1", *command]
    print(f"-- {part}, within {seconds:.0f} s", flush=True)
    variables = os.environ | {"PYTHONUNBUFFERED": "1"}
    with subprocess.Popen(command, env=variables, start_new_session=True) as child:
        try:
            return child.wait(seconds) == 0
        except subprocess.TimeoutExpired:
            print("It ran out of time. Give it more --minutes, or fewer --documents.", flush=True)
            return False
        finally:
            with suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)


def _parts_that_can_run() -> list[str]:
    parts = list(_PARTS)
    if runs_on_host() or not shutil.which("compute-sanitizer"):
        print("compute-sanitizer will not run, since it or the card is missing.")
        parts = [part for part in parts if _PARTS[part][0] is not _under_a_sanitizer]
    try:
        import_module("benchmarks.workloads")
    except ModuleNotFoundError as error:
        print(f"The whole job will not run until {error.name} is installed.")
        parts = [part for part in parts if not part.startswith(("text", "job"))]
    return parts


def main() -> None:
    began, parser = time.monotonic(), argparse.ArgumentParser(description=__doc__)
    parser.add_argument("input", nargs="?", help="the job's documents, in place of generated ones")
    parser.add_argument("--documents", type=int, default=1_000_000, help="how many to generate")
    parser.add_argument("--topics", type=int, nargs="+", default=[1000, 20_000], help="to time")
    parser.add_argument("--minutes", type=float, default=9.5)
    parser.add_argument("--part", choices=_PARTS, help=argparse.SUPPRESS)
    parser.add_argument("--scratch", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    leave_room_on_the_card("cuda")
    if options.part:
        _PARTS[options.part][0](options)
        return
    if not runs_on_host() and (cause := why_no_card()):
        sys.exit(f"{cause}. `python -m tests.mock_driver benchmarks.gpu` tries this with no GPU.")
    waiting, failed = _parts_that_can_run(), []
    with tempfile.TemporaryDirectory() as scratch:
        while waiting:
            left = began + 60 * options.minutes - _SECONDS_TO_END - time.monotonic()
            share = _PARTS[waiting[0]][1] / sum(_PARTS[part][1] for part in waiting)
            if not _run_part(part := waiting.pop(0), scratch, max(left * share, 0)):
                failed.append(part)
                if part == "text":
                    waiting = [later for later in waiting if not later.startswith("job")]
    print(f"It took {time.monotonic() - began:.0f} s.")
    if failed:
        sys.exit(f"These parts did not pass: {', '.join(failed)}.")


if __name__ == "__main__":
    main()
