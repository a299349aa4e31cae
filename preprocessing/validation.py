"""The training rows that are set aside for the search's curve. Only its last round reads them."""

_SHARE = 0.05
_ROWS = range(50, 513)  # Fewer say too little, and more cost too much.


def count_validation_rows(first_shard_rows: int) -> int:
    """They open the first shard. A tiny corpus has none, and is judged on its training rows."""
    n_held = min(int(_SHARE * first_shard_rows), _ROWS[-1])
    return n_held * (n_held in _ROWS)
