"""What a run keeps of its input for the report: examples and columns, or only their groups."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa

from noisyor import storage
from noisyor.errors import InputError
from noisyor.network.arrays import Ints
from noisyor.paths import AnyPath
from noisyor.pipeline.config.settings import Config
from noisyor.pipeline.run.folder import CHART_GROUPS, RunFolder
from noisyor.pipeline.stages.context import Run
from noisyor.preprocessing.corpus import Corpus
from noisyor.preprocessing.examples import (
    EXAMPLES,
    MOST_EXAMPLES,
    examples_of,
    read_examples,
    write_examples,
)
from noisyor.preprocessing.kept_columns import COLUMNS, read_columns, write_columns
from noisyor.preprocessing.survey import Survey
from noisyor.storage import DamageError
from noisyor.topics.charts import NO_GROUPING, Grouping, group_columns
from noisyor.topics.excerpts import Excerpt, as_columns, with_relative_paths

_HEADER = {"format": "chart groups", "format_version": 1}


def keep_texts(run: Run, survey: Survey, placed: Corpus | None = None) -> None:
    """`placed` is the corpus of shards that are yet to be written."""
    folder = run.folder
    if run.config.report.examples:
        write_columns(survey.kept, folder.columns, run.progress, run.pool)
        if not _has_examples(folder):
            write_examples(_sample(run, survey, placed), folder.examples)
        CHART_GROUPS.discard(folder.chart_groups)
    elif run.config.data.keep:
        columns = folder.scratch / "columns"
        write_columns(survey.kept, columns, run.progress, run.pool)
        table = pa.concat_tables(_sample(run, survey, placed))
        texts = dict(zip(table["row"].to_pylist(), table["text"].to_pylist(), strict=True))
        _keep_groups(run, read_excerpt(texts, columns, run.config), survey.corpus.is_table)
    else:
        CHART_GROUPS.discard(folder.chart_groups)


def discard_texts(run: Run) -> None:
    """The charts' groups stay. No damage may keep a text from going."""
    folder = run.folder
    if folder.is_done("prepare") and COLUMNS.is_complete(folder.columns):
        with suppress(InputError):
            texts = read_examples(folder.examples) if EXAMPLES.is_complete(folder.examples) else {}
            is_table = run.shards.vocabulary.tokenizer == "table"
            _keep_groups(run, read_excerpt(texts, folder.columns, run.config), is_table)
    folder.discard_texts()


def read_excerpt(texts: Mapping[int, str], kept: AnyPath, config: Config) -> Excerpt:
    """Some rows' texts, with their columns from the folder `kept`."""
    ids: Ints = np.array(sorted(texts), np.int64)
    columns, documents = pd.DataFrame(), ids
    if COLUMNS.is_complete(kept):
        table, documents = read_columns(kept, ids)
        columns = with_relative_paths(as_columns(table), config.data.train)
    return Excerpt(ids, [texts[row] for row in ids.tolist()], columns, documents, config.data)


def read_groups(run: Run) -> Grouping:
    """Those that a run without examples has kept."""
    path, again = run.folder.chart_groups, "`noisyor run` with the same input groups them again"
    if not path.is_file():
        return NO_GROUPING
    try:
        found = storage.read_json(path)
        grouping = storage.checked(found, Grouping, path)
        is_ours = found.get("format_version") == _HEADER["format_version"]
    except DamageError:
        grouping, is_ours = NO_GROUPING, False
    if not is_ours or grouping.rows != sorted(run.shards.train.sample(MOST_EXAMPLES).ids.tolist()):
        run.progress.warn(f"{path} cannot be read, so the report has no charts; {again}.")
        return NO_GROUPING
    if grouping.read_as != run.config.report.read_as:
        run.progress.warn(f"The run has not kept its columns, so --read-as waits until {again}.")
    return grouping


def _keep_groups(run: Run, excerpt: Excerpt, is_table: bool) -> None:
    grouping, warnings = group_columns(excerpt, run.config.report.read_as, is_table, True)
    for warning in warnings:
        run.progress.warn(warning)
    if grouping.columns:
        CHART_GROUPS.write(run.folder.chart_groups, storage.as_json(_HEADER | asdict(grouping)))
    else:
        CHART_GROUPS.discard(run.folder.chart_groups)


def _sample(run: Run, survey: Survey, placed: Corpus | None) -> list[pa.Table]:
    task = partial(
        examples_of,
        columns=survey.text_columns if survey.corpus.is_table else None,
        rows=MOST_EXAMPLES if placed else run.shards.train.sample(MOST_EXAMPLES).ids,
    )
    parts = run.pool.shown(task, (placed or survey.corpus).train, "Keeping examples", run.progress)
    return [table for part in parts for table in part]


def _has_examples(folder: RunFolder) -> bool:
    try:
        return EXAMPLES.is_complete(folder.examples) and bool(read_examples(folder.examples))
    except DamageError:
        return False
