"""The first stage: from texts to a vocabulary and shards."""

import time
from functools import partial

import pyarrow as pa

from noisyor.pipeline.stages.context import Run
from noisyor.preprocessing.examples import EXAMPLES, MOST_EXAMPLES, read_examples, write_examples
from noisyor.preprocessing.kept_columns import write_columns
from noisyor.preprocessing.prepare import Corpus, TokenisedCorpus, write_shards
from noisyor.preprocessing.tasks import examples_of
from noisyor.storage import DamageError, Manifest


def prepare(
    run: Run, tokenised: TokenisedCorpus, text_columns: tuple[str, ...], began: float
) -> None:
    def fields() -> Manifest:
        return run.stamp("prepare") | {
            "text_columns": text_columns,
            "seconds": time.perf_counter() - began,
        }

    corpus, _, vocabulary, _ = tokenised
    shards = write_shards(tokenised, run.folder.shards, run.progress, run.pool, fields)
    empty = [shards.manifest[split]["empty_rows"] for split in ("train", "test")]
    rows, words = ("rows", "columns") if vocabulary.tokenizer == "table" else ("documents", "words")
    run.progress.note(
        f"Shards: {corpus.n_train:,} training and {corpus.n_test:,} test {rows}, over "
        f"{len(vocabulary.words):,} {words}."
        + (f" {empty[0]:,} and {empty[1]:,} of them hold none of these." if any(empty) else "")
    )


def keep_examples(run: Run, corpus: Corpus, found: list[pa.Table] | None = None) -> None:
    """And the other columns. With none `found` while tokenising, the input is read for them."""
    if not run.config.report.examples:
        return
    write_columns(corpus, run.folder.columns, run.progress, run.pool)
    if not _has_examples(run):
        if found is None:
            task = partial(examples_of, rows=run.shards.train.sample(MOST_EXAMPLES).ids)
            pieces = [piece for piece in corpus.pieces if piece.train_rows]
            parts = run.pool.shown(task, pieces, "Keeping examples", run.progress)
            found = [table for part in parts for table in part]
        write_examples(found, run.folder.examples)


def _has_examples(run: Run) -> bool:
    try:
        return EXAMPLES.is_complete(run.folder.examples) and bool(
            read_examples(run.folder.examples)
        )
    except DamageError:
        return False
