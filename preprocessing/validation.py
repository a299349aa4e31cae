"""The training rows that are set aside for the search's curve. Only its last round reads them."""

_SHARE = 0.05
_ROWS = range(50, 513)  # Fewer say too little, and more cost too much.


def count_validation_rows(first_shard_rows: int, of_whole_documents: int | None = None) -> int:
    """They open the first shard. A tiny corpus has none, and is judged on its training rows.

    Where rows are passages, the split has chosen some documents, and says how many rows they have.
    """
    if of_whole_documents is not None:
        return min(of_whole_documents, first_shard_rows // 2)
    n_held = min(int(_SHARE * first_shard_rows), _ROWS[-1])
    return n_held * (n_held in _ROWS)


def most_validation_rows(first_shard_rows: int) -> int:
    """What a long document may take away from the search."""
    return int(2 * _SHARE * first_shard_rows)


def fair_sample(n_rows: int, of_whole_documents: int | None, count: int) -> range:
    """Up to `count` of the first shard's rows. A few validation documents must not crowd them."""
    stop = min(n_rows, (of_whole_documents or 0) + count)
    return range(max(0, stop - count), stop)
