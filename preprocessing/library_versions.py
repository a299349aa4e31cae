"""The versions of the libraries that decide a tokenizer's words, which a model records."""

import unicodedata
from collections.abc import Callable, Iterable
from importlib import metadata

from noisyor.preprocessing.standard.korean import has_hangul
from noisyor.preprocessing.standard.rules import Rules
from noisyor.preprocessing.standard.thai import has_thai
from noisyor.preprocessing.text_settings import TokenizerName
from noisyor.preprocessing.unicode_words import is_unspaced

Versions = tuple[tuple[str, str], ...]


def _has_new_character(word: str) -> bool:
    """Unicode has long kept the older characters as they are."""
    return "Cn" in map(unicodedata.ucd_3_2_0.category, word)


# Which words each library could read otherwise in another version.
_DECIDES: dict[str, Callable[[str], bool]] = {
    "unicodedata": _has_new_character,
    "regex": _has_new_character,
    "icu": is_unspaced,
    "kiwipiepy": has_hangul,
    "kiwipiepy-model": has_hangul,
    "pythainlp": has_thai,
    "tensorflow-text": _has_new_character,
}


def _installed(library: str) -> str:
    if library == "unicodedata":
        return unicodedata.unidata_version
    if library == "icu":
        import icu4py

        return str(icu4py.icu_version)
    try:
        return metadata.version(library)
    except metadata.PackageNotFoundError:
        return "none"


def versions_behind(tokenizer: TokenizerName, rules: Rules | None) -> Versions:
    used = ["unicodedata", "regex"] * (tokenizer in ("standard", "unicode", "tftext"))
    used += ["tensorflow-text"] * (tokenizer == "tftext")
    if rules:
        used += ["icu"] * rules.segment + ["kiwipiepy", "kiwipiepy-model"] * rules.spelling.korean
        used += ["pythainlp"] * (rules.segment and rules.spelling.thai)
    return tuple((library, _installed(library)) for library in used)


def doubt_about(versions: Versions, spellings: Iterable[str]) -> str | None:
    """A warning, if a library that decides some of these words has another version here."""
    foreign = [word for word in spellings if not word.isascii()] if versions else []
    changes = [
        f"{library} {version} (here {_installed(library)})"
        for library, version in versions
        if library in _DECIDES and any(map(_DECIDES[library], foreign))
        if _installed(library) != version
    ]
    if not changes:
        return None
    return (
        f"This model's words were found with {' and '.join(changes)}, so some texts may get other "
        "words and tags than they did. Install the earlier version, or train the model again."
    )
