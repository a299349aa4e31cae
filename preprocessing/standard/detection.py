"""Which languages a corpus is in, by their function words."""

from functools import cache
from itertools import compress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from noisyor.network.arrays import Bools, Ints
from noisyor.preprocessing.standard import korean, stop_lists, turkish
from noisyor.preprocessing.standard.languages import FALLBACK
from noisyor.preprocessing.standard.stream import Stream
from noisyor.preprocessing.unicode_words import is_unspaced

_COMMONEST = 300
_MOST_COMMON_LANGUAGES = 3
# What a language's stop words must add: a share of the tokens, and so many different words.
_FIRST, _FURTHER = (0.03, 3), (0.04, 8)
_LEAST_WITH_LETTERS = 0.1  # Of the tokens.
# A rarer language needs so many texts, and so many different words that recur in them.
_LEAST_SHARE, _FEWEST_TEXTS, _FEWEST_WORDS = 0.005, 5, 5
_LEAST_DENSITY = 0.1  # The part of a text that a language's function words fill, if it is in it.
_AWAY_TO_HOME = 2  # A function word is spared if it has so many uses elsewhere for each in those.


def _candidates() -> list[str]:
    return list(dict.fromkeys([FALLBACK, *stop_lists.languages()]))


def _is_telling(word: str) -> bool:
    """Every list has some single letters and digits."""
    return not word.isnumeric() and not (len(word) == 1 and word.isascii())


def common_languages(stream: Stream) -> tuple[str, ...]:
    """Those whose stop words are among the commonest words, the main one first. Perhaps none."""
    table = pa.table(
        {"word": stream.words, "n": np.bincount(stream.codes, None, len(stream.words))}
    )
    order = [("n", "descending"), ("word", "ascending")]
    commonest = table.take(pc.select_k_unstable(table, _COMMONEST, order)).to_pydict()
    counts = {w: n for w, n in zip(*commonest.values(), strict=True) if n and _is_telling(w)}
    left, found, lists = set(counts), list[str](), stop_lists.function_words
    while len(found) < _MOST_COMMON_LANGUAGES:
        best = max(_candidates(), key=lambda each: sum(counts[w] for w in left & lists(each)))
        covered, (least_share, fewest) = left & lists(best), _FURTHER if found else _FIRST
        if not found and any(map(is_unspaced, covered)):
            fewest = 1
        n_covered = sum(map(counts.__getitem__, covered))
        if len(covered) < fewest or n_covered < least_share * len(stream.codes):
            break
        found.append(best)
        left -= covered
    return tuple(found)


def by_letters(stream: Stream) -> tuple[str, ...]:
    """Korean and Turkish put their grammar in suffixes, so texts may have no function words."""
    counts = np.bincount(stream.codes, minlength=len(stream.words))
    for language, letters in ("ko", korean.HANGUL), ("tr", turkish.OWN_LETTERS):
        has_them = pc.match_substring_regex(stream.words, letters).to_numpy(zero_copy_only=False)
        if counts[has_them].sum() > _LEAST_WITH_LETTERS * len(stream.codes):
            return (language,)
    return ()


@cache
def _all_lists() -> tuple[pa.Array, Bools]:
    """Every language's telling words, and (words, candidates): which lists hold each."""
    lists = [list(filter(_is_telling, stop_lists.function_words(each))) for each in _candidates()]
    words = pc.dictionary_encode(pa.array([word for each in lists for word in each]))
    holds = np.zeros((len(words.dictionary), len(lists)), bool)
    holds[np.asarray(words.indices), np.repeat(np.arange(len(lists)), list(map(len, lists)))] = True
    return words.dictionary, holds


def rarer_languages(stream: Stream, known: tuple[str, ...], n_texts: int) -> dict[str, float]:
    """Further languages that some of the texts are in, each with its share of the texts.

    A text is in a language if it has two of its function words that the known languages lack, and
    more of its function words than of theirs.
    """
    (words, holds), candidates, found = _all_lists(), _candidates(), dict[str, float]()
    is_known = np.asarray(holds[:, [candidates.index(each) for each in known]].any(axis=1))
    places = stream.places_in(words)
    is_foreign = np.r_[~is_known, False][places].take(stream.codes)
    n_foreign = np.bincount(stream.rows[is_foreign], minlength=n_texts)
    lengths = np.diff(np.searchsorted(stream.rows, np.arange(n_texts + 1, dtype=stream.rows.dtype)))
    is_mixed = n_foreign >= np.maximum(2, _LEAST_DENSITY * lengths)
    at = np.flatnonzero(is_mixed.take(stream.rows) & (places >= 0).take(stream.codes))
    cells = np.ones(len(at), bool), (stream.rows[at], places[stream.codes[at]])
    held = sparse.csr_array(cells, (n_texts, len(words)))[is_mixed].astype(np.int32)
    while True:
        own, n_held = holds & ~is_known[:, None], held @ holds
        is_in = (held @ own >= 2) & (n_held > (held @ is_known)[:, None])
        n_recurring = ((held.T @ is_in >= 2) & own).sum(axis=0)
        is_enough = is_in.sum(axis=0) >= max(_FEWEST_TEXTS, _LEAST_SHARE * n_texts)
        # Kindred languages claim the same texts, and the one that knows most of their words wins.
        merits = (n_held * is_in).sum(axis=0) * (is_enough & (n_recurring >= _FEWEST_WORDS))
        best = int(merits.argmax())
        if not merits[best]:
            return found
        found[candidates[best]] = float(is_in[:, best].sum() / n_texts)
        held, is_known = held[~is_in[:, best]], is_known | holds[:, best]


def function_words_of(stream: Stream, languages: tuple[str, ...]) -> tuple[str, ...]:
    """The corpus's stop words. A later language's is spared if it is mostly another's word.

    So a few German texts do not take "war" from the English ones.
    """
    stopped = set(stop_lists.function_words(languages[0]))
    for language in languages[1:]:
        own = stop_lists.function_words(language) - stopped
        telling = sorted(filter(_is_telling, own))
        stopped |= own - set(compress(telling, _is_elsewhere(stream, telling, stopped)))
    return tuple(sorted(stopped))


def _is_elsewhere(stream: Stream, words: list[str], earlier: set[str]) -> Bools:
    """Whether each of a language's words is mostly in texts with `earlier` languages' words."""
    places: Ints = stream.places_in(pa.array(words, pa.string())).take(stream.codes)
    is_earlier = (stream.places_in(pa.array(earlier, pa.string())) >= 0).take(stream.codes)
    rows, places = stream.rows[places >= 0], places[places >= 0]
    _, which, times = np.unique(
        rows.astype(np.int64) * len(words) + places, return_inverse=True, return_counts=True
    )
    n_others = np.bincount(rows)[rows] - times[which]
    is_at_home = n_others >= _LEAST_DENSITY * np.bincount(stream.rows)[rows]
    is_away = ~is_at_home & (np.bincount(stream.rows, is_earlier)[rows] > n_others)
    at_home, away = (np.bincount(places, each, len(words)) for each in (is_at_home, is_away))
    return np.asarray(away > _AWAY_TO_HOME * at_home)
