"""Where a run's work is done: in this process, or on Ray."""

from collections.abc import Iterator, Sequence
from functools import cache, partial

from noisyor import paths
from noisyor.inference.engines import EngineChoice
from noisyor.pipeline.config.settings import Config
from noisyor.pipeline.run.folder import STAGES, RunFolder, Stage
from noisyor.pipeline.run.staleness import has_scores_of_another_model, wants_more_steps
from noisyor.pipeline.stages import evaluate, graph, publish, report, tag, train
from noisyor.pipeline.stages.context import Run
from noisyor.pipeline.tracking.tracker import Tracker, is_published, open_tracker, unpublish
from noisyor.pipeline.tracking.uri import TrackingUri
from noisyor.pool import SERIAL, Pool
from noisyor.preprocessing.reading.settings import DataSettings
from noisyor.threads import Threads
from noisyor.topics.model import load


class Executor:
    """This process. `cluster.Cluster` is the other kind."""

    def __init__(self, config: Config, engine: str | None = None) -> None:
        self.pool: Pool = Threads(config.threads)
        self.engine = EngineChoice(engine or config.engine, config.threads)
        self.engine_pool: Pool = SERIAL  # The places where that engine runs.

    def run_stages(self, run: Run, wanted: Sequence[Stage], uri: TrackingUri | None) -> None:
        """Run stages after the first, in order, skipping those that are done."""
        folder = run.folder
        if {"evaluate", "report"} & set(wanted) and has_scores_of_another_model(folder):
            run.progress.note("The model has changed since it was scored.")
            shown = ["report"] * folder.is_done("report")
            wanted = [stage for stage in STAGES if stage in (*wanted, "evaluate", *shown)]
            unpublish(folder)
            folder.discard_from("evaluate")
        if (
            "evaluate" in wanted
            and folder.is_done("evaluate")
            and not folder.has_measures(run.config)
        ):
            unpublish(folder)
            folder.discard_from("evaluate")
        if "report" in wanted and report.is_outdated(run):
            folder.discard_from("report")
        goes_on = "train" in wanted and wants_more_steps(folder, run.config)
        if goes_on:  # The model stays until a better one replaces it.
            unpublish(folder)
            folder.discard_from("evaluate")
        missing = [s for s in wanted if not folder.is_done(s) or (goes_on and s == "train")]
        for stage in wanted:
            if stage not in missing:
                run.progress.note(f"The {stage} stage is up to date.")
        if "graph" in missing:
            graph.graph(run)
        tracker, model = Tracker(), cache(partial(load, folder.model))  # Once it is trained.
        try:
            if "train" in missing:
                folder.discard_from("evaluate")
                tracker = open_tracker(folder, run.config, run.progress, uri)
                self.train(run, tracker)
            if {"train", "evaluate"} & set(wanted) and not folder.is_done("evaluate"):
                tags = tag.tag(run, model(), self.engine, self.engine_pool)
                if "evaluate" in wanted:
                    folder.discard_from("report")
                    evaluate.evaluate(run, model(), tags, self.engine, self.engine_pool)
            if "report" in wanted and not folder.is_done("report"):
                unpublish(folder)
                report.write_report(run, model(), self.engine, self.engine_pool)
            if {"evaluate", "report"} & set(wanted) and not is_published(folder):
                if not tracker.is_open:  # A server that was down may be back.
                    tracker = open_tracker(folder, run.config, run.progress, uri)
                if tracker.is_open:
                    publish.publish(run, model(), tracker, report.pages_to_log(run))
        except BaseException as error:
            tracker.pause("KILLED" if isinstance(error, KeyboardInterrupt) else "FAILED")
            raise
        finally:
            paths.remove_tree(folder.scratch)
        tracker.pause("FINISHED")

    def check_visible(self, folder: RunFolder, data: DataSettings | None = None) -> None:
        """Refuse a run folder, or inputs, that some of the nodes cannot see."""

    def train(self, run: Run, tracker: Tracker) -> None:
        train.train(run, self.engine, run.last_checkpoint(run.progress), tracker)

    def run_members(self, members: Sequence[Run], uri: TrackingUri | None) -> Iterator[Run]:
        """Finish a sweep's runs, and yield each as it ends."""
        for run in members:
            self.run_stages(run, STAGES[1:], uri)
            yield run
