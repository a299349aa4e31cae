"""The M best assignments of graphical models, against brute force."""

from itertools import count, product
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from noisyor import InputError
from noisyor.mbest import search, solve
from noisyor.mbest.dead_ends import live_states
from noisyor.mbest.model import Factor, GraphicalModel
from noisyor.mbest.partition import Partition, nilsson, stripes
from noisyor.mbest.polytope import Polytope
from noisyor.mbest.search import Deadline
from noisyor.mbest.solve import best_assignments
from noisyor.mbest.trees import SpanningTrees

seeds = st.integers(0, 2**32)
SPINS = np.array([[1.0, -1.0], [-1.0, 1.0]])


def random_factors(seed, n_variables, arity, density, ties, zeros):
    """Scopes are in any order and may repeat, and variables may have one state or no factor."""
    random = np.random.default_rng(seed)
    sizes, factors = random.choice([1, 2, 2, 2, 3, 3, 4], n_variables), []
    for _ in range(int(density * n_variables)):
        scope = random.permutation(n_variables)[: min(arity, random.integers(arity + 3))]
        table = random.normal(size=sizes[scope])
        table = np.where(random.random(table.shape) < zeros, -np.inf, table)
        factors.append(Factor(tuple(scope.tolist()), table.round() if ties else table))
    return sizes, factors


problems = st.builds(
    random_factors,
    seed=seeds,
    n_variables=st.sampled_from([1, 2, 4, 6, 7, 8]),
    arity=st.sampled_from([2, 3, 4]),
    density=st.sampled_from([0.5, 1.5, 4]),
    ties=st.booleans(),
    zeros=st.sampled_from([0, 0, 0.05, 0.25]),
)


def random_forest(seed, attached):
    random = np.random.default_rng(seed)
    sizes = random.integers(2, 4, 7)
    scopes = [(v, int(random.integers(v))) for v in range(1, 7) if random.random() < attached]
    scopes += [(v,) for v in range(7)]
    return sizes, [Factor(scope, random.normal(size=sizes[list(scope)])) for scope in scopes]


def spin_glass(seed, size=9):
    """Every pair is coupled, so the LP is far from tight."""
    random = np.random.default_rng(seed)
    factors = [Factor((v,), random.normal(0, 0.1, 2)) for v in range(size)]
    factors += [Factor((v, u), random.normal() * SPINS) for v in range(size) for u in range(v)]
    return np.full(size, 2), factors


def score_table(sizes, factors):
    """Every assignment's score, with an axis for each variable."""
    states, scores = np.indices(sizes), np.zeros(sizes)
    for scope, table in factors:
        scores += table[tuple(states[variable] for variable in scope)]
    return scores


def check_honest(solutions, table):
    """Distinct, rightly scored and sorted; and nothing that is missing exceeds a stated gap."""
    listed, scores = [tuple(s.assignment) for s in solutions], [s.log_score for s in solutions]
    assert len(set(listed)) == len(listed)
    assert np.isfinite(scores).all()
    assert scores == sorted(scores, reverse=True)
    np.testing.assert_allclose(scores, [table[each] for each in listed], atol=1e-9)
    missing = table.copy()
    for each in listed:
        missing[each] = -np.inf
    for found in solutions:
        assert found.certified == (found.gap == 0)
        assert missing.max() <= found.log_score + found.gap + 2e-6


def check_exact(ranking, table, m):
    check_honest(ranking.solutions, table)
    truth = np.sort(table[table > -np.inf])[::-1][:m]
    np.testing.assert_allclose([s.log_score for s in ranking.solutions], truth, atol=2e-6)
    assert all(found.certified for found in ranking.solutions)
    assert ranking.is_impossible == (not len(truth))


def ticking():
    """A clock on which each look takes a second, so that a limit falls at a chosen step."""
    return mock.patch.object(search, "time", mock.Mock(monotonic=count().__next__))


@pytest.mark.parametrize("second_best", [stripes, nilsson])
@settings(max_examples=100)
@given(problem=problems, m=st.sampled_from([1, 2, 7, 25]), narrows=st.booleans())
def test_the_m_best_match_brute_force(second_best, problem, m, narrows):
    with mock.patch.object(solve, "_SMALL_LP", 0 if narrows else 10**9):
        ranking = best_assignments(GraphicalModel(*problem), m, second_best)
    check_exact(ranking, score_table(*problem), m)


@settings(max_examples=40)
@given(problem=problems, seed=seeds)
def test_evidence_leaves_only_the_assignments_that_agree(problem, seed):
    random, sizes, table = np.random.default_rng(seed), problem[0], score_table(*problem)
    evidence = {v: int(random.integers(n)) for v, n in enumerate(sizes) if random.random() < 0.3}
    for variable, state in evidence.items():
        table[np.indices(sizes)[variable] != state] = -np.inf
    check_exact(best_assignments(GraphicalModel(*problem).observed(evidence), 8), table, 8)


def spy(name):
    return mock.patch.object(Partition, name, autospec=True, side_effect=getattr(Partition, name))


@pytest.mark.parametrize("seed", range(3))
def test_triplets_close_a_loose_lp_and_so_does_branching(seed):
    problem = spin_glass(seed, 8)
    model, table = GraphicalModel(*problem), score_table(*problem)
    with spy("_branch") as with_triplets:
        check_exact(best_assignments(model, 20), table, 20)
    with spy("_branch") as without, mock.patch.object(Partition, "tighten", return_value=False):
        check_exact(best_assignments(model, 20), table, 20)
    assert with_triplets.call_count < without.call_count / 2


@settings(max_examples=60)
@given(seed=seeds, attached=st.sampled_from([1, 1, 0.5, 0]))
def test_on_a_forest_one_inequality_gives_the_second_best(seed, attached):
    problem = random_forest(seed, attached)
    polytope = Polytope(GraphicalModel(*problem), Deadline(60))
    everything = np.ones(problem[0].sum(), bool)
    first = polytope.maximise(everything, -np.inf)
    polytope.add_cut(SpanningTrees(polytope.regions).most_violated(first.point, first.rounded))
    second, table = polytope.maximise(everything, -np.inf), score_table(*problem)
    assert first.is_integral
    assert second.is_integral
    assert second.bound == pytest.approx(np.sort(table, axis=None)[-2])
    assert second.bound == pytest.approx(table[tuple(second.rounded)])


def test_on_a_chain_of_triples_the_junction_tree_form_gives_the_second_best():
    for seed in range(10):
        random = np.random.default_rng(seed)
        factors = [Factor((v, v + 1, v + 2), random.normal(size=(2, 2, 2))) for v in (0, 2, 4)]
        polytope = Polytope(GraphicalModel([2] * 7, factors), Deadline(60))
        first = polytope.maximise(np.ones(14, bool), -np.inf)
        nowhere = np.zeros_like(first.point)
        polytope.add_cut(SpanningTrees(polytope.regions).most_violated(nowhere, first.rounded))
        truth = np.sort(score_table([2] * 7, factors), axis=None)[-2]
        assert polytope.maximise(np.ones(14, bool), -np.inf).bound == pytest.approx(truth)


def test_on_a_tree_the_whole_search_never_branches():
    with mock.patch.object(Partition, "_branch", side_effect=AssertionError):
        for problem in (random_forest(seed, 1) for seed in range(10)):
            check_exact(best_assignments(GraphicalModel(*problem), 2), score_table(*problem), 2)


def test_the_merge_takes_back_what_pruning_drops():
    factors = [Factor((v,), np.array([0, -1 - v / 10])) for v in range(4)]
    model = GraphicalModel([2] * 4, factors)
    assert live_states(model, Deadline(60)).sum() == 4
    check_exact(best_assignments(model, 20), score_table([2] * 4, factors), 20)


@settings(max_examples=100)
@given(problem=problems, seconds=st.integers(1, 60))
def test_certificates_and_gaps_hold_wherever_the_time_runs_out(problem, seconds):
    with ticking():
        ranking = best_assignments(GraphicalModel(*problem), 10, time_limit=seconds)
    table = score_table(*problem)
    check_honest(ranking.solutions, table)
    assert not ranking.is_impossible or table.max() == -np.inf


def test_more_time_certifies_more_ranks():
    problem, counts = spin_glass(0, 7), []
    for seconds in (1, 20, 40, 80, 120, 160, 10**6):
        with ticking():
            solutions = best_assignments(GraphicalModel(*problem), 20, time_limit=seconds).solutions
        check_honest(solutions, score_table(*problem))
        assert len(solutions) == 20
        counts.append(sum(found.certified for found in solutions))
    assert counts == sorted(counts)
    assert (counts[0], counts[-1]) == (0, 20)
    assert set(counts) - {0, 20}


def test_an_lp_that_is_too_large_is_not_built_and_proves_nothing():
    problem = spin_glass(0)
    with mock.patch.object(solve, "MAX_COEFFICIENTS", 10):
        solutions = best_assignments(GraphicalModel(*problem), 5).solutions
    check_honest(solutions, score_table(*problem))
    assert [found.certified for found in solutions] == [False] * 5


def test_a_contradiction_that_only_a_cycle_shows_is_impossible():
    differ = np.where(SPINS < 0, 0, -np.inf)
    ring = [Factor((v, (v + 1) % 15), differ) for v in range(15)]
    assert best_assignments(GraphicalModel([2] * 15, ring), 3).is_impossible


def test_a_model_of_no_variables_has_one_assignment():
    (found,) = best_assignments(GraphicalModel([], [Factor((), np.array(2.0))]), 3).solutions
    assert (found.log_score, len(found.assignment), found.certified) == (2, 0, True)


@pytest.mark.parametrize(("m", "seconds"), [*product([0, 2.5, 10**6], [1]), (1, 0), (1, np.nan)])
def test_a_bad_count_or_limit_is_refused(m, seconds):
    with pytest.raises(InputError, match="must be"):
        best_assignments(GraphicalModel([2], []), m, time_limit=seconds)


def test_bmmf_is_exact_on_a_tree_and_certifies_nothing_by_its_messages():
    pytest.importorskip("pgmax")
    from noisyor.mbest.bmmf import bmmf

    problem = random_forest(0, 1)
    solutions, table = bmmf(GraphicalModel(*problem), 10).solutions, score_table(*problem)
    check_honest(solutions, table)
    truth = np.sort(table, axis=None)[::-1][:10]
    np.testing.assert_allclose([found.log_score for found in solutions], truth)
    assert not any(found.certified for found in solutions)


def test_regions_make_bmmf_exact_on_a_frustrated_square():
    pytest.importorskip("pgmax")
    from noisyor.mbest.bmmf import bmmf

    random = np.random.default_rng(1)
    factors = [Factor((v, (v + 1) % 4), sign * SPINS) for v, sign in enumerate([1, 1.1, 1.2, -1.3])]
    factors += [Factor((v,), random.normal(0, 0.1, 2)) for v in range(4)]
    model, truth = GraphicalModel([2] * 4, factors), np.sort(score_table([2] * 4, factors), None)
    for regions, is_exact in [([], False), ([(0, 1, 2), (0, 2, 3)], True)]:
        scores = [found.log_score for found in bmmf(model, 5, regions=regions).solutions]
        assert np.allclose(scores, truth[::-1][:5]) == is_exact
