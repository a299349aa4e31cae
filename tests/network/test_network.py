import json

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given
from scipy import sparse
from scipy.stats import chisquare

import noisyor
from noisyor import InputError, Network, storage
from noisyor.network.files import GRAPH, load_network, save_network
from tests import oracles


@given(oracles.networks)
def test_the_log_joint_is_the_product_of_the_conditionals(network):
    for row in oracles.some_rows(network, 3):
        states, expected = oracles.joint_table(network, row)
        found = noisyor.log_joint(network, np.tile(row, (len(states), 1)), states)
        np.testing.assert_allclose(found, expected, atol=1e-9)


@pytest.mark.parametrize("any_dag", [False, True])
def test_samples_follow_the_joint(any_dag):
    start = oracles.random_network(3, 2, 3, 0.7, any_dag)
    network = Network(start.structure, np.clip(start.parameters, 0.2, 1.0))
    nodes = oracles.all_states(5)
    chances = np.exp(noisyor.log_joint(network, nodes[:, :2], nodes[:, 2:]))
    drawn = sparse.hstack(network.sample(50_000, seed=1)).toarray()
    counts = np.bincount(drawn @ 2 ** np.arange(4, -1, -1), minlength=32)
    assert chisquare(counts, 50_000 * chances).pvalue > 0.001


def test_arrays_come_back_as_they_went_in():
    weights, leaks = np.array([[0, 0, 0], [0.25, 0, 0], [1e-3, 2.0, 0]]), [0.1, 0.2, 0.3]
    network = Network.from_arrays(sparse.coo_matrix(weights), leaks, 1)
    np.testing.assert_array_equal(network.weights.toarray(), weights)
    assert (network.leaks.tolist(), network.n_visible) == (leaks, 1)


def test_groups_tie_and_freezing_spreads_through_a_tie():
    weights = np.array([[0, 0, 0], [0, 0, 0], [0.5, 0.5, 0]])
    network = Network.from_arrays(
        weights,
        [0.01, 0.01, 0.3],
        2,
        weight_groups=(weights > 0) * 7,
        leak_groups=[1, 1, 0],
        frozen_leaks=[True, False, False],
    )
    assert sorted(network.parameters) == [0.01, 0.3, 0.5]
    assert network.parameters[network.structure.frozen].tolist() == [0.01]


@pytest.mark.parametrize(
    ("weights", "leaks", "n_visible", "message"),
    [
        ([[0, 0, 0], [1, 0, 1], [0, 1, 0]], [1, 1, 1], 1, "cycle through node [12]"),
        ([[0, 0], [0, 1]], [1, 1], 1, "cycle through node 1"),
        ([[0, 0], [-1, 0]], [1, 1], 1, "-1.0 in row 1, column 0"),
        ([[0, 0], [np.nan, 0]], [1, 1], 1, "nan in row 1"),
        ([[0, 0], [1, 0]], [1, 0], 1, "Node 1 has a leak of 0"),
        ([[0, 0], [1, 0]], [1, np.nan], 1, "one is nan"),
        ([[0, 0], [1, 0]], [1], 1, "each of 2 nodes"),
        ([[0, 0], [1, 0]], [1, 1], 3, "n_visible"),
        ([[0, 0, 0], [1, 0, 0]], [1, 1], 1, "square"),
    ],
)
def test_unsound_arrays_are_refused(weights, leaks, n_visible, message):
    with pytest.raises(InputError, match=message):
        Network.from_arrays(weights, leaks, n_visible)


def test_unequal_tied_values_are_refused():
    with pytest.raises(InputError, match="group 4"):
        Network.from_arrays(np.zeros((2, 2)), [0.1, 0.2], 1, leak_groups=[4, 4])


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        (np.ones((2, 6)), "6 columns, and the network needs 5"),
        (np.ones(5), "two axes"),
        (-np.ones((2, 5)), "not negative"),
        (np.full((2, 5), np.nan), "nan"),
        ([["a"] * 5], "numbers"),
        (sparse.csr_array(([1], [9], [0, 1]), shape=(1, 5)), "not a valid sparse matrix"),
    ],
)
def test_unsound_matrices_never_reach_a_kernel(matrix, message):
    with pytest.raises(InputError, match=message):
        noisyor.map_states(oracles.random_network(0), matrix)


def test_counts_mean_present_and_the_users_matrix_is_left_alone():
    network = oracles.layered_network(0)
    rows = network.sample(20, seed=0)[0]
    counts = rows * 3.0
    assert (noisyor.map_states(network, counts) != noisyor.map_states(network, rows)).nnz == 0
    assert counts.max() == 3


def test_no_rows_and_no_topics_are_fine():
    assert noisyor.map_states(oracles.random_network(0), np.zeros((0, 5))).shape == (0, 6)
    words_only = Network.from_arrays(np.zeros((2, 2)), [0.5, 0.5], 2)
    states = noisyor.map_states(words_only, [[1, 0]])
    assert noisyor.log_joint(words_only, [[1, 0]], states) == pytest.approx(
        np.log(1 - np.exp(-0.5)) - 0.5
    )


@pytest.fixture
def saved(tmp_path):
    network = oracles.random_network(5, any_dag=True, tied=True)
    save_network(network, tmp_path, GRAPH, {})
    return network, tmp_path


def test_a_saved_network_loads_whole(saved):
    network, folder = saved
    loaded = load_network(folder, GRAPH)[0]
    np.testing.assert_array_equal(loaded.parameters, network.parameters)
    for name in ("parents", "children", "ties", "frozen", "layers"):
        np.testing.assert_array_equal(
            getattr(loaded.structure, name), getattr(network.structure, name)
        )


def edit_manifest(folder, **changes):
    path = folder / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def edit_arrays(folder, change):
    arrays = safetensors.numpy.load((folder / "weights.safetensors").read_bytes())
    change(arrays)
    checksum = storage.write_arrays(folder / "weights.safetensors", arrays)
    edit_manifest(folder, weights_sha256=checksum)


def edit_bytes(path, change):
    path.write_bytes(change(path.read_bytes()))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda f: edit_bytes(f / "weights.safetensors", lambda b: b[:-9]), "damaged"),
        (lambda f: edit_bytes(f / "weights.safetensors", lambda b: b[:-1] + b"\1"), "checksum"),
        (lambda f: edit_bytes(f / "manifest.json", lambda b: b[:20]), "damaged"),
        (lambda f: (f / "manifest.json").unlink(), "has no manifest.json"),
        (lambda f: edit_manifest(f, format_version=4), "version 4.*upgrade"),
        (lambda f: edit_manifest(f, layers=[10**12]), "sizes"),
        (lambda f: edit_manifest(f, layers="many"), "damaged"),
        (lambda f: edit_arrays(f, lambda a: a["parents"].put(0, 99)), "99 is out of range"),
        (lambda f: edit_arrays(f, lambda a: a["parents"].put(0, a["children"][0])), "cycle"),
        (lambda f: edit_arrays(f, lambda a: a.pop("ties")), "lacks 'ties'"),
    ],
)
def test_a_damaged_file_is_refused(saved, damage, message):
    damage(saved[1])
    with pytest.raises(InputError, match=message):
        load_network(saved[1], GRAPH)
