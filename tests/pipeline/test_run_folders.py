"""A run folder that is damaged, or that is asked for more steps."""

import json
import shutil

import pytest

import noisyor
from noisyor.topics.manifest import BY_TOPIC
from tests import corpora
from tests.commands import SHORT, UNTRACKED, metrics_of, refused, sets, succeed, weights_of

QUICK = [*SHORT, *UNTRACKED, "--topics", "4,2"]


@pytest.fixture
def run(tmp_path, themed_run):
    return shutil.copytree(themed_run, tmp_path / "run")


def truncate(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def change(path, **changes):
    """None takes a key away."""
    fields = json.loads(path.read_text()) | changes
    kept = {key: value for key, value in fields.items() if changes.get(key, 0) is not None}
    path.write_text(json.dumps(kept))


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("shards/manifest.json", {}),
        ("shards/manifest.json", {"train": None}),
        ("shards/vocabulary.json", {"words": None}),
        ("graph/manifest.json", {"made_from": []}),
        ("model/model.json", {"topic_names": ""}),
        ("model/weights.safetensors", {}),
    ],
)
def test_damage_is_named_and_overwrite_mends_it(run, themed_file, themed_run, name, changes):
    change(run / name, **changes) if changes else truncate(run / name)
    command = ["run", themed_file, "--out", run, *QUICK]
    said = refused(*command)
    assert ("damaged" in said, "--overwrite" in said) == (True, True)
    succeed(*command, "--overwrite")
    assert weights_of(run) == weights_of(themed_run)


@pytest.mark.parametrize("key", BY_TOPIC)
def test_a_null_in_place_of_a_list_by_topic_is_damage(run, key):
    path = run / "model/model.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {key: None}))
    said = refused("topics", run)
    assert ("damaged" in said, key in said) == (True, True)


@pytest.mark.parametrize("name", ["report.html", "metrics.json", "examples/texts.parquet"])
def test_what_costs_no_training_is_made_again_unasked(run, themed_file, name):
    size = (run / name).stat().st_size
    truncate(run / name)
    assert "Training" not in succeed("run", themed_file, "--out", run, *QUICK).err
    assert (run / name).stat().st_size == pytest.approx(size, rel=0.05)


@pytest.mark.parametrize("changes", [{}, {"adam": {"step": "x"}}, {"history": None}])
def test_a_damaged_checkpoint_gives_way_to_the_one_before(run, themed_file, themed_run, changes):
    shutil.rmtree(run / "model")
    newest = run / "checkpoints/step-000000080/manifest.json"
    change(newest, **changes) if changes else truncate(newest)
    assert "Resuming from step 60" in succeed("run", themed_file, "--out", run, *QUICK).err
    assert weights_of(run) == weights_of(themed_run)


def test_more_steps_go_on_from_the_end_and_keep_the_names(run, themed_file, themed_run):
    (run / "model/names.csv").write_text("topic,name\n1,Mine\n")
    command, more = ["run", themed_file, "--out", run, *QUICK], sets(train__variational_steps=50)
    assert "noisyor train" in refused("evaluate", "--out", run, *more)
    said = succeed(*command, *more).err
    assert ("Resuming from step 80" in said, "Searching" in said) == (True, False)
    assert (metrics_of(run)["steps"], noisyor.load(run).topic_names_[1]) == (110, "Mine")
    assert weights_of(run) != weights_of(themed_run)
    assert succeed(*command, *more).err.count("up to date") == 5
    assert "variational_steps = 50, not 20" in refused(*command)
    shutil.rmtree(run / "checkpoints")
    assert "--overwrite" in refused(*command, *sets(train__variational_steps=60))
    assert corpora.files_of(run / "model")


@pytest.mark.parametrize("stage", ["evaluate", "report"])
@pytest.mark.parametrize("is_of_a_release", [False, True])
def test_scores_follow_the_model_that_is_there(run, stage, is_of_a_release):
    before = metrics_of(run)
    if is_of_a_release:
        change(run / "metrics.json", model_fingerprint=None)
    succeed("edit", run, "--out", run / "model", "--overwrite", "--remove", 0)
    assert "up to date" not in succeed(stage, "--out", run).err
    after, page = metrics_of(run), (run / "report.html").read_text()
    assert after["layers"] == [3, 2]
    assert after["test_elbo"] < before["test_elbo"] - 0.5
    assert [str(each["test_elbo"]) in page for each in (before, after)] == [False, True]
    assert "up to date" in succeed(stage, "--out", run).err


def test_more_steps_do_not_undo_an_edit(run):
    succeed("edit", run, "--out", run / "model", "--overwrite", "--remove", 3)
    edited = weights_of(run)
    assert "undo the edits" in refused("train", "--out", run, *sets(train__variational_steps=50))
    assert weights_of(run) == edited


def test_a_model_from_elsewhere_is_not_scored_on_the_runs_shards(run, dated):
    dated[0].save(run / "model", overwrite=True)
    assert "a model that it did not train" in refused("evaluate", "--out", run)
