"""Texts as sets of words, before there is a vocabulary. So each text is tokenised only once."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from noisyor.network.arrays import Bools
from noisyor.preprocessing.tokenizers import Tokenizer, Tokens, tokens_of

_COUNTS = pa.schema({"word": pa.string(), "tokens": pa.int64(), "documents": pa.int64()})


class Bags(NamedTuple):
    n_rows: int
    tokens: Tokens

    def to_table(self) -> pa.Table:
        lists = (pa.LargeListArray.from_arrays([0, len(part)], part) for part in self.tokens)
        return pa.table([[self.n_rows], *lists], ["n_rows", *Tokens._fields])

    @classmethod
    def from_table(cls, table: pa.Table) -> "Bags":
        rows, codes, words = (table[name][0].values for name in Tokens._fields)
        return cls(table["n_rows"][0].as_py(), Tokens(np.asarray(rows), np.asarray(codes), words))


def tokenise(
    texts: pa.Array,
    tokenizer: Tokenizer,
    max_tokens: int | None = None,
    counted: Bools | None = None,
) -> tuple[Bags, pa.Table]:
    """The bags, and how often each word occurs in the `counted` texts, and in how many of them."""
    tokens = tokens_of(texts, tokenizer)
    distinct = tokens.distinct()

    def count(each: Tokens) -> pa.Array:
        codes = each.codes if counted is None or counted.all() else each.codes[counted[each.rows]]
        return np.bincount(codes, minlength=len(each.words))

    occurrences = count(tokens)
    counts = pa.table([tokens.words, occurrences, count(distinct)], schema=_COUNTS)
    kept = distinct if max_tokens is None else tokens.first(max_tokens).distinct()
    return Bags(len(texts), kept), counts.filter(occurrences > 0)


def merge_counts(parts: Iterable[pa.Table]) -> pa.Table:
    """Add counts up as they come, holding at most a few times the distinct words."""

    def added(tables: list[pa.Table]) -> pa.Table:
        groups = pa.concat_tables(tables).group_by("word", use_threads=False)
        sums = groups.aggregate([("tokens", "sum"), ("documents", "sum")])
        return sums.select(["word", "tokens_sum", "documents_sum"]).rename_columns(_COUNTS.names)

    pending = [_COUNTS.empty_table()]
    for part in parts:
        pending.append(part)
        if sum(map(len, pending)) > 3 * len(pending[0]):
            pending = [added(pending)]
    return added(pending)
