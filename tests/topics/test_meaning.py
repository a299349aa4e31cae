"""The estimator with an encoder."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics import normalized_mutual_info_score as nmi

import noisyor
from noisyor import InputError, NoisyOR
from noisyor.network.documents import Documents
from tests.meanings import SUBJECTS, Thesaurus, synonyms

TEXTS, LABELS = synonyms(800)
NEW, NEW_LABELS = synonyms(200, seed=1)


def same(one, other):
    return (one.transform(NEW) != other.transform(NEW)).nnz == 0


@pytest.fixture(scope="module")
def model():
    return NoisyOR(embeddings=Thesaurus(), random_state=0).fit(TEXTS)


@pytest.mark.filterwarnings("ignore:No topics were found", "ignore:Only")
def test_auto_finds_subjects_whose_texts_share_few_words():
    n_right = 0
    for seed in range(8):
        texts, labels = synonyms(500, seed, range(3 + seed % 4))
        found = NoisyOR(embeddings=Thesaurus(seed), random_state=seed).fit(texts)
        n_right += nmi(labels, found.predict(texts)) > 0.95
    assert n_right >= 7
    assert nmi(labels, NoisyOR(6, random_state=0).fit(texts).predict(texts)) < 0.3


def test_a_text_of_unknown_words_is_tagged_and_a_blank_one_is_not(model):
    unknown = next(word for word in SUBJECTS[0] if word not in model.vocabulary_)
    assert model.predict([unknown, "", " \n", None]).tolist() == [
        model.predict([" ".join(SUBJECTS[0][:2])])[0],
        *[-1] * 3,
    ]
    assert model.transform([]).shape == (0, len(model.topic_names_))
    assert nmi(NEW_LABELS, model.predict(NEW)) > 0.95


def test_landmarks_are_not_words(model):
    known, network = {word for words in SUBJECTS for word in words}, model.network_
    assert network.n_visible == network.n_landmarks + len(model.vocabulary_) > len(known) // 20
    assert {*model.vocabulary_, *(w for words in model.top_words(50) for w in words)} <= known
    rows = model.binarize(NEW)
    held = [sum(word in model.vocabulary_ for word in text.split()) for text in NEW]
    assert rows[:, network.n_landmarks :].sum(axis=1).tolist() == held
    assert rows[:, : network.n_landmarks].sum(axis=1).min() >= 1
    table = model.prevalence(NEW, by=np.arange(200) % 2 == 0)
    assert table["share"].max() > 0.1


def test_landmarks_add_nothing_to_a_length():
    random = np.random.default_rng(0)
    texts = [" ".join(random.choice(SUBJECTS[n % 3][:150], 2 ** (n % 5 + 1))) for n in range(400)]
    model = NoisyOR(3, embeddings=Thesaurus(), random_state=0).fit(texts)
    network, rows = model.network_, model.binarize(texts)
    words = rows.multiply(np.arange(network.n_visible) >= network.n_landmarks)
    assert len(set(network.exposures(rows))) > 2
    assert network.exposures(rows).tolist() == network.exposures(words).tolist()
    states = noisyor.map_states(network, rows)
    assert (noisyor.log_joint(network, rows, states) <= model.score_samples(texts) + 1e-3).all()


def test_a_text_is_encoded_once():
    encoder = Thesaurus()
    model = NoisyOR(5, embeddings=encoder, random_state=0)
    model.fit_transform(TEXTS + TEXTS[:100])
    model.predict(TEXTS)
    assert {encoder.read[text] for text in TEXTS} == {1}


def test_every_part_of_a_long_text_counts(model):
    first, last = (synonyms(n, 2, [subject])[0] for n, subject in [(400, 0), (60, 3)])
    topics = model.predict([first[0], last[0]])
    assert model.transform([". ".join(first + last)])[:, topics].toarray().min() > 0.5


def test_threads_change_no_bit(model):
    other = clone(model).set_params(n_jobs=2).fit(TEXTS)
    assert np.array_equal(other.network_.parameters, model.network_.parameters)


def test_a_stored_model_takes_its_own_encoder_and_no_other(model, tmp_path):
    model.save(tmp_path)
    loaded = noisyor.load(tmp_path)
    pd.testing.assert_frame_equal(loaded.topic_table(), model.topic_table())
    with pytest.raises(InputError, match=r"a Python object \(Thesaurus\)"):
        loaded.predict(NEW)
    with pytest.raises(InputError, match="gives other vectors"):
        noisyor.load(tmp_path, embeddings=Thesaurus(1))
    for ask in (loaded.predict, loaded.partial_fit):
        loaded.set_params(embeddings=Thesaurus(1))
        with pytest.raises(InputError, match="gives other vectors"):
            ask(NEW)
    assert same(loaded.set_params(embeddings=Thesaurus()), model)
    assert same(pickle.loads(pickle.dumps(model)), model)
    path = tmp_path / "landmarks.safetensors"
    path.write_bytes(path.read_bytes()[:-1] + b"x")
    with pytest.raises(InputError, match=r"landmarks\.safetensors is damaged"):
        noisyor.load(tmp_path)


def test_it_is_edited_continued_and_grown_like_any_other(model):
    one, other = model.predict([SUBJECTS[0][0], SUBJECTS[1][0]]).tolist()
    merged = model.merge_topics([[one, other]])
    assert nmi(np.maximum(NEW_LABELS, 1), merged.predict(NEW)) > 0.9
    assert nmi(NEW_LABELS, merged.split_topic(min(one, other), TEXTS).predict(NEW)) > 0.9
    continued = pickle.loads(pickle.dumps(model)).partial_fit(NEW)
    assert (continued.predict(TEXTS) == model.predict(TEXTS)).mean() > 0.95
    later, labels = synonyms(400, 3, range(3, 6))
    grown = pickle.loads(pickle.dumps(model)).set_params(grow=True).partial_fit(later)
    assert nmi(labels, grown.predict(later)) > 0.9
    assert grown.previous_ids_[grown.predict([SUBJECTS[5][0]])[0]] == []
    assert nmi(LABELS, grown.predict(TEXTS)) > 0.9


def test_searches_go_by_meaning(model):
    unknown = next(word for word in SUBJECTS[2] if word not in model.vocabulary_)
    assert set(NEW_LABELS[model.similar(unknown, NEW, 20)]) == {2}
    topic = model.find_topics(unknown)[0]
    assert set(NEW_LABELS[model.predict(NEW) == topic]) == {2}
    assert set(NEW_LABELS[model.top_documents(NEW, topic)]) == {2}


def test_vectors_may_come_as_a_column(model):
    def frame(texts, seed=0):
        return pd.DataFrame({"text": texts, "vector": list(Thesaurus(seed).encode(texts))})

    given = NoisyOR(random_state=0).fit(frame(TEXTS))
    assert (given.transform(frame(NEW)) != model.transform(NEW)).nnz == 0
    with pytest.raises(InputError, match="give these texts their vectors"):
        given.predict(NEW)
    with pytest.raises(InputError, match="have 2 numbers, and the model's have 48"):
        given.predict(pd.DataFrame({"text": ["a"], "vector": [[1, 2]]}))
    encoder = Thesaurus()
    assert same(NoisyOR(embeddings=encoder, random_state=0).fit(frame(TEXTS)), model)
    assert sum(text in encoder.read for text in TEXTS) < 20
    with pytest.raises(InputError, match="not those that Thesaurus makes"):
        NoisyOR(embeddings=encoder).fit(frame(TEXTS, 1))


def test_a_language_is_background_and_translations_share_a_topic():
    random = np.random.default_rng(0)
    fillers = [[f"{letter}{word}" for word in SUBJECTS[7][:12]] for letter in "ef"]
    texts = [f"{text} {' '.join(random.choice(own, 6))}" for own in fillers for text in TEXTS]
    frame = pd.DataFrame({"text": texts, "vector": list(Thesaurus().encode(TEXTS)) * 2})
    settings = {"text.drop_copies": False}
    model = NoisyOR(7, settings=settings, random_state=0).fit(frame)
    table = model.topic_table()
    assert set(table["words"][table["kind"] == "background"].sum()) <= {*fillers[0], *fillers[1]}
    assert (table["kind"] == "background").any()
    assert np.equal(*model.predict(frame).reshape(2, -1)).mean() > 0.95


class Faulty:
    def __init__(self, answer):
        self.encode = lambda texts: answer(len(texts))


@pytest.mark.parametrize(
    ("embeddings", "X", "message"),
    [
        (3, TEXTS, "an object with an `encode` method, not a int"),
        ("./no/such/folder", TEXTS, "neither a folder nor a name"),
        (Faulty(np.ones), TEXTS, "must give a vector of 2 to"),
        (Faulty(lambda n: np.full((n, 4), np.nan)), TEXTS, "NaN"),
        (Faulty(lambda n: [["a", "b"]] * n), TEXTS, "an array of numbers"),
        (Faulty(lambda n: np.ones((n, 4))), TEXTS, "too few or too alike"),
        (Thesaurus(), ["wolf bear", "bear wolf otter", "otter lynx"], "too few or too alike"),
        (Thesaurus(), sparse.eye_array(9), "X is a matrix or a table"),
        (None, pd.DataFrame({"text": ["a b", "c d"], "v": [[1, 2], None]}), "holds 'None' for"),
        (None, pd.DataFrame({"text": ["a b", "c"], "v": [[1, 2], [1, 2, 3]]}), "and others 3"),
    ],
)
def test_faults_are_named(embeddings, X, message):
    with pytest.raises(InputError, match=message):
        NoisyOR(embeddings=embeddings).fit(X)


def test_a_model_of_words_refuses_meaning(dated):
    words = pickle.loads(pickle.dumps(dated[0]))
    with pytest.raises(InputError, match="reads words alone"):
        words.predict(pd.DataFrame({"text": ["a harp"], "vector": [[1, 2]]}))
    with pytest.raises(InputError, match="reads words alone"):
        words.set_params(embeddings=Thesaurus()).partial_fit(NEW)


def test_a_text_with_no_topic_gets_the_nearest_in_meaning(model):
    topics = model._model.main_topics()
    unclaimed = replace(topics, claims=sparse.csr_array(topics.claims.shape))
    nothing = sparse.csr_array((len(NEW), len(model.topic_names_)))
    main = unclaimed.choose(Documents.from_matrix(model.binarize(NEW)), nothing)
    assert (main == model.predict(NEW)).mean() > 0.95


def test_the_words_of_long_texts_may_tell_more_topics_than_their_vectors():
    random = np.random.default_rng(0)
    labels = random.integers(6, size=600)
    texts = [" ".join(random.choice(SUBJECTS[label][:80], 30, False)) for label in labels]
    vectors = Thesaurus().encode([SUBJECTS[n % 2][n % 200] for n in range(1200)])
    frame = pd.DataFrame({"text": texts, "vector": list(vectors[2 * np.arange(600) + labels % 2])})
    assert nmi(labels, NoisyOR(random_state=0).fit(frame).predict(frame)) > 0.9
