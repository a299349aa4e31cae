"""The Elbo curves, each as its gain over independent words on its own documents.

Documents differ in length, so two samples' Elbos can lie further apart than training moves either.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from noisyor.evaluation.elbo import independent_words
from noisyor.preprocessing.shards import Shards
from noisyor.preprocessing.validation import count_validation_rows

Curve = Sequence[tuple[int, float]]


def has_validation(shards: Shards) -> bool:
    """Otherwise the search's curve is that of its training rows."""
    return count_validation_rows(shards.train.shard_rows[0], shards.train.n_validation) > 0


def describe_curves(curves: Mapping[str, Curve], shards: Shards, test_rows: int) -> dict[str, Any]:
    first = shards.train.read(0)
    n_held = count_validation_rows(len(first), shards.train.n_validation)
    documents = {
        "search_elbo": first.slice(0, n_held or len(first)),
        "train_elbo": first,  # It stands for the others, which are shuffled alike.
        "test_sample_elbo": shards.test.read(0).slice(0, test_rows),
    }
    searched = [*curves.get("search_validation_elbo", []), *curves.get("search_train_elbo", [])]
    curves = {**curves, "search_elbo": searched}
    found: dict[str, Curve] = {}
    for name, rows in documents.items():
        baseline = independent_words(shards.frequencies, [rows])
        found[name] = [(step, round(elbo - baseline, 3)) for step, elbo in curves.get(name, [])]
    sizes = {name: len(rows) for name, rows in documents.items()}
    return {"curves": found, "curveRows": sizes, "validated": has_validation(shards)}
