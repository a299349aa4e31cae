"""`--embeddings`, with a real encoder from the Hugging Face hub."""

import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import normalized_mutual_info_score as nmi

import noisyor
from noisyor.evaluation.report.page import without_documents
from noisyor.preprocessing.meaning import library
from noisyor.preprocessing.meaning.encoders import Encoder
from tests import corpora
from tests.commands import UNTRACKED, call, finish, refused, sets, spawn, succeed, weights_of
from tests.meanings import ENGLISH, Thesaurus, complaints, synonyms

TEXTS, KINDS = complaints()
UNSEEN = ["The postman lost it", "You overcharged me", "I forgot my credentials", "Bland noodles"]
FLAGS = ["--topics", 4, "--embeddings", ENGLISH, *UNTRACKED, *sets(text__drop_copies=False)]


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    path = tmp_path_factory.mktemp("meaning") / "complaints.csv"
    pd.DataFrame({"text": TEXTS, "kind": KINDS}).to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def run(source):
    succeed("run", source, *FLAGS, "--keep", "kind", "--out", source.parent / "run")
    return source.parent / "run"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    place = tmp_path_factory.mktemp("encoder")
    library.open_model(ENGLISH).save(str(place), create_model_card=False)
    return place


def test_texts_with_no_known_word_get_the_right_topic(run):
    model = noisyor.load(run)
    main = model.predict(TEXTS)
    assert nmi(KINDS, main) > 0.9
    assert model.binarize(UNSEEN)[:, model.network_.n_landmarks :].nnz == 0
    kinds = [pd.Series(KINDS[main == topic]).mode()[0] for topic in model.predict(UNSEEN)]
    assert kinds == ["Delivery", "Billing", "Login", "Food"]
    encoder = json.loads((run / "model/model.json").read_text())["landmarks"]["encoder"]
    assert (encoder["name"], model.embeddings) == (ENGLISH, ENGLISH)
    assert re.fullmatch("[0-9a-f]{40}", encoder["revision"])


def test_every_command_takes_the_model(run, source, tmp_path):
    succeed("transform", run, source, "--novelty", "--out", tmp_path / "tags.parquet")
    main = pd.read_parquet(tmp_path / "tags.parquet")["main_topic"]
    assert main.tolist() == noisyor.load(run).predict(TEXTS).tolist()
    found = succeed("find", run, source, "--like", UNSEEN[3], "--keep", "kind").out
    assert found.count("  Food  ") == 10
    topic = int(succeed("find", run, "--like", UNSEEN[3]).out.split()[0])
    assert set(KINDS[main == topic]) == {"Food"}
    assert "\x1f" not in succeed("compare", run, source, "--by", "kind").out
    explained = json.loads(succeed("explain", run, "Bland soup", "--json").out)
    assert explained["words"] == ["soup"]
    assert [each["id"] for each in explained["explanations"][0]["topics"]] == [topic]
    succeed("report", run, source, "--out", tmp_path / "report.html")
    succeed("run", source, "--continue-from", run, *UNTRACKED, "--out", tmp_path / "more")
    assert (noisyor.load(tmp_path / "more").predict(TEXTS) == main).mean() > 0.95


def test_each_topic_has_a_typical_text_which_only_the_run_holds(run, page, tmp_path):
    topics = json.loads(succeed("topics", run, "--json").out)["topics"]
    typical = [topic["typical"] for topic in topics]
    assert set(typical) <= set(TEXTS)
    assert noisyor.load(run).predict(typical).tolist() == [0, 1, 2, 3]
    assert all(text in succeed("topics", run).out for text in typical)
    page.goto(f"{(run / 'report.html').as_uri()}#topic-2")
    assert page.inner_text("#typical") == typical[2]
    passed_on = [without_documents((run / "report.html").read_text()).encode()]
    passed_on += [succeed("topics", run / "model").out.encode()]
    passed_on += corpora.files_of(run / "model").values()
    copy = shutil.copytree(run, tmp_path / "run")
    succeed("report", "--out", copy, "--no-examples")
    passed_on += [*corpora.files_of(copy).values(), succeed("topics", copy).out.encode()]
    assert not [text for text in typical if text.encode() in b"".join(passed_on)]
    assert ((run / "vectors").exists(), (copy / "vectors").exists()) == (True, False)


def test_a_stopped_or_changed_run_encodes_nothing_twice(run, source, tmp_path, monkeypatch):
    monkeypatch.setattr("noisyor.preprocessing.meaning.store._BYTES_IN_A_FILE", 4000)
    read, encode, command = [], Encoder.encode, ["run", source, *FLAGS, "--out", tmp_path]

    def counted(self, texts, **options):
        if len(read) > 150 and stops:
            raise KeyboardInterrupt
        read.extend(texts)
        return encode(self, texts, **options)

    monkeypatch.setattr(Encoder, "encode", counted)
    stops = True
    assert call(*command).status == 130
    stops = False
    assert "have their vectors already" in succeed(*command).err
    succeed(*command, "--overwrite", "--seed", 1)
    assert sorted(read) == sorted(TEXTS)
    other = ["--embeddings", "sentence-transformers/all-MiniLM-L12-v2"]
    assert "text.embeddings" in refused(*command, "--seed", 1, *other)


def test_a_folder_is_known_by_its_vectors(run, source, folder, tmp_path):
    import torch

    expected, model = noisyor.load(run).predict(UNSEEN), library.open_model(str(folder))
    copy = shutil.copytree(folder, tmp_path / "encoder")
    noisyor.load(run, embeddings=copy).save(tmp_path / "model")
    assert noisyor.load(tmp_path / "model").predict(UNSEEN).tolist() == expected.tolist()
    assert noisyor.load(run, embeddings=model).predict(UNSEEN).tolist() == expected.tolist()
    changed = library.open_model(str(copy))
    with torch.no_grad():
        next(changed.parameters()).mul_(-1)
    changed.save(str(copy), create_model_card=False)
    tag = ["transform", tmp_path / "model", source, "--out", tmp_path / "tags.csv"]
    assert "gives other vectors" in refused(*tag)
    more = ["run", source, "--continue-from", run, *UNTRACKED, "--out", tmp_path / "more"]
    assert "gives other vectors" in refused(*more, "--embeddings", copy)
    shutil.rmtree(copy)
    assert "is not here" in refused(*tag)


def test_an_encoders_own_code_is_never_run(source, folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "encoder")
    (copy / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')\nclass Pool: ...")
    modules = json.loads((copy / "modules.json").read_text())
    modules[1]["type"] = "custom.Pool"
    (copy / "modules.json").write_text(json.dumps(modules))
    said = refused("run", source, "--embeddings", copy, *UNTRACKED, "--out", tmp_path / "run")
    assert ("never runs" in said, (tmp_path / "ran").exists()) == (True, False)


def test_no_piece_is_past_the_encoders_window(monkeypatch):
    model, encoder, read = library.open_model(ENGLISH), Encoder.of(ENGLISH), []
    monkeypatch.setattr(
        model, "encode", lambda texts: read.extend(texts) or np.eye(len(texts), 384)
    )
    texts = [" ".join(TEXTS), "".join(map(chr, range(0x4E00, 0x5200)))]
    encoder.encode(texts)
    assert "".join("".join(read).split()) == "".join("".join(texts).split())
    assert max(map(len, model.tokenizer(read)["input_ids"])) <= model.max_seq_length


def test_it_is_served(run, tmp_path):
    import mlflow

    from noisyor.pipeline.tracking.serving import write_mlflow_model
    from noisyor.topics.model import load

    logged = write_mlflow_model(load(run), tmp_path)
    assert "sentence-transformers==" in (logged / "requirements.txt").read_text()
    served = mlflow.pyfunc.load_model(str(logged)).predict(UNSEEN)
    assert [topics[0] for topics in served["topics"]] == noisyor.load(run).predict(UNSEEN).tolist()


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_vectors_may_come_as_a_column(suffix, tmp_path):
    (texts, labels), path = synonyms(400), tmp_path / f"texts.{suffix}"
    frame = pd.DataFrame({"Embedding": Thesaurus().encode(texts).tolist(), "answer": texts})

    def write(rows):
        options = {"orient": "records", "lines": True} if suffix == "jsonl" else {"index": False}
        getattr(rows, f"to_{suffix.removesuffix('l')}")(path, **options)

    write(frame)
    command = ["run", path, *sets(data__vector_column="embedding"), *UNTRACKED]
    succeed(*command, "--out", tmp_path / "run")
    succeed("transform", tmp_path / "run", path, "--out", tmp_path / "tags.parquet")
    assert nmi(labels, pd.read_parquet(tmp_path / "tags.parquet")["main_topic"]) > 0.95
    write(frame.assign(Embedding=frame["Embedding"][::-1].tolist()))
    assert "other documents" in refused(*command, "--out", tmp_path / "run")
    write(frame[["answer"]])
    assert "embedding" in refused("transform", tmp_path / "run", path, "--out", tmp_path / "a.csv")


def test_words_alone_say_what_an_encoder_would_do(source, tmp_path, monkeypatch):
    monkeypatch.setattr(library, "find_spec", lambda name: None)
    said = succeed("prepare", source, "--out", tmp_path / "words").err
    assert f"--embeddings {ENGLISH}" in " ".join(said.split())
    assert "embeddings extra" in refused("prepare", source, *FLAGS, "--out", tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.slow
def test_rays_workers_give_the_same_bits(run, source, tmp_path):
    with spawn("run", source, *FLAGS, "--workers", 2, "--out", tmp_path) as process:
        finish(process)
    assert weights_of(tmp_path) == weights_of(run)
