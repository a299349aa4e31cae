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

    def in_languages(self, languages: tuple[str, ...]) -> "Spelling":
        if "tr" not in languages:
            return replace(self, korean="ko" in languages)
        turkish: Literal["some", "all"] = "all" if len(languages) == 1 else "some"
        return replace(self, turkish=turkish, korean="ko" in languages)


USUAL = Spelling(ampersands=True, contractions=True, whole_letters=True)
