"""The functions, classes, arguments, flags and settings that the manual shows.

`python -m tests.surface > tests/fixtures/surface.json` records them at a release.
"""

import inspect
import json
import re
from functools import cached_property
from pathlib import Path

import typer

import noisyor
from noisyor.cli.main import app
from noisyor.matrices.features import Features
from noisyor.mbest.explanations import Explanation
from noisyor.pipeline.config.overrides import flatten
from noisyor.pipeline.config.settings import Config

ROOT = Path(__file__).parent.parent


def _arguments(function):
    described = []
    for each in inspect.signature(function).parameters.values():
        is_plain = isinstance(each.default, str | int | float | tuple | None)
        default = "required" if each.default is each.empty else repr(is_plain and each.default)
        described.append([each.name, each.kind.name, default])
    return described


def _is_called(member):
    return inspect.isfunction(member) or inspect.ismethod(member)


def _members(owner):
    """As the reference has them: methods, properties, and what the class's docstring lists."""
    ours = [each for each in owner.__mro__ if each.__module__.startswith("noisyor")]
    public = [name for each in ours for name in vars(each) if not name.startswith("_")]
    found = {name: getattr(owner, name) for name in public}
    members = {name: _arguments(each) for name, each in found.items() if _is_called(each)}
    text = inspect.getdoc(owner)
    if "Parameters\n---" in text:
        members["__init__"] = _arguments(owner.__init__)
    read = [name for name in found if isinstance(found[name], property | cached_property)]
    read += re.findall(r"^(\w+) : ", text.partition("Attributes\n---")[2], re.M)
    return members | dict.fromkeys([*read, *getattr(owner, "_fields", ())])


def python_names():
    """Each name's arguments, or None for what is not called."""
    names = {}
    public = {name: getattr(noisyor, name) for name in noisyor.__all__ if name[0] != "_"}
    for name, value in (public | {"Features": Features, "Explanation": Explanation}).items():
        names[name] = _arguments(value) if inspect.isfunction(value) else None
        if inspect.isclass(value):
            names |= {f"{name}.{member}": each for member, each in _members(value).items()}
    return names


def commands():
    """Each command's flags, and its arguments by position."""

    def described(command):
        options = [each for each in command.params if each.param_type_name == "option"]
        arguments = [each for each in command.params if each not in options]
        return {
            "flags": {f: [o.is_flag, o.multiple, o.required] for o in options for f in o.opts},
            "arguments": [each.required for each in arguments],
        }

    return {name: described(each) for name, each in typer.main.get_command(app).commands.items()}


def surface():
    return {"python": python_names(), "commands": commands(), "settings": sorted(flatten(Config()))}


def shown():
    """Without the flags that no page names. Another test finds every setting on a page."""
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    named = {flag for page in pages for flag in re.findall(r"--?\w[\w-]*", page.read_text())}
    found = surface()
    for command in found["commands"].values():
        command["flags"] = {flag: each for flag, each in command["flags"].items() if flag in named}
    return found


if __name__ == "__main__":
    print(json.dumps(shown(), sort_keys=True).replace('], "', '],\n"'))
