"""Which tokens may be words of the vocabulary, and which are forms of one word."""

import threading
from collections.abc import Callable
from functools import partial

import pyarrow as pa

from noisyor.pool import Pool
from noisyor.preprocessing import stop_words
from noisyor.preprocessing.standard.english import FRAGMENTS
from noisyor.preprocessing.standard.korean import has_hangul
from noisyor.preprocessing.standard.rules import Rules
from noisyor.preprocessing.text_settings import TextSettings
from noisyor.preprocessing.tokenizers import tokens_of
from noisyor.preprocessing.unicode_words import is_unspaced

_LONGEST = 60  # Characters of a word, for the standard tokenizer.
_WORDS_AT_ONCE = 8192
_TURN = threading.Lock()  # Threads that took turns word by word would be four times as slow.


class WordFilter:
    def __init__(self, settings: TextSettings, rules: Rules | None) -> None:
        self._settings, self._rules = settings, rules
        self._languages = rules.languages if rules else ()
        self.stem: Callable[[str], str] = str
        is_english = settings.stop_words in ("english", "auto")
        self._stopped = stop_words.ENGLISH if is_english else frozenset()
        listed = [*(settings.extra_stop_words or ())]
        if not isinstance(settings.stop_words, str):
            listed += settings.stop_words
        if rules:
            # Only training needs them.
            from noisyor.preprocessing.standard import languages, stop_lists

            if settings.word_forms:
                self.stem = languages.stemmer(rules.languages, rules.negation is not None)
            if settings.stop_words == "auto":
                self._stopped = (
                    frozenset().union(*map(stop_lists.public_words, rules.languages))
                    if rules.function_words is None
                    else frozenset(rules.function_words)
                )
        reader = rules.plain if rules else settings.tokenizer
        tokens = tokens_of(pa.array(listed, pa.string()), reader).words if listed else ()
        self._listed = {self.stem(token.as_py()) for token in tokens}

    def __reduce__(self) -> tuple[type["WordFilter"], tuple[TextSettings, Rules | None]]:
        return WordFilter, (self._settings, self._rules)  # A stemmer cannot be pickled.

    def stems_of(self, words: pa.Array, is_usable: Callable[[str], bool], pool: Pool) -> pa.Array:
        """Null for a word that is not usable."""
        firsts = range(0, len(words), _WORDS_AT_ONCE)
        parts = (words[first : first + _WORDS_AT_ONCE].to_pylist() for first in firsts)
        stems = pool.map(partial(self._stems, is_usable), parts)
        return pa.chunked_array(stems, pa.string()).combine_chunks()

    def _stems(self, is_usable: Callable[[str], bool], words: list[str]) -> pa.Array:
        with _TURN:
            return pa.array([self.stem(w) if is_usable(w) else None for w in words], pa.string())

    def may_join(self, word: str) -> bool:
        """Whether it may be part of a phrase."""
        if (len(word) == 1 or word.isnumeric()) and not (
            is_unspaced(word) or self._is_korean(word)
        ):
            return False
        return len(word) <= _LONGEST and not self._is_stopped(word)

    def keeps(self, word: str) -> bool:
        settings = self._settings
        if word.isnumeric() and not settings.keep_numbers:
            return False
        if not self._languages:
            is_long = len(word) >= settings.min_length or is_unspaced(word)
            return is_long and not self._is_stopped(word)
        is_long = settings.min_length <= len(word) <= _LONGEST
        if "ja" in self._languages and is_unspaced(word):
            # A kanji is often a word, and a few hiragana are mostly an ending.
            is_long = len(word) > 2 or not all("\u3040" <= letter <= "\u30a0" for letter in word)
        elif self._is_korean(word):  # A syllable has two or three letters, and is often a noun.
            is_long = settings.min_length <= 2 * len(word) <= _LONGEST
        is_fragment = (
            settings.stop_words == "auto" and "en" in self._languages and word in FRAGMENTS
        )
        return is_long and not is_fragment and not self._is_stopped(word)

    def is_listed(self, word: str) -> bool:
        """Whether the user has named it as a stop word."""
        return self.stem(word.lower() if self._rules else word) in self._listed

    def _is_korean(self, word: str) -> bool:
        return bool(self._rules and self._rules.spelling.korean and has_hangul(word))

    def _is_stopped(self, word: str) -> bool:
        return word in self._stopped or bool(self._listed and self.is_listed(word))
