"""The command, from texts to topics."""

import io
import json
import shutil
from types import SimpleNamespace

import pytest
from rich.console import Console

import noisyor
from noisyor import terminal
from noisyor.pipeline.run.folder import RunFolder
from tests import corpora
from tests.commands import SHORT, UNTRACKED, call, metrics_of, refused, sets, succeed, weights_of
from tests.corpora import files_of

QUICK = [*SHORT, *UNTRACKED, "--topics", "4,2"]


@pytest.fixture
def run(tmp_path, themed_run):
    return shutil.copytree(themed_run, tmp_path / "run")


def test_a_run_leaves_what_the_manual_says(themed_run):
    metrics = metrics_of(themed_run)
    assert metrics["test_elbo"] == max(metrics["test_elbo_mp"], metrics["test_elbo_vi"])
    assert metrics["test_elbo"] > metrics["test_independent"] + 2
    assert (metrics["version"], metrics["workers"], metrics["resumed_from_step"]) == (1, 1, 0)
    assert list(metrics["seconds"]) == ["prepare", "graph", "train", "tag", "evaluate"]
    assert {path.name for path in (themed_run / "model").iterdir()} == {
        "model.json",
        "names.csv",
        "weights.safetensors",
    }


def test_topics_are_the_planted_themes(themed_run):
    topics = json.loads(succeed("topics", themed_run, "--json", "--words", 6).out)["topics"]
    assert [(topic["id"], topic["layer"]) for topic in topics] == list(enumerate([1] * 4 + [2] * 2))
    found = [set(topic["words"]) for topic in topics[:4]]
    assert sorted(found, key=min) == sorted(corpora.THEMES, key=min)
    assert " ".join(topics[0]["words"]) in succeed("topics", themed_run / "model").out


def test_stage_by_stage_gives_the_same_model(tmp_path, themed_file, themed_run):
    out = ["--out", tmp_path]
    assert "noisyor prepare" in refused("graph", *out)
    succeed("prepare", themed_file, *out, *SHORT, *UNTRACKED)
    assert "noisyor graph" in refused("train", *out)
    succeed("graph", *out, "--topics", "4,2")
    assert succeed("train", *out).out == ""
    assert "noisyor evaluate" in refused("report", *out)
    assert "Test Elbo" in succeed("evaluate", *out).out
    assert weights_of(tmp_path) == weights_of(themed_run)
    assert succeed("report", *out).out == f"{tmp_path / 'report.html'}\n"


def test_the_stored_settings_repeat_the_run(tmp_path, themed_run):
    succeed("run", "--config", themed_run / "config.yaml", "--out", tmp_path)
    assert weights_of(tmp_path) == weights_of(themed_run)


def test_the_same_command_again_does_nothing(run, themed_file):
    before = files_of(run)
    assert succeed("run", themed_file, "--out", run, *QUICK).err.count("up to date") == 5
    assert files_of(run) == before


@pytest.mark.parametrize(
    ("change", "cause", "kept"),
    [
        (["--seed", "1"], "seed = 0, not 1", []),
        (["--topics", "3"], "graph.topics = [4, 2], not [3]", ["shards"]),
        (sets(train__batch_size=9), "train.batch_size = None, not 9", ["shards", "graph"]),
    ],
)
def test_other_settings_overwrite_only_when_asked(run, themed_file, change, cause, kept):
    before, command = files_of(run), ["run", themed_file, "--out", run, *QUICK, *change]
    assert cause in refused(*command)
    assert files_of(run) == before
    succeed(*command, "--overwrite")
    for name in ("shards", "graph", "model"):
        assert (
            {name / p: c for p, c in files_of(run / name).items()}.items() <= before.items()
        ) == (name in kept)


def test_other_documents_under_the_same_name_are_noticed(run, tmp_path):
    source = corpora.write_lines(tmp_path / "themes.txt", corpora.themed(600))
    succeed("run", source, "--out", run, *QUICK)
    corpora.write_lines(source, [*corpora.themed(599), "bear"])
    assert "other documents" in refused("run", source, "--out", run, *QUICK)


def test_bad_input_deletes_nothing_even_with_overwrite(run, tmp_path):
    before, source = files_of(run), corpora.write_lines(tmp_path / "a.txt", ["of the"] * 9)
    assert "Training needs 2 words" in refused("run", source, "--out", run, "--overwrite")
    assert files_of(run) == before


def test_a_folder_of_the_users_own_is_left_alone(tmp_path, themed_file):
    (tmp_path / "config.yaml").write_text("seed: 3")
    assert "not written by a run" in refused("run", themed_file, "--out", tmp_path, "--overwrite")
    assert "is a file" in refused("run", themed_file, "--out", tmp_path / "config.yaml")
    assert "inside the input" in refused("run", tmp_path, "--out", tmp_path / "run")
    assert (tmp_path / "config.yaml").read_text() == "seed: 3"


def test_a_second_run_on_one_folder_is_refused(run, themed_file):
    with RunFolder(run).locked():
        assert "Another run" in refused("run", themed_file, "--out", run, *QUICK)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    "patterns",
    [
        ["{0} and {1}"] * 5,
        ["{0} and {1} {2}"] * 5,
        ["{0} {1} {2}", "{0} {1} {3}", "{1} {2} {3}", "{0} {1} {2} {3}", "{0} {1}"],
    ],
)
def test_ten_documents_give_both_topics(tmp_path, patterns, seed):
    themes = [("bears", "tigers", "lions", "wolves"), ("carrots", "tomatoes", "onions", "beans")]
    texts = [pattern.format(*theme) for theme in themes for pattern in patterns]
    source, out = corpora.write_lines(tmp_path / "a.txt", texts), tmp_path / "run"
    succeed("run", source, "--out", out, "--topics", 2, "--seed", seed, *UNTRACKED)
    found = sorted(noisyor.load(out).top_words(4), key=lambda words: "carrots" in words)
    for words, theme in zip(found, themes, strict=True):
        assert set(theme[:2]) <= set(words) <= set(theme)


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_odd_corpora_give_finite_results(tmp_path, preset):
    texts = ["always bear wolf"] * 20 + ["always leek bean"] * 20 + ["always"] * 3
    source, out = corpora.write_lines(tmp_path / "a.txt", texts), tmp_path / "run"
    succeed("run", source, "--out", out, "--preset", preset, *SHORT, *UNTRACKED)
    assert -20 < metrics_of(out)["test_elbo"] < 0


def test_text_without_spaces_gets_a_warning(tmp_path):
    source = corpora.write_lines(tmp_path / "a.txt", ["我喜欢机器学习", "今日は天気がいいです"] * 9)
    every_row = ["--set", "text.drop_copies=false"]
    assert "Warning" not in succeed("prepare", source, "--out", tmp_path / "words", *every_row).err
    flags = ["--out", tmp_path / "pairs", "--tokenizer", "unicode", *every_row]
    assert "without spaces" in succeed("prepare", source, *flags).err


def test_a_word_cannot_drive_the_terminal(tmp_path):
    source = corpora.write_lines(tmp_path / "a.txt", ["\x1bcbear wolf", "leek bean"] * 9)
    succeed("run", source, "--out", tmp_path / "run", "--tokenizer", "paper", *SHORT, *UNTRACKED)
    shown = succeed("topics", tmp_path / "run").out
    assert "\x1b" not in shown
    assert r"\x1bcbear" in shown


def test_a_mistake_in_the_flags_exits_with_2(tmp_path):
    assert call("run", "--no-such-flag").status == 2
    assert "No input" in refused("run", "--out", tmp_path)
    assert "no finished model" in refused("topics", tmp_path)


@pytest.mark.slow
def test_the_demo_prints_readable_topics(tmp_path):
    shown = succeed("demo", "--out", tmp_path, *SHORT, *UNTRACKED).out
    assert metrics_of(tmp_path)["train_documents"] > 15_000
    assert len(shown.splitlines()) <= 24
    topics = noisyor.load(tmp_path).top_words()
    assert any({"navy", "vessels"} <= set(words) for words in topics)
    assert any("united states" in words for words in topics)
    themes = [line.split("%  ")[1].split(", ") for line in shown.splitlines() if "%  " in line]
    every = noisyor.load(tmp_path).top_words(30)
    assert themes
    assert all(terms in [words[: len(terms)] for words in every] for terms in themes)
    assert not [word for words in topics for word in words if f"{word}s" in words]
    assert '"Whig"' in (tmp_path / "report.html").read_text()


def test_the_papers_recipe_on_ag_news(tmp_path, ag_news):
    inputs = [ag_news / "train.parquet", "--test", ag_news / "test.parquet"]
    succeed("run", *inputs, "--preset", "paper", "--out", tmp_path, *UNTRACKED)
    metrics = metrics_of(tmp_path)
    assert (metrics["words"], metrics["layers"]) == (9998, [3332, 1110, 370, 123])
    assert metrics["edges"] == pytest.approx(75_000, rel=0.02)
    assert metrics["test_independent"] == pytest.approx(-128.3, abs=0.05)
    assert metrics["test_elbo"] == pytest.approx(-128, abs=1)
    assert 1 < metrics["test_topics_on"] < 4  # A network with dead edges scores -128 too.


@pytest.mark.parametrize(
    ("unit", "first", "second"), [("steps", "1/21 steps", "11/21 steps"), ("", "4%", "52%")]
)
def test_the_time_left_does_not_count_the_first_units_wait(monkeypatch, unit, first, second):
    monkeypatch.setattr(terminal, "time", SimpleNamespace(monotonic=iter([0, 60, 70]).__next__))
    log = io.StringIO()
    with terminal.Terminal(Console(file=log)).task("Training", 21, unit=unit) as advance:
        advance(1)
        advance(10)
    assert log.getvalue().splitlines()[1:] == [
        f"Training: {first}",
        f"Training: {second}, 0:00:10 left",
    ]
    screen = Console(file=io.StringIO(), force_terminal=True, force_interactive=True, _environ={})
    with terminal.Terminal(screen).task("Training", 21, 11, unit):
        assert second in screen.file.getvalue()


def test_a_tilde_that_names_no_user_is_part_of_the_name(themed_file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    shutil.copy(themed_file, "~texts.txt")
    succeed("prepare", "~texts.txt", "--out", "~run", *UNTRACKED)
    succeed("prepare", "~texts.txt", "--out", "~/run", *UNTRACKED)
    assert (tmp_path / "~run/shards").is_dir()
    assert (tmp_path / "home/run/shards").is_dir()
    for name, cause in [("~4", "~4 does not exist"), (r'"~a\0"', "null character")]:
        words = sets(text__extra_stop_words=name)
        assert cause in refused("prepare", "~texts.txt", "--out", "other", *words)
