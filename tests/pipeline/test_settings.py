"""Presets, files and --set."""

import numpy as np
import pytest

from noisyor import InputError
from noisyor.pipeline.config.overrides import parse_assignments, read_yaml, resolve, to_yaml
from noisyor.pipeline.config.settings import PRESETS


def settings(*assignments):
    return resolve(parse_assignments(assignments))


@pytest.mark.parametrize("preset", PRESETS)
def test_stored_settings_read_back_the_same(tmp_path, preset):
    config = settings(
        f"preset={preset}",
        "data.train=no: 1e3",
        "graph.topics=9,3",
        "seeds=0-2,7",
        "tracking.tags.git.commit=007",
    )
    (tmp_path / "config.yaml").write_text(to_yaml(config))
    assert resolve(read_yaml(tmp_path / "config.yaml")) == config
    assert (config.data.train, config.graph.topics) == ("no: 1e3", (9, 3))
    assert (config.seeds, config.tracking.tags) == ((0, 1, 2, 7), {"git.commit": "007"})


def test_a_tokenizer_brings_its_preprocessing_and_a_setting_still_wins():
    text = settings("text.tokenizer=paper", "text.vocabulary_size=50").text
    assert (text.vocabulary_size, text.max_tokens, text.stop_words) == (50, 500, "none")
    assert settings("preset=paper", "text.tokenizer=standard").text == PRESETS["default"].text


def test_numbers_are_read_as_people_write_them():
    config = settings("train.learning_rate=3e-4", "graph.topics=[8, 2]", "threads=null")
    assert (config.train.learning_rate, config.graph.topics) == (3e-4, (8, 2))


def test_a_python_caller_may_give_numpys_values_and_any_collection():
    changes = {"seed": np.int64(3), "graph.topics": np.array([8, 2]), "data.split": "200"}
    config = resolve(changes | {"text.extra_stop_words": {"said"}, "text.max_share": np.half(0.5)})
    assert (config.seed, config.graph.topics, config.data.split) == (3, (8, 2), 200)
    assert (config.text.extra_stop_words, config.text.max_share) == (("said",), 0.5)
    assert "seed: 3" in to_yaml(config)


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("data.split=pages", "it should be 'paragraphs', a whole number or null"),
        ("graph.topics=a,b", r"graph\.topics cannot be .* a list, with each item a whole number"),
        ("report.examples=perhaps", "it should be true or false"),
        ("train.lerning_rate=1", r"did you mean train\.learning_rate\?"),
        ("batch_size=1", r"did you mean train\.batch_size\?"),
        ("train.batch_size=0", r"train\.batch_size must be at least 1"),
        ("train.batch_size=many", r"train\.batch_size cannot be 'many'"),
        ("train.learning_rate=.inf", "must be finite"),
        ("train.max_product.damping=1", r"train\.max_product\.damping must be"),
        ("engine=metal", "'auto', 'numba', 'cuda', 'jax' or 'pgmax'"),
        ("graph.topics=10,0", "widths of at least 1"),
        ("data.encoding=utf-9", "not a text encoding"),
        ("seeds=9-0", "as in 0-9"),
        ("seeds=0-99999999999", "1 to 1,000 different seeds"),
        ("seeds=1,1", "different seeds"),
        ("workers=0", "workers must be 1 to"),
        ("tracking.tags.a;b=1", "tags cannot hold 'a;b'"),
        ("seed", "KEY=VALUE"),
        ("seed=[1", "not valid YAML"),
    ],
)
def test_a_bad_setting_is_refused_with_advice(assignment, message):
    with pytest.raises(InputError, match=message):
        settings(assignment)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("seed: 1\n  train: 2", "line 2"),
        ("- seed", "by name"),
        ("a: &a [1]\nb: [*a, *a]", "aliases"),
        ("seed: !!python/object/apply:os.getpid []", "not valid YAML"),
        ("format_version: 99", "upgrade"),
        pytest.param("#" * 2**21, "1 MB limit", id="huge"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, content, message):
    (tmp_path / "a.yaml").write_text(content)
    with pytest.raises(InputError, match=message):
        read_yaml(tmp_path / "a.yaml")
