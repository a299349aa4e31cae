"""From a sample of the training texts to the rules for reading them all."""

import math
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from noisyor.network.arrays import Ints
from noisyor.pool import SERIAL, Pool
from noisyor.preprocessing.standard import detection, languages, stop_lists
from noisyor.preprocessing.standard.capitals import find_capitals, with_capitals
from noisyor.preprocessing.standard.compounds import find_compounds
from noisyor.preprocessing.standard.negation import Negation, find_negated
from noisyor.preprocessing.standard.phrases import find_phrases, spelt
from noisyor.preprocessing.standard.repeats import Repeat, find_repeats, without_repeats
from noisyor.preprocessing.standard.rules import Rules
from noisyor.preprocessing.standard.spelling import USUAL
from noisyor.preprocessing.standard.stream import Stream
from noisyor.preprocessing.standard.turkish import foreign_words
from noisyor.preprocessing.text_parts import in_parts
from noisyor.preprocessing.text_settings import TextSettings
from noisyor.preprocessing.tokenizers import Tokens
from noisyor.preprocessing.word_filter import WordFilter
from noisyor.progress import Progress

LONGEST_SAMPLED = 500_000  # Characters of one text.
_SAMPLE_BYTES, _MOST_SAMPLED = 24_000_000, 2**17
_FEWEST_PHRASE_DOCUMENTS, _FEWEST_NEGATED_DOCUMENTS = 8, 5
_SHOWN = 3
_BYTES_AT_ONCE = 2**20


def sample_size(n_rows: int, n_bytes: int) -> int:
    """How many of the shuffle's first rows the rules come from."""
    fitting = _SAMPLE_BYTES * max(n_rows, 1) / max(n_bytes, 1)
    return min(2 ** max(round(math.log2(fitting)), 1), _MOST_SAMPLED)


def learn_rules(
    sample: pa.Array, n_rows: int, settings: TextSettings, progress: Progress, pool: Pool = SERIAL
) -> Rules:
    """`n_rows` is the number of training texts, of which `sample` is a part."""
    texts = pc.unique(sample)
    named = () if settings.language is None else languages.parse_languages(settings.language)
    flags = settings.drop_markup, settings.drop_links, settings.segment
    rules = Rules(*flags, spelling=USUAL)
    stream, repeats = _read(texts, rules, settings, pool)
    found = named or _languages(stream, len(texts), progress)
    spelling = USUAL.in_languages(found)
    fewest = max(2, settings.min_documents)  # The rules spell no rarer word than the vocabulary.
    if spelling.turkish != "none":
        turkish = _read(texts, replace(rules, spelling=spelling), settings, pool)[0]
        common = turkish.words.filter(_documents(turkish) >= fewest)
        spelling = replace(spelling, dotted=foreign_words(turkish.words, common, stream.words))
    if spelling != USUAL:
        rules = replace(rules, spelling=spelling)
        stream, repeats = _read(texts, rules, settings, pool)
    _report_repeats(repeats, len(texts), progress)
    keys = tuple(sorted({each.key for each in repeats}))
    stopped = detection.function_words_of(stream, found)
    rules = replace(rules, languages=found, repeats=keys, function_words=stopped)
    signs = set(stop_lists.negations(found))
    rules = replace(rules, capitals=find_capitals(stream, WordFilter(settings, rules), signs))
    if rules.capitals:
        some = _some([word.upper() for word in rules.capitals])
        progress.note(f"Words in capitals: {len(rules.capitals):,}, such as {some}.")
    stream = with_capitals(stream, rules.capitals)
    if settings.segment:
        compounds, stream = find_compounds(stream, WordFilter(settings, rules), fewest)
        rules = replace(rules, compounds=compounds)
    if not settings.phrases:
        return rules
    rarest = _rarest_kept(stream, n_rows / len(sample), settings)
    return _with_terms(rules, stream, settings, rarest, progress, pool)


def _read(
    texts: pa.Array, rules: Rules, settings: TextSettings, pool: Pool
) -> tuple[Stream, list[Repeat]]:
    """The sample's words without its repeated passages, and those."""
    parts = list(in_parts(texts, _BYTES_AT_ONCE))
    stream = Stream.concatenate(list(pool.map(rules.read, parts)), list(map(len, parts)))
    repeats = find_repeats(stream, len(texts)) if settings.drop_repeats else []
    return without_repeats(stream, pa.array([each.key for each in repeats], pa.uint64())), repeats


def _with_terms(
    rules: Rules,
    stream: Stream,
    settings: TextSettings,
    rarest: int,
    progress: Progress,
    pool: Pool,
) -> Rules:
    """The rules with the terms of several words: phrases, and then negated words."""
    words = WordFilter(settings, rules)
    found, stream = find_phrases(stream, words, max(_FEWEST_PHRASE_DOCUMENTS, rarest), pool)
    if found.phrases:
        some = _some(list(map(spelt, found.phrases)))
        progress.note(f"Phrases: {len(found.phrases):,}, such as {some}.")
    signs, between = stop_lists.negations(rules.languages), stop_lists.between(rules.languages)
    fewest = max(_FEWEST_NEGATED_DOCUMENTS, rarest)
    negation, terms = find_negated(stream, Negation(tuple(signs.items()), between), words, fewest)
    if terms:
        progress.note(f"Negated words: {len(terms):,}, such as {_some(terms[:_SHOWN])}.")
    phrases, collocations = map(tuple, found)
    return replace(rules, phrases=phrases, collocations=collocations, negation=negation)


def _some(terms: list[str]) -> str:
    return ", ".join(map(repr, terms[:: -(-len(terms) // _SHOWN)]))


def _documents(stream: Stream) -> Ints:
    """How many texts hold each word."""
    distinct = Tokens(stream.rows, stream.codes, stream.words).distinct()
    return np.bincount(distinct.codes, minlength=len(stream.words))


def _rarest_kept(stream: Stream, scale: float, settings: TextSettings) -> int:
    """A phrase that missed the vocabulary would take its words with it."""
    counts = _documents(stream)
    counts = np.sort(counts[counts > 0])
    size = settings.most_words(scale * counts.sum())
    return max(int(counts[-size]) if size <= len(counts) else 0, settings.min_documents)


def _languages(stream: Stream, n_documents: int, progress: Progress) -> tuple[str, ...]:
    found = detection.common_languages(stream)
    reason = "by the commonest words"
    if not found:
        found, reason = detection.by_letters(stream), "by the letters"
    if not found:
        found, reason = (languages.FALLBACK,), "since the commonest words tell none"
    rarer = detection.rarer_languages(stream, found, n_documents)
    also = "".join(
        f" At least {share:.1%} of the texts are in {languages.name_of(code)}."
        for code, share in rarer.items()
    )
    found += tuple(rarer)
    progress.note(f"Language: {','.join(found)}, {reason}.{also} --language names another.")
    return found


def _report_repeats(repeats: list[Repeat], n_documents: int, progress: Progress) -> None:
    shown: list[Repeat] = []
    for each in repeats:
        if len(shown) < _SHOWN and not any(each.words[-12:] in other.words for other in shown):
            shown.append(each)
    if shown:
        shares = [(each.words[:70], each.n_documents / n_documents) for each in shown]
        listed = "; ".join(
            f"{words!r} in {'under ' * (share < 0.001)}{max(share, 0.001):.1%}"
            for words, share in shares
        )
        progress.note(
            f"Leaving out {len(repeats):,} repeated passage{'s' * (len(repeats) > 1)}: {listed}. "
            "text.drop_repeats=false keeps them."
        )
