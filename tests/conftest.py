import os
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from bagmix.runtime.machine import kernels

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=30, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def unavailable(reason):
    """Skips the test, except where everything is meant to be present."""
    (pytest.fail if os.environ.get("BAGMIX_REQUIRE_ALL") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def skip_unless():
    return lambda present, reason: present or unavailable(reason)


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("BAGMIX_DATA", Path(__file__).parents[2] / "shared" / "data")).resolve()
    if not folder.is_dir():
        unavailable(f"the data sets are not at {folder}; set BAGMIX_DATA")
    return folder


@pytest.fixture(params=kernels.instruction_sets())
def simd(request):
    """Runs the test on each instruction set that this machine has."""
    before = kernels.instruction_set()
    kernels.use_instruction_set(request.param)
    yield request.param
    kernels.use_instruction_set(before)


def pytest_runtest_setup(item):
    for marker, runs_here in ("posix", sys.platform != "win32"), ("windows", sys.platform == "win32"):
        if not runs_here and item.get_closest_marker(marker):
            pytest.skip(f"only for {marker} systems")


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return failed_if_required((yield))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    return failed_if_required((yield))


def failed_if_required(report):
    """Where everything is meant to be present, `importorskip` must not pass a test over."""
    if os.environ.get("BAGMIX_REQUIRE_ALL") and report.skipped and "could not import" in str(report.longrepr):
        report.outcome = "failed"
    return report
