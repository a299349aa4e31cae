"""Each language's function words and negations: the public lists, mended by `languages.toml`."""

import re
import tomllib
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from importlib.resources import files

import stopwordsiso

from noisyor.preprocessing import stop_words
from noisyor.preprocessing.standard import english
from noisyor.preprocessing.standard.subjects import SUBJECTS
from noisyor.preprocessing.unicode_words import with_whole_letters

_IN_TITLES = frozenset({"the", "of", "and"})  # Texts in any language quote English ones.
_GREEK_ACCENTS = dict(zip("αεηιουω", "άέήίόύώ", strict=True))


@cache
def _notes() -> dict[str, dict[str, str]]:
    return tomllib.loads(files(__package__).joinpath("languages.toml").read_text("utf-8"))


def _normal(word: str) -> str:
    return unicodedata.normalize("NFKC", word).lower()


def _noted(language: str, kind: str) -> list[str]:
    return _normal(_notes().get(language, {}).get(kind, "")).split()


def languages() -> list[str]:
    return sorted({*stopwordsiso.langs(), *_notes()})


@cache
def public_words(language: str) -> frozenset[str]:
    """The stop words of a stored model that does not list its own, so these must not change."""
    if language == "en":
        return stop_words.ENGLISH | english.MORE_STOP_WORDS
    listed = map(_normal, stopwordsiso.stopwords(language))
    parts = (part for word in listed for part in re.split("['\u2019]", word) if part)
    return _IN_TITLES.union(parts).difference(SUBJECTS.get(language, ()))


@cache
def function_words(language: str) -> frozenset[str]:
    """In every spelling that people use for them."""

    def spelt(words: Iterable[str]) -> set[str]:
        others = _SPELLINGS.get(language, lambda word: [word])
        return {spelling for word in words for spelling in others(word)}

    listed = _noted(language, "function") or public_words(language)
    kept = spelt(listed) - spelt(_noted(language, "content"))
    words = kept | spelt([*_noted(language, "missing"), *_signs(language)]) | _IN_TITLES
    return frozenset(word for word in words if " " not in word)


def _greek(word: str) -> Iterator[str]:
    """The list has no accents, a sign for its delta, and either sigma at a word's end."""
    word = re.sub("\u03c3$", "\u03c2", word.replace("\u2206", "\u03b4"))
    yield word
    if not set(word) & set(_GREEK_ACCENTS.values()):
        for at, letter in enumerate(word):
            yield word[:at] + _GREEK_ACCENTS.get(letter, letter) + word[at + 1 :]


def _with_letters(*changes: tuple[str, str]) -> Callable[[str], Iterable[str]]:
    tables = [str.maketrans(*change) for change in changes]
    return lambda word: [word, *(word.translate(table) for table in tables)]


_ARABIC_KEYS, _PERSIAN_KEYS = "\u064a\u0643", "\u06cc\u06a9"
_SPELLINGS: dict[str, Callable[[str], Iterable[str]]] = {
    "ar": _with_letters(("\u0623\u0625\u0622", "\u0627" * 3)),  # The hamza is often left out.
    "el": _greek,
    "fa": _with_letters((_ARABIC_KEYS, _PERSIAN_KEYS), (_PERSIAN_KEYS, _ARABIC_KEYS)),
    "lo": lambda word: [with_whole_letters(word)],
    "ro": _with_letters(("şţ", "șț"), ("șț", "şţ"), ("şţșțăâî", "ststaai")),
    "ru": _with_letters(("\u0451", "\u0435")),
    "th": lambda word: [with_whole_letters(word)],
}


def _signs(language: str) -> dict[str, str]:
    pairs = (entry.partition(":") for entry in _noted(language, "negations"))
    return {word: shown or word for word, _, shown in pairs}


def negations(languages: tuple[str, ...]) -> dict[str, str]:
    """Each word that negates, and how a term spells it.

    An earlier language decides what a word is, since the English "no" is "in the" in Portuguese.
    """
    found, taken = dict[str, str](), set[str]()
    for language in languages:
        found |= {word: shown for word, shown in _signs(language).items() if word not in taken}
        taken |= function_words(language)
    return found


def between(languages: tuple[str, ...]) -> tuple[str, ...]:
    """The words that may stand between a negation and the word that it negates."""
    return tuple(sorted({word for each in languages for word in _noted(each, "between")}))
