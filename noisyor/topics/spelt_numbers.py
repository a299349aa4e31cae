"""Numbers as files spell them, with a decimal point or a decimal comma."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd
import regex

from noisyor.errors import InputError
from noisyor.network.arrays import Bools

_PATTERNS = {
    convention: re.compile(
        rf"[-+]?(?:(?:0|[1-9]\d*|[1-9]\d{{0,2}}(?:(?:[{others} '’]\d\d)*[{others} '’]\d{{3}})+)"  # noqa: RUF001
        rf"(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?",
        re.ASCII,
    )
    for convention, mark, others in [("decimal-point", ".", ","), ("decimal-comma", ",", ".")]
}
_PLAIN = {
    "decimal-point": str.maketrans("", "", ", '\u2019"),
    "decimal-comma": str.maketrans(",", ".", ". '\u2019"),
}
_UNIT = regex.compile(r" ?[\p{Sc}%] ?")


def _without_unit(texts: list[str]) -> list[str]:
    """One currency's sign may be left out of some, but 5% is not 5."""
    units = {"".join(_UNIT.findall(text)).strip() for text in texts if re.search(r"\d", text)}
    is_one = units == {"%"} or (len(units - {""}) == 1 and "%" not in units)
    return [_UNIT.sub("", text) for text in texts] if is_one else texts


class SpeltNumbers:
    """Some texts, each in plain digits under both conventions. Codes such as 007 are no numbers."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._texts = _without_unit([text.replace("\u2212", "-") for text in texts])
        self._plain = pd.DataFrame(
            {
                convention: [
                    text.translate(_PLAIN[convention]) if pattern.fullmatch(text) else None
                    for text in self._texts
                ]
                for convention, pattern in _PATTERNS.items()
            },
            dtype=object,
        )

    @property
    def is_number(self) -> Bools:
        return np.asarray(self._plain.notna().any(axis=1))

    def read(self, convention: str | None, name: str) -> pd.Series:
        """NaN where a text is no number, or is none in the given convention."""
        if convention in _PATTERNS:
            return self._plain[convention].astype(float)
        return self._settled(name).astype(float)

    def are_labels(self, name: str) -> bool:
        """Whether a number would lose what tells them apart, as with versions 1.9 and 1.10."""
        plain = self._settled(name)[~pd.Index(self._texts).duplicated()].dropna()
        parts = [each.split(".") for each in plain if re.fullmatch(r"\d+\.\d+", each)]
        lengths = {(whole, len(decimals)) for whole, decimals in parts}
        is_padded = any(
            end.endswith("0") and (whole, len(end) - 1) in lengths for whole, end in parts
        )
        return is_padded or bool(plain.astype(float).duplicated().any())

    def _settled(self, name: str) -> pd.Series:
        """Those that only one convention reads show how to read the others."""
        point, comma = (self._plain[each] for each in _PATTERNS)
        has_point, has_comma = (
            (point.notna() & comma.isna()).any(),
            (comma.notna() & point.isna()).any(),
        )
        if has_point == has_comma:
            for at in np.flatnonzero(point.notna() & comma.notna() & (point != comma))[:1]:
                raise InputError(
                    f"{name}: the mark in {self._texts[at][:40]!r} may be of decimals or "
                    "thousands; write plain numbers, or give the command --read-as decimal-point "
                    f"for {float(point[at]):g} or decimal-comma for {float(comma[at]):g}."
                )
        return comma.combine_first(point) if has_comma else point.combine_first(comma)
