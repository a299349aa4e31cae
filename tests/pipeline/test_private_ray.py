"""`--workers` and `--seeds` on one machine."""

import os
import statistics
import time
from contextlib import suppress

import mlflow
import numpy as np
import psutil
import pytest

import noisyor
from noisyor.pipeline.cluster import capacity
from noisyor.threads import usable_cores
from noisyor.training.checkpoints import CHECKPOINT, list_checkpoints
from tests import corpora
from tests.commands import SHORT, UNTRACKED, metrics_of, refused, spawn, succeed, weights_of
from tests.servers import only_run

pytestmark = pytest.mark.skipif(usable_cores() < 2, reason="needs two cores")
QUICK = [*SHORT, "--topics", "4,2"]


def watched(*arguments, **variables):
    """Run the command. None of its processes may leave loopback, or outlive it."""
    family, addresses = set(), set()
    with spawn(*arguments, variables=variables) as process:
        parent = psutil.Process(process.pid)
        while process.poll() is None:
            with suppress(psutil.Error):
                family.update([parent, *parent.children(recursive=True)])
            pids = {member.pid for member in family}
            sockets = [each for each in psutil.net_connections() if each.pid in pids]
            addresses.update(end.ip for each in sockets for end in (each.laddr, each.raddr) if end)
            time.sleep(0.5)
        assert process.returncode == 0, process.stderr.read()
        left = psutil.wait_procs(family, 10)[1]
        assert not [each for each in left if each.status() != psutil.STATUS_ZOMBIE]
    assert len(family) > 4
    assert {address.removeprefix("::ffff:") for address in addresses} - {"::1"} == {"127.0.0.1"}


def curve(run):
    history = CHECKPOINT.read(list_checkpoints(run / "checkpoints")[0])["history"]
    return {step: value for name, step, value, _ in history["points"] if name == "train_elbo"}


@pytest.mark.parametrize("corpus", ["themed_file", "ag_news"])
@pytest.mark.slow
def test_two_workers_follow_one(request, tmp_path, corpus):
    source, long = request.getfixturevalue(corpus), tmp_path / ("long" * 40)
    long.mkdir()
    inputs = [source / "train.parquet"] if source.is_dir() else [source, *QUICK]
    command = ["run", *inputs, *UNTRACKED, "--engine", "numba", "--out"]
    watched(*command, tmp_path / "two", "--workers", 2, TMPDIR=str(long))
    succeed(*command, tmp_path / "one")
    one, two = tmp_path / "one", tmp_path / "two"
    assert metrics_of(two)["workers"] == 2
    for part in ("shards/train", "shards/test"):
        assert corpora.files_of(one / part) == corpora.files_of(two / part)
    assert len(steps := curve(one).keys() & curve(two).keys()) >= 80
    assert max(abs(curve(one)[step] - curve(two)[step]) for step in steps) < 0.5
    # Adam moves the logarithms. With other batches, theirs correlate at 0.93 on AG News.
    weights = [np.log(noisyor.load(run).network_.parameters) for run in (one, two)]
    assert np.corrcoef(weights)[0, 1] > 0.98
    assert metrics_of(two)["test_elbo"] == pytest.approx(metrics_of(one)["test_elbo"], abs=0.1)


@pytest.mark.slow
def test_a_sweep_shares_its_shards_and_nests_its_runs(
    tmp_path, themed_file, themed_run, mlflow_server
):
    out = tmp_path / "sweep"
    watched(
        "run",
        themed_file,
        "--out",
        out,
        *QUICK,
        "--seeds",
        "0-2",
        MLFLOW_TRACKING_URI=mlflow_server,
    )
    elbos = [metrics_of(out / f"seeds/{seed}")["test_elbo"] for seed in range(3)]
    assert len(set(elbos)) == 3
    assert list(out.rglob("shards")) == [out / "shards"]
    assert weights_of(out / "seeds/0") == weights_of(themed_run)
    succeed("run", "--config", out / "seeds/2/config.yaml", "--out", tmp_path / "alone", *UNTRACKED)
    assert weights_of(tmp_path / "alone") == weights_of(out / "seeds/2")

    client = mlflow.MlflowClient(mlflow_server)
    parent = only_run(client, "sweep")
    nested = f"tags.mlflow.parentRunId = '{parent.info.run_id}'"
    children = client.search_runs([parent.info.experiment_id], nested)
    assert sorted(child.data.metrics["test_elbo"] for child in children) == sorted(elbos)
    assert {run.info.status for run in (parent, *children)} == {"FINISHED"}
    assert parent.data.metrics["test_elbo"] == pytest.approx(statistics.mean(elbos))
    assert parent.data.metrics["test_elbo_stderr"] == pytest.approx(np.std(elbos, ddof=1) / 3**0.5)


@pytest.mark.slow
def test_a_sweep_grows_and_reuses_nothing_stale(tmp_path, themed_file):
    command = ["run", themed_file, "--out", tmp_path, *QUICK, *UNTRACKED, "--workers", 1]
    assert "one seed" in succeed(*command, "--seeds", "4").out
    first = (tmp_path / "seeds/4/metrics.json").read_bytes()
    assert "2 seeds, standard error" in succeed(*command, "--seeds", "4,6").out
    assert (tmp_path / "seeds/4/metrics.json").read_bytes() == first
    assert "holds a sweep" in refused("topics", tmp_path)
    assert "graph.topics" in refused(*command, "--seeds", "4", "--topics", "3")
    assert "--seeds" in refused(*command)
    succeed(*command, "--seeds", "4", "--topics", "3", "--overwrite")
    assert metrics_of(tmp_path / "seeds/4")["layers"] == [3]
    succeed(*command, "--overwrite")
    assert not (tmp_path / "seeds").exists()
    assert "not a sweep" in refused(*command, "--seeds", "4")


def test_an_autoscaler_is_known_by_its_signs(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setitem(os.environ, "KUBERAY_GEN_RAY_START_CMD", "ray start --head --block")
    for content, grows in [("{}", False), ("max_workers: 0", False), ("max_workers: 8", True)]:
        (tmp_path / "ray_bootstrap_config.yaml").write_text(content)
        assert capacity.can_grow() == grows
    (tmp_path / "ray_bootstrap_config.yaml").unlink()
    assert not capacity.can_grow()
    monkeypatch.setenv("KUBERAY_GEN_RAY_START_CMD", "ray start --head --no-monitor")
    assert capacity.can_grow()
