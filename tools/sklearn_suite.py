"""Runs scikit-learn's own tests of its mixtures, k-means and LDA on bagmix.compat: python tools/sklearn_suite.py

The tests are read from the installed scikit-learn, with our classes patched in. It fails if a test fails that is not
listed in sklearn_failures.toml, or if under 97% pass. Further arguments go to pytest.
"""

import sys
import tempfile
import tomllib
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np
import pytest
import sklearn

from bagmix import compat

_FILES = [
    "mixture/tests/test_gaussian_mixture.py",
    "mixture/tests/test_bayesian_mixture.py",
    "mixture/tests/test_mixture.py",
    "cluster/tests/test_k_means.py",
    "decomposition/tests/test_online_lda.py",
]
_CAUSES = tomllib.loads(Path(__file__).with_name("sklearn_failures.toml").read_text())
_LEAST_SHARE = 0.97


class Tally:
    """A pytest plugin."""

    def __init__(self) -> None:
        self.n_passed = 0
        self.failed: list[str] = []

    def pytest_runtest_setup(self) -> None:
        np.random.seed(0)  # noqa: NPY002, since some of the tests draw from the global generator

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self.n_passed += report.passed and report.when == "call"
        if report.failed:
            self.failed.append(report.nodeid.partition("::")[2])


def cause_of(test: str) -> str | None:
    return next((cause for pattern, cause in _CAUSES.items() if fnmatchcase(test, pattern)), None)


def main() -> None:
    compat.patch_sklearn()
    tally, files = Tally(), [str(Path(sklearn.__file__).parent / name) for name in _FILES]
    with tempfile.TemporaryDirectory() as root:  # so that this project's settings do not apply
        (settings := Path(root, "pytest.ini")).touch()
        options = ["-q", "--tb=no", "-rN", "--disable-warnings", "-p", "no:cacheprovider", "-c", str(settings)]
        options += ["--timeout=600", "--timeout-method=thread", "--rootdir", str(Path(sklearn.__file__).parent)]
        status = pytest.main([*options, *sys.argv[1:], *files], [tally])
    if status not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
        sys.exit(f"pytest did not run every test: its exit code was {int(status)}")
    for test in tally.failed:
        print(f"{test}: {cause_of(test) or 'NOT LISTED'}")
    total = tally.n_passed + len(tally.failed)
    print(f"{tally.n_passed} of {total} of scikit-learn {sklearn.__version__}'s tests pass")
    sys.exit(not total or tally.n_passed < _LEAST_SHARE * total or not all(map(cause_of, tally.failed)))


if __name__ == "__main__":
    main()
