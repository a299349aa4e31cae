"""All that is public has a docstring, whose examples run."""

import doctest
import inspect
from copy import deepcopy
from functools import cached_property

import numpy as np
import pytest

import noisyor
from noisyor.matrices.features import Features
from tests.surface import python_names

NAMES = [n for n in python_names() if "__" not in n and not n.startswith("Explanation")]


def named(name):
    owner, _, member = name.partition(".")
    found = Features if owner == "Features" else getattr(noisyor, owner)
    return getattr(found, member, None) if member else found


@pytest.mark.parametrize("name", [n for n in NAMES if callable(named(n)) and "_request" not in n])
def test_its_examples_run(name, dated, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model, texts, years = dated
    text = inspect.getdoc(named(name))
    names = {
        "np": np,
        "noisyor": noisyor,
        "model": deepcopy(model),
        "texts": texts,
        "years": years,
        "network": noisyor.Network.from_arrays([[0, 0], [3, 0]], [0.01, 0.5], 1),
        "blocks": (np.random.default_rng(0).random((200, 2)) < 0.3).repeat(4, axis=1),
    }
    examples = doctest.DocTestParser().get_doctest(text, names, name, None, None)
    failed, attempted = doctest.DocTestRunner().run(examples)
    assert (failed, attempted > 0) == (0, True)
    if not inspect.isclass(named(name)):
        arguments = set(inspect.signature(named(name)).parameters) - {"self"}
        described = text.partition("Parameters")[2].partition("Examples")[0]
        assert [each for each in arguments if each not in described] == []


def test_every_property_says_what_it_is():
    properties = [n for n in NAMES if isinstance(named(n), property | cached_property)]
    assert len(properties) > 8
    assert [name for name in properties if not named(name).__doc__] == []
