"""The solver beside toulbar2 and an integer program, and `noisyor reproduce mbest`."""

import numpy as np
import pytest

import noisyor
from benchmarks.explanations import IntegerProgram
from noisyor.experiments.mbest import ising_grid, share_found
from noisyor.mbest import toulbar
from noisyor.mbest.model import GraphicalModel
from noisyor.mbest.solve import best_assignments, needed_triplets
from tests import oracles
from tests.commands import refused, succeed
from tests.mbest.test_mbest import random_forest, spin_glass


@pytest.mark.parametrize("weakest", [0, pytest.param(-0.5, marks=pytest.mark.slow)])
def test_a_grid_of_the_paper_matches_toulbar2(weakest, tmp_path):
    pytest.importorskip("pytoulbar2")
    model = ising_grid(weakest, np.random.default_rng(0))
    assert (len(model.sizes), len(model.factors)) == (100, 180)
    toulbar.write_uai(model, tmp_path / "grid.uai")
    truth = toulbar.list_best(tmp_path / "grid.uai", model, 50).scores
    found = best_assignments(model, 50).solutions
    assert [each.certified for each in found] == [True] * 50
    np.testing.assert_allclose([each.log_score for each in found], truth, rtol=0, atol=1e-6)


def test_the_integer_program_confirms_a_list_and_finds_what_one_lacks():
    network, words = oracles.layered_network(0, (30, 14, 5, 2)), np.arange(0, 30, 3)
    found = noisyor.m_best(network, np.isin(np.arange(30), words), 5)
    states, floor = [each.state for each in found], found[-1].log_joint + 1e-5
    assert IntegerProgram(network, words).best_outside(states, floor, 60) == -np.inf
    del states[3]
    missed = IntegerProgram(network, words).best_outside(states, floor, 60)
    assert missed == pytest.approx(found[3].log_joint)


def test_a_tie_does_not_hide_a_missed_score():
    assert share_found([2, 2, 2, 1], [3, 2, 2, 2]) == 0.75
    assert share_found([], [3]) == 0


def test_only_a_frustrated_model_needs_triplets():
    assert needed_triplets(GraphicalModel(*spin_glass(0)))
    assert not needed_triplets(GraphicalModel(*random_forest(0, 1)))


def test_the_experiment_scores_each_method(tmp_path):
    (folder := tmp_path / "uai/protein").mkdir(parents=True)
    toulbar.write_uai(GraphicalModel(*spin_glass(0, 6)), folder / "glass.uai")
    common = ["reproduce", "mbest", "--out", tmp_path, "--no-tracking", "--workers", 1]
    chosen = ["--cases", "attractive,protein", "--methods", "stripes", "--shorten", 0.04]
    table = succeed(*common, *chosen, "--data", tmp_path).out
    rows = [[cell.strip() for cell in line.split("|")[1:6]] for line in table.splitlines()]
    assert ["attractive", "stripes", "1", "100.0", "100.0"] in rows
    assert ["protein", "stripes", "1", "100.0", "100.0"] in rows
    assert ["mixed", "nilsson", "not run", "", ""] in rows
    assert "DIR/uai/protein" in refused(*common, "--data", folder)
    assert "no case 'grid'" in refused(*common, "--cases", "grid")
