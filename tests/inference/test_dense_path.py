"""The dense path against the general kernels, NumPy and brute force."""

import numba
import numpy as np
import pytest
from scipy import sparse
from scipy.special import logsumexp

import noisyor
from noisyor import Network
from noisyor.inference.interface import Inference, MaxProduct, Variational
from noisyor.inference.numba_engine.dense import lanes, path
from noisyor.inference.numba_engine.engine import NumbaEngine
from noisyor.network.documents import Documents
from noisyor.network.structure import Structure
from tests import oracles

FULL_VI = Inference(variational=Variational("half", local=False, rounds=6, refits=3, tolerance=0))


def layer(n_words, n_topics, density=1.0, tied=False, seed=0):
    random = np.random.default_rng(seed)
    children, topics = np.nonzero(random.random((n_words, n_topics)) < density)
    n_edges, n_nodes = len(children), n_words + n_topics
    weights = np.where(random.random(n_edges) < 0.25, 2, 0.05) * random.uniform(0.1, 2, n_edges)
    thetas = np.r_[weights, random.uniform(0.005, 0.2, n_nodes)]
    ties = np.arange(len(thetas))
    if tied:
        ties = np.r_[ties[:n_edges] % 101, n_edges + np.arange(n_nodes) % 5]
    kept, ties = np.unique(ties, return_inverse=True)
    structure = Structure.build(n_words, [n_topics], n_words + topics, children, ties)
    assert path.suits(structure)
    return Network(structure, thetas[kept])


SHAPES = {
    "one vector": layer(40, 8),
    "padded": layer(30, 11),
    "gaps and ties": layer(60, 21, 0.4, tied=True),
}


def rows_of(network, n_rows=40):
    rows = network.sample(n_rows, seed=1)[0].toarray() > 0
    rows[0], rows[1] = False, True
    return rows


def both_ways(network, rows, inference):
    documents = oracles.as_documents(rows)
    documents.ids[:] += 2**40 - 5
    for is_dense in (True, False):
        engine = NumbaEngine(network.structure, threads=1)
        engine._is_dense = is_dense
        arguments = (network.parameters, documents, inference, 7)
        yield oracles.infer(engine, *arguments), engine.gradient(*arguments)


def test_the_vector_functions_have_float32s_precision():
    @numba.njit
    def apply(values, logs, probabilities):
        for at in range(0, len(values), lanes.WIDTH):
            lanes.store(logs, at, lanes.log(lanes.load(values, at)))
            lanes.store(probabilities, at, lanes.on_probability(lanes.load(values, at)))

    values = np.geomspace(1e-30, 1e4, 8000, dtype=np.float32)
    logs, probabilities = np.empty((2, len(values)), np.float32)
    apply(values, logs, probabilities)
    np.testing.assert_allclose(logs, np.log(values.astype(float)), rtol=5e-7)
    np.testing.assert_allclose(probabilities, -np.expm1(-values.astype(float)), rtol=1e-6)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("temperature", "damping"), [(0, 0), (1, 0), (1, 0.5)])
def test_max_product_is_the_general_kernels(shape, temperature, damping):
    network = SHAPES[shape]
    search = MaxProduct(temperature, polish=False, sweeps=5, damping=damping, prune=False)
    (ours, sums), (theirs, expected) = both_ways(network, rows_of(network), Inference(search))
    np.testing.assert_array_equal(ours.states, theirs.states)
    np.testing.assert_allclose(ours.log_joint, theirs.log_joint, atol=1e-3)
    np.testing.assert_allclose(sums.parameters, expected.parameters, rtol=1e-5, atol=1e-5)
    assert sums.topics_on == ours.states.sum() > 0


def test_pruned_states_are_nearly_always_the_map():
    network = SHAPES["padded"]
    rows = rows_of(network, 60)
    answer, _ = next(both_ways(network, rows, Inference(MaxProduct(polish=False))))
    best = np.array([oracles.joint_table(network, row)[1].max() for row in rows])
    exact = noisyor.log_joint(network, rows, answer.states)
    np.testing.assert_allclose(answer.log_joint, exact, atol=1e-3)
    assert np.mean(exact > best - 1e-6) > 0.85


@pytest.mark.parametrize("shape", SHAPES)
def test_vi_is_the_general_kernels(shape):
    network = SHAPES[shape]
    (ours, sums), (theirs, expected) = both_ways(network, rows_of(network), FULL_VI)
    np.testing.assert_allclose(ours.bound, theirs.bound, atol=5e-3)
    np.testing.assert_allclose(ours.probabilities, theirs.probabilities, atol=5e-3)
    error = (sums.parameters - expected.parameters) * np.minimum(network.parameters, 1)
    np.testing.assert_allclose(error, 0, atol=0.02)


def test_extreme_thetas_give_finite_answers_under_the_likelihood():
    structure, random = SHAPES["one vector"].structure, np.random.default_rng(0)
    weights = random.choice([0, 0, 1e-40, 1e-12, 1e-6, 1, 50], structure.n_edges)
    leaks = random.choice([1e-75, 1e-7, 1, 200], structure.n_nodes)
    network, rows = Network(structure, np.r_[weights, leaks]), rows_of(SHAPES["one vector"], 12)
    truth = np.array([logsumexp(oracles.joint_table(network, row)[1]) for row in rows])
    for inference in (Inference(MaxProduct(1, polish=False)), FULL_VI):
        answer, sums = next(both_ways(network, rows, inference))
        assert all(np.isfinite(part).all() for part in sums)
        assert ((answer.bound if inference.variational else answer.log_joint) < truth + 0.01).all()


@pytest.mark.parametrize("inference", [Inference(MaxProduct(1, polish=False)), FULL_VI])
def test_any_number_of_threads_gives_the_same_bits(inference):
    network = layer(100, 40)
    documents = oracles.as_documents(rows_of(network, 150))
    results = []
    for threads in (1, 3):
        engine, arguments = NumbaEngine(network.structure, threads), (documents, inference)
        engine.gradient(network.parameters * 2, *arguments)  # It must leave nothing behind.
        sums = engine.gradient(network.parameters, *arguments)
        results.append([*sums, *oracles.infer(engine, network.parameters, *arguments)])
    assert engine._dense._workspaces[-1].belief.any() or engine._dense._workspaces[-1].share.any()
    np.testing.assert_equal(*results)


def test_deep_or_sparse_networks_take_the_general_kernels():
    assert not path.suits(oracles.layered_network(0, (90, 30, 10)).structure)
    assert not path.suits(oracles.layered_network(0, (900, 300)).structure)


@pytest.mark.parametrize("inference", [Inference(MaxProduct(1, polish=False)), FULL_VI])
def test_unobserved_cells_are_not_taken_for_absent_ones(inference):
    network = SHAPES["one vector"]
    gaps = np.zeros((40, 40), bool)
    gaps[:, :15] = True
    present, unobserved = (sparse.csr_array(cells) for cells in (rows_of(network) & ~gaps, gaps))
    engine, how = NumbaEngine(network.structure, threads=1), (inference, 7)
    documents = Documents.from_matrix(present, unobserved)
    answer = oracles.infer(engine, network.parameters, documents, *how)
    sums = engine.gradient(network.parameters, documents, *how)
    elbos = answer.bound if inference.variational else answer.log_joint
    np.testing.assert_allclose(sums.elbo, elbos.sum(), rtol=1e-5)
    np.testing.assert_allclose(sums.parameters[: 15 * 8], 0, atol=1e-4)  # The edges into the gaps.
    as_absent = engine.gradient(network.parameters, Documents.from_matrix(present), *how)
    assert sums.elbo > as_absent.elbo + 10
