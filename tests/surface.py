"""All that a user's program can name: functions, classes, arguments, flags and settings.

`python -m tests.surface > tests/fixtures/RELEASE/surface.json` records it for a release.
"""

import inspect
import json
from dataclasses import fields, is_dataclass

import typer

import noisyor
from noisyor.cli.main import app
from noisyor.matrices.features import Features
from noisyor.mbest.explanations import Explanation
from noisyor.pipeline.config.overrides import flatten
from noisyor.pipeline.config.settings import Config


def _arguments(function):
    described = []
    for each in inspect.signature(function).parameters.values():
        is_plain = isinstance(each.default, str | int | float | tuple | None)
        default = "required" if each.default is each.empty else repr(is_plain and each.default)
        described.append([each.name, each.kind.name, default])
    return described


def _own_names(owner):
    ours = [each for each in owner.__mro__ if each.__module__.startswith("noisyor")]
    return list(dict.fromkeys(name for each in ours for name in vars(each)))


def _members(owner):
    names = [name for name in _own_names(owner) if not name.startswith("_") or name == "__init__"]
    names += [field.name for field in fields(owner)] if is_dataclass(owner) else []
    found = {name: getattr(owner, name, None) for name in names}
    return {
        name: _arguments(m) if inspect.isfunction(m) or inspect.ismethod(m) else None
        for name, m in found.items()
    }


def python_names():
    """Each name's arguments, or None for what is not called."""
    names = {}
    public = {name: getattr(noisyor, name) for name in noisyor.__all__}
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


if __name__ == "__main__":
    print(json.dumps(surface(), sort_keys=True).replace('], "', '],\n"'))
