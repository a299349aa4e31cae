"""Each release's defaults. A run keeps those that it began with, so an upgrade makes none stale.

When a default changes, or a new setting changes what is learned, enter the value that earlier
runs had under each earlier number, and raise `CURRENT` if it has been released.
"""

from typing import Any

CURRENT = 3

_EARLIER: dict[int, dict[str, Any]] = {
    1: {
        "text.tokenizer": "unicode",
        "graph.topics": None,
        "train.search.sample_words": 4_000_000,
        "train.search.discount": 0.7,
        "train.search.exposure": False,
        "train.search.max_parents": 32,
        "text.drop_copies": False,
        "data.whole_documents": False,
        "data.skip_footer": False,
    },
    2: {
        "train.search.max_parents": 32,
        "text.drop_copies": False,
        "data.whole_documents": False,
        "data.skip_footer": False,
    },
}


def earlier_defaults(number: int) -> dict[str, Any]:
    """Where they differ from today's, by dotted name."""
    return _EARLIER.get(number, {})
