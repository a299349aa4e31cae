"""The first stage: from texts to a vocabulary and shards."""

import time

from threadpoolctl import threadpool_limits

from noisyor.pipeline.config.settings import growth_settings
from noisyor.pipeline.meaning import add_meaning
from noisyor.pipeline.run.lineage import taught_texts
from noisyor.pipeline.stages import texts
from noisyor.pipeline.stages.context import Run
from noisyor.pool import Pool
from noisyor.preprocessing.graph.build import check_graph
from noisyor.preprocessing.meaning.encoders import Encoder
from noisyor.preprocessing.meaning.library import ENGLISH, MULTILINGUAL
from noisyor.preprocessing.meaning.store import VECTORS
from noisyor.preprocessing.outside_words import OUTSIDE_FIELD, outside_test_words
from noisyor.preprocessing.prepare import TokenisedCorpus, after_texts, tokenise_corpus
from noisyor.preprocessing.sharding import write_shards
from noisyor.preprocessing.survey import Survey
from noisyor.preprocessing.vocabulary import Vocabulary
from noisyor.storage import Manifest
from noisyor.topics.model import TopicModel

_SHORT_BYTES = 200  # Of a mean text.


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


def prepare(
    run: Run,
    survey: Survey,
    tokenised: TokenisedCorpus,
    encoder: Encoder | None,
    places: Pool,
    began: float,
) -> None:
    """The encoder works in the `places`."""

    def fields() -> Manifest:
        return run.stamp("prepare") | {
            "text_columns": () if survey.corpus.is_table else survey.text_columns,
            OUTSIDE_FIELD: outside_test_words(tokenised, run.pool),
            "seconds": time.perf_counter() - began,
        }

    run.folder.discard_shards()
    has_vectors = bool(run.config.data.vector_column)
    if encoder or has_vectors:
        folder = None if has_vectors else run.folder.vectors
        with threadpool_limits(run.config.threads):
            tokenised = add_meaning(
                tokenised, encoder, folder, run.progress, run.pool, places, grows=run.config.grow
            )
    texts.keep_texts(run, survey, tokenised.corpus)
    corpus, vocabulary = tokenised.corpus, tokenised.vocabulary
    shards = write_shards(tokenised, run.folder.shards, run.progress, run.pool, fields)
    if has_vectors or not (encoder and run.config.report.examples):
        VECTORS.discard(run.folder.vectors)  # A vector gives much of its text away.
    n_landmarks = vocabulary.n_landmarks
    empty = [shards.manifest[split]["empty_rows"] for split in ("train", "test")]
    rows, words = ("rows", "columns") if vocabulary.tokenizer == "table" else ("documents", "words")
    run.progress.note(
        f"Shards: {corpus.n_train:,} training and {corpus.n_test:,} test {rows}, over "
        f"{len(vocabulary.words) - n_landmarks:,} {words}"
        + (f" and {n_landmarks:,} landmarks." if n_landmarks else ".")
        + (f" {empty[0]:,} and {empty[1]:,} of them hold none of these." if any(empty) else "")
    )
    is_prose = vocabulary.tokenizer == "standard" and not run.config.continue_from
    n_bytes = sum(piece.n_bytes for piece in corpus.train)
    is_english = vocabulary.rules is not None and set(vocabulary.rules.languages) <= {"en"}
    if is_prose and not n_landmarks and n_bytes < _SHORT_BYTES * corpus.train[0].input_rows:
        run.progress.note(
            f"These texts are short: --embeddings {ENGLISH if is_english else MULTILINGUAL} would "
            "group them by their meaning too, and not only by their words."
        )
