"""How runs of letters become words. It is stored, so each mended rule is a field of its own."""

from dataclasses import dataclass, replace
from typing import Literal


@dataclass(frozen=True)
class Spelling:
    """The defaults are how a model that lacks the field reads."""

    ampersands: bool = False  # "R&D" is one word.
    contractions: bool = False  # "Isn't" is "not". Otherwise it leaves no word.
    whole_letters: bool = False  # The Thai and Lao letters that NFKC takes apart are put together.
    turkish: Literal["none", "some", "all"] = "none"  # Which texts follow Turkish rules.
    dotted: tuple[str, ...] = ()  # Words that Turkish rules would rob of a dot, as "Instagram".
    korean: bool = False  # Words lose their particles and endings.
    thai: bool = False  # PyThaiNLP parts Thai words, in place of ICU.

    def in_languages(self, languages: tuple[str, ...]) -> "Spelling":
        spelling = replace(self, korean="ko" in languages, thai="th" in languages)
        if "tr" not in languages:
            return spelling
        return replace(spelling, turkish="all" if len(languages) == 1 else "some")


USUAL = Spelling(ampersands=True, contractions=True, whole_letters=True)
