"""From a corpus to bags of words and a vocabulary. The command and the estimator both come here."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from noisyor.network.arrays import Bools, Ints
from noisyor.pool import SERIAL, Pool
from noisyor.preprocessing import seen_words, tasks
from noisyor.preprocessing.bags import merge_counts
from noisyor.preprocessing.copies.in_corpus import without_copies
from noisyor.preprocessing.corpus import Corpus
from noisyor.preprocessing.splitting import split_corpus
from noisyor.preprocessing.standard.rules import Rules
from noisyor.preprocessing.tasks import TokenisedPiece
from noisyor.preprocessing.taught import Taught
from noisyor.preprocessing.text_settings import TextSettings
from noisyor.preprocessing.unicode_words import is_unspaced
from noisyor.preprocessing.vocabulary import Vocabulary, choose_vocabulary, grown_vocabulary
from noisyor.progress import SILENT, Progress


class TokenisedCorpus(NamedTuple):
    corpus: Corpus  # With every row in its place.
    pieces: list[TokenisedPiece]
    vocabulary: Vocabulary
    taught: Bools | None  # The filter of the training texts, with the earlier ones.


def after_texts(corpus: Corpus, earlier_texts: str, progress: Progress, pool: Pool) -> Corpus:
    """The corpus, knowing which of its rows an earlier model has learned from."""
    corpus = replace(corpus, earlier_texts=earlier_texts)
    if not earlier_texts or corpus.test:
        return corpus
    task = partial(tasks.find_taught, taught=earlier_texts)
    rows = np.concatenate(list(pool.shown(task, corpus.train, "Finding earlier texts", progress)))
    taught = Taught(rows, float(seen_words.unpacked(earlier_texts).mean()))
    return replace(corpus, taught=taught) if taught.is_beyond_chance else corpus


def tokenise_corpus(
    corpus: Corpus,
    text: TextSettings,
    known: Vocabulary | None = None,
    growth: TextSettings | None = None,
    progress: Progress = SILENT,
    pool: Pool = SERIAL,
) -> TokenisedCorpus:
    """Place the rows, leave their bags in the scratch folder, and choose a vocabulary.

    A `known` vocabulary is kept, or grown by the settings `growth`. A table needs one.
    """
    if text.drop_copies and not corpus.is_table and text.tokenizer != "table":
        is_enough = known and not growth and not corpus.held_out
        needed = 1 if is_enough else 2 + bool(corpus.held_out)
        corpus = without_copies(corpus, needed, progress, pool)
    else:
        corpus = split_corpus(corpus, progress)
    if corpus.is_table:
        assert known is not None
        return TokenisedCorpus(
            corpus, [TokenisedPiece(p, None) for p in corpus.pieces], known, None
        )
    rules, reading = known.rules if known else _learn(corpus, text, progress, pool), known or text
    task = partial(
        tasks.tokenise_piece,
        tokenizer=rules or reading.tokenizer,
        max_tokens=reading.max_tokens,
        scratch=corpus.scratch,
    )
    pieces = list[TokenisedPiece]()
    taught = np.packbits(seen_words.bits_of([], corpus.earlier_texts))

    def counted() -> Iterator[pa.Table]:
        results = pool.shown(task, corpus.pieces, "Counting words", progress)
        for (bags, counts, bits), placed in zip(results, corpus.pieces, strict=True):
            np.bitwise_or(taught, bits, out=taught)
            pieces.append(TokenisedPiece(placed, bags))
            yield counts

    def recount(words: Vocabulary) -> Ints:
        return np.asarray(sum(pool.map(partial(tasks.count_documents, vocabulary=words), pieces)))

    counts = merge_counts(counted())
    if known is None:
        known = choose_vocabulary(counts, corpus.n_train, text, recount, rules, pool)
        _warn_if_unspaced(known, progress)
    elif growth:
        known = grown_vocabulary(known, counts, corpus.n_train, growth, recount, pool)
    return TokenisedCorpus(corpus, pieces, known, np.unpackbits(taught).astype(bool))


def _learn(corpus: Corpus, text: TextSettings, progress: Progress, pool: Pool) -> Rules | None:
    if text.tokenizer != "standard":
        return None
    from noisyor.preprocessing.standard import learning

    pieces = corpus.train
    count = learning.sample_size(pieces[0].input_rows, sum(piece.n_bytes for piece in pieces))
    task = partial(tasks.sample_piece, count=count, longest=learning.LONGEST_SAMPLED)
    sample = pa.concat_tables(pool.shown(task, pieces, "Sampling", progress)).sort_by("position")
    with progress.task("Finding phrases"):
        texts = sample["text"].combine_chunks()
        return learning.learn_rules(texts, corpus.n_train, text, progress, pool)


def _warn_if_unspaced(vocabulary: Vocabulary, progress: Progress) -> None:
    if vocabulary.tokenizer not in ("unicode", "paper"):
        return
    if 10 * sum(map(is_unspaced, vocabulary.words)) > len(vocabulary.words):
        progress.warn(
            "Much of the text is in a script without spaces, so its words are pairs of characters "
            "(with the paper's tokenizer, whole phrases). --tokenizer standard finds real words."
        )
