"""Runs scikit-learn's own tests of its mixtures and of LDA on bagmix.compat: python tools/sklearn_suite.py

The tests are read from the installed scikit-learn, with our classes swapped in. One is left out if it uses a private
name, or none of the classes. It fails unless 85% of the rest pass. Further arguments go to pytest.
"""

import ast
import inspect
import sys
import tempfile
from pathlib import Path
from types import FunctionType

import pytest
import sklearn
from sklearn import decomposition, mixture

from bagmix import compat

_FILES = [
    "mixture/tests/test_gaussian_mixture.py",
    "mixture/tests/test_bayesian_mixture.py",
    "mixture/tests/test_mixture.py",
    "decomposition/tests/test_online_lda.py",
]
_SWAPPED = {"GaussianMixture": mixture, "BayesianGaussianMixture": mixture, "LatentDirichletAllocation": decomposition}
_LEAST_SHARE = 0.85


def names_used(function: FunctionType) -> set[str]:
    """The names and attributes in a test, and in the functions of its module that it calls."""
    names: set[str] = set()
    for node in ast.walk(ast.parse(inspect.getsource(function))):
        if isinstance(node, ast.Name):
            helper = inspect.unwrap(function).__globals__.get(node.id)
            is_local = isinstance(helper, FunctionType) and helper.__module__ == function.__module__
            names |= names_used(helper) if is_local else {node.id}  # type: ignore[arg-type]
        elif isinstance(node, ast.Attribute):
            names.add(node.attr)
    return names


def applies(function: FunctionType) -> bool:
    names = names_used(function)
    return bool(names & _SWAPPED.keys()) and not any(name.startswith("_") and name.strip("_") for name in names)


class Tally:
    """A pytest plugin that picks the tests, and counts them."""

    def __init__(self) -> None:
        self.passed = self.failed = 0

    def pytest_collection_modifyitems(self, items: list[pytest.Function]) -> None:
        items[:] = [item for item in items if applies(item.function)]

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self.passed += report.passed and report.when == "call"
        self.failed += report.failed


def main() -> None:
    for name, module in _SWAPPED.items():
        setattr(module, name, getattr(compat, name))
    tally, files = Tally(), [str(Path(sklearn.__file__).parent / name) for name in _FILES]
    with tempfile.TemporaryDirectory() as root:  # so that this project's settings do not apply
        (settings := Path(root, "pytest.ini")).touch()
        options = ["-q", "--tb=no", "--disable-warnings", "-p", "no:cacheprovider", "-c", str(settings)]
        options += ["--timeout=600", "--timeout-method=thread", "--rootdir", str(Path(sklearn.__file__).parent)]
        status = pytest.main([*options, *sys.argv[1:], *files], [tally])
    if status not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
        sys.exit(f"pytest did not run every test: its exit code was {int(status)}")
    total = tally.passed + tally.failed
    print(f"{tally.passed} of {total} of scikit-learn {sklearn.__version__}'s tests pass")
    sys.exit(not total or tally.passed < _LEAST_SHARE * total)


if __name__ == "__main__":
    main()
