"""Every public name has an example that runs, and a docstring that agrees with its signature."""

import ast
import doctest
import inspect
import re

import numpy as np
import pytest

import bagmix


def public_callables():
    """Each public name, and each public method that bagmix itself defines for one."""
    found = {name: getattr(bagmix, name) for name in bagmix.__all__}
    for cls in filter(inspect.isclass, list(found.values())):
        for name, method in inspect.getmembers(cls, inspect.isroutine):
            if not name.startswith("_") and (getattr(method, "__module__", None) or "").startswith("bagmix."):
                found[method.__qualname__] = method
    del found["MixtureStatistics"]  # users are given these, and never call the constructor
    return found


CALLABLES = public_callables()


def documented_parameters(function):
    """The type of each entry under Parameters, by name."""
    section = re.search(r"^Parameters\n-+\n(.*?)(?=^\w[\w ]*\n-+\n|\Z)", inspect.getdoc(function) or "", re.M | re.S)
    entries = re.findall(r"^(\S.*?) : (.*)$", section[1] if section else "", re.M)
    return {name.lstrip("*"): kind for names, kind in entries for name in names.split(", ")}


def real_parameters(function):
    return {
        name: each for name, each in inspect.signature(function).parameters.items() if name != "self" and name[0] != "_"
    }


@pytest.mark.parametrize("name", bagmix.__all__)
def test_the_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = inspect.cleandoc(getattr(bagmix, name).__doc__ or "")
    example = doctest.DocTestParser().get_doctest(text, {"np": np, "bagmix": bagmix}, name, None, 0)
    assert example.examples, f"{name} has no example"
    report = []
    assert not doctest.DocTestRunner(verbose=False).run(example, out=report.append).failed, "".join(report)


@pytest.mark.parametrize("name", CALLABLES)
def test_every_parameter_is_documented(name):
    assert CALLABLES[name].__doc__
    assert documented_parameters(CALLABLES[name]).keys() == real_parameters(CALLABLES[name]).keys()


@pytest.mark.parametrize("name", CALLABLES)
def test_documented_defaults_are_the_real_ones(name):
    documented = {
        parameter: ast.literal_eval(kind.partition("default=")[2])
        for parameter, kind in documented_parameters(CALLABLES[name]).items()
        if "default=" in kind
    }
    real = real_parameters(CALLABLES[name])
    assert documented == {parameter: each.default for parameter, each in real.items() if each.default is not each.empty}
