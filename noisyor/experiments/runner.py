"""`noisyor reproduce`: run the trials that a folder lacks, and report all that it has."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from noisyor.errors import InputError, require
from noisyor.experiments import table
from noisyor.experiments.logbook import Logbook
from noisyor.experiments.results import CAPTION, TRIAL, ResultFolder
from noisyor.experiments.shape import Experiment, Setup, Trial
from noisyor.experiments.tasks import Task, perform_all
from noisyor.inference.engines import check_installed
from noisyor.matrices.pictures import as_png
from noisyor.pipeline.run import locks
from noisyor.progress import Progress

NAMES = ("tiny20", "text", "bmf", "ovpm", "deconvolution", "mbest")
_MOST_SEEDS = 1000
_FEW_CASES = 3


@dataclass(frozen=True)
class Request:
    name: str
    out: Path
    data: Path | None = None
    seeds: int | None = None
    cases: Sequence[str] = ()  # Empty for the experiment's own, like the next.
    methods: Sequence[str] = ()
    engine: str = "numba"
    shorten: float = 1.0
    workers: int | None = None
    tracking: bool = True

    def __post_init__(self) -> None:
        require(
            self.name in NAMES,
            f"There is no experiment {self.name!r}; choose one of {', '.join(NAMES)}.",
        )
        require(0 <= (self.seeds or 0) <= _MOST_SEEDS, f"--seeds must be 0 to {_MOST_SEEDS:,}.")
        require(0 < self.shorten <= 1, "--shorten must be above 0 and at most 1.")
        require(self.workers is None or self.workers >= 1, "--workers must be at least 1.")
        require(self.data is None or self.data.is_dir(), f"There is no data folder {self.data}.")
        require(not self.out.is_file(), f"{self.out} is a file; give --out a folder.")
        check_installed(self.engine)

    @property
    def departures(self) -> list[str]:
        """From the paper's settings on the usual engine. Each mix has a folder of its own."""
        shortened = [f"shortened-{self.shorten:g}"] * (self.shorten < 1)
        return [self.engine] * (self.engine != "numba") + shortened


def reproduce(request: Request, progress: Progress) -> str:
    """Returns the table."""
    experiment: Experiment = import_module(f"{__package__}.{request.name}").EXPERIMENT
    for method in request.methods:
        require(
            method in experiment.methods,
            f"There is no method {method!r}; choose from {', '.join(experiment.methods)}.",
        )
    path = request.out.absolute() / "-".join([request.name, *request.departures])
    folder = ResultFolder(path, experiment.version)
    settings = {"engine": request.engine, "shorten": str(request.shorten)}
    logbook = Logbook(folder, settings, progress) if request.tracking else None
    folder.claim()
    with ExitStack() as stack:
        try:
            stack.enter_context(locks.hold(path / ".lock", progress))
        except locks.BusyError:
            raise InputError(f"Another command is using {path}; wait, or change --out.") from None
        tasks, data = _missing(request, experiment, folder, progress)
        if len(tasks) > 1:
            progress.note("Each trial is kept as it ends, so a stopped command can be run again.")
        with progress.task("Running trials", len(tasks) or None, unit="trials") as advance:
            for trial, outcome in perform_all(tasks, request.workers, progress):
                folder.save(trial, outcome, data[trial.case])
                advance(1, f"{trial.case}, {trial.method}, seed {trial.seed}")
                if logbook:
                    logbook.update()
        text, files = _report(request, experiment, folder)
        if logbook:
            logbook.update(files)
    progress.note(f"The table and the figure are in {path}.")
    return text


def _missing(
    request: Request, experiment: Experiment, folder: ResultFolder, progress: Progress
) -> tuple[list[Task], dict[str, str]]:
    """The tasks, and each case's fingerprint. Seeds go last, so that a stopped run has each row."""
    n_seeds = experiment.seeds if request.seeds is None else request.seeds
    data = request.data and request.data.absolute()
    setup = Setup(data, folder.path / "scratch", request.engine, request.shorten)
    finished = folder.finished()
    known = {*experiment.cases, *(trial.case for trial in finished)}
    # With no seeds nothing runs, but only loading a case shows whether there is such a one.
    cases = [
        c for c in dict.fromkeys(request.cases or experiment.cases) if n_seeds or c not in known
    ]
    inputs = {case: experiment.load(case, setup, progress) for case in cases}
    for trial, manifest in finished.items():
        require(
            trial.case not in inputs or manifest["data"] == inputs[trial.case].fingerprint,
            f"{folder.path} holds results for {trial.case} from other data; choose another --out.",
        )
    tasks = [
        Task(experiment.run, trial, inputs[case].value, setup)
        for seed in range(n_seeds)
        for case in cases
        for method in dict.fromkeys(request.methods or experiment.methods)
        if (trial := Trial(case, method, seed)) not in finished
    ]
    for task in tasks:
        TRIAL.check(folder.place(task.trial))
    return tasks, {case: each.fingerprint for case, each in inputs.items()}


def _report(
    request: Request, experiment: Experiment, folder: ResultFolder
) -> tuple[str, list[Path]]:
    results = folder.outcomes()
    cases = list(dict.fromkeys([*experiment.cases, *(trial.case for trial in results)]))
    rows = table.summarise(experiment, results, cases)
    has_overview, begun = len(cases) > _FEW_CASES, {trial.case for trial in results}
    shown = [row for row in rows if row.case in begun] if has_overview and begun else rows
    title = ", ".join([experiment.title, *request.departures])
    text = f"{title}. {CAPTION}\n\n{table.as_markdown(experiment, shown)}"
    if has_overview:
        text += f"\n\n{table.as_overview(experiment, rows)}"
    has_own = experiment.draw is not None and results
    figure = experiment.draw(results) if experiment.draw and has_own else None
    picture = as_png(figure or table.as_chart(experiment, shown))
    return text, folder.save_summary(text, picture)
