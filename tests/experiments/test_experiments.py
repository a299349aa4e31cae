"""A small version of each experiment, and the runner."""

import os
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy import sparse
from scipy.io import savemat

from noisyor import storage
from noisyor.evaluation.recovery import count_recovered, feature_ious
from noisyor.experiments import deconvolution, ovpm, tasks, tiny20
from noisyor.experiments.results import ResultFolder
from tests import commands, corpora
from tests.commands import refused

QUIET = ["--workers", 1, "--no-tracking"]
TINY = ["bmf", "--cases", "n30_r3", "--methods", "pmp"]


def reproduce(tmp_path, name, *flags):
    """Each method's measures, from one seed."""
    where = ["--data", tmp_path, "--out", tmp_path / "out"]
    commands.succeed("reproduce", name, "--seeds", 1, *where, *QUIET, *flags)
    (folder,) = (tmp_path / "out").iterdir()
    assert (folder / "figure.png").read_bytes().startswith(b"\x89PNG")
    return {trial.method: got.measures for trial, got in ResultFolder(folder, 1).outcomes().items()}


def place_of(source, tmp_path):
    (tmp_path / source.path).parent.mkdir(parents=True)
    return tmp_path / source.path


def planted(n_rows, n_features, width, prior):
    """Rows, and the weights of features that each have `width` columns to themselves."""
    random, weights = np.random.default_rng(0), np.repeat(np.eye(n_features), width, axis=1) * 2.3
    drives = (random.random((n_rows, n_features)) < prior) @ weights + 0.005
    return random.exponential(size=drives.shape) < drives, weights


@pytest.mark.parametrize(
    ("method", "case", "shorten", "most"),
    # With no features the error is 25. The paper's method has the looser bound by its nature: with
    # PGMax's schedule, four features end as one blend, and of fourteen a few stay blended.
    [("pmp", "n60_r4", 0.15, 2), ("max-product", "n60_r14", 0.3, 7)],
)
def test_bmf_predicts_new_rows(tmp_path, method, case, shorten, most):
    found = reproduce(tmp_path, "bmf", "--cases", case, "--methods", method, "--shorten", shorten)
    assert found[method]["error"] < most


def test_the_best_factorisation_pulls_blended_features_apart(tmp_path):
    found = reproduce(tmp_path, "bmf", "--cases", "n100_r20", "--methods", "best")
    assert found["best"]["error"] < 0.5


def test_the_best_factorisation_fills_a_rank_near_the_number_of_rows(tmp_path):
    found = reproduce(tmp_path, "bmf", "--cases", "n100_r60", "--methods", "best")
    assert found["best"]["error"] < 5


def test_ovpm_recovers_every_feature(tmp_path):
    for source, table in zip(ovpm.sources("IMG"), planted(1200, 3, 10, 0.3), strict=True):
        np.savetxt(place_of(source, tmp_path), table if table.dtype == bool else np.exp(-table))
    flags = ["--cases", "IMG_K8", "--methods", "max-product,best", "--shorten", 0.2]
    found = reproduce(tmp_path, "ovpm", *flags)
    assert [measures["recovered"] for measures in found.values()] == [3, 3]


def test_a_feature_that_shares_its_cells_is_not_retired(tmp_path):
    """IMG's eighth, whose gain the estimate for rare words puts below nothing."""
    data = Path(os.environ.get("NOISYOR_DATA", ""))
    if not (data / "ovpm").is_dir():
        pytest.skip("NOISYOR_DATA has no ovpm")
    (tmp_path / "ovpm").symlink_to((data / "ovpm").resolve())
    found = reproduce(tmp_path, "ovpm", "--cases", "IMG_K16", "--methods", "best")
    assert found["best"]["recovered"] == 8


def test_deconvolution_recovers_every_feature(tmp_path):
    truth = np.array([[[0, 1, 0], [1, 1, 1], [0, 1, 0]], [[1, 0, 1], [1, 0, 1], [1, 1, 1]]], bool)
    images = deconvolution.plant(truth, (40, 12, 12), np.random.default_rng(0))
    np.savez(place_of(deconvolution.SOURCE, tmp_path), X=images[:, None], W=truth[None])
    flags = ["--methods", "max-product,pmp", "--shorten", 0.3]
    found = reproduce(tmp_path, "deconvolution", *flags)
    assert [measures["iou"] for measures in found.values()] == [1, 1]


def test_tiny20_comes_near_the_true_likelihood(tmp_path):
    rows, weights = planted(800, 20, 5, 0.05)
    savemat(place_of(tiny20.SOURCE, tmp_path), {"documents": sparse.csc_array(rows.T * 1.0)})
    found = reproduce(tmp_path, "tiny20", "--methods", "hybrid,best", "--shorten", 0.2)
    rows = np.random.default_rng(0).permutation(rows)[560:]  # The first seed's test rows.
    # Features share no column, so the likelihood is a product over them.
    blocks, rates = rows.reshape(-1, 20, 5), -np.expm1(-np.array([0.005, weights.max() + 0.005]))
    off, on = (np.where(blocks, rate, 1 - rate).prod(axis=2) for rate in rates)
    independent = np.log(np.where(rows, rows.mean(), 1 - rows.mean())).sum(axis=1).mean()
    true_gain = np.log(0.95 * off + 0.05 * on).sum(axis=1).mean() - independent
    for measures in found.values():
        assert measures["gain"] > 0.85 * true_gain > 5
        assert measures["elbo"] < measures["likelihood"] + 0.05


def test_text_gains_on_independent_words(tmp_path):
    (tmp_path / "imdb").mkdir()
    for seed, (name, count) in enumerate({"train": 400, "test": 100}.items()):
        table = pa.table({"text": corpora.themed(count, seed)})
        pq.write_table(table, tmp_path / "imdb" / f"{name}.parquet")
    found = reproduce(tmp_path, "text", "--cases", "imdb", "--methods", "hybrid,best")
    assert found["best"]["gain"] > 2.5
    assert found["hybrid"]["gain"] > 1
    assert min(found["hybrid"]["max_product_ms"], found["hybrid"]["variational_ms"]) > 0


def test_recovery_counts_a_feature_once_and_takes_the_best_crop():
    truth = np.array([[2.0, 0, 0], [2, 0.5, 0], [0, 0, 2]])
    assert count_recovered(truth, np.array([[2, 0.1, 0], [0, 1.1, 2]])) == 1
    assert count_recovered(truth, truth[::-1] + 0.9) == 3
    wanted = np.array([[[1, 0], [1, 1]], [[1, 1], [0, 0]]], bool)
    assert feature_ious(wanted, np.pad(wanted[:1], [(0, 0), (1, 0), (1, 0)])).tolist() == [1, 0]
    assert feature_ious(wanted[:1], np.ones((1, 3, 3), bool)).tolist() == [0.75]


def test_a_finished_seed_is_not_run_again(tmp_path):
    flags = [*TINY, "--out", tmp_path, *QUIET]
    commands.succeed("reproduce", *flags, "--seeds", 1)
    first = tmp_path / "bmf/trials/n30_r3/pmp/0/manifest.json"
    written = first.stat().st_mtime_ns
    lines = commands.succeed("reproduce", *flags, "--seeds", 3).out.splitlines()
    assert first.stat().st_mtime_ns == written
    errors = [
        got.measures["error"] for got in ResultFolder(tmp_path / "bmf", 1).outcomes().values()
    ]
    rows = {tuple(map(str.strip, line.split("|")[1:5])) for line in lines}
    mean = f"{np.mean(errors):.2f} ± {np.std(errors, ddof=1) / np.sqrt(3):.2f}"
    assert {("n30_r3", "pmp", "3", mean), ("n30_r3", "best", "not run", "")} <= rows
    assert sum("n100_r20" in line for line in lines) == 1  # Only the overview has every case.
    overview = [cell.strip() for cell in lines[-1].split("|")[1:-1]]
    assert overview == ["n30_r3", *["not run"] * 5, f"{mean} (3)", "not run"]


def test_with_a_gpu_here_trials_take_turns_without_ray(tmp_path, monkeypatch):
    monkeypatch.setattr(tasks, "takes_gpu", lambda name: name == "jax")
    monkeypatch.setitem(sys.modules, "noisyor.pipeline.cluster.session", None)
    flags = [*TINY, "--engine", "jax", "--seeds", 2, "--out", tmp_path, "--no-tracking"]
    commands.succeed("reproduce", *flags)
    assert len(ResultFolder(tmp_path / "bmf-jax", 1).outcomes()) == 2


@pytest.mark.slow
def test_seeds_run_on_ray_and_are_nested_in_mlflow(tmp_path, mlflow_server):
    from mlflow import MlflowClient

    flags = [*TINY, "--seeds", 2, "--workers", 2, "--out", tmp_path]
    with commands.spawn(
        "reproduce", *flags, variables={"MLFLOW_TRACKING_URI": mlflow_server}
    ) as run:
        assert "Ray" in commands.finish(run)
    client = MlflowClient(mlflow_server)
    parent = storage.read_json(tmp_path / "bmf/mlflow.json")["run_id"]
    runs = client.search_runs(
        [client.get_run(parent).info.experiment_id], f"tags.mlflow.parentRunId = '{parent}'"
    )
    kept = ResultFolder(tmp_path / "bmf", 1).outcomes()
    logged = {int(each.data.params["seed"]): each.data.metrics for each in runs}
    assert logged == {seed: kept["n30_r3", "pmp", seed].measures for seed in (0, 1)}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["bfm"], "no experiment 'bfm'"),
        (["bmf", "--methods", "vi"], "no method 'vi'"),
        (["bmf", "--cases", "n10_r10"], "no case"),
        (["ovpm", "--cases", "IMG"], "no case"),
        (["bmf", "--seeds", -1], "--seeds"),
        (["bmf", "--shorten", 0], "--shorten"),
        (["bmf", "--data", "nowhere"], "no data folder"),
    ],
)
def test_bad_requests_are_refused(tmp_path, arguments, cause):
    assert cause in commands.refused("reproduce", *arguments, "--out", tmp_path, *QUIET)


def test_other_files_and_damaged_data_are_refused(tmp_path):
    (tmp_path / "bmf").mkdir()
    (tmp_path / "bmf/table.md").write_text("mine")
    assert "something else" in commands.refused("reproduce", *TINY, "--out", tmp_path, *QUIET)
    place_of(tiny20.SOURCE, tmp_path).write_bytes(b"not a matrix")
    flags = ["--data", tmp_path, "--out", tmp_path / "out", *QUIET]
    assert "publisher's format" in commands.refused("reproduce", "tiny20", *flags)


def test_a_table_alone_still_checks_its_cases(tmp_path):
    command = ["reproduce", "bmf", "--seeds", 0, "--out", tmp_path, "--no-tracking"]
    assert "no case 'n100'" in refused(*command, "--cases", "n100")
