"""A real Ray head, with four CPUs and four GPUs that are not there."""

import json
import os
import re
import shutil
import sys
from contextlib import ExitStack, suppress
from subprocess import PIPE, STDOUT

import mlflow
import numpy as np
import psutil
import pytest

import noisyor
from noisyor.pipeline.cluster.cluster import Cluster
from noisyor.pipeline.config.overrides import resolve
from noisyor.progress import SILENT
from tests import commands, corpora, servers
from tests.commands import SHORT, UNTRACKED, finish, metrics_of, sets, spawn, succeed, wait_until
from tests.installing import as_wheel, install, lend_kernels
from tests.servers import only_run, steps_of

ON_CPUS = ["--engine", "numba", "--topics", "4,2"]
LONG = sets(
    train__max_product_steps=1700, train__variational_steps=300, checkpoints__every_steps=100
)


@pytest.fixture(scope="module")
def head(s3_variables):
    with servers.ray_head(s3_variables, "--num-cpus=4", "--num-gpus=4") as started:
        yield started


def refusal(head, *arguments, **variables):
    with spawn("run", *arguments, variables=head.variables | variables) as process:
        err = process.communicate(timeout=300)[1]
    assert (process.returncode, "Traceback" in err) == (2, False), err
    return err


def trainers(head):
    found = []
    for process in head.process.children(recursive=True):
        with suppress(psutil.Error):
            if "RayTrainWorker" in " ".join(process.cmdline()):
                found.append(process)
    return found


def submit(head, variables, *arguments, program="noisyor"):
    command = [
        *(servers.BIN / "ray", "job", "submit", "--address", head.dashboard),
        *("--runtime-env-json", json.dumps({"env_vars": variables}), "--", program, *arguments),
    ]
    own = {name: value for name, value in head.variables.items() if name != "RAY_ADDRESS"}
    with commands.started(command, own, stdout=PIPE, stderr=STDOUT) as process:
        log = process.communicate(timeout=600)[0]
    assert (process.returncode, "Warning" in log) == (0, False), log
    return log


def test_a_job_from_the_wheel_goes_from_tfds_to_mlflow_with_the_bits_of_one_worker(
    tmp_path, head, tfds_folder, mlflow_server, bucket
):
    job = ["run", "tfds:ag_news_subset", *ON_CPUS, *SHORT, *sets(data__tfds__data_dir=tfds_folder)]
    name = "nightly"
    team = sets(tracking__experiment="team", tracking__run_name=name, tracking__tags__by="ci")
    uri = mlflow_server.replace("://", "://me:hunter2@")
    site, program = (
        install(as_wheel(tmp_path / "dist"), tmp_path / "venv"),
        tmp_path / "venv/bin/noisyor",
    )
    lend_kernels(site)
    # The job, its tasks and its workers then all import that, and not the checkout.
    variables = {"MLFLOW_TRACKING_URI": uri, "PYTHONPATH": str(site), "PYTHONDONTWRITEBYTECODE": ""}
    shutil.rmtree(bytecode := site / "noisyor/training/__pycache__", ignore_errors=True)
    log = submit(head, variables, *job, *team, "--workers", 2, "--out", bucket, program=program)
    assert any(bytecode.glob("fit.*.pyc"))

    client = mlflow.MlflowClient(mlflow_server)
    run = only_run(client, name, "team")
    succeed(*job, *UNTRACKED, "--out", tmp_path / "laptop")
    laptop, metrics, tags = metrics_of(tmp_path / "laptop"), run.data.metrics, run.data.tags
    assert run.info.status == "FINISHED"
    assert metrics["test_elbo"] == pytest.approx(laptop["test_elbo"], abs=0.01)
    assert metrics["test_elbo"] > metrics["test_independent"] + 2
    assert all(metrics[f"seconds_{stage}"] > 0 for stage in laptop["seconds"])
    assert min(metrics["search_waiting_seconds"], metrics["rank_1_bytes_sent"]) > 0
    assert metrics["busiest_rank_cpu_seconds"] >= metrics["rank_1_cpu_seconds"] > 0
    assert steps_of(client, run) == steps_of(client, run, "update_seconds") == list(range(1, 81))
    assert (tags["by"], tags["noisyor.data_fingerprint"]) == ("ci", laptop["data_fingerprint"])
    assert (
        tags["noisyor.device.0"] == tags["noisyor.device.1"] == "numba, on 1 CPU thread (127.0.0.1)"
    )
    client.download_artifacts(run.info.run_id, "", str(tmp_path))
    ours, theirs = (noisyor.load(f).network_.parameters for f in (tmp_path, tmp_path / "laptop"))
    np.testing.assert_array_equal(ours, theirs)
    recorded = log + str(run.data) + (tmp_path / "config.yaml").read_text()
    assert "hunter2" not in recorded
    assert "s3-secret" not in recorded


@pytest.mark.slow
def test_a_job_on_jax_infers_nothing_with_numba(tmp_path, head, tfds_folder, mlflow_server):
    ban = "import sys\nsys.modules['noisyor.inference.numba_engine.engine'] = None\n"
    (tmp_path / "sitecustomize.py").write_text(ban)
    variables = {"MLFLOW_TRACKING_URI": mlflow_server, "PYTHONPATH": str(tmp_path)}
    job = ["run", "tfds:ag_news_subset", "--engine", "jax", "--workers", 2]
    where = sets(data__tfds__data_dir=tfds_folder, cluster__gpu=False, tracking__run_name="jax")
    submit(head, variables, *job, *where, "--out", tmp_path / "run")
    metrics = metrics_of(tmp_path / "run")
    assert [device[:3] for device in metrics["devices"]] == ["jax", "jax"]
    assert metrics["test_elbo"] > metrics["test_independent"] + 2
    assert only_run(mlflow.MlflowClient(mlflow_server), "jax").info.status == "FINISHED"
    assert list((tmp_path / "run").rglob("*.html"))


@pytest.fixture(scope="module")
def long_run(tmp_path_factory):
    """A command whose every phase lasts long enough to be cut short, and its weights."""
    folder = tmp_path_factory.mktemp("long")
    source = corpora.write_lines(folder / "a.txt", corpora.themed(30_000) * 10)
    steps = sets(train__max_product_steps=300, train__variational_steps=300)
    command = ["run", source, *ON_CPUS, *UNTRACKED, *steps, *sets(checkpoints__every_steps=50)]
    succeed(*command, "--out", folder / "run")
    return command, commands.weights_of(folder / "run")


@pytest.mark.slow
@pytest.mark.parametrize("victim", ["driver", "worker"])
@pytest.mark.parametrize(
    ("checkpoint", "resumed"),
    [
        ("search-00[4-9]", "Resuming the search"),
        ("step-000000[01]*", "Resuming from step [12]?[05]0 "),
        ("step-000000[34]5*", "Resuming from step [345][05]0 "),
    ],
    ids=["search", "max-product", "VI"],
)
def test_a_kill_in_any_phase_leads_to_the_same_model(
    tmp_path, head, long_run, victim, checkpoint, resumed
):
    command = [*long_run[0], "--out", tmp_path]
    with spawn(*command, "--workers", 2, variables=head.variables) as process:
        wait_until(lambda: any(tmp_path.glob(f"checkpoints/{checkpoint}/manifest.json")), process)
        workers = trainers(head)
        (process if victim == "driver" else workers[-1]).kill()
        if victim == "worker":
            log = finish(process)
    assert len(workers) == 2
    assert not psutil.wait_procs(workers, 60)[1]
    if victim == "driver":  # One worker takes over from two.
        log = succeed(*command).err
    assert re.search(resumed, log), log
    assert commands.weights_of(tmp_path) == long_run[1]


@pytest.mark.slow
def test_a_run_outlives_a_worker_and_the_tracking_server(tmp_path, head, themed_file):
    out, port = tmp_path / "faults", commands.free_port()
    command = ["run", themed_file, "--out", out, *ON_CPUS, *LONG]
    with ExitStack() as stack, ExitStack() as first_server:
        uri = first_server.enter_context(servers.mlflow_server(tmp_path, port))
        variables = head.variables | {"MLFLOW_TRACKING_URI": uri}
        process = stack.enter_context(spawn(*command, "--workers", 2, variables=variables))
        wait_until(lambda: commands.has_checkpoint(out), process)
        first_server.close()
        victim, _ = trainers(head)
        victim.kill()
        stack.enter_context(servers.mlflow_server(tmp_path, port))
        assert "A worker was lost" in finish(process)
        client, metrics = mlflow.MlflowClient(uri), metrics_of(out)
        run = only_run(client, "faults")
        steps = steps_of(client, run)
    assert (run.info.status, run.data.metrics["test_elbo"]) == ("FINISHED", metrics["test_elbo"])
    assert set(range(10, 2001, 10)) <= set(steps)
    assert len(set(steps)) == len(steps)
    assert metrics["workers"] == 2
    assert 100 <= metrics["resumed_from_step"] < 2000


@pytest.mark.slow
def test_four_gpu_workers_each_get_their_own_device(tmp_path, head):
    script = """
import os, sys, ray
from pathlib import Path
from noisyor.pipeline.cluster.trainer import run_on_workers
from noisyor.pipeline.cluster.worker import join_group
from noisyor.pipeline.cluster.tasks import Placement
out = Path(sys.argv[1])
def report():
    group = join_group(Placement(None, on_gpu=True))
    seen = group.gather_texts(os.environ["CUDA_VISIBLE_DEVICES"])
    (out / f"{group.rank}.txt").write_text(" ".join(seen))
    group.leave()
ray.init()
run_on_workers(report, {"CPU": 1, "GPU": 1}, 4, out / "scratch")
"""
    command = [sys.executable, "-c", script, tmp_path]
    with commands.started(command, head.variables, stderr=PIPE) as process:
        finish(process)
    (seen,) = {(tmp_path / f"{rank}.txt").read_text() for rank in range(4)}
    assert sorted(seen.split()) == ["0", "1", "2", "3"]


@pytest.mark.slow
def test_trials_take_a_gpu_unless_their_engine_is_numba(head):
    script = """
from pathlib import Path
from noisyor.experiments.shape import Outcome, Setup, Trial
from noisyor.experiments.tasks import Task, perform_all
from noisyor.progress import SILENT
def count(trial, value, setup):
    import ray
    return Outcome({"gpus": len(ray.get_gpu_ids())})
for engine, wanted in (("jax", 1), ("numba", 0)):
    task = Task(count, Trial("case", "method", 0), None, Setup(None, Path(), engine))
    ((_, outcome),) = perform_all([task], None, SILENT)
    assert outcome.measures["gpus"] == wanted
"""
    with commands.started([sys.executable, "-c", script], head.variables, stderr=PIPE) as process:
        finish(process)


@pytest.mark.slow
def test_a_task_sees_only_the_gpu_that_it_holds_and_no_process_gets_a_second(head):
    script = """
import os, ray
from noisyor.pipeline.cluster.tasks import Placement, RayPool
ray.init()
def look(_):
    return os.getpid(), os.environ.get("CUDA_VISIBLE_DEVICES")
on_cpus, on_gpus = (list(RayPool(Placement(None, g), True, 2).map(look, range(4))) for g in (0, 1))
assert {seen for _, seen in on_cpus} == {""}
assert len({pid for pid, _ in on_gpus}) == 4 and all(len(seen) == 1 for _, seen in on_gpus)
"""
    with commands.started([sys.executable, "-c", script], head.variables, stderr=PIPE) as process:
        finish(process)


@pytest.mark.slow
def test_a_gpu_worker_without_a_gpu_fails_and_is_not_retried(tmp_path, head, themed_file):
    err = refusal(head, themed_file, "--out", tmp_path, *UNTRACKED)
    assert "given a GPU that it cannot use" in err
    assert err.count("Starting 1 worker") == 1


@pytest.mark.slow
def test_more_workers_than_there_can_be_are_refused_with_both_numbers(tmp_path, head, themed_file):
    arguments = [themed_file, "--out", tmp_path, "--workers", 5, *UNTRACKED]
    err = refusal(head, *arguments)
    assert "needs 5 workers of 1 CPU and 1 GPU, and there is room for 4;" in err
    assert "Checking" not in err
    err = refusal(head, *arguments, *sets(cluster__wait_seconds=3))
    assert "Waiting up to 3 seconds for nodes" in err
    assert "room for 4 after 3 seconds" in err


@pytest.mark.slow
def test_a_job_checks_its_tracking_server_first(tmp_path, head, themed_file):
    uri = f"http://me:hunter2@127.0.0.1:{commands.free_port()}"
    err = refusal(head, themed_file, "--out", tmp_path, MLFLOW_TRACKING_URI=uri)
    assert "tracking server does not answer" in err
    assert "hunter2" not in err


@pytest.mark.slow
def test_a_folder_or_an_input_that_a_node_cannot_see_is_found_at_the_start(tmp_path, head):
    source, own = corpora.write_lines(tmp_path / "a.txt", corpora.themed(50)), "/proc/self/cwd"
    for arguments, unseen in [
        ([source, "--out", f"{own}/run"], "cannot see the run folder"),
        ([f"{own}/a.txt", "--out", tmp_path / "run"], "cannot see the input"),
    ]:
        with spawn("prepare", *arguments, variables=head.variables, cwd=tmp_path) as process:
            assert unseen in process.communicate(timeout=300)[1]
            assert process.returncode == 2


@pytest.mark.slow
def test_transforms_tasks_hold_a_gpu_and_write_the_same_file(
    tmp_path, head, themed_run, monkeypatch
):
    """The kernels' host build stands in for the card, and notes which GPU each engine was shown."""
    (tmp_path / "sitecustomize.py").write_text(f"""
import os, sys
def note(event, arguments):
    if event == "ctypes.dlopen" and "noisyor/cuda" in str(arguments[0]):
        with open({str(tmp_path / "shown.txt")!r}, "a") as file:
            print(repr(os.environ.get("CUDA_VISIBLE_DEVICES")), file=file)
sys.addaudithook(note)
""")
    source = corpora.write_lines(tmp_path / "a.txt", corpora.themed(1000) * 100)
    command = ["transform", themed_run, source, "--engine=cuda", "--out"]
    variables = {
        "NOISYOR_CUDA_HOST": "1",
        "PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path]),
    }
    submit(head, variables, *command, tmp_path / "ray.csv", "--workers", 2)
    assert re.fullmatch(r"'\d'\n", (tmp_path / "shown.txt").read_text())
    monkeypatch.setenv("NOISYOR_CUDA_HOST", "1")
    succeed(*command, tmp_path / "here.csv")
    assert (tmp_path / "ray.csv").read_bytes() == (tmp_path / "here.csv").read_bytes()


@pytest.mark.parametrize(("threads", "cpus"), [(None, 6), (2, 2)])
def test_a_gpu_worker_takes_its_share_of_its_nodes_cpus(monkeypatch, threads, cpus):
    sizes = [{"CPU": 2}, {"CPU": 32, "GPU": 4}, {"CPU": 13, "GPU": 2}]
    nodes = [{"Alive": True, "Resources": each} for each in sizes]
    monkeypatch.setattr("ray.nodes", lambda: nodes)
    monkeypatch.setattr("ray.cluster_resources", lambda: {"CPU": 47, "GPU": 6})
    cluster = Cluster(resolve({"workers": 6, "threads": threads}), True, None, SILENT)
    assert (cluster.engine.threads, cluster.engine_pool.width) == (cpus, 6)
