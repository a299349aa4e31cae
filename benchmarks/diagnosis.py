"""Learning the weights of 600 causes and 4,000 findings, with half the findings unobserved."""

import argparse
import time

import numpy as np
import pyarrow as pa
from scipy import sparse

import noisyor
from noisyor.network.arrays import Floats

_CAUSES = 600
_FINDINGS = 4000
_PARENTS = 10
_TEST_CASES = 200
_WELL_OBSERVED = 100  # Cases with the edge's cause on and its finding recorded.
_NAMES = [f"finding {n}" for n in range(_FINDINGS)] + [f"cause {n}" for n in range(_CAUSES)]


def _truth(random: np.random.Generator) -> noisyor.Network:
    """A case has three causes on average, and some causes are ten times as common as others."""
    causes = np.argsort(random.random((_FINDINGS, _CAUSES)))[:, :_PARENTS].ravel()
    ends = (_FINDINGS + causes, np.arange(_FINDINGS).repeat(_PARENTS))
    weights = -np.log1p(-random.uniform(0.1, 0.9, len(causes)))
    priors = 10 ** random.random(_CAUSES)
    leaks = np.r_[random.uniform(0.001, 0.01, _FINDINGS), 3 * priors / priors.sum()]
    edges = sparse.coo_array((weights, ends), shape=(len(_NAMES),) * 2)
    return noisyor.Network.from_arrays(edges, leaks, _FINDINGS)


def _cases(
    truth: noisyor.Network, count: int, random: np.random.Generator
) -> tuple[pa.Table, Floats, sparse.csr_array]:
    """The table, its cells with NaN where nothing was recorded, and the true causes."""
    findings, causes = truth.sample(count, random)
    cells = findings.astype(np.float32).toarray()
    cells[random.random(cells.shape, np.float32) < 0.5] = np.nan
    return pa.table(list(cells.T), _NAMES[:_FINDINGS]), cells, causes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=20_000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    random = np.random.default_rng(options.seed)
    truth = _truth(random)
    table, cells, causes = _cases(truth, options.cases, random)
    edges = truth.weights.tocoo()
    named = [(_NAMES[a], _NAMES[b]) for a, b in zip(*edges.coords, strict=True)]
    began = time.process_time()
    model = noisyor.NoisyOR(network=named, unobserved=True, n_jobs=1, random_state=0).fit(table)
    seconds = time.process_time() - began
    print(f"{model.network_}: trained on {len(table):,} cases in {seconds:.0f} CPU s")

    order = np.argsort([_NAMES.index(name) for name in model.topic_names_])
    cause, finding = edges.row - _FINDINGS, edges.col
    found = -np.expm1(-model.network_.weights[_FINDINGS + order[cause], finding])
    wanted = -np.expm1(-edges.data)
    seen = (causes.T.astype(np.float32) @ ~np.isnan(cells))[cause, finding]
    for title, kept in [("well-observed", seen >= _WELL_OBSERVED), ("all", seen >= 0)]:
        # What counting would miss by if the causes were visible, and each acted alone.
        floor = np.sqrt(2 / np.pi * wanted * (1 - wanted) / np.maximum(seen, 1))[kept].mean()
        print(
            f"{kept.sum():,} edges ({title}): probabilities are off by "
            f"{np.abs(found - wanted)[kept].mean():.3f} (sampling alone: {floor:.3f}), "
            f"correlation {np.corrcoef(found[kept], wanted[kept])[0, 1]:.3f}"
        )

    table, cells, causes = _cases(truth, _TEST_CASES, random)
    for title, query in [("causes", model.transform), ("findings", model.predict_unobserved)]:
        query(cells[:2])
        began = time.process_time()
        query(cells)
        print(f"a case's {title}: {(time.process_time() - began) / _TEST_CASES * 1e3:.1f} ms")
    right = (model.transform(table).toarray()[:, order] > 0.5) == causes.toarray()
    print(f"exactly the true causes in {right.all(axis=1).mean():.1%} of {_TEST_CASES} new cases")


if __name__ == "__main__":
    main()
