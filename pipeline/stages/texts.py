"""What a run keeps of its input for the report: examples and columns, or only their groups."""

from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd

from noisyor.errors import InputError
from noisyor.pipeline.run.folder import CHART_GROUPS, RunFolder
from noisyor.pipeline.stages.context import Run
from noisyor.pipeline.stages.groups import keep_groups
from noisyor.preprocessing.corpus import Corpus
from noisyor.preprocessing.examples import (
    EXAMPLES,
    MOST_EXAMPLES,
    InputTexts,
    as_examples,
    read_examples,
    write_examples,
)
from noisyor.preprocessing.kept_columns import COLUMNS, read_columns, write_columns
from noisyor.preprocessing.survey import Survey
from noisyor.progress import SILENT
from noisyor.storage import DamageError
from noisyor.topics.excerpts import Excerpt, as_columns, sample_of_shards, with_relative_paths
from noisyor.topics.tag_set import TagSet


def keep_texts(run: Run, survey: Survey, placed: Corpus | None = None) -> None:
    """`placed` is the corpus of shards that are yet to be written."""
    folder = run.folder
    if run.config.report.examples:
        write_columns(survey.kept, folder.columns, run.progress, run.pool)
        if not _has_examples(folder):
            rows = MOST_EXAMPLES if placed else run.shards.train.sample(MOST_EXAMPLES).ids
            found = texts_of(survey, placed).examples(rows, run.pool, run.progress)
            write_examples(found, folder.examples)
        CHART_GROUPS.discard(folder.chart_groups)
    elif run.config.data.keep:
        columns = folder.scratch / "columns"
        write_columns(survey.kept, columns, run.progress, run.pool)
        keep_groups(run, columns, placed.originals if placed else run.originals())
    else:
        CHART_GROUPS.discard(folder.chart_groups)


def discard_texts(run: Run) -> None:
    """The charts' groups stay. No damage may keep a text from going."""
    folder = run.folder
    if folder.is_done("prepare") and COLUMNS.is_complete(folder.columns):
        with suppress(InputError):
            keep_groups(run, folder.columns, run.originals())
    folder.discard_texts()


def texts_of(survey: Survey, placed: Corpus | None = None) -> InputTexts:
    columns = survey.text_columns if survey.corpus.is_table else None
    return InputTexts((placed or survey.corpus).train, columns)


def excerpt_of(run: Run, tags: TagSet) -> Excerpt:
    """The run's examples. If it has its input's texts, each topic that lacks some gets a few."""
    folder, texts = run.folder, read_examples(run.folder.examples)
    source = run.texts if run.shards.has_every_row else None
    ids = run.shards.train.sample(MOST_EXAMPLES).ids if source else np.array(list(texts), np.int64)
    (sample,) = run.pool.map(
        partial(sample_of_shards, tags.of_input, adds_rare=bool(source)), [ids]
    )
    ids = sample.documents.ids
    if source and set(ids.tolist()) != texts.keys():
        kept = {row: texts[row] for row in ids.tolist() if row in texts}
        found = source.examples(np.setdiff1d(ids, list(kept)), run.pool, SILENT)
        write_examples([as_examples(kept), *found], folder.examples)
        texts = read_examples(folder.examples)
    columns, documents = pd.DataFrame(), ids
    if COLUMNS.is_complete(folder.columns):
        table, documents = read_columns(folder.columns, ids)
        columns = with_relative_paths(as_columns(table), run.config.data.train)
    return Excerpt(sample, [texts[row] for row in ids.tolist()], columns, documents)


def _has_examples(folder: RunFolder) -> bool:
    try:
        return EXAMPLES.is_complete(folder.examples) and bool(read_examples(folder.examples))
    except DamageError:
        return False
