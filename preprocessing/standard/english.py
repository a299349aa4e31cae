"""What English needs beyond its stop words and Snowball's stems."""

import re
from collections.abc import Callable

_MORE_STOP_WORDS = """
e.g i.e a.m p.m vs two three four five six seven eight nine ten like unlike oh ok okay yeah
dont didnt doesnt isnt wasnt arent cant couldnt wouldnt wont im ive thats theres youre whats
get gets got getting gotten gonna let lets
"""
MORE_STOP_WORDS = frozenset(_MORE_STOP_WORDS.split())
# These may be part of a phrase, and are no words alone.
_FRAGMENTS = "anti non pre co ex semi multi inter sub mid un de al el la le van von st mr mrs ms dr"
FRAGMENTS = frozenset(_FRAGMENTS.split())
# These are stop words, except that "didn't like" and "not well" say something.
NEGATABLE = frozenset({"like", "well"})
NO_INITIALS = frozenset({"ok"})  # It is the same word in capitals.

_PLURALS = """
children:child feet:foot teeth:tooth mice:mouse geese:goose wives:wife lives:life knives:knife
wolves:wolf thieves:thief shelves:shelf halves:half calves:calf gases:gas buses:bus crises:crisis
analyses:analysis hypotheses:hypothesis theses:thesis diagnoses:diagnosis indices:index
matrices:matrix vertices:vertex criteria:criterion phenomena:phenomenon monies:money menus:menu
cpus:cpu gpus:gpu lenses:lens biases:bias
"""
_SINGULARS = dict(pair.split(":") for pair in _PLURALS.split())
_PLURAL_OF_INITIALS = re.compile(r"[^aeiouy]{2,3}s")
# However many there seem to be, since "need" and "needs" must lose the same. They are spelt
# backwards, so that the match is tried at one place only.
_ENDINGS = re.compile(r"(?:gni|de|[eisy])*")


def stem(word: str, snowball: Callable[[str], str]) -> str:
    """Snowball alone would make "animal" and "animation" one. So only inflections are joined."""
    word = _SINGULARS.get(word, word)
    if word.endswith("men"):
        word = word[:-2] + "an"
    elif _PLURAL_OF_INITIALS.fullmatch(word):
        word = word[:-1]
    endings = _ENDINGS.match(word[::-1])
    assert endings
    base = word[: len(word) - endings.end()]
    if base[-1:] == base[-2:-1]:  # "Stopped" doubles its last letter.
        base = base[:-1]
    return f"{snowball(word)}/{base.rstrip('eiy')}"
