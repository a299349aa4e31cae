"""The search's sums, against dense arithmetic on the model's definition."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy import sparse

from noisyor.inference.engines import EngineChoice
from noisyor.inference.interface import Inference
from noisyor.inference.statistics import Rule, Weights
from noisyor.network.documents import Documents
from noisyor.spool import Budget, Spool
from noisyor.training.process_group import ALONE
from noisyor.training.search import passes
from noisyor.training.search.passes import KnownRows, Samples
from tests import oracles, ranks

NETWORK = oracles.layered_network(1, (30, 6, 2))
STRUCTURE, N_WORDS, N_NODES = NETWORK.structure, 30, 38
WEIGHTS = Weights(
    N_WORDS,
    STRUCTURE.edge_starts.astype(np.uint32),
    STRUCTURE.parents.astype(np.uint32),
    *STRUCTURE.expand(NETWORK.parameters),
)
FIRSTS = np.zeros(1, int)


def meetings(rows, events, share, salt=0, nodes=range(N_NODES)):
    samples = Samples(events, np.full(len(events), 1 / share), 1)
    return rows.judged(samples, 5, salt, nodes, N_NODES, lambda met: met)


class Case:
    """500 rows with exposures, in three blocks, of which one is empty.

    Their states are found at a power of 1, and then scored at `power`.
    """

    def __init__(self, name, with_gaps, power):
        random = np.random.default_rng(0)
        self.gaps = (random.random((500, N_WORDS)) < 0.2) & with_gaps
        words = (NETWORK.sample(500, seed=0)[0].toarray() > 0) & ~self.gaps
        gaps = sparse.csr_array(self.gaps) if with_gaps else None
        self.exposures = random.choice([0.5, 1, 2.5], 500)
        rows = replace(
            Documents.from_matrix(sparse.csr_array(words), gaps), exposures=self.exposures
        )
        self.weights = WEIGHTS._replace(power=power)
        engine = EngineChoice(name, 2).make(STRUCTURE)
        kernels, parts = (
            engine.statistics,
            (rows.slice(0, 170), rows.slice(170, 170), rows.slice(170, 500)),
        )
        blocks = [kernels.hold(lambda part=part: part) for part in parts]
        blocks = kernels.infer(blocks, engine, NETWORK, Inference(), 0)
        self.rows = KnownRows(kernels, ALONE, kernels.threads, blocks, N_WORDS, with_gaps)
        self.on = np.c_[words, oracles.infer(engine, NETWORK.parameters, rows, Inference()).states]
        self.scale = np.where(np.arange(N_NODES) < N_WORDS, self.exposures[:, None], 1)
        self.edge_scale, caused = self.scale**power, self.on @ NETWORK.weights.toarray()
        self.drives = self.scale * NETWORK.leaks + self.edge_scale * caused
        self.unexplained = self.on & (2 * self.scale * NETWORK.leaks > self.drives)


@pytest.fixture(
    scope="module", params=list(product(["numba", "cuda"], [False, True], [0.0, 0.5, 1.0])), ids=str
)
def case(request, cuda_device):
    return Case(*request.param)


def log_odds(drives):
    return np.log(np.expm1(drives))


def test_the_credits_are_ems(case):
    sums, _ = case.rows.credit(case.weights, True, FIRSTS)
    on, (parents, children), weights = (
        case.on,
        (STRUCTURE.parents, STRUCTURE.children),
        WEIGHTS.weights,
    )
    credit, both = on / -np.expm1(-case.drives), on[:, parents] & on[:, children]
    without = case.drives[:, children] - both * case.edge_scale[:, children] * weights
    gaps = np.pad(case.gaps, ((0, 0), (0, 8)))
    expected = [
        (both * (case.edge_scale * credit)[:, children]).sum(axis=0) * weights,
        (case.scale * credit).sum(axis=0) * NETWORK.leaks,
        np.r_[on.sum(axis=0), 500],
        np.r_[np.zeros(N_WORDS), case.edge_scale[:, 0] @ on[:, N_WORDS:], case.exposures.sum()],
        ((case.edge_scale * gaps)[:, children] * on[:, parents]).sum(axis=0)
        if case.gaps.any()
        else [],
        (case.scale * gaps).sum(axis=0) if case.gaps.any() else [],
        (log_odds(case.drives)[:, children] - log_odds(without)).sum(axis=0),
        (on * log_odds(case.drives)).sum(axis=0),
    ]
    for found, wanted in zip(sums, expected, strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-3)


def test_derived_states_follow_the_votes(case):
    random = np.random.default_rng(1)
    votes = random.integers(-2, 4, (2 * N_NODES, 8)) * (random.random((2 * N_NODES, 8)) < 0.3)
    rule = Rule(sparse.csr_array(votes.astype(np.int32)), random.integers(1, 4, 8, np.int32))
    derived = case.rows.credit(case.weights, True, FIRSTS)[1].derive(rule)
    expected = np.c_[case.on, case.unexplained] @ votes >= rule.thresholds
    sums, _ = derived.credit(case.weights, False, FIRSTS)
    np.testing.assert_array_equal(sums.times_on[N_WORDS:-1], expected.sum(axis=0))
    np.testing.assert_allclose(sums.exposure_on[N_WORDS:-1], case.edge_scale[:, 0] @ expected)
    assert expected.any(axis=0).all()


@pytest.mark.parametrize("nodes", [range(N_NODES), range(N_WORDS), range(N_WORDS, 36)])
def test_meetings_are_counted_with_their_probabilities(case, nodes):
    events, rows = (
        np.array([33, 2, N_NODES + 5, 37, N_NODES + 31]),
        case.rows.credit(case.weights, True, FIRSTS)[1],
    )
    met = meetings(rows, events, 1, 0, nodes)
    anchored = np.c_[case.on, case.unexplained][:, events].T * 1
    counts, cells = anchored @ case.on, (met.anchors, met.nodes)
    np.testing.assert_array_equal(
        np.argwhere(counts[:, nodes] >= 2), np.c_[met.anchors, met.nodes - nodes.start]
    )
    np.testing.assert_array_equal(met.counts, counts[cells])
    np.testing.assert_array_equal(
        met.chances, (anchored @ ~np.pad(case.gaps, ((0, 0), (0, 8))))[cells]
    )
    logs = anchored @ (case.on * np.log(-np.expm1(-case.drives) / case.scale))
    np.testing.assert_allclose(met.probabilities, np.exp(logs[cells] / met.counts), rtol=1e-3)
    np.testing.assert_allclose(
        met.exposures, (anchored @ case.exposures)[met.anchors] / met.sampled
    )


@pytest.mark.parametrize("share", [0.05, 1])
def test_the_cells_of_workers_add_up_even_where_one_has_only_gaps(case, share, monkeypatch):
    monkeypatch.setattr(passes, "_CELLS_AT_ONCE", 20)
    rows, events = case.rows.credit(case.weights, True, FIRSTS)[1], np.arange(N_NODES)

    def met(group):
        own = replace(rows, blocks=[rows.blocks[group.rank]], group=group)
        return own.gathered(meetings(own, events, share))

    expected = meetings(rows, events, share)
    assert len(expected.counts) > 20
    for found in ranks.run(3, met):
        np.testing.assert_equal(found, expected)


def test_a_sample_is_its_share_of_the_rows_and_follows_the_salt(case):
    rows, event = case.rows.credit(case.weights, True, FIRSTS)[1], case.on.sum(axis=0).argmax()
    sizes = [meetings(rows, np.array([event]), 0.5, salt).sampled[0] for salt in range(20)]
    assert np.mean(sizes) == pytest.approx(case.on[:, event].sum() / 2, rel=0.1)
    assert len(set(sizes)) > 5


def test_arrays_past_the_budget_come_back_from_a_file_and_freed_ones_make_room():
    budget, arrays = Budget(100), (np.arange(9), np.zeros(0, np.int32), np.ones(3, np.uint16))
    spool = Spool(budget)
    first, second, third = (spool.keep(*arrays) for _ in range(3))
    assert (first()[0] is arrays[0], second()[0] is arrays[0]) == (True, False)
    np.testing.assert_equal([second(), third()], [arrays, arrays])
    del first
    assert budget.left == 100
