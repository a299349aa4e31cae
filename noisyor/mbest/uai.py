"""Models and evidence in the format of the UAI inference competitions."""

import math
from pathlib import Path

import numpy as np

from noisyor.mbest.model import Factor, GraphicalModel, Scope
from noisyor.mbest.tokens import Tokens, open_tokens
from noisyor.progress import SILENT, Progress

MAX_VARIABLES = MAX_FACTORS = 1_000_000
MAX_STATES = 5_000_000  # Over all variables.
MAX_ENTRIES = 20_000_000  # Over all tables.
_ANY = 10**18


def read_model(path: Path) -> GraphicalModel:
    """A MARKOV or BAYES file. Both are products of tables, and neither need be normalised."""
    with open_tokens(path) as tokens:
        kind = tokens.word("MARKOV or BAYES")
        if kind.upper() not in ("MARKOV", "BAYES"):
            raise tokens.error(f"a UAI model starts with MARKOV or BAYES, not {kind[:40]!r}.")
        sizes = _read_sizes(tokens)
        scopes = _read_scopes(tokens, sizes)
        factors = [_read_table(tokens, number, scope, sizes) for number, scope in enumerate(scopes)]
        if tokens.has_more():
            extra = tokens.word("more")
            raise tokens.error(
                f"{extra[:40]!r} follows the last table; remove it, or raise the number of factors."
            )
    return GraphicalModel(sizes, factors)


def _read_sizes(tokens: Tokens) -> list[int]:
    sizes, total = [], 0
    for variable in range(tokens.whole("the number of variables", 0, MAX_VARIABLES)):
        sizes.append(tokens.whole(f"variable {variable}'s number of states", 1, MAX_STATES))
        total += sizes[-1]
        if total > MAX_STATES:
            raise tokens.error(f"the variables have over {MAX_STATES:,} states, the limit in all.")
    return sizes


def _read_scopes(tokens: Tokens, sizes: list[int]) -> list[Scope]:
    """Only the variables that have a choice: the others add no axis to a table."""
    scopes, total = [], 0
    for number in range(tokens.whole("the number of factors", 0, MAX_FACTORS)):
        scope: dict[int, None] = {}
        entries = 1
        for _ in range(tokens.whole(f"factor {number}'s number of variables", 0, len(sizes))):
            variable = tokens.whole(f"a variable of factor {number}", 0, len(sizes) - 1)
            if variable in scope:
                raise tokens.error(f"factor {number} names variable {variable} twice.")
            scope[variable] = None
            entries *= sizes[variable]
            if total + entries > MAX_ENTRIES:
                raise tokens.error(
                    f"factor {number} takes the tables past {MAX_ENTRIES:,} entries, "
                    "the limit in all."
                )
        total += entries
        scopes.append(tuple(variable for variable in scope if sizes[variable] > 1))
    return scopes


def _read_table(tokens: Tokens, number: int, scope: Scope, sizes: list[int]) -> Factor:
    shape = [sizes[variable] for variable in scope]
    count = math.prod(shape)
    tokens.whole(f"factor {number}'s number of entries", count, count)
    with np.errstate(divide="ignore"):
        logs = np.log(tokens.weights(count, f"factor {number}'s entries"))
    return Factor(scope, logs.reshape(shape))


def read_evidence(path: Path, model: GraphicalModel, progress: Progress = SILENT) -> dict[int, int]:
    """`COUNT VARIABLE STATE ...`, which may follow a count of samples, if that is 1."""
    n_variables = len(model.sizes)
    with open_tokens(path) as tokens:
        n_tokens = 0
        while n_tokens <= 2 * MAX_VARIABLES + 2 and tokens.has_more():
            tokens.word("more")
            n_tokens += 1
    if not n_tokens:
        progress.warn(f"{path} is empty, so nothing is observed.")
        return {}
    evidence: dict[int, int] = {}
    with open_tokens(path) as tokens:
        count = tokens.whole("the number of observed variables", 0, _ANY)
        if count == 0 and n_tokens > 1:
            progress.warn(f"{path} starts with a count of 0, so the rest of it is ignored.")
            return {}
        if count == 1 and n_tokens % 2 == 0:  # Without a count of samples, the length is odd.
            count = tokens.whole("the number of observed variables", 0, _ANY)
            n_tokens -= 1
        if n_tokens != 1 + 2 * count:
            raise tokens.error(
                f"{count:,} observations need {2 * count:,} numbers, and {n_tokens - 1:,} follow. "
                "Give one sample: a count, then a variable and its state for each observation."
            )
        for _ in range(count):
            variable = tokens.whole("an observed variable", 0, n_variables - 1)
            state = tokens.whole(f"variable {variable}'s state", 0, int(model.sizes[variable]) - 1)
            if evidence.setdefault(variable, state) != state:
                raise tokens.error(f"variable {variable} is observed in two states; keep one.")
    return evidence
