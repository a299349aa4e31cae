"""The CUDA engine, beside brute force and Numba. It runs on a card where there is one."""

import sys
from dataclasses import replace
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.special import logsumexp

import noisyor
from noisyor import InputError, Network
from noisyor.cli.demo import write_paragraphs
from noisyor.inference import engines
from noisyor.inference.cuda_engine import check, device, discovery
from noisyor.inference.cuda_engine.engine import CudaEngine
from noisyor.inference.engines import EngineChoice
from noisyor.inference.interface import Inference, MaxProduct, Variational
from noisyor.network.documents import Documents
from noisyor.network.structure import Structure
from tests import commands, corpora, oracles

pytestmark = pytest.mark.usefixtures("cuda_device")

WITH_VI = Inference(variational=Variational())
LOOPY = oracles.layered_network(0)
networks = st.builds(
    oracles.random_network,
    seed=st.integers(0, 2**32),
    n_visible=st.integers(1, 6),
    n_hidden=st.integers(1, 8),
    density=st.sampled_from([0.15, 0.4, 0.9]),
    tied=st.booleans(),
)


def engine_for(network):
    engine = EngineChoice("cuda", 1).make(network.structure)
    assert isinstance(engine, CudaEngine)
    return engine


def infer(network, rows, inference):
    return oracles.infer(engine_for(network), network.parameters, rows, inference)


@given(networks)
def test_answers_are_exact_local_optima_under_the_likelihood(network):
    rows = oracles.some_rows(network)
    answer = infer(
        network, oracles.as_documents(rows), Inference(MaxProduct(prune=False), Variational())
    )
    for row, state, joint, _, bound in zip(rows, *answer, strict=True):
        states, joints = oracles.joint_table(network, row)
        distance = (states != state).sum(axis=1)
        assert joint == pytest.approx(joints[distance == 0][0], abs=1e-3)
        assert joints[distance == 1].max() < joint + 2e-3
        assert joint - 0.1 < bound < logsumexp(joints) + 1e-3


def test_it_finds_the_best_state_about_as_often_as_numba():
    hits = {"cuda": 0, "numba": 0}
    for seed in range(150):
        network = oracles.random_network(seed, 6, 7, 0.4)
        rows = oracles.some_rows(network, 8, seed)
        best = [oracles.joint_table(network, row)[1].max() for row in rows]
        for name in hits:
            engine = EngineChoice(name, 1).make(network.structure)
            found = engine.infer(network.parameters, oracles.as_documents(rows), Inference())
            hits[name] += np.isclose(found.log_joint, best, atol=2e-3).sum()
    assert hits["cuda"] > 0.98 * hits["numba"] > 900


@pytest.mark.parametrize("inference", [Inference(), WITH_VI])
@pytest.mark.parametrize("power", [0, 0.5, 1])
def test_unobserved_leaves_and_exposures_get_numbas_answers(inference, power):
    random = np.random.default_rng(0)
    gaps = random.random((200, 60)) < 0.3
    words = (LOOPY.sample(200, 0)[0].toarray() > 0) & ~gaps
    rows = Documents.from_matrix(sparse.csr_array(words), sparse.csr_array(gaps))
    rows = replace(rows, exposures=random.choice([0.3, 1, 2], 200), power=power)
    ours, theirs = engine_for(LOOPY), EngineChoice("numba").make(LOOPY.structure)
    states = oracles.infer(theirs, LOOPY.parameters, rows, Inference()).states
    found, expected = (
        engine.gradient(LOOPY.parameters, next(engine.feed(iter([rows]))), inference, 0, states)
        for engine in (ours, theirs)
    )
    assert found.elbo == pytest.approx(expected.elbo, abs=0.05)
    np.testing.assert_allclose(found.parameters, expected.parameters, rtol=0.01, atol=0.2)


def wide_network(widths, n_parents, weight):
    random, firsts = np.random.default_rng(0), np.cumsum([0, *widths])
    parents, children = [], []
    for level, width in enumerate(widths[1:]):
        below, count = np.arange(firsts[level], firsts[level + 1]), min(n_parents, width)
        offsets = random.integers(width, size=(len(below), 1)) + np.arange(count)
        parents += [firsts[level + 1] + offsets.ravel() % width]
        children += [below.repeat(count)]
    structure = Structure.build(widths[0], widths[1:], *map(np.concatenate, (parents, children)))
    weights = np.minimum(random.exponential(weight, structure.n_edges), 50)
    return Network(structure, np.r_[weights, np.full(structure.n_nodes, 1e-3)])


@pytest.mark.parametrize(
    ("widths", "n_parents", "weight"),
    [
        ((10_000, 3332, 1110, 370, 123), 70, 0.02),
        ((10_000, 4, 2), 4, 1000),
        ((10_000, 30_000), 3, 1),
    ],
    ids=["a million edges", "weights of 50", "more topics than shared memory holds"],
)
def test_wide_networks_and_long_rows_overflow_nothing(widths, n_parents, weight):
    network = wide_network(widths, n_parents, weight)
    matrix = sparse.csr_array(np.random.default_rng(1).random((3, 10_000)) < [[0.003], [0.02], [1]])
    rows = Documents.from_matrix(matrix)
    found = infer(network, rows, Inference(variational=Variational(rounds=2)))
    exact = noisyor.log_joint(network, matrix, found.states)
    np.testing.assert_allclose(found.log_joint, exact, rtol=1e-5, atol=0.2)
    theirs = (
        EngineChoice("numba").make(network.structure).infer(network.parameters, rows, Inference())
    )
    assert (found.log_joint > 1.02 * theirs.log_joint - 0.2).all()
    assert (found.bound < 0.2).all()


def test_what_is_past_a_limit_is_refused_or_goes_to_another_engine():
    rows, progress = oracles.as_documents(oracles.some_rows(LOOPY)), mock.Mock()
    with pytest.raises(InputError, match="exposures from"):
        infer(LOOPY, replace(rows, exposures=np.full(6, 1e9)), Inference())
    causes = {
        "visible nodes that have children": Structure.build(2, [1], [0, 2], [1, 0]),
        "needs a hidden node": Structure.build(2, [], [0], [1]),
    }
    for cause, structure in causes.items():
        assert not isinstance(EngineChoice("cuda").make(structure, progress), CudaEngine)
        assert cause in progress.note.call_args[0][0]
        with pytest.raises(InputError, match=cause):
            engine_for(LOOPY).rewired(structure)


@pytest.fixture
def unchecked():
    engines._cuda_fault.cache_clear()
    yield
    engines._cuda_fault.cache_clear()


def test_auto_takes_kernels_that_pass_its_check(unchecked):
    progress = mock.Mock()
    assert isinstance(EngineChoice("auto").make(LOOPY.structure, progress), CudaEngine)
    assert not progress.mock_calls


@pytest.mark.parametrize(
    ("kernel", "answer"),
    [
        ("collect_gradient", "gradients"),
        ("meet_rows", "meetings"),
        ("derive_rows", "derived states"),
    ],
)
def test_the_check_names_a_wrong_answer(monkeypatch, kernel, answer):
    real = device.Device.launch

    def launch(self, name, grid, **job):
        if name == kernel == "derive_rows":
            job["thresholds"] = self.upload(np.full(8, 99), np.int32)
        if name != kernel or name == "derive_rows":
            real(self, name, grid, **job)

    monkeypatch.setattr(device.Device, "launch", launch)
    assert check.find_disagreement(discovery.open_device(1)) == answer


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("os.abort()", "signal 6"),
        ("raise OSError('No binary\\nfor it')", "OSError: No binary for it"),
    ],
)
def test_auto_warns_and_takes_jax_if_they_fail_it(unchecked, monkeypatch, tmp_path, fault, words):
    (tmp_path / "sitecustomize.py").write_text(
        "import os\nfrom noisyor.inference.cuda_engine.device import Device\n"
        f"def launch(*_, **job):\n    {fault}\nDevice.launch = launch\n"
    )
    monkeypatch.syspath_prepend(tmp_path)  # The check's process looks where this one does.
    monkeypatch.setattr(engines, "takes_gpu", lambda name: True)
    progress = mock.Mock()
    assert EngineChoice("auto").make(LOOPY.structure, progress).description.startswith("jax")
    assert "failed its check" in progress.warn.call_args[0][0]
    assert words in progress.warn.call_args[0][0]


def test_with_no_cupy_the_command_names_the_extra(monkeypatch, themed_run, themed_file, tmp_path):
    monkeypatch.delenv("NOISYOR_CUDA_HOST", raising=False)
    monkeypatch.setitem(sys.modules, "cupy", None)
    monkeypatch.setattr(engines, "why_no_card", discovery.why_no_card.__wrapped__)
    arguments = ("transform", themed_run, themed_file, "--out", tmp_path / "t.csv", "--engine=cuda")
    assert "cuda12 or cuda13 extra" in commands.refused(*arguments)


def test_a_whole_run_ends_where_numbas_does_and_never_calls_it(tmp_path):
    text = tmp_path / "paragraphs.txt"
    write_paragraphs(text)
    corpora.write_lines(text, pd.read_csv(text)["text"][::4])
    arguments = (
        "run",
        text,
        "--topics=20,4",
        "--set=text.vocabulary_size=1500",
        *commands.UNTRACKED,
    )
    commands.succeed(*arguments, "--engine=numba", "--out", tmp_path / "numba")
    with mock.patch("noisyor.inference.numba_engine.engine.NumbaEngine.__init__", None):
        log = commands.succeed(*arguments, "--engine=cuda", "--out", tmp_path / "cuda").err
    ours, theirs = (commands.metrics_of(tmp_path / name) for name in ("cuda", "numba"))
    assert "cuda, on" in log
    assert ours["test_elbo"] == pytest.approx(theirs["test_elbo"], abs=0.3)
    assert ours["test_elbo"] > ours["test_independent"] + 3
