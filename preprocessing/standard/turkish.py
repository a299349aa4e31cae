"""Turkish has two letters I, and writes a name's suffixes after an apostrophe."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from noisyor.network.arrays import Bools

OWN_LETTERS = "[\u0131\u0130\u011f\u011e\u015f\u015e]"
# Each keeps the number of characters, so that words are marked in their places.
_CHANGES = (
    ("[Ii]\u0307", "i\u2060"),  # The dot as a mark of its own. A word joiner leaves no trace.
    ("I", "\u0131"),
    ("[`\u00b4\u2018\u02bc]", "'"),
)


def with_turkish_case(texts: pa.Array, are_all: bool) -> tuple[pa.Array, Bools]:
    """The texts with their dotless capitals in lower case, and which are Turkish.

    Unless they `are_all`, those are the ones with a letter that English lacks, so "It" stays "it".
    """
    changed = texts
    for pattern, replacement in _CHANGES:
        changed = pc.replace_substring_regex(changed, pattern, replacement)
    if are_all:
        return changed, np.ones(len(texts), bool)
    is_turkish = pc.match_substring_regex(texts, OWN_LETTERS).fill_null(False)
    return pc.if_else(is_turkish, changed, texts), is_turkish.to_numpy(zero_copy_only=False)


def with_dots(words: pa.Array) -> pa.Array:
    return pc.replace_substring(words, "\u0131", "i")


def foreign_words(words: pa.Array, common: pa.Array, by_usual_rules: pa.Array) -> tuple[str, ...]:
    """The words whose capital I was the English one, as Turkish rules spell them.

    A corpus never writes such a word without its dot in small letters, and commonly with it.
    """
    made = words.filter(pc.match_substring(words, "\u0131"))
    made = made.filter(pc.invert(pc.is_in(made, by_usual_rules)))
    return tuple(sorted(made.filter(pc.is_in(with_dots(made), common)).to_pylist()))
