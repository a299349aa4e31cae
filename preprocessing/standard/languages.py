"""Each language's stop words and stems, and which languages a corpus is in."""

import heapq
import re
import threading
import unicodedata
from collections.abc import Callable, Mapping
from functools import cache, lru_cache

import Stemmer
import stopwordsiso

from noisyor.errors import require
from noisyor.preprocessing import stop_words
from noisyor.preprocessing.standard import english
from noisyor.preprocessing.standard.subjects import SUBJECTS
from noisyor.preprocessing.unicode_words import is_unspaced

_SNOWBALL = {
    "ar": "arabic",
    "ca": "catalan",
    "cs": "czech",
    "da": "danish",
    "de": "german",
    "el": "greek",
    "en": "english",
    "eo": "esperanto",
    "es": "spanish",
    "et": "estonian",
    "eu": "basque",
    "fa": "persian",
    "fi": "finnish",
    "fr": "french",
    "ga": "irish",
    "hi": "hindi",
    "hr": "serbian",
    "hu": "hungarian",
    "hy": "armenian",
    "id": "indonesian",
    "it": "italian",
    "lt": "lithuanian",
    "nl": "dutch",
    "no": "norwegian",
    "pl": "polish",
    "pt": "portuguese",
    "ro": "romanian",
    "ru": "russian",
    "st": "sesotho",
    "sv": "swedish",
    "tr": "turkish",
}
FALLBACK = "en"
_IN_TITLES = frozenset({"the", "of", "and"})  # Texts in any language quote English ones.
_COMMONEST = 300
_MOST_LANGUAGES = 3
# What a language's stop words must add: a share of the tokens, and so many different words.
_FIRST, _FURTHER = (0.03, 3), (0.04, 8)


def parse_languages(named: str) -> tuple[str, ...]:
    """From `de`, `de,en` or `pt-BR`."""
    by_name = {name: code for code, name in _SNOWBALL.items()} | {"nb": "no", "nn": "no"}
    parts = (re.split("[-_]", part.strip().lower())[0] for part in named.split(","))
    codes, known = tuple(by_name.get(part, part) for part in parts), sorted(stopwordsiso.langs())
    require(
        set(codes) <= set(known),
        f"language cannot be {named[:40]!r}: choose from {' '.join(known)}.",
    )
    return codes


@cache
def function_words(language: str) -> frozenset[str]:
    if language == "en":
        return stop_words.ENGLISH | english.MORE_STOP_WORDS
    listed = (
        unicodedata.normalize("NFKC", word).lower() for word in stopwordsiso.stopwords(language)
    )
    parts = (part for word in listed for part in re.split("['\u2019]", word) if part)
    return _IN_TITLES.union(parts).difference(SUBJECTS.get(language, ()))


def detect_languages(counts: Mapping[str, int]) -> tuple[str, ...]:
    """Those whose stop words are among the commonest words, the main one first. Perhaps none."""
    least = min(heapq.nlargest(_COMMONEST, counts.values()), default=0)
    common = (word for word, count in counts.items() if count >= least)
    ranked = sorted(common, key=lambda word: (-counts[word], word))
    # Every list has some single letters and digits.
    left = {
        w for w in ranked[:_COMMONEST] if not w.isnumeric() and not (len(w) == 1 and w.isascii())
    }
    total, found = sum(counts.values()), list[str]()
    candidates = [FALLBACK, *sorted(stopwordsiso.langs())]
    while len(found) < _MOST_LANGUAGES:
        best = max(candidates, key=lambda each: sum(counts[w] for w in left & function_words(each)))
        covered, (least_share, fewest) = left & function_words(best), _FURTHER if found else _FIRST
        if not found and any(map(is_unspaced, covered)):
            fewest = 1
        if len(covered) < fewest or sum(map(counts.__getitem__, covered)) < least_share * total:
            break
        found.append(best)
        left -= covered
    return tuple(found)


def has_stemmer(language: str) -> bool:
    return language in _SNOWBALL


@lru_cache(1)
def stemmer(languages: tuple[str, ...]) -> Callable[[str], str]:
    """What a term's forms have in common, in the first of the languages that has forms."""
    language = next(filter(has_stemmer, languages), None)
    if language is None:
        return str
    stem_word, turn = Stemmer.Stemmer(_SNOWBALL[language], 0).stemWord, threading.Lock()

    def snowball(word: str) -> str:
        with turn:  # A stemmer has state.
            return str(stem_word(word))

    @lru_cache(2**18)
    def stem(term: str) -> str:
        if " " in term:
            return " ".join(map(stem, term.split(" ")))
        return english.stem(term, snowball) if language == "en" else snowball(term)

    return stem
