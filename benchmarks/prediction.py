"""Predicting a hidden tenth of tiny20's test cells, beside frequencies and a Chow-Liu tree."""

import argparse
import os
from pathlib import Path

import numpy as np
from scipy.io import loadmat
from scipy.sparse import csgraph

import noisyor
from noisyor.network.arrays import Floats


def chow_liu_predictions(train: Floats, cells: Floats) -> Floats:
    """Each cell's exact probability given the row's others, by sum-product on the tree."""
    both = np.stack([1 - train, train])
    pairs = (np.einsum("ani,bnj->ijab", both, both, optimize=True) + 0.5) / (len(train) + 2)
    firsts, seconds = pairs.sum(axis=3, keepdims=True), pairs.sum(axis=2, keepdims=True)
    information = (pairs * np.log(pairs / firsts / seconds)).sum(axis=(2, 3))
    tree = csgraph.minimum_spanning_tree(np.triu(1 - information, 1))
    order, parents = csgraph.breadth_first_order(tree, 0, directed=False)
    given = pairs / firsts
    below, above = np.stack([cells.T != 1, cells.T != 0], axis=2) * 1.0, {0: firsts[0, 0].T}
    upward = {}
    for node in order[:0:-1]:
        upward[node] = below[node] @ given[parents[node], node].T
        below[parents[node]] *= upward[node]
    for node in order[1:]:
        parent = parents[node]
        above[node] = (above[parent] * below[parent] / upward[node]) @ given[parent, node]
    beliefs = np.stack([above[node] * below[node] for node in range(len(below))], axis=1)
    return np.asarray(beliefs[..., 1] / beliefs.sum(axis=2))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    path = Path(os.environ.get("NOISYOR_DATA", "")) / "tiny20/20news_w100.mat"
    if not path.is_file():
        parser.error(f"{path} is missing")
    rows = loadmat(path, spmatrix=False)["documents"].toarray().T.astype(float)
    for seed in range(parser.parse_args().seeds):
        random = np.random.default_rng(seed)
        train, test = np.split(random.permutation(rows), [len(rows) * 7 // 10])
        hidden = random.random(test.shape) < 0.1
        cells = np.where(hidden, np.nan, test)
        predictions = {
            "noisyor": noisyor.NoisyOR(random_state=seed).fit(train).predict_unobserved(cells),
            "Chow-Liu": chow_liu_predictions(train, cells),
            "frequencies": np.broadcast_to(train.mean(axis=0), test.shape),
        }
        losses = (
            f"{title} {-np.log(np.where(test, on, 1 - on)[hidden]).mean():.4f}"
            for title, on in predictions.items()
        )
        print(f"seed {seed}, log loss a cell: {', '.join(losses)}", flush=True)


if __name__ == "__main__":
    main()
