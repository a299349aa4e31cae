"""From a sample of the training texts to the rules for reading them all."""

import math
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from noisyor.pool import SERIAL, Pool
from noisyor.preprocessing.standard import languages
from noisyor.preprocessing.standard.phrases import find_phrases, spelt
from noisyor.preprocessing.standard.repeats import Repeat, find_repeats, without_repeats
from noisyor.preprocessing.standard.rules import Rules
from noisyor.preprocessing.standard.stream import Stream
from noisyor.preprocessing.text_parts import in_parts
from noisyor.preprocessing.text_settings import TextSettings
from noisyor.preprocessing.tokenizers import Tokens
from noisyor.preprocessing.word_filter import WordFilter
from noisyor.progress import Progress

LONGEST_SAMPLED = 500_000  # Characters of one text.
_SAMPLE_BYTES, _MOST_SAMPLED = 24_000_000, 2**17
_FEWEST_PHRASE_DOCUMENTS = 8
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
    rules = Rules(settings.drop_markup, settings.drop_links, settings.segment)
    parts = list(in_parts(texts, _BYTES_AT_ONCE))
    stream = Stream.concatenate(list(pool.map(rules.read, parts)), list(map(len, parts)))
    if settings.drop_repeats:
        repeats = find_repeats(stream, len(texts))
        rules = replace(rules, repeats=tuple(sorted({each.key for each in repeats})))
        stream = without_repeats(stream, pa.array(rules.repeats, pa.uint64()))
        _report_repeats(repeats, len(texts), progress)
    rules = replace(rules, languages=_languages(stream, settings, progress))
    if not settings.phrases:
        return rules
    words = WordFilter(settings, rules)
    fewest = max(_FEWEST_PHRASE_DOCUMENTS, _rarest_kept(stream, n_rows / len(sample), settings))
    phrases, collocations = find_phrases(stream, words, fewest, pool)
    if phrases:
        some = ", ".join(map(repr, map(spelt, phrases[:: len(phrases) // _SHOWN + 1])))
        progress.note(f"Phrases: {len(phrases):,}, such as {some}.")
    return replace(rules, phrases=tuple(phrases), collocations=tuple(collocations))


def _rarest_kept(stream: Stream, scale: float, settings: TextSettings) -> int:
    """A phrase that missed the vocabulary would take its words with it."""
    counts = np.sort(np.bincount(Tokens(stream.rows, stream.codes, stream.words).distinct().codes))
    size = settings.most_words(scale * counts.sum())
    return max(int(counts[-size]) if size <= len(counts) else 0, settings.min_documents)


def _languages(stream: Stream, settings: TextSettings, progress: Progress) -> tuple[str, ...]:
    if settings.language is not None:
        return languages.parse_languages(settings.language)
    counts = np.bincount(stream.codes, minlength=len(stream.words)).tolist()
    found = languages.detect_languages(dict(zip(stream.words.to_pylist(), counts, strict=True)))
    reason = "by the commonest words" if found else "since the commonest words tell none"
    found = found or (languages.FALLBACK,)
    progress.note(f"Language: {','.join(found)}, {reason}. --language names another.")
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
