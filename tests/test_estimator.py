"""`NoisyOR`, as scikit-learn and its users expect it."""

import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import noisyor
from noisyor import InputError, NoisyOR
from tests import corpora
from tests.commands import UNTRACKED, succeed

TEXTS = corpora.themed(400)
QUICK = {"train": {"max_product_steps": 2, "variational_steps": 2, "search": {"rounds": 2}}}


@pytest.fixture(scope="module")
def fitted():
    return NoisyOR((4, 2), random_state=0).fit(TEXTS)


def themes_of(model):
    return sorted(map(set, model.top_words(6)[:4]), key=min)


@pytest.mark.filterwarnings("ignore:No topics were found")  # Their data is noise.
@parametrize_with_checks([NoisyOR(settings=QUICK, n_jobs=1)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_it_learns_what_the_command_learns(tmp_path, fitted):
    source, out = corpora.write_lines(tmp_path / "a.txt", TEXTS), tmp_path / "run"
    succeed("run", source, "--test", source, "--topics", "4,2", "--out", out, *UNTRACKED)
    loaded = noisyor.load(out)
    np.testing.assert_array_equal(loaded.network_.parameters, fitted.network_.parameters)
    assert (loaded.vocabulary_, loaded.topics) == (fitted.vocabulary_, (4, 2))
    assert themes_of(fitted) == sorted(corpora.THEMES, key=min)


def test_transform_gives_probabilities_from_the_threshold_up(fitted):
    texts = ["bear wolf otter lynx", "harp oboe drum leek bean onion", "zebra", "slate"]
    kept = fitted.transform(texts)
    everything = (
        pickle.loads(pickle.dumps(fitted)).set_params(threshold=0).transform(texts).toarray()
    )
    assert (kept.shape, (kept[:, :4] > 0.9).sum(axis=1).tolist()) == ((4, 6), [1, 2, 0, 0])
    np.testing.assert_array_equal(kept.toarray(), everything * (everything >= 0.1))
    sure = pickle.loads(pickle.dumps(fitted)).set_params(threshold=0.9).transform(texts)
    np.testing.assert_array_equal(sure.toarray(), everything * (everything >= 0.9))
    assert sure.nnz < (everything > 0).sum()
    assert fitted.count_unknown(texts).tolist() == [0, 0, 1, 0]
    assert fitted.score_samples(["zebra"]) == fitted.score_samples([None])
    assert fitted.transform([]).shape == (0, 6)


def test_texts_tokens_and_a_matrix_give_one_answer_alone_or_together(tmp_path, fitted):
    texts = corpora.themed(20, seed=1)
    fitted.save(tmp_path)
    together = fitted.transform(texts).toarray()
    for rows in (
        [t.split() for t in texts],
        3 * fitted.binarize(texts),
        iter(texts),
        pa.array(texts),
    ):
        np.testing.assert_array_equal(fitted.transform(rows).toarray(), together)
    alone = [noisyor.load(tmp_path).transform([text]).toarray()[0] for text in texts]
    np.testing.assert_array_equal(alone, together)


def test_affinity_points_to_a_topic_that_one_word_does_not_switch_on(fitted):
    model = pickle.loads(pickle.dumps(fitted)).set_params(output="affinity")
    near, nothing = model.transform(["slate", "zebra"]).toarray()
    assert "slate" in fitted.top_words(6)[near[:4].argmax()]
    assert np.linalg.norm(near[:4]) == pytest.approx(1)
    assert not nothing.any()


def test_tokens_are_taken_as_they_are():
    model = NoisyOR(2, random_state=0).fit([["New York", "the", "7"], ["a", "B"], []] * 9)
    assert sorted(map(sorted, model.top_words())) == [["7", "New York", "the"], ["B", "a"]]
    assert model.binarize([["New York"], ["new york"]]).sum(axis=1).tolist() == [1, 0]


def test_a_matrix_gives_column_numbers_and_a_vectorizer_names_them():
    pipeline = make_pipeline(CountVectorizer(stop_words=["the"]), NoisyOR(4, random_state=0))
    pipeline.fit(TEXTS)
    words = pipeline[0].get_feature_names_out()
    found = [set(words[columns]) for columns in pipeline[1].top_words(6)]
    assert sorted(found, key=min) == sorted(corpora.THEMES, key=min)
    assert set(pipeline.get_feature_names_out()[2].removeprefix("2: ").split(", ")) < found[2]


def test_a_search_finds_the_number_of_topics_and_a_classifier_uses_them():
    search = GridSearchCV(NoisyOR(random_state=0), {"topics": [1, (4,)]}, cv=2).fit(TEXTS)
    assert search.best_params_ == {"topics": (4,)}
    labels = [len(corpora.THEMES[0] & set(text.split())) > 1 for text in TEXTS]
    pipeline = make_pipeline(clone(search.best_estimator_), LogisticRegression())
    assert pipeline.fit(pd.Series(TEXTS, range(400, 0, -1)), labels).score(TEXTS, labels) > 0.97


def test_partial_fit_keeps_ids_names_and_what_the_new_rows_lack(fitted):
    model = pickle.loads(pickle.dumps(fitted))
    model.topic_names_[1] = "Mine"
    animals = ["bear tiger wolf otter drum"] * 10
    for _ in range(3):
        model.partial_fit(animals)
    for old, new in zip(fitted.top_words(6)[:4], model.top_words(7)[:4], strict=True):
        assert set(old) <= set(new)
    assert model.topic_names_[1] == "Mine"
    assert model.score(animals) > fitted.score(animals) + 1
    assert model.score(TEXTS) > fitted.score(TEXTS) - 0.5


def test_samples_repeat_and_look_like_the_documents(fitted):
    rows, topics = fitted.sample(4000)
    assert (rows != fitted.sample(4000)[0]).nnz == 0
    assert topics.shape == (4000, 6)
    np.testing.assert_allclose(rows.mean(axis=0), fitted.binarize(TEXTS).mean(axis=0), atol=0.04)


def test_odd_columns_and_a_huge_rate_give_finite_results():
    rows = np.c_[np.ones(40), np.zeros(40), np.tile(np.eye(2), (20, 2))]
    for settings in (None, {"train.learning_rate": 1e6}):
        assert np.isfinite(
            NoisyOR(settings=settings, random_state=0).fit(rows).score_samples(rows)
        ).all()


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("bear wolf", "list of texts"),
        (pd.DataFrame({"text": TEXTS}), r"holds text.*table\['text'\]"),
        (np.array(TEXTS)[:, None], "holds text"),
        (["bear", {"a": 1}], "Text 1 is a dict"),
        ([["bear"], "wolf"], "Row 1 is not a list"),
        ([], "at least 2 documents"),
        (["bear wolf"], "at least 2 documents"),
        (["of", "the"] * 9, "stop words"),
        ([[1, -1], [0, 1]], "Negative"),
        ([[1, np.nan], [0, 1]], "unobserved=True"),
        (sparse.csr_array([[1, np.nan], [0, 1]]), "unobserved=True"),
        ([[1, 0], [1]], "differ in length"),
        (np.ones(5), "Reshape"),
    ],
)
def test_what_cannot_be_rows_is_refused(rows, message):
    with pytest.raises(InputError, match=message):
        NoisyOR().fit(rows)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"topics": 500}, "does not fit"),
        ({"output": "shares"}, "'affinity'"),
        ({"threshold": 2}, "from 0 to 1"),
        ({"settings": {"train.learning_rat": 1}}, "did you mean train.learning_rate"),
        ({"settings": {"workers": 2}}, "not 'workers'"),
        ({"engine": "torch"}, "numba"),
    ],
)
def test_bad_parameters_are_refused(parameters, message):
    with pytest.raises(InputError, match=message):
        NoisyOR(**parameters).fit(TEXTS)


def test_a_matrix_of_another_width_and_an_unfitted_model_are_refused(fitted):
    with pytest.raises(InputError, match="25 features"):
        fitted.transform(np.ones((1, 25)))
    with pytest.raises(NotFittedError):
        clone(fitted).transform(TEXTS)


def test_a_forked_child_fits_after_its_parent_has():
    script = """
import multiprocessing
from noisyor import NoisyOR
from tests import corpora
def fit():
    return NoisyOR([6, 2], random_state=0, n_jobs=2).fit(corpora.themed(400)).top_words(3)
expected = fit()
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert pool.apply_async(fit).get(100) == expected
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_loaded_estimator_has_its_parameters_and_fits_the_same_again(tmp_path):
    saved = NoisyOR((4, 2), settings=QUICK, random_state=7, threshold=0.3).fit(TEXTS)
    saved.save(tmp_path / "model")
    loaded = noisyor.load(tmp_path / "model")
    assert loaded.get_params() == saved.get_params()
    again = clone(loaded).fit(TEXTS)
    np.testing.assert_array_equal(again.network_.parameters, saved.network_.parameters)


def test_fitting_writes_no_file_and_imports_neither_ray_nor_mlflow(tmp_path):
    program = """
import sys
from noisyor import NoisyOR
from tests import corpora
texts, written = corpora.themed(300), []
sys.addaudithook(
    lambda event, what: event == "open" and what[2] & 3 and written.append(str(what[0]))
)
NoisyOR([4], random_state=0).fit(texts).partial_fit(texts)
print([name for name in written if "__pycache__" not in name], {"ray", "mlflow"} & set(sys.modules))
"""
    root = Path(__file__).parents[1]
    variables = os.environ | {"TMPDIR": str(tmp_path), "PYTHONPATH": str(root)}
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, env=variables, capture_output=True, text=True
    )
    assert (done.stdout, list(tmp_path.iterdir())) == ("[] set()\n", []), done.stderr


def test_the_estimator_grows_a_model_as_the_command_does(tmp_path, themed_run):
    texts = corpora.themed(150) + ["goal referee", "striker goal", "referee striker"] * 40
    source, out = corpora.write_lines(tmp_path / "a.txt", texts), tmp_path / "run"
    shutil.copytree(themed_run / "model", tmp_path / "model")
    succeed(
        "run", source, "--continue-from", tmp_path / "model", "--grow", "--out", out, *UNTRACKED
    )
    usual = {"grow": True, "random_state": 0, "settings": None, "topics": None}
    grown = noisyor.load(themed_run).set_params(**usual).partial_fit(texts)
    assert [] in grown.previous_ids_
    np.testing.assert_array_equal(grown.network_.parameters, noisyor.load(out).network_.parameters)
