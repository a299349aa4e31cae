"""What is particular to the device engine. The contract tests cover its answers."""

import os
import subprocess
import sys
from functools import partial

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from noisyor import Network
from noisyor.inference import engines
from noisyor.inference.interface import Inference, MaxProduct, Variational
from noisyor.inference.jax_engine import programs, sums
from noisyor.inference.jax_engine.compilation import compiled_programs
from noisyor.inference.jax_engine.engine import JaxEngine
from noisyor.inference.jax_engine.layout import build_layout
from noisyor.inference.jax_engine.packing import Packer
from noisyor.inference.numba_engine.engine import NumbaEngine
from noisyor.preprocessing.graph.build import GraphSettings, build_graph
from noisyor.training import adam
from noisyor.training.fit import fit
from noisyor.training.search.settings import SearchSettings
from noisyor.training.settings import TrainSettings
from tests import corpora, oracles

NETWORK = oracles.layered_network(0)
WITH_VI = Inference(variational=Variational())


def feed(engine, documents):
    return next(engine.feed(iter([documents])))


@settings(max_examples=15)
@given(st.integers(0, 2**32), st.sampled_from([0, 5, 3000]))
def test_planned_sums_are_segment_sums(seed, size):
    random = np.random.default_rng(seed)
    segments, values = np.minimum(random.zipf(1.5, size), 40), random.random(size + 1, np.float32)
    sources = random.permutation(size)
    found = jax.jit(sums.planned_sum)(sums.plan_sum(sources, segments, 50), values)
    np.testing.assert_allclose(found, np.bincount(segments, values[sources], 50), rtol=1e-5)


def test_scattered_sums_keep_small_terms_and_ignore_order():
    random = np.random.default_rng(0)
    segments = random.integers(20, size=5000)
    values = (random.random(5000) * 10.0 ** (segments // 2 - 4)).astype(np.float32)
    found = sums.scattered_sum(values, segments, 20)
    np.testing.assert_allclose(found, np.bincount(segments, values), rtol=1e-5)
    np.testing.assert_array_equal(sums.scattered_sum(values[::-1], segments[::-1], 20), found)


@pytest.fixture(scope="module")
def hubs():
    """A word and a topic with 2,000 parents each, and a topic with 2,000 children of each kind."""
    n_words, n_topics = 2000, 2002
    words, middle = np.arange(n_words), n_words + 1 + np.arange(2000)
    low, top = np.full(2000, n_words), np.full(2000, n_words + n_topics - 1)
    parents = np.r_[middle[1:], middle, middle, top, top]
    children = np.r_[words[1:], np.zeros(2000, int), low, words, middle]
    values = np.r_[np.full(1999, 2.0), np.full(4000, 0.05), np.full(4000, 0.005)]
    weights = sparse.coo_array((values, (parents, children)), shape=(n_words + n_topics,) * 2)
    leaks = np.r_[np.full(n_words, 0.001), np.full(n_topics - 1, 0.004), 0.3]
    return Network.from_arrays(weights, leaks, n_words)


def test_hubs_do_not_blow_up_the_padding(hubs):
    layout = build_layout(hubs.structure)[0]
    slots = sum(group.edge.size for group in layout.inner_groups + layout.leaf_groups)
    assert slots < 1.5 * hubs.structure.n_edges
    assert sum(table.size for table in layout.slots_by_parent) < 8 * hubs.structure.n_edges


def test_hubs_get_numbas_elbo(hubs):
    arguments = (hubs.parameters, oracles.as_documents(hubs.sample(16, seed=0)[0]), WITH_VI)
    found, expected = (
        oracles.infer(kind(hubs.structure), *arguments) for kind in (JaxEngine, NumbaEngine)
    )
    assert found.log_joint.mean() == pytest.approx(expected.log_joint.mean(), abs=0.3)
    assert found.bound.mean() == pytest.approx(expected.bound.mean(), abs=0.3)


@given(oracles.networks)
def test_no_edge_joins_two_topics_of_one_colour(network):
    structure, layout = network.structure, build_layout(network.structure)[0]
    colour = np.full(structure.n_nodes, -1)
    colour[layout.inner_node] = layout.colour
    between = np.minimum(structure.parents, structure.children) >= structure.n_visible
    assert (colour[structure.n_visible :] >= 0).all()
    assert (colour[structure.parents] != colour[structure.children])[between].all()


@pytest.mark.slow
def test_the_parallel_schedule_rises_to_the_sequential_ones_elbo():
    documents = oracles.as_documents(NETWORK.sample(64, seed=0)[0])
    numba, device = NumbaEngine(NETWORK.structure), JaxEngine(NETWORK.structure)
    states = oracles.infer(numba, NETWORK.parameters, documents, Inference()).states

    def bound(engine, rounds):
        inference = Inference(MaxProduct(polish=False), Variational(rounds=rounds, tolerance=1e-5))
        return oracles.infer(engine, NETWORK.parameters, documents, inference, 0, states).bound

    bounds = [bound(device, rounds) for rounds in (1, 3, 200)]
    assert np.diff(bounds, axis=0).min() > -1e-3
    assert bounds[-1].mean() == pytest.approx(bound(numba, 200).mean(), abs=0.02)


@pytest.mark.slow
def test_a_batch_too_large_for_the_device_is_split():
    documents = oracles.as_documents(NETWORK.sample(100, seed=0)[0])
    roomy, cramped = JaxEngine(NETWORK.structure), JaxEngine(NETWORK.structure, memory=2**20)
    assert len(feed(roomy, documents)) == 1 < len(feed(cramped, documents))
    inference = Inference(MaxProduct(1))
    whole, parts = (
        each.gradient(NETWORK.parameters, feed(each, documents), inference)
        for each in (roomy, cramped)
    )
    for expected, found in zip(whole, parts, strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-3)
    states = [
        oracles.infer(each, NETWORK.parameters, documents, inference).states
        for each in (roomy, cramped)
    ]
    np.testing.assert_array_equal(*states)


@pytest.mark.slow
def test_the_packers_estimate_covers_what_the_step_allocates():
    network, memory = oracles.layered_network(0, (1500, 500, 100), 5), 2**25
    engine = JaxEngine(network.structure, memory=memory)
    pieces = feed(engine, oracles.as_documents(network.sample(256, seed=0)[0]))
    arguments = (engine.layout, network.parameters, pieces[0][1], np.uint32(0), None)
    step = compiled_programs().gradient.lower(*arguments, inference=WITH_VI, depth=engine.depth)
    assert len(pieces) > 1
    assert memory / 20 < step.compile().memory_analysis().temp_size_in_bytes < memory


def test_batches_of_any_length_take_few_shapes():
    packer = Packer(build_layout(NETWORK.structure)[0], NETWORK.n_visible, 2**30)
    random, shapes = np.random.default_rng(0), set()
    for density in np.linspace(0.05, 0.9, 300):  # Ever longer, which is the worst order.
        ((_, piece),) = packer.pack(oracles.as_documents(random.random((128, 60)) < density))
        shapes.add(tuple(array.shape for array in jax.tree.leaves(piece)))
    assert len(shapes) <= 9


def run(engine, network, split, settings):
    steps = corpora.adam_steps(engine, network, split, settings)
    return np.array([float(step.elbo) for step in steps]) / settings.batch_size


def test_training_follows_numbas_curve_with_few_compilations(themed_shards):
    start, settings = (
        build_graph(themed_shards, GraphSettings((6, 2)), 0).network,
        TrainSettings(150, 50),
    )
    before = compiled_programs().gradient._cache_size()
    ours, theirs = (
        run(kind(start.structure), start, themed_shards.train, settings).reshape(-1, 25).mean(1)
        for kind in (JaxEngine, NumbaEngine)
    )
    np.testing.assert_allclose(ours, theirs, atol=0.15)
    assert ours[-1] > ours[0] + 0.3
    assert compiled_programs().gradient._cache_size() - before <= 4


@pytest.mark.parametrize("inference", [Inference(MaxProduct(1)), WITH_VI])
def test_the_whole_step_exports_for_cuda(inference):
    engine = JaxEngine(NETWORK.structure)
    ((n_rows, piece),) = feed(engine, oracles.as_documents(NETWORK.sample(16, seed=0)[0]))
    gradient = partial(programs.gradient, engine.layout, inference=inference, depth=engine.depth)
    learner, shape = jax.tree.flatten(adam.at_rest(NETWORK.parameters))
    update = adam.Update(n_rows, 0.03, True, 1e-6)

    def step(leaves, key, *packed):
        before = jax.tree.unflatten(shape, leaves)
        summed = gradient(before.parameters, type(piece)(*packed), key, None).parameters
        return jax.tree.leaves(adam.ascend(update, before, summed, np.int32(0), None, None))

    exported = jax.export.export(jax.jit(step), platforms=["cuda"])(learner, np.uint32(0), *piece)
    assert exported.platforms == ("cuda",)
    assert [out.shape for out in exported.out_avals] == [leaf.shape for leaf in learner]
    assert "callback" not in exported.mlir_module()


def test_a_search_runs_on_jax_alone_and_reuses_its_programs(themed_shards, monkeypatch):
    crude = GraphSettings((6, 2), "linkage", start="paper")  # So that the edges go on changing.
    start, rounds = build_graph(themed_shards, crude, 0).network, corpora.Rounds()
    settings = TrainSettings(0, 0, search=SearchSettings(rounds=8, tolerance=0))
    expected = corpora.Rounds()
    fit(
        themed_shards.train, start, settings, 0, engines.EngineChoice("numba"), callbacks=[expected]
    )
    monkeypatch.delattr(NumbaEngine, "infer")
    before = compiled_programs().posterior._cache_size()
    fit(themed_shards.train, start, settings, 0, engines.EngineChoice("jax"), callbacks=[rounds])
    assert len({state.network.structure.n_edges for state in rounds.states}) > 2
    n_programs = compiled_programs().posterior._cache_size() - before
    assert n_programs <= 2 * 2  # Two shapes, each with VI for the validation rows and without.
    assert rounds.states[-1].elbos[-1] == pytest.approx(expected.states[-1].elbos[-1], abs=0.1)


def test_compilations_are_kept_on_disk(tmp_path):
    script = (
        "import noisyor, tests.oracles as o; n = o.random_tree(0);"
        "noisyor.map_states(n, o.some_rows(n), engine='jax')"
    )
    variables = {"XDG_CACHE_HOME": str(tmp_path), "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
    variables |= {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    subprocess.run([sys.executable, "-c", script], env=os.environ | variables, check=True)
    assert list((tmp_path / "noisyor/jax").glob("jit_posterior*"))


@pytest.mark.parametrize(
    ("card", "hidden", "warns"), [(True, False, True), (True, True, False), (False, False, False)]
)
def test_auto_warns_of_a_card_that_jax_cannot_use(monkeypatch, card, hidden, warns):
    monkeypatch.setattr(jax, "default_backend", lambda: "cpu")
    monkeypatch.setattr(engines, "_has_nvidia_card", lambda: card)
    monkeypatch.setattr(engines, "why_no_card", lambda: "CuPy is not installed")
    monkeypatch.delenv("JAX_PLATFORMS", raising=False)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "" if hidden else "0")
    progress = corpora.Listener()
    assert isinstance(engines.EngineChoice("auto").make(NETWORK.structure, progress), NumbaEngine)
    assert ["cuda12 or cuda13" in message for message in progress.warnings] == [True] * warns


@pytest.mark.gpu
def test_auto_takes_the_gpu():
    assert engines._has_nvidia_card()
    assert (
        jax.devices()[0].device_kind
        in engines.EngineChoice("auto").make(NETWORK.structure).description
    )


@pytest.mark.gpu
def test_training_on_a_gpu_repeats_exactly_and_reads_nothing_back():
    network = oracles.layered_network(0, (1500, 500, 100), 5)
    corpus = corpora.held(network.sample(1000, seed=0)[0])
    settings, results = TrainSettings(40, 20, max_product=MaxProduct(1)), []
    for _ in range(2):
        engine, first = JaxEngine(network.structure), network.parameters.astype(np.float32)
        with jax.transfer_guard_device_to_host("disallow"):
            for step in corpora.adam_steps(engine, network, corpus, settings):
                last = step.state.moments.parameters
        assert last.device.platform == "gpu"
        assert (np.asarray(last) != np.asarray(first)).any()
        results.append(np.asarray(last))
    np.testing.assert_array_equal(*results)


@pytest.mark.gpu
def test_a_gpu_step_runs_its_loops_without_the_host(tmp_path):
    engine = JaxEngine(NETWORK.structure)
    batch = feed(engine, oracles.as_documents(NETWORK.sample(64, seed=0)[0]))
    step = partial(engine.gradient, jax.numpy.asarray(NETWORK.parameters), batch, WITH_VI)
    for _ in range(3):
        jax.block_until_ready(step())
    with jax.profiler.trace(tmp_path):
        jax.block_until_ready(step())
    trace = jax.profiler.ProfileData.from_file(str(next(tmp_path.rglob("*.xplane.pb"))))
    names = [event.name for plane in trace.planes for line in plane.lines for event in line.events]
    assert any("fusion" in name for name in names)
    assert not any("MemcpyD2H" in name for name in names)
