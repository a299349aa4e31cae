"""Where a run's work is done: in this process, or on Ray."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from noisyor.pipeline.config.settings import Config
from noisyor.pipeline.run.folder import STAGES, RunFolder, Stage
from noisyor.pipeline.searching import search_structure
from noisyor.pipeline.stages import evaluate, graph, publish, report, train
from noisyor.pipeline.stages.context import Run
from noisyor.pipeline.tracking.tracker import Tracker, is_published, open_tracker, unpublish
from noisyor.pipeline.tracking.uri import TrackingUri
from noisyor.pool import SERIAL, Pool
from noisyor.preprocessing.reading.settings import DataSettings
from noisyor.progress import Progress


class Executor:
    """This process. `cluster.Cluster` is the other kind."""

    pool: Pool = SERIAL

    def run_stages(
        self, run: Run, wanted: Sequence[Stage], destination: TrackingUri | None
    ) -> None:
        """Run stages after the first, in order, skipping those that are done."""
        folder = run.folder
        if (
            "evaluate" in wanted
            and folder.is_done("evaluate")
            and not folder.has_measures(run.config)
        ):
            unpublish(folder)
            folder.discard_from("evaluate")
        if "report" in wanted and report.is_outdated(run):
            folder.discard_from("report")
        missing = [stage for stage in wanted if not folder.is_done(stage)]
        for stage in wanted:
            if stage not in missing:
                run.progress.note(f"The {stage} stage is up to date.")
        if "graph" in missing:
            graph.graph(run)
        tracker = Tracker()
        try:
            if "train" in missing:
                folder.discard_from("evaluate")
                tracker = open_tracker(folder, run.config, run.progress, destination)
                threads = (run.threads or run.config.threads) if self.pool is SERIAL else 1
                search_structure(run, tracker, threads)
                self.train(run, tracker)
            if "evaluate" in wanted and not folder.is_done("evaluate"):
                folder.discard_from("report")
                self.evaluate(run)
            if "report" in wanted and not folder.is_done("report"):
                unpublish(folder)
                report.write_report(run)
            if {"evaluate", "report"} & set(wanted) and not is_published(folder):
                if not tracker.is_open:  # A server that was down may be back.
                    tracker = open_tracker(folder, run.config, run.progress, destination)
                if tracker.is_open:
                    publish.publish(run, tracker, report.pages_to_log(run))
        except BaseException as error:
            tracker.pause("KILLED" if isinstance(error, KeyboardInterrupt) else "FAILED")
            raise
        tracker.pause("FINISHED")

    def check_visible(self, folder: RunFolder, data: DataSettings | None = None) -> None:
        """Refuse a run folder, or inputs, that some of the nodes cannot see."""

    def train(self, run: Run, tracker: Tracker) -> None:
        train.train(run, tracker)

    def evaluate(self, run: Run) -> None:
        engine = run.engine
        evaluate.evaluate(run, lambda: engine)

    def run_members(self, members: Sequence[Run], destination: TrackingUri | None) -> Iterator[Run]:
        """Finish a sweep's runs, and yield each as it ends."""
        for run in members:
            self.run_stages(run, STAGES[1:], destination)
            yield run


def is_on_a_cluster() -> bool:
    """`ray job submit` sets this too."""
    return os.environ.get("RAY_ADDRESS", "") not in ("", "local")


@contextmanager
def open_executor(config: Config, progress: Progress) -> Iterator[Executor]:
    if not is_on_a_cluster() and (config.workers or len(config.seeds or ())) <= 1:
        yield Executor()
        return
    from noisyor.pipeline.cluster.session import ray_session

    with ray_session(is_on_a_cluster(), progress) as home:
        from noisyor.pipeline.cluster.cluster import Cluster

        yield Cluster(config, is_on_a_cluster(), home, progress)


@contextmanager
def open_pool(workers: int | None, progress: Progress) -> Iterator[Pool]:
    """For tasks that need no run folder."""
    if not workers or (workers == 1 and not is_on_a_cluster()):
        yield SERIAL
        return
    from noisyor.pipeline.cluster.session import ray_session

    with ray_session(is_on_a_cluster(), progress) as home:
        from noisyor.pipeline.cluster.tasks import RayPool

        yield RayPool(home, is_on_a_cluster(), workers)
