"""The stages' work, on Ray."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import ray

from noisyor.errors import require
from noisyor.inference.engines import make_engine
from noisyor.inference.interface import Engine
from noisyor.inference.numba_engine.engine import usable_cores
from noisyor.network.structure import Structure
from noisyor.pipeline.cluster import capacity, visibility, worker
from noisyor.pipeline.cluster.relay import Relay
from noisyor.pipeline.cluster.tasks import RayPool, fetch
from noisyor.pipeline.cluster.trainer import WorkerLostError, run_on_workers
from noisyor.pipeline.config.settings import Config
from noisyor.pipeline.executor import Executor
from noisyor.pipeline.run.folder import STAGES, RunFolder
from noisyor.pipeline.stages import evaluate as stages
from noisyor.pipeline.stages.context import Run
from noisyor.pipeline.tracking.tracker import Tracker
from noisyor.pipeline.tracking.uri import TrackingUri
from noisyor.pool import SERIAL
from noisyor.preprocessing.reading.settings import DataSettings
from noisyor.progress import SILENT, Progress
from noisyor.training.checkpoints import list_checkpoints


class Cluster(Executor):
    """Making one refuses at once a run that the cluster can never hold."""

    def __init__(
        self, config: Config, is_shared: bool, home: str | None, progress: Progress
    ) -> None:
        self.pool, self._is_shared, self._progress = RayPool(home, is_shared), is_shared, progress
        self._workers = workers = config.workers or 1
        on_gpu = config.cluster.gpu
        if on_gpu is None:
            on_gpu = config.engine != "numba" and ray.cluster_resources().get("GPU", 0) > 0
        self._placement = worker.Placement(home, on_gpu)
        self._at_once = at_once = config.workers or (len(config.seeds) if config.seeds else 1)
        self._restarts = config.cluster.restarts
        self._threads = config.threads or (1 if is_shared else max(1, usable_cores() // at_once))
        self._bundle: capacity.Bundle = {"CPU": self._threads} | ({"GPU": 1} if on_gpu else {})
        grows = is_shared and capacity.can_grow()
        self._patience = config.cluster.wait_seconds
        if self._patience is None:
            self._patience = capacity.AUTOSCALING_SECONDS * grows
        if capacity.room_for(self._bundle) < workers:
            if not self._patience:
                raise capacity.too_few(self._bundle, workers, 0)
            self._wait_for(workers)

    def _wait_for(self, fewest: int) -> int:
        seconds = self._patience or 0
        return capacity.wait_for_workers(
            self._bundle, self._workers, fewest, seconds, self._progress
        )

    def check_visible(self, folder: RunFolder, data: DataSettings | None = None) -> None:
        if not self._is_shared:
            return
        with self._progress.task("Checking that every node sees the files"):
            visibility.check_visible(folder.path, data)
        if isinstance(folder.path, Path) and "working_dir_files" in folder.path.parts:
            self._progress.warn(
                f"{folder.path} lies in the job's copy of its working folder, which Ray deletes "
                "later. To keep the results and to resume, give --out an absolute path."
            )

    def _for_workers(self, run: Run, progress: Progress) -> Run:
        engine = run.config.engine
        if engine == "auto":
            engine = "jax" if self._placement.on_gpu else "numba"
        return Run(run.folder, run.config, run.documents, progress, SERIAL, engine, self._threads)

    def _reachable(self, destination: TrackingUri | None) -> TrackingUri | None:
        """Where workers log. The driver sends afterwards what they could not."""
        return (
            destination if destination and (destination.is_server or not self._is_shared) else None
        )

    def train(self, run: Run, tracker: Tracker) -> None:
        rows = run.config.train.rows_per_batch(run.shards.train.n_rows)
        require(
            self._workers <= rows,
            f"{self._workers} workers cannot share a batch of {rows} documents; lower --workers, "
            "or raise train.batch_size.",
        )
        self._wait_for(self._workers)
        count, failures, reached = self._workers, 0, list_checkpoints(run.folder.checkpoints)[:1]
        while error := self._attempt(run, count, self._reachable(tracker.destination)):
            before, reached = reached, list_checkpoints(run.folder.checkpoints)[:1]
            failures = failures + 1 if reached == before else 1
            if failures > self._restarts:
                raise WorkerLostError(f"The workers failed {failures} times in a row ({error})")
            self._progress.warn(
                f"A worker was lost ({error}). Training goes on from its checkpoint."
            )
            count = self._wait_for(1)

    def _attempt(
        self, run: Run, count: int, destination: TrackingUri | None
    ) -> WorkerLostError | None:
        self._progress.note(f"Starting {count} worker{'s' * (count > 1)}.")
        with Relay(self._progress) as relay:
            theirs = self._for_workers(run, relay.remote)
            share = partial(worker.train_share, theirs, self._placement, destination)
            try:
                run_on_workers(share, self._bundle, count, run.folder.scratch, relay.deliver)
            except WorkerLostError as error:
                return None if run.folder.is_done("train") else error
        return None

    def evaluate(self, run: Run) -> None:
        """Tasks have one CPU each, whatever trained the model."""
        name = (
            "numba" if self._placement.on_gpu or run.config.engine == "auto" else run.config.engine
        )
        stages.evaluate(run, partial(_cpu_engine, name, run.start.structure))

    def run_members(self, members: Sequence[Run], destination: TrackingUri | None) -> Iterator[Run]:
        """Each is one task, which goes on from its checkpoint if it must be run again."""
        task = _run_member.options(
            num_cpus=self._threads, num_gpus=int(self._placement.on_gpu), max_retries=self._restarts
        )
        waiting, running = list(reversed(members)), dict[Any, Run]()
        while waiting or running:
            while waiting and len(running) < self._at_once:
                run = waiting.pop()
                theirs = self._for_workers(run, SILENT)
                running[task.remote(theirs, self._placement, self._reachable(destination))] = run
            (ended,) = ray.wait(list(running))[0]
            fetch(ended)
            yield running.pop(ended)


def _cpu_engine(name: str, structure: Structure) -> Engine[Any]:
    worker.Placement(None, on_gpu=False).take()
    return make_engine(name, structure, threads=1)


@ray.remote  # type: ignore[untyped-decorator]
def _run_member(run: Run, placement: worker.Placement, destination: TrackingUri | None) -> None:
    placement.take()
    placement.check_device()
    Executor().run_stages(run, STAGES[1:], destination)
