"""Workers own their rows, and together learn what one would."""

import sys
from contextlib import ExitStack
from dataclasses import replace
from itertools import islice
from pathlib import Path
from subprocess import PIPE
from types import SimpleNamespace

import numpy as np
import pyarrow.parquet as pq
import pytest
from scipy import sparse

from noisyor.inference.engines import EngineChoice
from noisyor.inference.interface import MaxProduct
from noisyor.network.exposure import Exposure
from noisyor.network.files import network_parts
from noisyor.preprocessing.graph.build import GraphSettings, build_graph
from noisyor.preprocessing.shards import Shards
from noisyor.threads import Threads
from noisyor.training.batches import batches
from noisyor.training.callbacks import Callback
from noisyor.training.fit import fit
from noisyor.training.jax_group import JaxGroup
from noisyor.training.ownership import OwnedShards
from noisyor.training.process_group import ALONE
from noisyor.training.search.settings import Freedom
from noisyor.training.settings import DEFAULT_TRAINING, TrainSettings
from noisyor.training.steps import gathered
from tests import commands, corpora, oracles


def shares(n_rows, shard_rows, workers, size, first_step, count):
    """The ids in each step's share, by rank."""
    corpus = corpora.held(sparse.csr_array((n_rows, 2)), shard_rows)
    owners = (OwnedShards(corpus, SimpleNamespace(rank=r, size=workers)) for r in range(workers))
    return [[b.ids for b in islice(batches(own, size, 5, first_step), count)] for own in owners]


@pytest.mark.parametrize("size", [7, 1000, 2500, 99_999])
@pytest.mark.parametrize("workers", [2, 3, 7])
def test_the_shares_make_up_the_batch_of_one_worker(size, workers):
    (whole,), parts = shares(7001, 3000, 1, size, 0, 13), shares(7001, 3000, workers, size, 4, 9)
    for batch, own in zip(whole[4:], zip(*parts, strict=True), strict=True):
        assert sorted(np.concatenate(own)) == sorted(batch)
    seen = [set(np.concatenate(own)) for own in parts]
    assert sum(map(len, seen)) == len(set().union(*seen))


def test_a_batch_is_shared_about_evenly():
    sizes = np.array([list(map(len, own)) for own in shares(100_000, 32_768, 8, 4096, 0, 20)])
    assert sizes.max() < 1.2 * 4096 / 8


def test_large_batches_still_meet_every_row_once_an_epoch():
    epochs = np.reshape(shares(12_288, 5000, 1, 4096, 0, 6), (2, -1))
    assert sorted(epochs[0]) == sorted(epochs[1]) == list(range(12_288))


def test_a_worker_reads_only_its_own_stripes_and_only_once(tmp_path, monkeypatch):
    rows = np.random.default_rng(0).random((4000, 9)) < 0.3
    split, groups, real = corpora.split_of(rows, tmp_path, 2048), [], pq.ParquetFile.read_row_groups

    def recorded(file, wanted, **options):
        groups.append(wanted)
        return real(file, wanted, **options)

    monkeypatch.setattr(pq.ParquetFile, "read_row_groups", recorded)
    own = OwnedShards(split, SimpleNamespace(rank=1, size=4))
    for index in (0, 1, 0):
        found = own.read(index)
        np.testing.assert_array_equal(found.ids, 2048 * index + own.positions(index))
        np.testing.assert_array_equal(found.to_matrix(9).toarray(), rows[found.ids])
    assert groups == [[1, 5], [0, 4]]


def test_a_containers_quota_limits_the_threads(monkeypatch):
    for name in ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("joblib.externals.loky.backend.context._cpu_count_cgroup", lambda _: 1)
    assert Threads().count == 1


class _MomentsOfStep7(Callback):
    moments = ()

    def needs_moments(self, step):
        return step.state.step == 7

    def after_step(self, state, step):
        if self.needs_moments(step):
            self.moments = np.array(state.adam.moments)


def learned(folder, group):
    """Whole default fits on Numba and on CUDA's kernels, and Adam's first gradient on JAX."""
    shards = Shards.open(folder)
    start = build_graph(shards, GraphSettings((6, 2)), 0).network
    noisy = replace(DEFAULT_TRAINING, max_product=MaxProduct(1.0))
    found = {}
    for name in ("numba", "cuda"):
        engine, kept = EngineChoice(name, 1 + group.rank), _MomentsOfStep7()
        options = {"group": group, "callbacks": () if group.rank else [kept]}
        found[name] = fit(shards.train, start, noisy, 0, engine, **options).parameters
        found[f"{name}'s moments"] = kept.moments
    engine, settings = EngineChoice("jax").make(start.structure), TrainSettings(1, 0, 101)
    (step,) = corpora.adam_steps(engine, start, shards.train, settings, group=group)
    return {**found, "jax": np.r_[gathered(step.state, group).moments.first, step.elbo / 101]}


@pytest.mark.parametrize("size", [pytest.param(2, marks=pytest.mark.slow), 4])
def test_workers_learn_what_one_would(tmp_path, themed_shards, cuda_device, size):
    """Of four, one has no rows of the first shard, and another none at all."""
    folder, port = themed_shards.train.paths[0].parents[1], commands.free_port()
    alone = learned(folder, ALONE)
    with ExitStack() as stack:
        command = [
            sys.executable,
            "-m",
            __name__,
            folder,
            tmp_path,
            port,
            size,
        ]
        options = {"variables": {"JAX_PLATFORMS": "cpu"}, "stderr": PIPE}
        ranks = [
            stack.enter_context(commands.started([*command, r], **options)) for r in range(size)
        ]
        for process in ranks:
            commands.finish(process)
    for rank in range(size):
        with np.load(tmp_path / f"{rank}.npz") as found:
            np.testing.assert_array_equal(found["numba"], alone["numba"])
            np.testing.assert_array_equal(found["cuda"], alone["cuda"])
            for name in () if rank else ("numba's moments", "cuda's moments"):
                np.testing.assert_array_equal(found[name], alone[name])
                assert found[name].any(axis=1).tolist() == [True] * 3
            np.testing.assert_allclose(found["jax"], alone["jax"], rtol=1e-4, atol=1e-7)
    assert np.abs(alone["jax"][:-1]).mean() > 1e-4


def learned_freely(group):
    """From texts of many lengths, with a growing first layer and an outline."""
    true = replace(
        oracles.layered_network(2, (200, 24)), exposure=Exposure.fitted(np.arange(80), 0.8)
    )
    start = oracles.layered_network(3, (200, 4))
    rows, freedom = corpora.held(true.sample(3000, 0)[0]), Freedom(widths=True, is_text=True)
    found = fit(
        rows, start, DEFAULT_TRAINING, 0, EngineChoice("numba", 1), freedom=freedom, group=group
    )
    return network_parts(found)[0] | {"levels": found.exposure.levels}


def test_ranks_on_different_processors_hold_the_same_network(tmp_path):
    """The second has another BLAS kernel, and NumPy's logarithms without their vector code."""
    port, features = commands.free_port(), np.show_config("dicts")["SIMD Extensions"]["found"]
    older = {"OPENBLAS_CORETYPE": "Nehalem", "NPY_DISABLE_CPU_FEATURES": " ".join(features)}
    with ExitStack() as stack:
        command = [sys.executable, "-m", __name__, "", tmp_path, port, 2]
        ranks = [
            commands.started([*command, rank], {"JAX_PLATFORMS": "cpu"} | own, stderr=PIPE)
            for rank, own in enumerate([{}, older])
        ]
        for process in list(map(stack.enter_context, ranks)):
            commands.finish(process)
    first, second = (dict(np.load(tmp_path / f"{rank}.npz")) for rank in range(2))
    np.testing.assert_equal(first, second)
    assert ((first["outline"] >= 0).sum() > 4, len(first["levels"]) > 1) == (True, True)


if __name__ == "__main__":
    folder, out, port, size, rank = sys.argv[1:]
    group = JaxGroup(f"127.0.0.1:{port}", "127.0.0.1", int(rank), int(size))
    assert group.gather_texts(f"é{rank}") == [f"é{each}" for each in range(int(size))]
    np.savez(
        Path(out) / f"{rank}.npz",
        **(learned(Path(folder), group) if folder else learned_freely(group)),
    )
    group.leave()
