"""Binary tables, and networks that the user wrote."""

import json
import re

import numpy as np
import pandas as pd
import pytest

import noisyor
from noisyor import InputError, NoisyOR
from noisyor.pipeline.tracking import serving
from noisyor.topics import model
from tests import oracles
from tests.commands import UNTRACKED, refused, sets, succeed, weights_of

COLUMNS = ["fever", "cough, dry", "aches", "sneezing", "itchy eyes", "rash"]
EDGES = [
    ("flu", "fever", 2.0),
    ("flu", "cough, dry", 1.0),
    ("flu", "aches", 1.5),
    ("allergy", "sneezing", 2.0),
    ("allergy", "itchy eyes", 1.2),
    ("allergy", "rash", 0.8),
    ("allergy", "cough, dry", 0.4),
]
LEAKS = [("", name, 0.03) for name in COLUMNS] + [("", "flu", 0.2), ("", "allergy", 0.3)]
STRUCTURE = [edge[:2] for edge in EDGES]
TRUTH = NoisyOR(network=EDGES + LEAKS, random_state=0)
BRIEF = [*UNTRACKED, *sets(train__max_product_steps=5, train__variational_steps=5)]


def cases(count, hidden=0.0):
    rows = pd.DataFrame(TRUTH.sample(count)[0].toarray(), columns=list(TRUTH.vocabulary_))
    return rows.astype("Int64").mask(np.random.default_rng(0).random(rows.shape) < hidden)


def write_edges(path, rows):
    names = ["parent", "child", "weight", "frozen"]
    pd.DataFrame([dict(zip(names, row, strict=False)) for row in rows]).to_csv(path, index=False)
    return path


def weight(fitted, parent, child):
    node = len(fitted.vocabulary_) + fitted.topic_names_.index(parent)
    return fitted.network_.weights[node, fitted.vocabulary_[child]]


@pytest.fixture(scope="module")
def clinic(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clinic")
    table = cases(6000, hidden=0.3)
    table.insert(0, "patient", [f"p{row}" for row in table.index])
    table.to_csv(folder / "cases.csv", index=False)
    edges = write_edges(folder / "edges.csv", [(*EDGES[0], "yes"), *STRUCTURE[1:]])
    flags = ["--network", edges, "--unobserved", "--out", folder / "run", *UNTRACKED]
    assert "Leaving out 'patient'" in succeed("run", folder / "cases.csv", *flags).err
    return folder


def test_training_keeps_the_structure_and_finds_the_weights(clinic):
    fitted = noisyor.load(clinic / "run")
    assert fitted.network_.weights.nnz == len(EDGES)
    assert weight(fitted, "flu", "fever") == pytest.approx(2, abs=1e-6)
    for parent, child, true in EDGES:
        assert np.exp(-weight(fitted, parent, child)) == pytest.approx(np.exp(-true), abs=0.07)


def test_names_reach_every_output(tmp_path, clinic):
    run, out = clinic / "run", tmp_path / "tags.jsonl"
    assert "allergy" in succeed("topics", run).out
    page = (run / "report.html").read_text()
    assert all(name in page for name in ["allergy", *COLUMNS])
    assert '["itchy eyes",1]' in page.replace(", ", ",")  # Coloured by its cause.
    assert "\\u001" not in page
    (tmp_path / "a.csv").write_text("RASH;aches;Fever;id\nno;yes;TRUE;7\n")
    succeed("transform", run, tmp_path / "a.csv", "--predict", "--keep", "id", "--out", out)
    row = json.loads(out.read_text())
    assert (row["names"][0], row["unobserved"][0], row["id"]) == ("flu", "cough, dry", "7")


def test_every_spelling_and_format_trains_one_model(tmp_path):
    table = cases(300)
    table.to_csv(tmp_path / "a.csv", index=False)
    table.astype(bool).to_parquet(tmp_path / "b.parquet")
    table.astype(bool).to_json(tmp_path / "c.jsonl", orient="records", lines=True)
    table.map(["No", "Yes"].__getitem__).to_csv(tmp_path / "d.tsv", sep="\t", index=False)
    table.astype(float).assign(remarks="seen").to_csv(
        tmp_path / "e.csv", float_format="%.18e", index=False
    )
    found = set()
    for source in sorted(tmp_path.iterdir()):
        out = tmp_path / source.stem
        succeed("run", source, "--test", source, "--topics", 2, "--out", out, *BRIEF)
        found.add(weights_of(out))
    settings = {"train.max_product_steps": 5, "train.variational_steps": 5}
    fitted = NoisyOR(2, settings=settings, random_state=0).fit(table)
    assert len(found) == 1
    np.testing.assert_array_equal(noisyor.load(out).network_.parameters, fitted.network_.parameters)
    assert ["aches", "cough, dry", "fever"] in [sorted(words) for words in fitted.top_words(3)]


def test_columns_are_matched_by_name():
    table = cases(20)
    np.testing.assert_array_equal(
        TRUTH.score_samples(table[COLUMNS[::-1]]), TRUTH.score_samples(table)
    )
    with pytest.raises(InputError, match="lacks the column 'rash'"):
        TRUTH.transform(table.drop(columns="rash"))
    with pytest.raises(InputError, match="no column 'rush'"):
        TRUTH.transform(table.rename(columns={"rash": "rush"}))


def test_predictions_are_those_of_brute_force():
    network, table = TRUTH.network_, cases(12, hidden=0.4)
    rows = oracles.all_states(len(COLUMNS))
    chances = np.array([np.exp(oracles.joint_table(network, row)[1]).sum() for row in rows])
    found = TRUTH.predict_unobserved(table)
    for cells, predicted in zip(table.astype(float).to_numpy(), found.to_numpy(), strict=True):
        fits = chances * ((rows == cells) | np.isnan(cells)).all(axis=1)
        np.testing.assert_allclose(predicted, fits @ rows / fits.sum(), atol=0.05)


def test_a_file_with_all_its_weights_answers_without_training(tmp_path):
    edges, out = write_edges(tmp_path / "edges.csv", EDGES + LEAKS), tmp_path / "tags.parquet"
    cases(30).to_csv(tmp_path / "a.csv", index=False)
    succeed("transform", edges, tmp_path / "a.csv", "--out", out)
    np.testing.assert_allclose(pd.read_parquet(out).elbo, TRUTH.score_samples(cases(30)), atol=1e-3)
    assert "lacks some weights" in refused("topics", write_edges(edges, STRUCTURE))


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ([("flu", "allergy"), ("allergy", "flu")], "cycle, '(flu|allergy)' -> "),
        ([("flu", "fevre")], "names 'fevre'"),
        ([("flu", "fever")], "row 8, repeats the edge from 'flu' to 'fever'"),
        ([("flu", "rash", -1)], "row 8, has the weight '-1"),
        ([("flu", "rash", None, "yes")], "frozen, and needs a weight"),
        ([("flu", "")], "no child"),
        ([("Flu", "rash")], "both 'flu' and 'Flu'"),
        ([("NA", "rash", "NA")], "for a leak, leave that cell empty"),
    ],
)
def test_a_faulty_network_is_refused_by_name(tmp_path, more, message):
    cases(30).to_csv(tmp_path / "a.csv", index=False)
    edges = write_edges(tmp_path / "edges.csv", STRUCTURE + more)
    said = refused("run", tmp_path / "a.csv", "--network", edges, "--out", tmp_path / "run")
    assert re.search(message, said)
    assert not (tmp_path / "run").exists()


def test_an_empty_or_odd_cell_is_refused_with_advice(tmp_path):
    source, rows = tmp_path / "a.csv", "a,b\n" + "1,0\n0,1\n" * 5
    command = ["prepare", source, "--out", tmp_path / "run"]
    source.write_text(rows + "1,\n")
    assert "row 11, is empty (NaN) in column 'b'; fill it in, or add --unobserved" in refused(
        *command
    )
    source.write_text(rows + "maybe,1\n")
    assert "row 11, has 'maybe' in column 'a'" in refused(*command, "--unobserved")
    with pytest.raises(InputError, match="unobserved=True"):
        NoisyOR().fit(cases(30, hidden=0.2))


def test_an_edited_network_makes_a_run_stale_and_a_search_is_only_on_request(tmp_path):
    cases(2000).to_csv(tmp_path / "a.csv", index=False)
    edges, run = write_edges(tmp_path / "edges.csv", STRUCTURE), tmp_path / "run"
    command = ["run", tmp_path / "a.csv", "--network", edges, "--out", run, *BRIEF]
    succeed(*command)
    write_edges(edges, [edge for edge in STRUCTURE if edge[1] != "rash"])
    assert "other rows or edges" in refused(*command)
    assert "no edge to 'rash'" in succeed(*command, "--overwrite").err
    succeed("run", tmp_path / "a.csv", "--continue-from", run, "--out", tmp_path / "more", *BRIEF)
    assert weight(noisyor.load(tmp_path / "more"), "allergy", "rash") == 0
    succeed(*command, "--overwrite", *sets(train__search__rounds=5))
    assert weight(noisyor.load(run), "allergy", "rash") == pytest.approx(0.8, abs=0.25)


def test_mlflow_takes_a_table_with_gaps(tmp_path, clinic):
    import mlflow.pyfunc

    logged = serving.write_mlflow_model(model.load(clinic / "run"), tmp_path)
    table = pd.DataFrame({"aches": ["yes", None], "fever": [1, 0], "rash": [False, True]})
    answer = mlflow.pyfunc.load_model(str(logged)).predict(table)
    np.testing.assert_allclose(answer.elbo, noisyor.load(logged).score_samples(table), atol=1e-3)
    assert answer.names[0][0] == "flu"
