"""The stages' work, on Ray."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from noisyor.errors import require
from noisyor.inference.engines import EngineChoice
from noisyor.pipeline.cluster import capacity, visibility, worker
from noisyor.pipeline.cluster.relay import Relay
from noisyor.pipeline.cluster.tasks import Placement, RayPool, has_gpus
from noisyor.pipeline.cluster.trainer import WorkerLostError, run_on_workers
from noisyor.pipeline.config.settings import Config
from noisyor.pipeline.executor import Executor
from noisyor.pipeline.run.folder import STAGES, RunFolder
from noisyor.pipeline.run.staleness import wants_more_steps
from noisyor.pipeline.stages.context import Run
from noisyor.pipeline.tracking.tracker import Tracker
from noisyor.pipeline.tracking.uri import TrackingUri
from noisyor.pool import SERIAL
from noisyor.preprocessing.reading.settings import DataSettings
from noisyor.progress import Progress
from noisyor.threads import usable_cores
from noisyor.training.checkpoints import list_checkpoints


class Cluster(Executor):
    """Making one refuses at once a run that the cluster can never hold."""

    def __init__(
        self, config: Config, is_shared: bool, home: str | None, progress: Progress
    ) -> None:
        self._is_shared, self._progress = is_shared, progress
        self._workers = workers = config.workers or 1
        self._at_once = at_once = config.workers or (len(config.seeds) if config.seeds else 1)
        self._restarts, on_gpu = config.cluster.restarts, config.cluster.gpu
        if on_gpu is None:
            on_gpu = config.engine != "numba" and has_gpus()
        threads = config.threads or (1 if is_shared else max(1, usable_cores() // at_once))
        self._placement = Placement(home, on_gpu, threads)
        grows = is_shared and capacity.can_grow()
        self._patience = config.cluster.wait_seconds
        if self._patience is None:
            self._patience = capacity.AUTOSCALING_SECONDS * grows
        if capacity.room_for(self._bundle) < workers:
            if not self._patience:
                raise capacity.too_few(self._bundle, workers, 0)
            self._wait_for(workers)
        if on_gpu and is_shared and not config.threads:  # Only now are the nodes sure to be there.
            self._placement = Placement(home, on_gpu, capacity.cpus_for_each_gpu())
        self.pool = RayPool(Placement(home), is_shared)
        self.engine = EngineChoice(config.engine, self._placement.threads)
        self.engine_pool = RayPool(self._placement, is_shared)

    @property
    def _bundle(self) -> capacity.Bundle:
        return self._placement.bundle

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

    def _reachable(self, uri: TrackingUri | None) -> TrackingUri | None:
        """Where workers log. The driver sends afterwards what they could not."""
        return uri if uri and (uri.is_server or not self._is_shared) else None

    def train(self, run: Run, tracker: Tracker) -> None:
        rows = min(run.config.train.batch_size or self._workers, run.shards.train.n_rows)
        require(
            self._workers <= rows,
            f"{self._workers} workers cannot share a batch of {rows} documents; lower --workers, "
            "or raise train.batch_size.",
        )
        self._wait_for(self._workers)
        count, failures, reached = self._workers, 0, list_checkpoints(run.folder.checkpoints)[:1]
        while error := self._attempt(run, count, self._reachable(tracker.uri)):
            before, reached = reached, list_checkpoints(run.folder.checkpoints)[:1]
            failures = failures + 1 if reached == before else 1
            if failures > self._restarts:
                raise WorkerLostError(f"The workers failed {failures} times in a row ({error})")
            self._progress.warn(
                f"A worker was lost ({error}). Training goes on from its checkpoint."
            )
            count = self._wait_for(1)

    def _attempt(self, run: Run, count: int, uri: TrackingUri | None) -> WorkerLostError | None:
        self._progress.note(f"Starting {count} worker{'s' * (count > 1)}.")
        with Relay(self._progress) as relay:
            theirs = replace(run, progress=relay.remote, pool=SERIAL)
            share = partial(worker.train_share, theirs, self._placement, self.engine, uri)
            try:
                scratch = run.folder.scratch / "ray"
                run_on_workers(share, self._bundle, count, scratch, relay.deliver)
            except WorkerLostError as error:
                is_done = run.folder.is_done("train")
                return None if is_done and not wants_more_steps(run.folder, run.config) else error
        return None

    def run_members(self, members: Sequence[Run], uri: TrackingUri | None) -> Iterator[Run]:
        """Each is one task, which goes on from its checkpoint if it must be run again."""
        pool = RayPool(self._placement, self._is_shared, self._at_once, self._restarts)
        task = partial(_run_member, self._placement, self.engine, self._reachable(uri))
        return (member for member, _ in pool.as_completed(task, members))


def _run_member(
    placement: Placement, engine: EngineChoice, uri: TrackingUri | None, run: Run
) -> None:
    worker.check_device(placement, engine)
    Executor(replace(run.config, threads=placement.threads)).run_stages(run, STAGES[1:], uri)
