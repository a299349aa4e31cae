"""Whether themes that are on in a few of a million documents are found beside common ones."""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy import sparse

from benchmarks import workloads
from noisyor import Network
from noisyor.preprocessing.graph.build import GraphSettings

_WORDS = 5000
_COMMON = 20
_RARE = 10
_TOPICS = 50
_THEME_WORDS = 12
_FIRING = 0.5
_LEAST_FOUND = 10  # Of a theme's words, among a topic's strongest twelve.


def _planted(
    n_rows: int, rare_rows: int, random: np.random.Generator
) -> tuple[sparse.csr_array, list[set[int]]]:
    """Every word also strays, at Zipf's rates, so a rare theme's words are mostly noise."""
    n_themes, n_nodes = _COMMON + _RARE, _WORDS + _COMMON
    themes = random.choice(_WORDS, (n_themes, _THEME_WORDS), replace=False)
    parents = _WORDS + np.arange(_COMMON).repeat(_THEME_WORDS)
    edges = (np.full(len(parents), -np.log1p(-_FIRING)), (parents, themes[:_COMMON].ravel()))
    leaks = np.r_[2 / (np.arange(_WORDS) + 20), random.uniform(0.02, 0.1, _COMMON)]
    common = Network.from_arrays(sparse.coo_array(edges, (n_nodes, n_nodes)), leaks, _WORDS)
    rows = random.choice(n_rows, (_RARE, rare_rows), replace=False)
    theme, row, word = np.nonzero(random.random((_RARE, rare_rows, _THEME_WORDS)) < _FIRING)
    cells = (rows[theme, row], themes[_COMMON + theme, word])
    rare = sparse.csr_array((np.ones(len(theme), bool), cells), (n_rows, _WORDS))
    return common.sample(n_rows, random)[0].astype(bool) + rare, list(map(set, themes.tolist()))


def recover(n_rows: int, rare_rows: int, seed: int, scratch: Path) -> tuple[int, int]:
    """How many of the common themes were found, and how many of the rare."""
    rows, themes = _planted(n_rows, rare_rows, np.random.default_rng(seed))
    found = workloads.fitted(workloads.stored(rows, scratch), GraphSettings((_TOPICS,)), seed=seed)
    weights = found.weights[_WORDS:, :_WORDS].toarray()
    topics = [set(np.argsort(-each)[:_THEME_WORDS][: (each > 0).sum()]) for each in weights]
    is_found = [max(len(theme & topic) for topic in topics) >= _LEAST_FOUND for theme in themes]
    return sum(is_found[:_COMMON]), sum(is_found[_COMMON:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--documents", type=int, default=1_000_000)
    parser.add_argument("--rare-documents", type=int, default=60)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    options = parser.parse_args()
    for seed in options.seeds:
        began = time.process_time()
        with tempfile.TemporaryDirectory() as scratch:
            common, rare = recover(options.documents, options.rare_documents, seed, Path(scratch))
        print(
            f"seed {seed}: {common} of {_COMMON} common themes, and {rare} of {_RARE} rare ones, "
            f"in {time.process_time() - began:.0f} CPU s",
            flush=True,
        )


if __name__ == "__main__":
    main()
