"""How runs of letters become words. It is stored, so each mended rule is a field of its own."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Spelling:
    """The defaults are how a model that lacks the field reads."""

    ampersands: bool = False  # "R&D" is one word.
    contractions: bool = False  # "Isn't" is "not". Otherwise it leaves no word.


USUAL = Spelling(ampersands=True, contractions=True)
