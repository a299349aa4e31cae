"""The input of a command that reads files with a trained model."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from noisyor.errors import require
from noisyor.inference.engines import EngineChoice
from noisyor.network.documents import Documents
from noisyor.network.unobserved import check_leaves
from noisyor.paths import AnyPath, identity
from noisyor.pipeline import tfds_source
from noisyor.pipeline.config.overrides import parse_assignments, resolve
from noisyor.pool import Pool
from noisyor.preprocessing.meaning.columns import USUAL_COLUMN
from noisyor.preprocessing.reading import records, tables
from noisyor.preprocessing.reading.collections import THREAD, with_threads
from noisyor.preprocessing.reading.columns import listed, normalised
from noisyor.preprocessing.reading.formats import check_applicable, input_files
from noisyor.preprocessing.reading.pieces import Piece, holds_tokens, sample_of, with_columns
from noisyor.preprocessing.reading.rows import Rows, read_rows, with_kept_names
from noisyor.preprocessing.reading.settings import DataSettings
from noisyor.progress import Progress
from noisyor.topics.excerpts import as_columns
from noisyor.topics.model import TopicModel
from noisyor.topics.tagged_input import Batch
from noisyor.topics.tagging import Tagger

Result = TypeVar("Result")
_FLAGS = ("text_column", "encoding", "sheet", "split", "keep", "document", "unobserved")


def open_input(model: TopicModel, source: str, flags: dict[str, Any], progress: Progress) -> Piece:
    """`flags` are a command's parameters, of which those about reading count."""
    changes = parse_assignments(flags.get("sets") or [])
    for name in changes:
        require(name.startswith("data."), f"This command takes only data.* settings, not {name!r}.")
    named = {f"data.{name}": flags[name] for name in _FLAGS if flags.get(name)}
    usual = {"data.train": source, "data.unobserved": model.origin.get("unobserved", False)}
    data = resolve(usual | named | changes).data
    grouped = {name: f"--{flag}" for flag in ("adjust", "by") for name in flags.get(flag) or ()}
    piece = plan_input(model, tfds_source.as_files(data, progress), progress, grouped)
    # Threads cannot be set against each other if each is one witness.
    is_by_thread = {THREAD, "subject"} & set(map(normalised, flags.get("by") or ()))
    if "document" in flags and not is_by_thread:
        return with_kept_names(replace(piece, settings=with_threads(piece.files, piece.settings)))
    return piece


def plan_input(
    model: TopicModel, data: DataSettings, progress: Progress, flags: dict[str, str] | None = None
) -> Piece:
    """The input's files, with the columns that the model was trained on unless others are named."""
    files = input_files(data.train, data, progress)
    require(model.is_table or not data.unobserved, "--unobserved needs a model of a table.")
    check_applicable(files, data)
    if model.is_table:
        require(
            not data.text_column,
            "This model reads a table by its columns' names; leave out --text-column.",
        )
        data = replace(data, table=True, text_column=model.encoder.words)
        found, known = records.sample(files[0], data), set(map(normalised, model.encoder.words))
        if others := [name for name in found if normalised(name) not in known]:
            progress.note(f"The model does not use {listed(others)}.")
        if lacking := tables.lacking_columns(files[0], data):
            require(
                data.unobserved,
                f"{files[0].path} lacks the column {listed(lacking)}; add it, or add --unobserved "
                "if it was not recorded.",
            )
            progress.warn(f"{files[0].path} lacks {listed(lacking)}, which counts as not recorded.")
    elif not data.text_column and model.text_columns:
        remembered = replace(data, text_column=model.text_columns)
        here = set(map(normalised, sample_of(files[0], remembered)))
        if here.issuperset(map(normalised, model.text_columns)):
            data = remembered
        elif here:
            progress.warn(
                f"The model was trained on {listed(model.text_columns)}, which is not all here."
            )
    if (landmarks := model.encoder.landmarks) and not (landmarks.encoder or data.vector_column):
        data = replace(data, vector_column=model.origin.get("vector_column", USUAL_COLUMN))
    data = with_columns(files, data)
    as_text = (
        not model.is_table and model.encoder.tokenizer != "given" and holds_tokens(files, data)
    )
    return with_kept_names(Piece(tuple(files), data, progress, as_text), flags)


def check_apart(target: AnyPath, piece: Piece) -> None:
    require(
        not target.exists() or identity(target) not in {file.identity for file in piece.files},
        f"{target} is part of the input; choose another --out.",
    )


def encoded_rows(
    model: TopicModel, piece: Piece, title: str, progress: Progress
) -> Iterator[tuple[Rows, Documents]]:
    count = 0
    with progress.task(f"{title} {piece.settings.train} ({piece.describe()})") as advance:
        for rows in read_rows(piece):
            documents = model.encoder.encode(rows.texts, count, rows.vectors)
            check_leaves(model.network_.structure, documents, model.encoder.words)
            yield rows, documents
            count += len(documents)
            advance(len(documents), f"{count:,} rows")


def batches_of(model: TopicModel, piece: Piece, progress: Progress) -> Iterator[Batch]:
    for rows, documents in encoded_rows(model, piece, "Tagging", progress):
        yield Batch(
            documents, pa.chunked_array([rows.texts]), as_columns(rows.columns), rows.documents
        )


def tagger_for(model: TopicModel, engine: str) -> Tagger:
    return Tagger(model.network_, choice=EngineChoice(resolve({"engine": engine}).engine))


def map_rows(
    task: Callable[[Rows], Result], piece: Piece, pool: Pool
) -> Iterator[tuple[Rows, Result]]:
    """Each batch with what `task` makes of its texts. An empty input has one batch."""
    waiting = deque[Rows]()

    def texts() -> Iterator[Rows]:
        nothing = pa.array([], pa.string())
        columns = pa.table(dict.fromkeys(piece.settings.keep, nothing))
        batches = read_rows(piece)
        for rows in chain([next(batches, Rows(nothing, np.zeros(0, int), columns))], batches):
            waiting.append(rows)
            yield rows._replace(columns=pa.table({}), cells=None)

    for result in pool.map(task, texts()):
        yield waiting.popleft(), result
