"""Tiny inputs, and the command line run in this process."""

import csv
import io
import sys
import warnings
from dataclasses import dataclass

import numpy as np
import pytest
from PIL import Image

from bagmix.cli import main


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def rows(self):
        return list(csv.DictReader(io.StringIO(self.out)))


class CommandLine:
    def __init__(self, capsys):
        self.capsys = capsys

    def run(self, *words):
        with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings(), pytest.raises(SystemExit) as end:
            patch.setattr(sys, "argv", ["bagmix", *map(str, words)])
            warnings.simplefilter("always", UserWarning)
            main()
        return Result(end.value.code, *self.capsys.readouterr())

    def __call__(self, *words):
        result = self.run(*words)
        assert result.status == 0, result.err
        return result

    def refusal(self, *words):
        result = self.run(*words)
        assert result.status != 0 and result.out == ""
        *earlier, last = result.err.splitlines(keepends=True)
        assert last.startswith("bagmix: ") and (not earlier or earlier[0].startswith(("Read ", "warning: "))), (
            result.err
        )
        return last


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs in a folder that holds pictures/, bags/, corpus.dat and labels.txt, each with the classes a and b."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    documents = []
    for kind, label in enumerate("ab"):
        (tmp_path / "pictures" / label).mkdir(parents=True)
        (tmp_path / "bags" / label).mkdir(parents=True)
        for number in range(6):
            stripes(kind, rng).save(f"pictures/{label}/{number}.png")
            rows = rng.normal(size=(60, 5)) + 6 * (rng.random((60, 1)) < 0.1 + 0.8 * kind) + kind
            np.savez(f"bags/{label}/{number}.npz", features=rows, coords=rng.random((60, 2)))
            counts = rng.poisson(np.roll([12] * 4 + [1] * 4, 4 * kind)) + 1
            documents.append("8 " + " ".join(f"{word}:{count}" for word, count in enumerate(counts)) + "\n")
    (tmp_path / "corpus.dat").write_text("".join(documents))
    (tmp_path / "labels.txt").write_text("a\n" * 6 + "b\n" * 6)
    return CommandLine(capsys)


def stripes(upright, rng):
    wave = 128 + 90 * np.sin(np.arange(64) * 0.5 + rng.random() * 6)
    pixels = wave[None, :] if upright else wave[:, None]
    return Image.fromarray((pixels + rng.normal(0, 8, (64, 64))).clip(0, 255).astype(np.uint8))
