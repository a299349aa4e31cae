"""PMP's own kernel against PGMax's factor graph."""

import numpy as np
import pytest

from noisyor.evaluation import pmp
from noisyor.network.tied import boolean_product


def pgmax_beliefs(problem, rows, uses, cells, iterations):
    pytest.importorskip("pgmax")
    from pgmax import fgraph, fgroup, infer, vgroup

    from noisyor.inference.pgmax_engine import _mend_pgmax

    _mend_pgmax()
    ands = (len(rows), len(problem.columns), problem.n_features)
    groups = [
        vgroup.NDVarArray(num_states=2, shape=shape)
        for shape in (uses.shape, cells.shape, ands, rows.shape)
    ]
    use, cell, both, entry = groups
    graph = fgraph.FactorGraph(variable_groups=groups)
    products = [
        [use[row, int(problem.places[a]), k], cell[int(problem.cells[a]), k], both[row, a, k]]
        for row, a, k in np.ndindex(ands)
    ]
    sums = [
        [both[row, a, k] for a, k in np.ndindex(ands[1:]) if problem.columns[a] == column]
        + [entry[row, column]]
        for row, column in np.ndindex(rows.shape)
    ]
    graph.add_factors([fgroup.ANDFactorGroup(products), fgroup.ORFactorGroup(sums)])
    odds = {use: uses, cell: cells, entry: np.where(rows, 1, -1) * problem.entry_odds}
    inferer = infer.build_inferer(graph.bp_state, backend="bp")
    start = inferer.init(evidence_updates={g: np.stack([0 * v, v], -1) for g, v in odds.items()})
    found = inferer.get_beliefs(inferer.run(start, iterations, damping=0.5, temperature=0.0))
    return [np.diff(found[group])[..., 0] for group in (use, cell)]


def test_the_messages_are_pgmaxs():
    random = np.random.default_rng(0)
    problem = pmp.deconvolution_problem((3, 2, 2), (3, 4))._replace(entry_odds=8.0)
    rows = random.random((3, 12)) < 0.5
    uses, cells = random.logistic(-1, size=(3, 6, 3)), random.logistic(size=(4, 3))
    arguments = (problem, rows, uses, cells, 15)
    for ours, theirs in zip(pmp.beliefs(*arguments), pgmax_beliefs(*arguments), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-3)


def test_clamped_cells_stay_and_explain_new_rows():
    random = np.random.default_rng(0)
    truth = random.random((11, 60)) < 0.2
    rows = boolean_product(random.random((30, 11)) < 0.2, truth)
    problem = pmp.factorization_problem(60, 11, 0.2)
    uses, cells = pmp.sample(problem, rows, random, 100, truth.T)
    np.testing.assert_array_equal(cells, truth.T)
    np.testing.assert_array_equal(pmp.reconstruct(problem, uses, cells), rows)
