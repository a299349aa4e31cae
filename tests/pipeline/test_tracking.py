"""MLflow: a local database, and a real server that comes and goes."""

import re
import tempfile
from contextlib import ExitStack
from pathlib import Path

import mlflow
import pytest
from playwright.sync_api import expect

import noisyor
from noisyor import paths
from noisyor.topics.model import load
from tests import commands, corpora, servers
from tests.browsers import OTHER_HOST
from tests.commands import SHORT, metrics_of, sets, spawn, succeed
from tests.servers import only_run, steps_of

LONG = sets(
    train__max_product_steps=4000, train__variational_steps=300, checkpoints__every_steps=100
)


def test_with_no_server_a_database_appears_in_the_working_folder(tmp_path, themed_file):
    with spawn("run", themed_file, "--out", "first", *SHORT, cwd=tmp_path) as process:
        assert "Warning" not in commands.finish(process)
    run = only_run(mlflow.MlflowClient(f"sqlite:///{tmp_path}/mlflow.db"), "first")
    assert run.data.metrics["test_elbo"] == metrics_of(tmp_path / "first")["test_elbo"]


@pytest.fixture
def client(monkeypatch, mlflow_server):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", mlflow_server)
    return mlflow.MlflowClient(mlflow_server)


def test_the_server_gets_settings_curves_timings_words_and_model(tmp_path, themed_file, client):
    out, long_list = tmp_path / "whole", [f"word{number}" for number in range(2000)]
    succeed("run", themed_file, "--out", out, *SHORT, *sets(text__stop_words=long_list))
    run, metrics = only_run(client, "whole"), metrics_of(out)
    assert run.info.status == "FINISHED"
    assert run.data.params["train.max_product_steps"] == "60"
    for name in ("train_elbo", "update_seconds", "documents_per_second"):
        assert steps_of(client, run, name) == list(range(1, 81))
    assert steps_of(client, run, "test_sample_elbo") == list(range(8, 81, 8))
    assert run.data.metrics["test_elbo_vi"] == metrics["test_elbo_vi"]
    assert {name for name in run.data.metrics if "search" in name and "elbo" in name} == {
        "search_train_elbo"  # So few documents leave none for validation.
    }
    assert all(run.data.metrics[f"seconds_{k}"] == v for k, v in metrics["seconds"].items())
    costs = metrics["training"]
    assert costs.items() <= run.data.metrics.items()
    for phase in ("search", "max_product", "variational"):
        kernels, host = (costs[f"{phase}_{part}_seconds"] for part in ("kernel", "host"))
        assert min(kernels, host) > costs[f"{phase}_waiting_seconds"] == 0
        rate = costs[f"{phase}_documents_read"] / (kernels + host)
        assert costs[f"{phase}_documents_per_second"] == pytest.approx(rate)
    assert costs["max_product_documents_read"] == 3 * costs["variational_documents_read"]
    assert costs["busiest_rank_cpu_seconds"] > costs["rank_0_bytes_sent"] == 0
    client.download_artifacts(run.info.run_id, "", str(tmp_path))
    assert "word1999" in (tmp_path / "config.yaml").read_text()
    words = noisyor.load(tmp_path / "model").top_words()[0]
    assert " ".join(words) in (tmp_path / "topics.txt").read_text()


def test_the_logged_report_quotes_documents_only_when_asked(tmp_path, client):
    texts = [f"{text} secret{row}" for row, text in enumerate(corpora.themed(200))]
    source, out = corpora.write_lines(tmp_path / "a.txt", texts), tmp_path / "private"

    def logged():
        run, copy = only_run(client, "private"), Path(tempfile.mkdtemp(dir=tmp_path))
        assert run.info.status == "FINISHED"
        client.download_artifacts(run.info.run_id, "", str(copy))
        files = corpora.files_of(copy)
        quoting = [str(path) for path, content in files.items() if re.search(rb"secret\d", content)]
        return files[Path("report.html")].decode(), quoting

    succeed("run", source, "--out", out, *SHORT)
    assert logged()[1] == []
    (copy,) = tmp_path.glob("tmp*/model")
    assert (bool(load(out).encoder.seen), load(copy).encoder.seen) == (True, "")
    (out / "model/names.csv").write_text("topic,name\n0,Renamed topic\n")
    succeed("report", "--out", out)
    assert "Renamed topic" in logged()[0]
    succeed("report", "--out", out, *sets(report__log_examples=True))
    assert logged() == ((out / "report.html").read_text(), ["report.html"])
    succeed("report", "--out", out, *sets(report__examples=False))
    assert logged()[1] == []


def test_the_servers_own_page_shows_the_report_under_another_host_name(
    tmp_path, themed_file, client, browser
):
    name = f"shown-{browser.browser_type.name}"
    succeed("run", themed_file, "--out", tmp_path / name, *SHORT, "--topics", "4,2")
    info, page = (
        only_run(client, name).info,
        browser.new_page(viewport={"width": 1440, "height": 900}),
    )
    home = (
        f"{client.tracking_uri.replace('127.0.0.1', OTHER_HOST)}/#/experiments/{info.experiment_id}"
    )
    page.goto(f"{home}/runs")
    expect(page.get_by_text(name)).to_be_visible(timeout=90_000)  # The list comes by a POST.
    page.goto(f"{home}/runs/{info.run_id}/artifacts/report.html")
    report = page.frame_locator("iframe")
    expect(report.locator("#title")).to_have_text(f"Topics of {name}", timeout=90_000)
    report.locator("#search").fill("oboe")
    report.locator("#search").press("Enter")
    model = noisyor.load(tmp_path / name)
    expect(report.locator("#name")).to_have_text(model.topic_names_[model.find_topics("oboe")[0]])
    expect(report.locator("#name")).to_be_in_viewport()
    expect(report.locator("#examples")).to_contain_text("report.html in the run")
    page.evaluate("history.back()")  # It returns to the results, and stays in MLflow's page.
    expect(report.locator("#results")).to_be_visible()


def test_more_steps_go_into_the_same_run(tmp_path, themed_file, client):
    command = ["run", themed_file, "--out", tmp_path / "longer", *SHORT]
    succeed(*command)
    assert "Warning" not in succeed(*command, *sets(train__variational_steps=40)).err
    run = only_run(client, "longer")
    assert steps_of(client, run) == list(range(1, 101))
    assert (run.info.status, run.data.tags["noisyor.steps"]) == ("FINISHED", "100")
    assert run.data.metrics["test_elbo"] == metrics_of(tmp_path / "longer")["test_elbo"]
    out = tmp_path / "longer"
    succeed("edit", out, "--out", out / "model", "--overwrite", "--remove", 0)
    succeed("evaluate", "--out", out)
    logged = only_run(client, "longer").data.metrics["test_elbo"]
    assert logged == metrics_of(out)["test_elbo"] < run.data.metrics["test_elbo"]


@pytest.mark.slow
def test_artifacts_go_to_s3_and_its_failure_costs_no_metric(tmp_path, themed_file, client, bucket):
    for name, place in [("stored", bucket), ("lost", "s3://no-such-bucket/a")]:
        client.create_experiment(name, place)
        command = ["run", themed_file, "--out", tmp_path / name, *sets(tracking__experiment=name)]
        for _ in range(2):
            assert ("Warning" in succeed(*command, *SHORT).err) == (name == "lost")
        run = only_run(client, name, name)
        assert (run.info.status, "test_elbo" in run.data.metrics) == ("FINISHED", True)
    stored = only_run(client, "stored", "stored").info.run_id
    assert (paths.as_path(bucket) / stored / "artifacts/report.html").is_file()


def test_a_deleted_experiment_is_named_with_its_remedy(tmp_path, themed_file, client):
    client.delete_experiment(gone := client.create_experiment("gone"))
    command = [
        "run",
        themed_file,
        "--out",
        tmp_path / "a",
        *SHORT,
        *sets(tracking__experiment="gone"),
    ]
    assert f"mlflow experiments restore -x {gone}" in succeed(*command).err
    client.restore_experiment(gone)
    succeed(*command)
    assert "test_elbo" in only_run(client, "a", "gone").data.metrics


@pytest.mark.slow
def test_a_resumed_run_continues_the_same_mlflow_run(tmp_path, themed_file, client):
    command = ["run", themed_file, "--out", tmp_path / "resumed", *LONG]
    with spawn(*command) as process:
        commands.wait_until(lambda: commands.has_checkpoint(tmp_path / "resumed"), process)
    assert "Resuming" in succeed(*command).err
    run = only_run(client, "resumed")
    steps = steps_of(client, run)
    assert (run.info.status, steps[0], steps[-1]) == ("FINISHED", 21, 4300)
    assert len(set(steps)) == len(steps)


@pytest.mark.slow
def test_a_server_that_dies_costs_a_warning_and_gets_the_results_later(
    tmp_path, themed_file, monkeypatch
):
    out, port = tmp_path / "outage", commands.free_port()
    command = ["run", themed_file, "--out", out, *LONG]
    with ExitStack() as server:
        uri = server.enter_context(servers.mlflow_server(tmp_path, port))
        monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
        with spawn(*command) as process:
            commands.wait_until(lambda: commands.has_checkpoint(out), process)
            server.close()
            assert commands.finish(process).count("Logging to MLflow failed") == 1
    with servers.mlflow_server(tmp_path, port):
        client = mlflow.MlflowClient(uri)
        assert "test_elbo" not in only_run(client, "outage").data.metrics
        succeed(*command)
        run = only_run(client, "outage")
        assert run.data.metrics["test_elbo"] == metrics_of(out)["test_elbo"]
        assert steps_of(client, run)[-1] == 4300
