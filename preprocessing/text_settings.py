"""What the user can say about how texts become words."""

import math
from dataclasses import dataclass
from typing import Literal

from noisyor.errors import require

TokenizerName = Literal["standard", "unicode", "paper", "tftext", "given", "table"]
_STEPS = ("drop_markup", "drop_links", "drop_repeats", "phrases", "word_forms", "segment")
# Heaps's law: the words that are common enough to learn from grow about as the corpus's root.
_WORDS_PER_ROOT, _SIZES = 8, (5000, 100_000)


@dataclass(frozen=True)
class TextSettings:
    tokenizer: TokenizerName = "unicode"
    vocabulary_size: int | None = 10_000  # None follows the corpus.
    max_tokens: int | None = None
    min_documents: int = 2
    max_share: float = 0.8
    stop_words: Literal["auto", "english", "none"] | tuple[str, ...] = "english"
    min_length: int = 2
    keep_numbers: bool = False
    extra_stop_words: tuple[str, ...] | None = None
    language: str | None = None
    drop_markup: bool = True
    drop_links: bool = True
    drop_repeats: bool = True
    phrases: bool = True
    word_forms: bool = True
    segment: bool = True
    drop_copies: bool = True
    embeddings: str | None = None  # An encoder's name on the Hugging Face hub, or its folder.

    def __post_init__(self) -> None:
        size = self.vocabulary_size
        require(size is None or size >= 2, "vocabulary_size must be at least 2.")
        require(self.max_tokens is None or self.max_tokens >= 1, "max_tokens must be at least 1.")
        require(self.min_documents >= 1, "min_documents must be at least 1.")
        require(0 < self.max_share <= 1, "max_share must be above 0 and at most 1.")
        require(self.min_length >= 1, "min_length must be at least 1.")
        changed = [name for name in _STEPS if not getattr(self, name)]
        changed += ["language"] * (self.language is not None)
        for name in changed if self.tokenizer != "standard" else ():
            require(
                False, f"{name} is for the standard tokenizer, not {self.tokenizer}; leave it out."
            )
        if self.language is not None:
            from noisyor.preprocessing.standard.languages import parse_languages

            parse_languages(self.language)

    def most_words(self, n_occurrences: float) -> int:
        """A word counts once in each document."""
        fitting = int(_WORDS_PER_ROOT * math.sqrt(n_occurrences))
        return self.vocabulary_size or min(max(fitting, _SIZES[0]), _SIZES[1])


STANDARD_TEXT = TextSettings("standard", None, stop_words="auto")
# Keras keeps two of the paper's 10,000 slots for padding and for unknown words.
PAPER_TEXT = TextSettings("paper", 9_998, 500, 1, 1.0, "none", 1, True, drop_copies=False)
# Whoever brings their own tokens has chosen them.
GIVEN_TEXT = TextSettings("given", stop_words="none", min_length=1, keep_numbers=True)
