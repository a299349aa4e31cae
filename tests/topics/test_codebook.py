"""A user's own categories."""

import pickle

import numpy as np
import pandas as pd
import pytest

import noisyor
from noisyor import InputError, NoisyOR
from noisyor.pipeline.config.codebooks import as_codebook
from tests import corpora
from tests.commands import UNTRACKED, refused, succeed
from tests.meanings import SUBJECTS, Thesaurus, synonyms

CODEBOOK = {
    "Music": "Playing the violin or the flute",
    "Space": "Rockets, planets and a bear",
    "No": ["granite", "slate"],
    "Café": {"description": "Food, and so on", "words": ["leek"]},
}
STORED = [
    ["Music", "Playing the violin or the flute"],
    ["Space", "Rockets, planets and a bear"],
    ["No", "", "granite", "slate"],
    ["Café", "Food, and so on", "leek"],
]
SHEET = pd.DataFrame(
    [(name, said, "; ".join(words), "a note") for name, said, *words in STORED],
    columns=["Category ", "Description", "Keywords", "Notes"],
)
YAML = """Music: Playing the violin or the flute
Space: Rockets, planets and a bear
No: [granite, slate]
Café:
  description: Food, and so on
  words: leek
"""
lacks_space = pytest.mark.filterwarnings("ignore:Nothing in these texts is like 'Space'")


@pytest.fixture(scope="module")
def model():
    with pytest.warns(UserWarning, match="Nothing in these texts is like 'Space' of"):
        return NoisyOR(codebook=CODEBOOK, random_state=0).fit(corpora.themed(600))


@lacks_space
@pytest.mark.parametrize("topics", ["auto", 5, [6, 2]])
def test_on_words_each_category_is_its_theme_and_the_rest_is_found(topics):
    n_right = 0
    for seed in range(5):
        found = NoisyOR(topics, codebook=CODEBOOK, random_state=seed).fit(corpora.themed(400, seed))
        words, table = list(map(set, found.top_words(6))), found.topic_table()
        assert found.topic_names_[:4] == list(CODEBOOK)
        assert (table["share"][1], words[1], set(table["kind"][:4])) == (0, set(), {"topic"})
        assert topics == "auto" or found.network_.structure.layers[0] == np.ravel(topics)[0]
        expected = [corpora.THEMES[theme] for theme in (2, 3, 1)]
        n_right += [words[0], *words[2:4]] == expected and corpora.THEMES[0] in words[4:]
    assert n_right >= 4


@lacks_space
def test_by_meaning_a_description_needs_no_word_of_the_texts():
    n_right = 0
    for seed in range(6):
        texts, labels = synonyms(500, seed)
        unused = [[w for w in words if w not in " ".join(texts)][:3] for words in SUBJECTS]
        codebook = {"Third": " ".join(unused[3]), "Space": " ".join(unused[6]), "First": unused[1]}
        found = NoisyOR(embeddings=Thesaurus(seed), codebook=codebook, random_state=seed).fit(texts)
        has = found.transform(texts)[:, :3].toarray() >= 0.5
        n_right += (has == (labels[:, None] == [3, 6, 1])).mean(axis=0).min() > 0.98
    assert n_right >= 5


def test_the_names_last_through_storing_editing_and_more_training(model, tmp_path):
    model.save(tmp_path)
    loaded = noisyor.load(tmp_path)
    assert (loaded.topic_names_, loaded.codebook) == (model.topic_names_, CODEBOOK)
    assert model.remove_topics([0]).topic_names_[:3] == ["Space", "No", "Café"]
    assert model.merge_topics([[2, 4]]).topic_names_[:4] == list(CODEBOOK)
    assert model.split_topic(0, corpora.themed(600)).topic_names_.count("Music") == 1
    for grow in (False, True):
        more = pickle.loads(pickle.dumps(model)).set_params(grow=grow)
        table = more.partial_fit(corpora.themed(300, 1)).topic_table()
        assert (table["name"][:4].tolist(), table["share"][1]) == (list(CODEBOOK), 0)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.csv", lambda path: SHEET.to_csv(path, index=False)),
        (
            "a.csv",
            lambda path: SHEET.to_csv(path, sep=";", encoding="utf-8-sig", lineterminator="\r\n"),
        ),
        ("a.tsv", lambda path: SHEET.to_csv(path, sep="\t", index=False, encoding="utf-16")),
        (
            "a.csv",
            lambda path: path.write_text(f"Our codes,,,\n\n{SHEET.to_csv(index=False)},,,\n"),
        ),
        ("a.xlsx", lambda path: SHEET.to_excel(path, index=False, startrow=2)),
        ("a.yaml", lambda path: path.write_text(YAML)),
        ("A.YML", lambda path: path.write_text(YAML, "utf-8-sig", newline="\r\n")),
        ("a.json", lambda path: SHEET.to_json(path, orient="records")),
    ],
)
def test_every_kind_of_file_gives_the_same_categories(name, write, tmp_path):
    write(tmp_path / name)
    assert as_codebook(tmp_path / name) == as_codebook(SHEET) == as_codebook(CODEBOOK) == STORED


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "name,description\n", "holds no category"),
        ("a.csv", "", "holds no category"),
        ("a.csv", "Price,too dear\nSpeed,too slow\n", "head them name, and description"),
        ("a.csv", "name,about\nPrice,too dear\n", "head them name, and description"),
        ("a.csv", "name,words\nPrice,dear\nprice ,cheap\n", "has 'price' twice"),
        ("a.csv", "name,words\nPrice,dear\n,cheap\n", "Category 2 of the codebook needs a name"),
        ("a.csv", "name,words\n" + "a,b\n" * 5000, "limit of 1,000 categories"),
        ("a.csv", "name,words\nCaf\udce9,coffee\n", "or in UTF-8"),
        ("a.yaml", "Price: dear\nPrice: cheap\n", "line 2, is not valid YAML"),
        ("a.yaml", "Price: {word: dear}\n", "gives 'Price' the field 'word'"),
        ("a.yaml", "Price: [[dear]]\n", "where a text should be"),
        ("a.yaml", "just a sentence", "must give each category's name"),
        ("a.yaml", "a: b\nc: d\ne: f\n", "3 categories for 2 topics"),
    ],
    ids=lambda value: value[:20].encode(errors="replace").decode(),
)
def test_faults_are_named(name, content, message, themed_file, tmp_path):
    (tmp_path / name).write_text(content, errors="surrogateescape")
    flags = ["--codebook", tmp_path / name, "--topics", 2, "--out", tmp_path / "run"]
    assert message in refused("prepare", themed_file, *flags)


def test_it_takes_the_place_of_seed_words():
    with pytest.raises(InputError, match="takes the place of seed words"):
        NoisyOR(codebook=CODEBOOK, seed_words=[["bear"]]).fit(corpora.themed(50))


def test_a_run_keeps_its_codebook_and_notices_a_change(themed_file, tmp_path):
    (path := tmp_path / "codes.yaml").write_text(YAML)
    command = ["run", themed_file, "--codebook", path, *UNTRACKED, "--out", tmp_path / "run"]
    assert "is like 'Space'" in succeed(*command).err
    succeed("topics", tmp_path / "run", "--out", tmp_path / "topics.csv")
    table = pd.read_csv(tmp_path / "topics.csv", keep_default_na=False)
    assert table["name"][:4].tolist() == list(CODEBOOK)
    assert table["share"][:4].tolist() == pytest.approx([0.3, 0, 0.3, 0.3], abs=0.05)
    assert noisyor.load(tmp_path / "run").codebook == STORED
    assert "train stage is up to date" in succeed(*command).err
    path.write_text("Animals: [bear, wolf]")
    assert "up to date" in succeed("evaluate", "--out", tmp_path / "run").err
    assert "graph.codebook" in refused(*command)
    assert "shards are up to date" in succeed(*command, "--overwrite").err
    assert noisyor.load(tmp_path / "run").topic_names_[0] == "Animals"
    assert not list(tmp_path.glob("run/model/names-earlier*"))
