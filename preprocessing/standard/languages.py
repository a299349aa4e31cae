"""The languages' names, and their stems."""

import re
import threading
from collections.abc import Callable
from functools import lru_cache

import Stemmer

from noisyor.errors import require
from noisyor.preprocessing.standard import english, stop_lists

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
_WITHOUT_FORMS = """
af:afrikaans bg:bulgarian bn:bengali br:breton gl:galician gu:gujarati ha:hausa he:hebrew
ja:japanese ko:korean ku:kurdish la:latin lo:lao lv:latvian mr:marathi ms:malay sk:slovak
sl:slovenian so:somali sw:swahili th:thai tl:tagalog uk:ukrainian ur:urdu vi:vietnamese yo:yoruba
zh:chinese zu:zulu
"""
# Snowball's Serbian stems serve for Croatian.
_NAMES = _SNOWBALL | {"hr": "croatian"} | dict(each.split(":") for each in _WITHOUT_FORMS.split())
FALLBACK = "en"


def parse_languages(named: str) -> tuple[str, ...]:
    """From `de`, `de,en` or `pt-BR`."""
    by_name = {name: code for code, name in _NAMES.items()}
    by_name |= {"nb": "no", "nn": "no", "serbian": "hr"}
    parts = (re.split("[-_]", part.strip().lower())[0] for part in named.split(","))
    codes, known = tuple(by_name.get(part, part) for part in parts), stop_lists.languages()
    require(
        set(codes) <= set(known),
        f"language cannot be {named[:40]!r}: choose from {' '.join(known)}.",
    )
    return codes


def name_of(language: str) -> str:
    return f"{_NAMES[language].title()} ({language})" if language in _NAMES else language


def has_stemmer(language: str) -> bool:
    return language in _SNOWBALL


@lru_cache(1)
def _word_stemmer(language: str) -> Callable[[str], str]:
    stem_word, turn = Stemmer.Stemmer(_SNOWBALL[language], 0).stemWord, threading.Lock()

    def snowball(word: str) -> str:
        with turn:  # A stemmer has state.
            return str(stem_word(word))

    @lru_cache(2**18)
    def stem(word: str) -> str:
        if word.isupper():  # "US" is a form of "u.s", and not of "us".
            word = ".".join(word.lower())
        return english.stem(word, snowball) if language == "en" else snowball(word)

    return stem


def stemmer(languages: tuple[str, ...], negates: bool = False) -> Callable[[str], str]:
    """What a term's forms have in common, in the first of the languages that has forms.

    If the rules negate, "not good" and "no good" are forms of one term.
    """
    language = next(filter(has_stemmer, languages), None)
    if language is None:
        return str
    stem_word = _word_stemmer(language)
    signs = set(stop_lists.negations(languages).values()) if negates else set()

    def stem(term: str) -> str:
        if " " not in term:
            return stem_word(term)
        first, *rest = term.split(" ")
        return " ".join(["-" if first in signs else stem_word(first), *map(stem_word, rest)])

    return stem
