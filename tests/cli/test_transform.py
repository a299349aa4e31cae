"""`noisyor transform`, and the model that MLflow serves."""

import csv
import json
import shutil
import sys
import urllib.error
import urllib.request
from copy import copy

import mlflow
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import noisyor
from noisyor.pipeline.tracking.serving import write_mlflow_model
from tests import commands, corpora, servers
from tests.commands import SHORT, UNTRACKED, refused, succeed

TEXTS = ["harp oboe drum leek bean onion radish", "", "zebra", "bear wolf otter lynx"]


def write_csv(path, rows, **options):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, **options).writerows(rows)
    return path


def read_lines(path):
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def test_three_formats_hold_what_python_gives(tmp_path, themed_run):
    source, model = corpora.write_lines(tmp_path / "a.txt", TEXTS), noisyor.load(themed_run)
    for ending in ("csv", "jsonl", "parquet"):
        err = succeed("transform", themed_run, source, "--out", tmp_path / f"tags.{ending}").err
        assert "2 hold no word of the model's, and 1 tokens" in err
    rows = read_lines(tmp_path / "tags.jsonl")
    assert pq.read_table(tmp_path / "tags.parquet").to_pylist() == rows
    with (tmp_path / "tags.csv").open() as file:
        assert [
            {k: v or None if k == "main_name" else json.loads(v or "null") for k, v in r.items()}
            for r in csv.DictReader(file)
        ] == rows
    assert list(rows[0])[:5] == ["row", "topics", "names", "probabilities", "elbo"]
    assert list(rows[0])[5:] == ["main_topic", "main_name", "main_probability"]
    assert [row["row"] for row in rows] == [0, 1, 2, 3]
    np.testing.assert_allclose([r["elbo"] for r in rows], model.score_samples(TEXTS), atol=1e-3)
    for row, expected in zip(rows, model.transform(TEXTS).toarray(), strict=True):
        assert sorted(row["topics"]) == np.flatnonzero(expected >= 0.5).tolist()
        assert row["probabilities"] == sorted(row["probabilities"], reverse=True)
        assert row["probabilities"] == pytest.approx(expected[row["topics"]], abs=1e-6)
        assert row["names"] == [model.topic_names_[topic] for topic in row["topics"]]
    assert set(rows[3]["names"][0].split(", ")) < corpora.THEMES[0]


def test_the_file_lists_what_a_row_has_and_shows_when_its_main_topic_is_a_guess(dated, tmp_path):
    model, texts = dated[0], [*dated[1][:300], *sorted(set.union(*corpora.THEMES))]
    model.save(tmp_path / "model")
    command = ["transform", tmp_path / "model", corpora.write_lines(tmp_path / "a.txt", texts)]
    succeed(*command, "--out", tmp_path / "a.jsonl")
    succeed(*command, "--out", tmp_path / "b.jsonl", "--threshold", 0.1)
    had, longer = (pd.DataFrame(read_lines(tmp_path / name)) for name in ("a.jsonl", "b.jsonl"))
    chances = copy(model).set_params(threshold=0).transform(texts).toarray()
    for table, least in ((had, 0.5), (longer, 0.1)):
        assert list(map(set, table["topics"])) == [set(np.flatnonzero(c >= least)) for c in chances]
    assert longer["topics"].map(len).sum() > had["topics"].map(len).sum()
    main = model.predict(texts)
    is_known, about = main >= 0, had[["main_topic", "main_name", "main_probability"]]
    pd.testing.assert_frame_equal(about, longer[about.columns])
    assert about[~is_known].isna().all(axis=None)
    assert about["main_name"][is_known].tolist() == [model.topic_names_[t] for t in main[is_known]]
    expected = chances[is_known, main[is_known]]
    np.testing.assert_allclose(about["main_probability"][is_known], expected, atol=1e-3)
    assert expected.min() < 0.5 < expected.max()


def test_a_workbook_has_a_column_for_each_topic_and_no_json(dated, tmp_path):
    model, texts = dated[0].rename_topics({0: "=Mine()"}), dated[1][:80]
    model.save(tmp_path / "model")
    records = [{"text": text, "labels": ["a", "b"], "by": {"who": "me"}} for text in texts]
    source = corpora.write_lines(tmp_path / "a.jsonl", map(json.dumps, records))
    flags = ["--keep", "labels", "--keep", "by", "--out", tmp_path / "a.xlsx"]
    succeed("transform", tmp_path / "model", source, *flags)
    sheet = openpyxl.load_workbook(tmp_path / "a.xlsx").active
    assert sheet.auto_filter.ref == sheet.dimensions
    cells = [cell for row in sheet for cell in row]
    assert not any(cell.data_type == "f" or set("[{") & set(str(cell.value)) for cell in cells)
    table, chances = (
        pd.read_excel(tmp_path / "a.xlsx", engine="openpyxl"),
        model.transform(texts).toarray(),
    )
    headers = [f"{topic}: {name}" for topic, name in enumerate(model.topic_names_)]
    np.testing.assert_allclose(table[headers], np.where(chances >= 0.5, chances, np.nan), atol=1e-6)
    assert table[["labels", "by"]].drop_duplicates().to_numpy().tolist() == [["a; b", "who: me"]]
    for names, own in zip(table["names"].fillna(""), chances >= 0.5, strict=True):
        assert set(names.split("; ")) - {""} == set(np.array(model.topic_names_)[own])


def test_kept_columns_stay_with_their_rows_across_batches(tmp_path, themed_run, monkeypatch):
    monkeypatch.setattr("noisyor.preprocessing.reading.rows._ROWS_AT_ONCE", 7)
    (tmp_path / "in").mkdir()
    for part in range(2):
        rows = [(f"{part}{n:03}", TEXTS[n % 4], "mine") for n in range(20)]
        write_csv(tmp_path / f"in/{part}.csv", [("id", "text", "topics"), *rows], delimiter=";")
    out = tmp_path / "tags.jsonl"
    succeed("transform", themed_run, tmp_path / "in", "--out", out, "--keep=id", "--keep=topics")
    rows = read_lines(out)
    assert [row["id"] for row in rows] == [f"{p}{n:03}" for p in range(2) for n in range(20)]
    assert [row["elbo"] for row in rows] == [row["elbo"] for row in rows[:4]] * 10
    assert {row["input_topics"] for row in rows} == {"mine"}


def test_kept_columns_come_last_and_never_take_a_name_of_ours(tmp_path, themed_run):
    kept = ["id", "main_topic", "novelty", "document"]
    source = write_csv(tmp_path / "a.csv", [(*kept, "text"), (*"abcd", TEXTS[3])])
    flags = ["--novelty", "--split=paragraphs", *(f"--keep={name}" for name in kept)]
    succeed("transform", themed_run, source, "--out", tmp_path / "tags.jsonl", *flags)
    (row,) = read_lines(tmp_path / "tags.jsonl")
    assert list(row)[8:] == [*kept[2:], "id", *(f"input_{name}" for name in kept[1:])]
    assert (row["document"], list(row.values())[-4:]) == (0, list("abcd"))


def test_the_training_columns_are_remembered(tmp_path):
    rows = [(text, "some other words of no use") for text in corpora.themed(200)]
    source = write_csv(tmp_path / "a.csv", [("body", "text"), *rows])
    succeed("run", source, "--text-column", "body", "--out", tmp_path / "run", *SHORT, *UNTRACKED)
    new = write_csv(tmp_path / "b.csv", [("text", "body"), ("zebra", TEXTS[3])])
    succeed("transform", tmp_path / "run", new, "--out", tmp_path / "tags.jsonl")
    (row,) = read_lines(tmp_path / "tags.jsonl")
    assert row["elbo"] == pytest.approx(noisyor.load(tmp_path / "run").score(TEXTS[3:]), abs=1e-3)


def test_edited_names_are_used_and_a_spreadsheet_runs_nothing(tmp_path, themed_run):
    model = shutil.copytree(themed_run / "model", tmp_path / "model")
    write_csv(model / "names.csv", [("topic", "name"), *((t, f"=Mine({t})") for t in range(6))])
    source = write_csv(tmp_path / "a.csv", [("text", "@note"), (TEXTS[3], "=1+1"), ("", "-2.5")])
    succeed("transform", model, source, "--keep", "@note", "--out", tmp_path / "tags.csv")
    with (tmp_path / "tags.csv").open() as file:
        first, second = csv.DictReader(file)
    assert first["names"].startswith('["=Mine(')
    assert (first["'@note"], second["'@note"]) == ("'=1+1", "-2.5")


def test_nothing_is_replaced_unasked_or_by_half_a_result(tmp_path, themed_run):
    source, out = tmp_path / "a.jsonl", tmp_path / "tags.csv"
    source.write_text('{"text": "bear"}\n' * 9000 + '{"text": [1]}\n')
    out.write_text("mine")
    command = ["transform", themed_run, source, "--out"]
    assert "--overwrite" in refused(*command, out)
    assert "9001" in refused(*command, out, "--overwrite").replace(",", "")
    assert "part of the input" in refused(*command, source, "--overwrite")
    assert ".parquet" in refused(*command, tmp_path / "tags.xls")
    assert "model of a table" in refused(*command, tmp_path / "b.csv", "--predict")
    assert (out.read_text(), len(list(tmp_path.iterdir()))) == ("mine", 2)


def test_an_input_with_no_rows_still_gets_its_columns(tmp_path, themed_run):
    source, out = tmp_path / "a.parquet", tmp_path / "tags.parquet"
    pq.write_table(
        pa.table({"text": pa.array([], pa.string()), "id": pa.array([], "int8")}), source
    )
    succeed("transform", themed_run, source, "--keep", "id", "--out", out)
    assert pq.read_table(out).shape == (0, 9)


@pytest.mark.slow
def test_ray_workers_write_the_same_file(tmp_path, themed_run):
    source = corpora.write_lines(tmp_path / "a.txt", corpora.themed(300, seed=2) * 60)
    command = ["transform", themed_run, source, "--out"]
    succeed(*command, tmp_path / "here.jsonl")
    with commands.spawn(*command, tmp_path / "ray.jsonl", "--workers", 2) as process:
        commands.finish(process)
    assert (tmp_path / "ray.jsonl").read_bytes() == (tmp_path / "here.jsonl").read_bytes()


def post(port, body):
    request = urllib.request.Request(
        f"http://127.0.0.1:{port}/invocations",
        json.dumps(body).encode(),
        {"Content-Type": "application/json"},
    )
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as answer:
        return json.load(answer)["predictions"]


@pytest.mark.parametrize("manager", ["local", pytest.param("uv", marks=pytest.mark.slow)])
def test_the_logged_model_serves_the_topics_of_transform(
    tmp_path, themed_file, mlflow_server, monkeypatch, manager
):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", mlflow_server)
    monkeypatch.setenv("MLFLOW_ENV_ROOT", str(tmp_path / "environments"))
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.setenv("PATH", str(servers.BIN), prepend=":")
    run, source = tmp_path / manager, corpora.write_lines(tmp_path / "a.txt", TEXTS)
    succeed("run", themed_file, "--out", run, *SHORT)
    succeed("transform", run, source, "--out", tmp_path / "tags.jsonl")
    expected = [
        {k: v for k, v in r.items() if k != "row" and not k.startswith("main_")}
        for r in read_lines(tmp_path / "tags.jsonl")
    ]
    run_id = servers.only_run(mlflow.MlflowClient(mlflow_server), manager).info.run_id
    port = commands.free_port()
    serve = [sys.executable, "-m", "mlflow", "models", "serve", "-m", f"runs:/{run_id}/model"]
    with commands.started(
        [*serve, f"--env-manager={manager}", f"--port={port}"], cwd=tmp_path
    ) as server:
        commands.wait_until(lambda: servers.answers(f"http://127.0.0.1:{port}/ping"), server)
        assert post(port, {"dataframe_records": [{"text": text} for text in TEXTS]}) == expected
        assert post(port, {"inputs": TEXTS}) == expected
        for threshold in (0.0, 0.99):
            (faint,) = post(port, {"inputs": ["slate"], "params": {"threshold": threshold}})
            assert bool(faint["topics"]) == (threshold == 0)
        with pytest.raises(urllib.error.HTTPError, match="400") as refusal:
            post(port, {"dataframe_records": [{"body": "bear"}]})
        refusal.value.close()


def test_the_logged_model_takes_texts_in_any_usual_shape(themed_run, tmp_path):
    folder = write_mlflow_model(noisyor.load(themed_run)._model, tmp_path)
    served, texts = mlflow.pyfunc.load_model(str(folder)), ["harp oboe drum", "wolf lynx bear"]
    expected = served.predict(pd.DataFrame({"id": [1, 2], "text": texts}))
    assert expected["topics"][0] != expected["topics"][1]
    for given in (
        texts,
        np.array(texts),
        pd.Series(texts),
        {"text": texts},
        [{"text": t} for t in texts],
    ):
        pd.testing.assert_frame_equal(served.predict(given), expected)
    assert "noisyor" not in (folder / "requirements.txt").read_text()
