import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import bagmix

EXTRAS = ("torch", "transformers", "dask", "distributed", "matplotlib", "jinja2", "h5py", "cv2")


def modules_loaded_by(code):
    program = f"import atexit, sys\natexit.register(lambda: print('\\n', *sys.modules))\n{code}"
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True, timeout=180)
    return set(result.stdout.splitlines()[-1].split())


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("import bagmix", (*EXTRAS, "numpy")),
        ("sys.argv[1:] = ['--help']\nfrom bagmix.cli import main\nmain()", (*EXTRAS, "numpy")),
        ("from bagmix import *", EXTRAS),
    ],
)
def test_nothing_heavy_is_loaded_unasked(code, unwanted):
    loaded = modules_loaded_by(code)
    assert "bagmix" in loaded and not loaded & set(unwanted)


@pytest.mark.parametrize(
    ("extra", "use"),
    [
        ("plot", lambda _: bagmix.plot_confusion([0, 1], [0, 1])),
        ("dask", lambda _: bagmix.config_context(client="a scheduler").__enter__()),
        ("deep", lambda _: bagmix.DeepPatches("no/model").transform([np.zeros((9, 9))])[0].load()),
        ("opencv", lambda _: bagmix.KeypointFeatures().transform([np.zeros((9, 9))])[0].load()),
        ("hdf5", lambda file: bagmix.DescriptorFiles().transform([file])[0].load()),
    ],
)
def test_a_missing_extra_gives_the_command_that_installs_it(extra, use, monkeypatch, tmp_path):
    for name in [*EXTRAS, *(name for name in sys.modules if name.partition(".")[0] in EXTRAS)]:
        monkeypatch.setitem(sys.modules, name, None)
    (file := tmp_path / "bag.h5").write_bytes(b"\x89HDF\r\n\x1a\n")
    with pytest.raises(ImportError, match=rf'pip install "bagmix\[{extra}\]"'):
        use(file)


def test_type_checkers_see_every_public_name():
    stub = Path(bagmix.__file__).with_suffix(".pyi").read_text()
    found = {name: module for module, name in re.findall(r"from (\S+) import (\w+) as", stub)}
    assert found == {name: getattr(bagmix, name).__module__ for name in bagmix.__all__}
