"""Vectors that the user already has, as a column beside the texts."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from noisyor.errors import InputError
from noisyor.preprocessing.meaning.vectors import MOST_DIMENSIONS, Points, as_points

USUAL_COLUMN = "vector"
_PUNCTUATION = str.maketrans('[](){},"', 8 * " ")


def read_vectors(cells: Iterable[Any], texts: Iterable[str], column: str) -> Points:
    """Each cell is a list of numbers, or spells one. Only a blank text may have none."""
    found = [_numbers(cell, text, column) for cell, text in zip(cells, texts, strict=True)]
    widths = sorted({len(each) for each in found} - {0})
    if len(widths) > 1:
        raise uneven_vectors(widths)
    points = np.zeros((len(found), sum(widths)), np.int16)
    if widths:
        points[[len(each) > 0 for each in found]] = as_points(
            np.array([f for f in found if len(f)])
        )
    return points


def _numbers(cell: Any, text: str, column: str) -> Any:
    if not text.strip():
        return ()
    try:
        spelt = cell.translate(_PUNCTUATION).split() if isinstance(cell, str) else cell
        values = np.asarray(spelt, np.float32)
    except (TypeError, ValueError):
        values = np.zeros(0, np.float32)
    if values.ndim == 1 and 2 <= len(values) <= MOST_DIMENSIONS and np.isfinite(values).all():
        return values
    raise InputError(
        f"The column {column!r} holds {str(cell)[:40]!r} for the text {text[:40]!r}; each text "
        f"needs a list of 2 to {MOST_DIMENSIONS:,} finite numbers, such as [0.1, -0.3]."
    )


def uneven_vectors(widths: list[int]) -> InputError:
    return InputError(
        f"Some vectors have {min(widths):,} numbers, and others {max(widths):,}; make them all "
        "with one encoder."
    )
