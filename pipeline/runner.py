"""From settings to a run: checking the input, and never reusing a stale stage."""

import hashlib
import time
from contextlib import nullcontext
from dataclasses import replace

from noisyor import paths, storage
from noisyor.errors import InputError, require
from noisyor.inference.engines import check_installed
from noisyor.pipeline import sweep, tfds_source
from noisyor.pipeline.cluster.launch import is_on_a_cluster, open_executor
from noisyor.pipeline.config.overrides import Flat, resolve
from noisyor.pipeline.config.settings import Config, growth_settings
from noisyor.pipeline.executor import Executor
from noisyor.pipeline.meaning import choose_encoder
from noisyor.pipeline.run.folder import STAGES, RunFolder, Stage
from noisyor.pipeline.run.staleness import documents_of, first_stale, wants_more_steps
from noisyor.pipeline.stages import prepare, texts
from noisyor.pipeline.stages.context import Run
from noisyor.pipeline.tracking.uri import TrackingUri, check_server
from noisyor.preprocessing.graph.build import check_graph
from noisyor.preprocessing.graph.user_network import UserNetwork
from noisyor.preprocessing.meaning.library import lasting_name
from noisyor.preprocessing.reading.collections import with_threads
from noisyor.preprocessing.reading.files import SourceFile, find_files
from noisyor.preprocessing.reading.formats import check_applicable, input_files
from noisyor.preprocessing.reading.pieces import Piece, holds_tokens, with_columns
from noisyor.preprocessing.reading.rows import with_kept_names
from noisyor.preprocessing.reading.settings import COUNT_FORMATS, DataSettings
from noisyor.preprocessing.reading.tables import settle_table
from noisyor.preprocessing.survey import keep_only_rows, survey_corpus
from noisyor.preprocessing.text_settings import GIVEN_TEXT, STANDARD_TEXT
from noisyor.preprocessing.tokenizers import check_tokenizer
from noisyor.progress import SILENT, Progress
from noisyor.topics.model import TopicModel, load


def run_from_texts(
    config: Config,
    folder: RunFolder,
    last: Stage = "report",
    overwrite: bool = False,
    progress: Progress = SILENT,
) -> None:
    """Run every stage up to `last`. Nothing is deleted until the input has proved usable."""
    config = _with_lasting_inputs(config, folder)
    folder.check_usable()
    check_installed(config.engine)
    check_tokenizer(config.text.tokenizer)
    earlier = None if config.continue_from is None else load(config.continue_from)
    if earlier and config.grow:
        growth_settings(config.text, earlier.encoder.tokenizer)  # Not every model can grow.
    own = None if config.network is None else UserNetwork.read(config.network, config.data.encoding)
    uri = _tracking_uri(config, progress) if last in ("evaluate", "report") else None
    with folder.locked(progress):
        data = tfds_source.as_files(config.data, progress)
        # A slip in a name should not wait for Ray.
        files = [file for source in data.sources for file in input_files(source, data, progress)]
        _check_apart(folder, files, config)
        for seed in config.seeds or ():
            folder.member(seed).check_names()
        data = with_threads(files, _text_or_table(data, config, earlier, progress))
        config = replace(config, data=replace(config.data, document=data.document))
        check_applicable(files, data)
        if data.keep or data.document:
            with_kept_names(Piece(tuple(files), with_columns(files, data)))
        config = _with_fitting_tokenizer(config, files, data)
        require(
            not (config.text.embeddings and files[0].format in COUNT_FORMATS),
            "Embeddings are of texts, and this input holds only counts of words.",
        )
        if own:
            own.build(data.text_columns)  # Nor should a slip in the network.
        with open_executor(config, progress) as executor:
            executor.check_visible(folder, data)
            began, pool = time.perf_counter(), executor.pool
            survey = survey_corpus(data, config.split_seed, folder.scratch, progress, pool)
            digest = _digest(survey.digest, data, earlier, own, config.grow)
            run = Run(folder, config, digest, progress, pool)
            stale = _stale_stages(run, overwrite)
            if stale.get(folder) == "prepare" or not folder.is_done("prepare"):
                known, is_table = earlier.encoder if earlier else None, survey.corpus.is_table
                asked = config.text.embeddings, bool(data.vector_column)
                encoder = choose_encoder(*asked, known, is_table, progress)
                tokenised = prepare.tokenise(run, survey, earlier)
                _clear(run, stale)
                prepare.prepare(run, survey, tokenised, encoder, executor.engine_pool, began)
                del tokenised  # It has tables of all the rows.
            else:
                _clear_later(run, stale)
                progress.note("The shards are up to date.")
                texts.keep_texts(run, survey)
            if last == "report" and config.report.examples and not config.seeds:
                run.texts = texts.texts_of(survey)  # For the examples of rare topics.
            _continue(run, STAGES[1 : STAGES.index(last) + 1], executor, uri)


def _check_apart(folder: RunFolder, files: list[SourceFile], config: Config) -> None:
    """An input may lie in the run's folder, but it may not be one of the run's own files."""
    others = filter(None, (config.network, config.data.vocabulary))
    inputs = [*files, *(file for source in others for file in find_files(source, "lines"))]
    own = {paths.identity(path) for path in folder.own_files() if path.exists()}
    for file in inputs if own else ():
        require(
            file.identity not in own,
            f"The input {file.path} is a file of the run in {folder.path}, which may replace it; "
            "copy it elsewhere, or choose another --out.",
        )


def _with_fitting_tokenizer(config: Config, files: list[SourceFile], data: DataSettings) -> Config:
    """Counts and tables are tokens already."""
    text = config.text
    if files[0].format in COUNT_FORMATS and text.tokenizer != "given":
        text = replace(text, stop_words="none") if isinstance(text.stop_words, str) else text
        given = replace(text, tokenizer="given", max_tokens=None)
        return replace(config, text=replace(given, min_length=1, keep_numbers=True))
    if text.tokenizer == "standard" and not config.continue_from and holds_tokens(files, data):
        own = {k: v for k, v in vars(text).items() if v != getattr(STANDARD_TEXT, k)}
        return replace(config, text=replace(GIVEN_TEXT, **own))
    require(not (data.table and text.language), "A table has no language; leave out --language.")
    return config


def _text_or_table(
    data: DataSettings, config: Config, earlier: TopicModel | None, progress: Progress
) -> DataSettings:
    if earlier and earlier.is_table:
        return replace(data, table=True, text_column=earlier.encoder.words)
    if earlier:
        require(not data.unobserved, "--unobserved needs a model of a table.")
        return replace(data, table=False)
    if config.network or config.text.tokenizer == "table":
        require(data.table is not False, "A given network needs a table; leave out data.table.")
        data = replace(data, table=True)
    return settle_table(data, progress)


def _digest(
    texts_digest: str,
    data: DataSettings,
    earlier: TopicModel | None,
    own: UserNetwork | None,
    grows: bool,
) -> str:
    """Of all that was read from outside the run's folder."""
    others: list[object] = [data.text_columns] if data.table else []
    if earlier:  # The shards follow from its vocabulary, and the rest from its weights.
        weights = hashlib.sha256(earlier.network_.parameters.tobytes()).hexdigest()
        others += [earlier.encoder.words, weights, *["grows"] * grows]
    if own:
        others.append(repr(own.links))
    return storage.fingerprint(texts_digest, *others) if others else texts_digest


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
        (config.data, config.preset, config.continue_from, config.grow, config.network)
        == (saved.data, saved.preset, saved.continue_from, saved.grow, saved.network),
        "The preset, the network and the data are fixed by `noisyor prepare`; run that again.",
    )
    require(
        not config.seeds or stage == "report",
        "A sweep's stages do not run one by one; use `noisyor run`.",
    )
    uri = None if stage == "graph" else _tracking_uri(config, progress)
    earlier = STAGES[STAGES.index(stage) - 1]
    with folder.locked(progress):
        require(
            folder.is_done(earlier),
            f"{folder.path} is not ready; run `noisyor {earlier} --out {folder.path}` first.",
        )
        documents = documents_of(folder)
        found = first_stale(folder, config, documents)
        if found and STAGES.index(found[0]) < STAGES.index(stage):
            raise InputError(
                f"The {found[0]} stage of {folder.path} used {found[1]}; leave that setting as it "
                f"was, or change it in `noisyor {found[0]} --overwrite`."
            )
        require(
            stage in ("graph", "train") or not wants_more_steps(folder, config),
            f"{folder.path} has steps still to take; run `noisyor train` with these settings "
            "first.",
        )
        # A report is not worth starting Ray for.
        local = nullcontext(Executor(config, "auto"))
        with local if stage == "report" else open_executor(config, progress) as executor:
            executor.check_visible(folder)
            run = Run(folder, config, documents, progress, executor.pool)
            _clear_later(run, _stale_stages(run, overwrite))
            _continue(run, (stage,), executor, uri)


def _continue(
    run: Run, wanted: tuple[Stage, ...], executor: Executor, uri: TrackingUri | None
) -> None:
    keep_only_rows(run.folder.scratch) if run.texts else paths.remove_tree(run.folder.scratch)
    if run.config.seeds and wanted:
        sweep.run_sweep(run, executor, uri)
    else:
        executor.run_stages(run, wanted, uri)


def _tracking_uri(config: Config, progress: Progress) -> TrackingUri | None:
    """Nobody watches a cluster job, so a wrong address must stop it before hours are spent."""
    if not config.tracking.enabled:
        return None
    uri = TrackingUri.from_environment()
    if is_on_a_cluster() and uri.is_server:
        check_server(uri, progress)
    elif is_on_a_cluster():
        progress.warn(
            "MLFLOW_TRACKING_URI names no server, so the curves go to a database on this node, "
            "and only when training has ended."
        )
    return uri


def _with_lasting_inputs(config: Config, folder: RunFolder) -> Config:
    """The settings as they are stored and logged, and as other processes understand them."""

    def lasting(source: str) -> str:
        if not source or "://" in source or source.startswith(tfds_source.PREFIX):
            return source
        path, out = paths.local_path(source).absolute(), folder.path
        require(
            not paths.is_inside(out, path),
            f"{out} lies inside the input {source}; choose an --out elsewhere.",
        )
        return str(path)

    data = config.data
    test = None if data.test is None else lasting(data.test)
    earlier = config.continue_from and str(paths.absolute(paths.as_path(config.continue_from)))
    require(
        not earlier or not paths.is_inside(paths.as_path(earlier), folder.path),
        f"{earlier} would be replaced by the run that continues it; choose another --out.",
    )
    lasting_data = replace(
        data,
        train=lasting(data.train),
        test=test,
        vocabulary=data.vocabulary and lasting(data.vocabulary),
    )
    network = config.network and lasting(config.network)
    name = config.text.embeddings
    text = replace(config.text, embeddings=None if name is None else lasting_name(name))
    return replace(config, data=lasting_data, text=text, continue_from=earlier, network=network)


def _stale_stages(run: Run, overwrite: bool) -> dict[RunFolder, Stage]:
    """For the run's folder and for each of a sweep's, the first stage that must be made again."""
    members = [sweep.member(run, seed) for seed in run.folder.stored_seeds()]
    stale: dict[RunFolder, Stage] = {}
    for each in [run, *members]:
        if found := first_stale(each.folder, each.config, run.documents, not overwrite):
            require(
                overwrite,
                f"{each.folder.path} holds a run made with {found[1]}; choose another --out, or "
                f"add --overwrite to replace it from the {found[0]} stage on.",
            )
            each.folder.check_unlinked()
            stale[each.folder] = found[0]
    return stale


def _clear(run: Run, stale: dict[RunFolder, Stage]) -> None:
    if stale:  # A sweep's mean goes with any of its members.
        run.folder.discard_from("train" if run.config.seeds else "evaluate", run.progress)
    for folder, stage in reversed(stale.items()):
        folder.discard_from(stage, run.progress)
    run.folder.write_config(run.config)
    if not run.config.report.examples:
        texts.discard_texts(run)


def _clear_later(run: Run, stale: dict[RunFolder, Stage]) -> None:
    check_graph(run.config.graph, run.shards.vocabulary, run.shards.train.n_rows)
    _clear(run, stale)
