"""The first stage: from texts to a vocabulary and shards."""

import time

from noisyor.pipeline.config.settings import growth_settings
from noisyor.pipeline.run.lineage import taught_texts
from noisyor.pipeline.stages import texts
from noisyor.pipeline.stages.context import Run
from noisyor.preprocessing.graph.build import check_graph
from noisyor.preprocessing.outside_words import OUTSIDE_FIELD, outside_test_words
from noisyor.preprocessing.prepare import TokenisedCorpus, after_texts, tokenise_corpus
from noisyor.preprocessing.sharding import write_shards
from noisyor.preprocessing.survey import Survey
from noisyor.preprocessing.vocabulary import Vocabulary
from noisyor.storage import Manifest
from noisyor.topics.model import TopicModel


def tokenise(run: Run, survey: Survey, earlier: TopicModel | None) -> TokenisedCorpus:
    """All that may still refuse the input. It changes nothing in the run's folder."""
    config, corpus, growth = run.config, survey.corpus, None
    known = Vocabulary("table", survey.text_columns, None) if corpus.is_table else None
    if earlier and config.continue_from:
        taught = taught_texts(earlier, config.continue_from)
        known, corpus = earlier.encoder, after_texts(corpus, taught, run.progress, run.pool)
        growth = growth_settings(config.text, known.tokenizer) if config.grow else None
    tokenised = tokenise_corpus(corpus, config.text, known, growth, run.progress, run.pool)
    check_graph(config.graph, tokenised.vocabulary, tokenised.corpus.n_train)
    return tokenised


def prepare(run: Run, survey: Survey, tokenised: TokenisedCorpus, began: float) -> None:
    def fields() -> Manifest:
        return run.stamp("prepare") | {
            "text_columns": () if survey.corpus.is_table else survey.text_columns,
            OUTSIDE_FIELD: outside_test_words(tokenised, run.pool),
            "seconds": time.perf_counter() - began,
        }

    run.folder.discard_shards()
    texts.keep_texts(run, survey, tokenised.corpus)
    corpus, vocabulary = tokenised.corpus, tokenised.vocabulary
    shards = write_shards(tokenised, run.folder.shards, run.progress, run.pool, fields)
    empty = [shards.manifest[split]["empty_rows"] for split in ("train", "test")]
    rows, words = ("rows", "columns") if vocabulary.tokenizer == "table" else ("documents", "words")
    run.progress.note(
        f"Shards: {corpus.n_train:,} training and {corpus.n_test:,} test {rows}, over "
        f"{len(vocabulary.words):,} {words}."
        + (f" {empty[0]:,} and {empty[1]:,} of them hold none of these." if any(empty) else "")
    )
