"""The first stage: from texts to a vocabulary and shards."""

import time

from noisyor.pipeline.stages.context import Run
from noisyor.preprocessing.outside_words import OUTSIDE_FIELD, outside_test_words
from noisyor.preprocessing.prepare import TokenisedCorpus, write_shards
from noisyor.storage import Manifest


def prepare(
    run: Run, tokenised: TokenisedCorpus, text_columns: tuple[str, ...], began: float
) -> None:
    def fields() -> Manifest:
        return run.stamp("prepare") | {
            "text_columns": text_columns,
            OUTSIDE_FIELD: outside_test_words(tokenised, run.pool),
            "seconds": time.perf_counter() - began,
        }

    corpus, vocabulary = tokenised.corpus, tokenised.vocabulary
    shards = write_shards(tokenised, run.folder.shards, run.progress, run.pool, fields)
    empty = [shards.manifest[split]["empty_rows"] for split in ("train", "test")]
    rows, words = ("rows", "columns") if vocabulary.tokenizer == "table" else ("documents", "words")
    run.progress.note(
        f"Shards: {corpus.n_train:,} training and {corpus.n_test:,} test {rows}, over "
        f"{len(vocabulary.words):,} {words}."
        + (f" {empty[0]:,} and {empty[1]:,} of them hold none of these." if any(empty) else "")
    )
