"""From presets, YAML files and KEY=VALUE to a checked `Config`, and back."""

import difflib
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from functools import reduce
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import msgspec
import numpy as np
import yaml

from noisyor.errors import InputError, require
from noisyor.outputs import Mark
from noisyor.paths import AnyPath, open_file
from noisyor.pipeline.config.codebooks import as_codebook
from noisyor.pipeline.config.defaults import earlier_defaults
from noisyor.pipeline.config.settings import (
    HELD_OUT_TO_GROW,
    MOST_SEEDS,
    PRESETS,
    TEXT_DEFAULTS,
    Config,
)
from noisyor.pipeline.config.yaml_files import parse_yaml
from noisyor.preprocessing.reading.word_lists import read_word_list
from noisyor.training.settings import FIXED_STRUCTURE_TRAINING

Flat = dict[str, Any]  # By dotted name.

_HEADER = {"format": "run settings", "format_version": 2}
RUN_SETTINGS = Mark(f"format: {_HEADER['format']}".encode())
_MAX_FILE_BYTES = 2**20
_TEXT_SETTINGS = {
    "continue_from",
    "network",
    "data.train",
    "data.test",
    "data.text_column",
    "data.encoding",
    "data.separator",
    "data.quote",
    "data.sheet",
    "data.document",
    "data.vocabulary",
    "data.vector_column",
    "text.language",
    "text.embeddings",
    "data.tfds.data_dir",
    "data.tfds.manual_dir",
    "data.tfds.train_split",
    "data.tfds.test_split",
    "tracking.experiment",
    "tracking.run_name",
}
_KINDS = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "a text",
    NoneType: "null",
}
_LEAST_LIKENESS = 0.7  # Of a setting that is suggested.
_CODEBOOK = "graph.codebook"
_TAG = "tracking.tags."  # Whatever follows is the user's own name, dots and all.


def _is_text(name: str) -> bool:
    return name in _TEXT_SETTINGS or name.startswith(_TAG)


def flatten(config: Config) -> Flat:
    return _dotted(asdict(config))


def as_flat(settings: object) -> Flat:
    """A Python caller's settings, nested or by dotted name."""
    require(settings is None or isinstance(settings, Mapping), "settings must be a dict.")
    return _dotted(settings if isinstance(settings, Mapping) else {})


def _dotted(tree: Mapping[Any, Any], prefix: str = "") -> Flat:
    flat: Flat = {}
    for key, value in tree.items():
        name = f"{prefix}{key}"
        is_section = isinstance(value, Mapping) and name != _CODEBOOK
        found = _dotted(value, f"{name}.") if is_section else {name: _as_lists(value)}
        for twice in found.keys() & flat.keys():
            raise InputError(f"{twice} is given twice; keep one.")
        flat |= found
    return flat


def _as_lists(value: Any) -> Any:
    """With Python's own numbers and texts, since a caller may give NumPy's, or any collection."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    is_list = isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)
    return [_as_lists(item) for item in value] if is_list else value


def _nested(flat: Flat) -> dict[str, Any]:
    tree: dict[str, Any] = {}
    for name, value in flat.items():
        *sections, key = name.split(".", 2 if name.startswith(_TAG) else -1)
        branch = tree
        for section in sections:
            branch = branch.setdefault(section, {})
        branch[key] = value
    return tree


def to_yaml(config: Config) -> str:
    return yaml.safe_dump(_HEADER | _nested(flatten(config)), sort_keys=False, allow_unicode=True)


def read_yaml(path: AnyPath) -> Flat:
    try:
        with path.open("rb") if isinstance(path, Path) else open_file(path) as file:
            content = file.read(_MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(
            f"{path} cannot be read ({error.strerror or error}); check the path."
        ) from error
    require(len(content) <= _MAX_FILE_BYTES, f"{path} is over the 1 MB limit for settings.")
    tree = parse_yaml(content, str(path)) or {}
    require(isinstance(tree, dict), f"{path} must hold settings by name, such as `seed: 1`.")
    is_of_a_run = tree.pop("format", None) == _HEADER["format"]
    version = tree.pop("format_version", 1)
    require(version in (1, 2), f"{path} has format version {version}, not 1 or 2; upgrade noisyor.")
    if is_of_a_run and version == 1:
        tree.setdefault("defaults", 1)
    return _dotted(tree)


def parse_assignments(assignments: Sequence[str]) -> Flat:
    flat: Flat = {}
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        name = name.strip()
        require(equals, f"--set needs KEY=VALUE, as in seed=1, and got {assignment!r}.")
        is_text = (_is_text(name) or name == "seeds") and value != "null"
        flat[name] = value if is_text else parse_yaml(value, f"The value of {name}", name)
    return _dotted(flat)


def resolve(changes: Flat, base: Config | None = None, has_user_structure: bool = False) -> Config:
    """Apply `changes` to `base`, or to the preset and the tokenizer that they name."""
    if base is None:
        named = {
            key: changes[key] for key in ("preset", "defaults", "text.tokenizer") if key in changes
        }
        choice = _validated(flatten(Config()) | named)
        base = PRESETS[choice.preset]
        earlier = dict(earlier_defaults(choice.defaults))
        usual = earlier.pop("text.tokenizer", "standard")
        if "text.tokenizer" in named or choice.preset == "default":
            tokenizer = choice.text.tokenizer if "text.tokenizer" in named else usual
            base = replace(base, text=TEXT_DEFAULTS[tokenizer])
        if (has_user_structure or changes.get("network")) and choice.preset == "default":
            base = replace(base, train=FIXED_STRUCTURE_TRAINING)
        if changes.get("grow") and choice.defaults >= 3:
            base = replace(base, data=replace(base.data, held_out=HELD_OUT_TO_GROW))
        changes = earlier | changes
    flat = flatten(base)
    for name, value in changes.items():
        if value is None and any(known.startswith(f"{name}.") for known in [*flat, _TAG]):
            continue  # An empty section.
        if name not in flat and not name.startswith(_TAG):
            raise InputError(f"There is no setting {name[:80]!r}; {_advice(name[:80], flat)}")
        flat[name] = _as_stored(name, _as_lists(value))
    config = _validated(flat)
    for name, value in flatten(config).items():
        require(not isinstance(value, float) or math.isfinite(value), f"{name} must be finite.")
    return config


def _as_stored(name: str, value: Any) -> Any:
    """Spell out the short forms that people may write."""
    if name == "graph.topics" and isinstance(value, int | str) and value != "auto":
        return [width.strip() for width in str(value).split(",")]
    if name == "data.split" and isinstance(value, str) and value.strip().isdecimal():
        return int(value)
    if name == "seeds" and isinstance(value, int | str):
        return _listed_seeds(str(value))
    if name == "data.text_column" and isinstance(value, list | tuple):
        return str(value[0]) if len(value) == 1 else [*map(str, value)] or None
    if name in ("data.keep", "report.read_as") and isinstance(value, str):
        return [value]
    if name == "data.separator" and value in ("tab", r"\t"):
        return "\t"
    if name == "text.extra_stop_words" and isinstance(value, str):
        return list(read_word_list(value))  # So that a run follows from its settings alone.
    if name == _CODEBOOK:
        return [] if value in (None, []) else as_codebook(value)
    if name == "text.stop_words" and isinstance(value, str):
        require(
            value in ("auto", "english", "none"),
            f"text.stop_words cannot be {value[:80]!r}: it is auto, english, none or a list such "
            "as [der, die]. Give a file with --stop-words.",
        )
    return str(value) if _is_text(name) and value is not None else value


def _listed_seeds(text: str) -> list[int]:
    seeds: list[int] = []
    for part in text.strip("[]").split(","):
        ends = re.fullmatch(r"\s*(\d{1,19})(?:-(\d{1,19}))?\s*", part)
        if not ends or int(ends[2] or ends[1]) < int(ends[1]):
            raise InputError(f"seeds cannot be {text[:80]!r}: write them as in 0-9 or 1,5,7.")
        seeds += range(int(ends[1]), int(ends[2] or ends[1]) + 1)[: MOST_SEEDS + 1]
    return seeds


def _advice(name: str, known: Flat) -> str:
    def likeness(candidate: str) -> tuple[float, ...]:
        pairs = [(name.split(".")[-1], candidate.split(".")[-1]), (name, candidate)]
        return tuple(difflib.SequenceMatcher(None, *pair).ratio() for pair in pairs)

    nearest = max(known, key=lambda candidate: sum(likeness(candidate)))
    if likeness(nearest)[0] >= _LEAST_LIKENESS:
        return f"did you mean {nearest}?"
    section = name.rpartition(".")[0] or name
    near = [key for key in known if key.rpartition(".")[0] == section]
    return (
        f"choose one of {', '.join(near)}." if near else "the manual's page on settings lists them."
    )


def _validated(flat: Flat) -> Config:
    try:
        return msgspec.convert(_nested(flat), Config, strict=False)
    except msgspec.ValidationError as failure:
        place = re.search(r" - at `\$\.([\w.]*\w)[^`]*`$", str(failure))
        path = place[1] if place else ""
        if failure.__cause__:  # A section's check starts with the key.
            cause = str(failure.__cause__)
            raise InputError(f"{path}." * bool(path and cause[0].islower()) + cause) from failure
        hint = reduce(lambda kind, key: get_type_hints(kind)[key], path.split("."), Config)
        value = str(flat.get(path))[:80]
        raise InputError(
            f"{path} cannot be {value!r}: it should be {_in_words(hint)}."
        ) from failure


def _in_words(hint: Any) -> str:
    *others, last = _choices(hint)
    return f"{', '.join(others)} or {last}" if others else last


def _choices(hint: Any) -> list[str]:
    if get_origin(hint) is Literal:
        return list(map(repr, get_args(hint)))
    if get_origin(hint) is tuple:
        return [f"a list, with each item {_in_words(get_args(hint)[0])}"]
    if get_origin(hint) in (Union, UnionType):
        return [choice for each in get_args(hint) for choice in _choices(each)]
    return [_KINDS.get(hint, "a dict")]
