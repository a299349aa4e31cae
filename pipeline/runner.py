"""Running the stages in order, skipping those that are done and never reusing a stale one."""

import time
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

from noisyor.errors import InputError, require
from noisyor.inference.engines import check_installed
from noisyor.pipeline import stages
from noisyor.pipeline.config import Config
from noisyor.pipeline.overrides import Flat, resolve
from noisyor.pipeline.run_folder import STAGES, RunFolder, Stage
from noisyor.pipeline.stages import Run
from noisyor.pipeline.tracking import Tracker, is_published, open_tracker
from noisyor.preprocessing.graph.build import choose_widths
from noisyor.preprocessing.prepare import build_vocabulary, survey_corpus
from noisyor.preprocessing.shards import SHARDS
from noisyor.progress import SILENT, Progress


def run_from_texts(
    config: Config,
    folder: RunFolder,
    last: Stage = "evaluate",
    overwrite: bool = False,
    progress: Progress = SILENT,
) -> None:
    """Run every stage up to `last`. Nothing is deleted until the input has proved usable."""
    began = time.perf_counter()
    folder.check_usable()
    check_installed(config.engine)
    lasting = _with_absolute_inputs(config, folder)
    corpus = survey_corpus(config.data, config.seed, progress)
    run = Run(folder, lasting, corpus.digest, progress)
    with folder.locked():
        stale = _stale_stage(run, overwrite)
        if stale == "prepare" or not folder.is_done("prepare"):
            vocabulary = build_vocabulary(corpus, config.text, progress)
            choose_widths(config.graph, len(vocabulary.words), corpus.n_train)
            _clear(run, stale)
            SHARDS.discard(folder.shards)
            stages.prepare(run, corpus, vocabulary, began)
        else:
            _clear_later(run, stale)
            progress.note("The shards are up to date.")
        _run_later_stages(run, STAGES[1 : STAGES.index(last) + 1])


def run_stage(
    stage: Stage,
    changes: Flat,
    folder: RunFolder,
    overwrite: bool = False,
    progress: Progress = SILENT,
) -> None:
    """Run one stage after the first, with the folder's settings and `changes`."""
    saved = folder.read_config()
    config = resolve(changes, saved)
    check_installed(config.engine)
    require(
        (config.data, config.preset) == (saved.data, saved.preset),
        "The preset and the data settings are fixed by `noisyor prepare`; run that again.",
    )
    earlier = STAGES[STAGES.index(stage) - 1]
    with folder.locked():
        require(
            folder.is_done(earlier),
            f"{folder.path} is not ready; run `noisyor {earlier} --out {folder.path}` first.",
        )
        documents = SHARDS.read(folder.shards, "made_from")["made_from"]["documents"]
        run = Run(folder, config, documents, progress)
        found = folder.first_stale(config, documents)
        if found and STAGES.index(found[0]) < STAGES.index(stage):
            raise InputError(
                f"The {found[0]} stage of {folder.path} used {found[1]}; leave that setting as it "
                f"was, or change it in `noisyor {found[0]} --overwrite`."
            )
        _clear_later(run, _stale_stage(run, overwrite))
        _run_later_stages(run, (stage,))


def _with_absolute_inputs(config: Config, folder: RunFolder) -> Config:
    """The settings as they are stored and logged."""

    def lasting(source: str) -> str:
        if "://" in source:
            require(
                "@" not in urlsplit(source).netloc or source.startswith("abfs"),
                "An input's address holds credentials, which would be stored and logged; "
                "put them in the environment.",
            )
            return source
        path = Path(source).expanduser().absolute()
        require(
            not source or not folder.path.resolve().is_relative_to(path.resolve()),
            f"{folder.path} lies inside the input {source}; choose an --out elsewhere.",
        )
        return str(path)

    data = config.data
    test = None if data.test is None else lasting(data.test)
    return replace(config, data=replace(data, train=lasting(data.train), test=test))


def _stale_stage(run: Run, overwrite: bool) -> Stage | None:
    found = run.folder.first_stale(run.config, run.documents)
    if found and not overwrite:
        raise InputError(
            f"{run.folder.path} holds a run made with {found[1]}; choose another --out, or add "
            f"--overwrite to replace it from the {found[0]} stage on."
        )
    return found[0] if found else None


def _clear(run: Run, stale: Stage | None) -> None:
    if stale:
        run.folder.discard_from(stale)
    run.folder.write_config(run.config)


def _clear_later(run: Run, stale: Stage | None) -> None:
    choose_widths(run.config.graph, len(run.shards.vocabulary.words), run.shards.train.n_rows)
    _clear(run, stale)


def _run_later_stages(run: Run, wanted: tuple[Stage, ...]) -> None:
    folder = run.folder
    missing = [stage for stage in wanted if not folder.is_done(stage)]
    for stage in wanted:
        if stage not in missing:
            run.progress.note(f"The {stage} stage is up to date.")
    if "graph" in missing:
        stages.graph(run)
    if "train" in missing:
        folder.discard_from("evaluate")
    must_publish = "evaluate" in wanted and ("train" in missing or not is_published(folder))
    tracker = Tracker()
    if "train" in missing or (must_publish and run.config.tracking.enabled):
        tracker = open_tracker(folder, run.config, run.engine.description, run.progress)
    try:
        if "train" in missing:
            stages.train(run, tracker)
        if "evaluate" in wanted and not folder.is_done("evaluate"):
            stages.evaluate(run)
        if must_publish:
            stages.publish(run, tracker)
    except BaseException as error:
        tracker.pause("KILLED" if isinstance(error, KeyboardInterrupt) else "FAILED")
        raise
    tracker.pause("FINISHED")
