"""What the last release's manual showed still takes what it took, or the changelog says so."""

import json
import re

import pytest

from tests import surface

RELEASED = json.loads((surface.ROOT / "tests/fixtures/surface.json").read_text())


def broken_arguments(released, today):
    """Arguments may be added with defaults, at the end or by keyword."""

    def by_position(arguments):
        return [name for name, kind, _ in arguments if kind == "POSITIONAL_OR_KEYWORD"]

    before, now = ({name: default for name, _, default in each} for each in (released, today))
    faults = [name for name in before if now.get(name) != before[name] != "required"]
    faults += [name for name in before if name not in now]
    faults += [name for name in now if now[name] == "required" != before.get(name)]
    order = by_position(released)
    return faults + ["the order"] * (by_position(today)[: len(order)] != order)


def breaks(released, today):
    found = [name for name in released["settings"] if name not in today["settings"]]
    for name, arguments in released["python"].items():
        if name not in today["python"]:
            found.append(name)
        elif arguments is not None:
            found += [f"{name}: {a}" for a in broken_arguments(arguments, today["python"][name])]
    for name, command in released["commands"].items():
        now = today["commands"].get(name, {"flags": {}, "arguments": []})
        found += [name] * (name not in today["commands"])
        for flag, (is_switch, repeats, _) in command["flags"].items():
            if flag not in now["flags"] or now["flags"][flag][:2] != [is_switch, repeats]:
                found.append(f"{name} {flag}")
        for flag, (*_, is_required) in now["flags"].items():
            if is_required and not command["flags"].get(flag, [False])[-1]:
                found.append(f"{name} needs {flag}")
        before, after = command["arguments"], now["arguments"]
        found += [f"{name}'s arguments"] * (len(after) < len(before) or sum(after) > sum(before))
    return found


def test_nothing_that_was_released_has_gone_unannounced():
    newest = (surface.ROOT / "CHANGELOG.md").read_text().split("\n## ")[1]
    announced = re.findall(r"^- (?:Removed|Changed) `(.+?)`", newest, re.M)
    assert [each for each in breaks(RELEASED, surface.surface()) if each not in announced] == []


@pytest.mark.parametrize(
    ("damage", "expected"),
    [
        (lambda s: s["settings"].remove("train.floor"), "train.floor"),
        (lambda s: s["python"].pop("NoisyOR.sample"), "NoisyOR.sample"),
        (lambda s: s["python"]["m_best"].pop(2), "m_best: m"),
        (lambda s: s["python"]["log_joint"].reverse(), "log_joint: the order"),
        (lambda s: s["python"]["load"].append(["x", "KEYWORD_ONLY", "required"]), "load: x"),
        (lambda s: s["commands"]["run"]["flags"].pop("--seed"), "run --seed"),
        (lambda s: s["commands"]["report"]["arguments"].append(True), "report's arguments"),
        (lambda s: s["commands"].pop("demo"), "demo"),
    ],
)
def test_each_kind_of_break_is_noticed(damage, expected):
    today = surface.surface()
    damage(today)
    assert expected in breaks(RELEASED, today)
