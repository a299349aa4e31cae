"""Workers share a batch, and their gradients add up to one worker's."""

import sys
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from subprocess import PIPE

import numpy as np
import pytest

from noisyor.inference.engines import make_engine
from noisyor.inference.interface import MaxProduct
from noisyor.network.documents import Documents
from noisyor.preprocessing.graph.build import GraphSettings, build_network
from noisyor.preprocessing.shards import Shards
from noisyor.training.batches import batches
from noisyor.training.loop import train
from noisyor.training.settings import TrainSettings
from noisyor.training.step import initial_state
from noisyor.training.team import ALONE, JaxTeam
from tests import commands


class Numbered:
    """Shards of empty rows, which remember being read."""

    def __init__(self, *shard_rows):
        self.shard_rows, self.opened = shard_rows, set()

    def read(self, index):
        self.opened.add(index)
        ids = sum(self.shard_rows[:index]) + np.arange(self.shard_rows[index])
        return Documents(ids, np.zeros(len(ids) + 1, np.int64), np.zeros(0, np.int32))


def ids(count, *arguments):
    return np.array([batch.ids for batch in islice(batches(*arguments), count)])


@pytest.mark.parametrize("size", [7, 1000, 2500, 99_999])
@pytest.mark.parametrize("workers", [2, 3, 7])
def test_the_shares_make_up_the_batch_of_one_worker(size, workers):
    split = Numbered(3000, 3000, 1001)
    shares = [ids(9, split, size, 5, 4, rank, workers) for rank in range(workers)]
    np.testing.assert_array_equal(np.hstack(shares), ids(13, split, size, 5)[4:])
    assert np.ptp([share.shape[1] for share in shares]) <= 1


def test_large_batches_still_meet_every_row_once_an_epoch():
    epochs = ids(6, Numbered(5000, 5000, 2288), 4096, 0).reshape(2, -1)
    assert sorted(epochs[0]) == sorted(epochs[1]) == list(range(12_288))


def test_a_worker_opens_only_its_own_shards():
    split = Numbered(*[2048] * 32)
    ids(8, split, 8192, 0, 0, 3, 8)
    assert len(split.opened) == 4


def first_gradients(folder, team):
    """Adam's first moment after one step is a tenth of the gradient."""
    shards, found = Shards.open(folder), []
    start = build_network(shards, GraphSettings((6, 2)), 0)
    for name in ("numba", "jax"):
        engine = make_engine(name, start.structure, 1)
        for lengths in ((1, 0), (0, 1)):
            settings = TrainSettings(*lengths, batch_size=101, max_product=MaxProduct(1.0))
            state = initial_state(start, settings, 0)
            (step,) = train(engine, start.structure, shards.train, settings, 0, state, team)
            found.append(np.r_[step.state.learner.adam.mu, step.elbo / 101, step.topics_on / 101])
    return np.array(found)


@pytest.mark.slow
def test_two_workers_get_the_first_gradients_of_one(tmp_path, themed_shards):
    folder, port = themed_shards.train.paths[0].parents[1], commands.free_port()
    with ExitStack() as stack:
        command = [sys.executable, "-m", "tests.test_team", folder, tmp_path, port]
        options = {"variables": {"JAX_PLATFORMS": "cpu"}, "stderr": PIPE}
        team = [stack.enter_context(commands.started([*command, r], **options)) for r in range(2)]
        alone = first_gradients(folder, ALONE)
        for process in team:
            commands.finish(process)
    first, second = (np.load(tmp_path / f"{rank}.npy") for rank in range(2))
    np.testing.assert_array_equal(first, second)
    np.testing.assert_allclose(first, alone, rtol=1e-4, atol=1e-7)
    assert np.abs(alone[:, :-2]).mean() > 1e-4


if __name__ == "__main__":
    folder, out, port, rank = sys.argv[1:]
    team = JaxTeam(f"127.0.0.1:{port}", "127.0.0.1", int(rank), 2)
    assert team.gather(f"é{rank}") == ["é0", "é1"]
    np.save(Path(out) / f"{rank}.npy", first_gradients(Path(folder), team))
    team.leave()
