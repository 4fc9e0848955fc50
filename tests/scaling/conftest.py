import numpy as np
import pytest
from PIL import Image

from bagmix.cli import app


@pytest.fixture(scope="session")
def rows():
    rng = np.random.default_rng(0)
    centres = 4 * rng.normal(size=(4, 6))
    return (centres[rng.integers(4, size=3000)] + rng.normal(size=(3000, 6))).astype(np.float32)


@pytest.fixture(scope="session")
def documents():
    """Counts, and their labels."""
    rng = np.random.default_rng(0)
    labels = np.arange(60) % 3
    return rng.poisson(40 * rng.dirichlet(np.full(20, 0.3), 3)[labels] + 0.1).astype(np.float64), labels


@pytest.fixture(scope="session")
def pictures(tmp_path_factory):
    """Three classes of noisy stripes."""
    folder, rng = tmp_path_factory.mktemp("pictures"), np.random.default_rng(0)
    y, x = np.mgrid[:48, :48]
    for label, phase in {"across": y, "down": x, "slant": x + y}.items():
        (folder / label).mkdir()
        for number in range(4):
            pixels = 128 + 50 * np.sin(phase / 2 + number) + rng.uniform(-70, 70, x.shape)
            Image.fromarray(pixels.astype(np.uint8)).save(folder / label / f"{number}.png")
    return folder


@pytest.fixture
def command(capsys):
    """Runs the command line in this process, and returns its standard output."""

    def run(*arguments):
        capsys.readouterr()
        assert not app(list(map(str, arguments)), standalone_mode=False)
        return capsys.readouterr().out

    return run
