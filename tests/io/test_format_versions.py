"""Files of each format version must open for good. Never write one again: add one when the version rises."""

from pathlib import Path

import numpy as np
import pytest

import bagmix
from bagmix.io.model_file import FORMAT_VERSION

FILES = Path(__file__).with_name("format_versions")


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_every_method_gives_what_it_gave_when_saved(version):
    """The file holds made-up pictures, and for each method a fitted pipeline and its output on them."""
    stored = bagmix.load(FILES / f"{version}.bagmix")
    assert len(stored["methods"]) >= 24
    for method, (model, expected) in stored["methods"].items():
        output = model.decision_function if hasattr(model, "classes_") else model.transform
        found = output(list(stored["images"]))
        np.testing.assert_allclose(found, expected, atol=0.02 * np.abs(expected).max(), err_msg=method)


def test_best_gives_what_it_gave_when_saved():
    stored = bagmix.load(FILES / "1-best.bagmix")
    assert len(stored["model"][0].views_) == 3
    np.testing.assert_allclose(stored["model"].decision_function(list(stored["images"])), stored["scores"], atol=0.02)
