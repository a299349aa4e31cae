"""The Elbo curves, each as its gain over independent words on its own documents.

Documents differ in length, so two samples' Elbos can lie further apart than training moves either.
"""

from collections.abc import Mapping, Sequence

from noisyor.evaluation.elbo import independent_words
from noisyor.network.documents import Documents
from noisyor.preprocessing.shards import Shards
from noisyor.preprocessing.validation import count_validation_rows

Curve = Sequence[tuple[int, float]]


def gains(curves: Mapping[str, Curve], shards: Shards, test_rows: int) -> dict[str, Curve]:
    first = shards.train.read(0)
    documents = {
        "search_validation_elbo": _validation_rows(first),
        "train_elbo": first,  # It stands for the others, which are shuffled alike.
        "test_sample_elbo": shards.test.read(0).slice(0, test_rows),
    }
    found: dict[str, Curve] = {}
    for name, rows in documents.items():
        baseline = independent_words(shards.frequencies, [rows])
        found[name] = [(step, round(elbo - baseline, 3)) for step, elbo in curves.get(name, [])]
    return found


def _validation_rows(first_shard: Documents) -> Documents:
    """Those of the search. It judges a tiny corpus on all of its rows."""
    count = count_validation_rows(len(first_shard))
    return first_shard.slice(0, count) if count else first_shard
