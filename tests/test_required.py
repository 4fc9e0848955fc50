import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize("required", ["", "1"])
@pytest.mark.parametrize("place", ["{}\ndef test(): pass", "def test(): {}"], ids=["module", "test"])
def test_a_missing_library_fails_a_run_that_requires_everything(required, place, tmp_path):
    shutil.copy(Path(__file__).with_name("conftest.py"), tmp_path)
    (tmp_path / "test_it.py").write_text("import pytest\n" + place.format("pytest.importorskip('no_such_library')"))
    environment = os.environ | {"BAGMIX_REQUIRE_ALL": required}
    run = subprocess.run(
        [sys.executable, "-m", "pytest"], cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=180
    )
    assert ("1 skipped" in run.stdout) != bool(required), run.stdout
    assert (run.returncode in (1, 2)) == bool(required)
