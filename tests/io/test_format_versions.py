"""Files of each format version must open for good. Never write one again: add one when the version rises."""

import copy
import json
import re
import zipfile
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bagmix
from bagmix.io.models.objects import _OF_RECIPES
from bagmix.mixture.families import CODES, PLAIN_TYPES
from bagmix.workflows.recipes.table import METHODS

FILES = Path(__file__).with_name("format_versions")
each_version = pytest.mark.parametrize("version", [1, 2])


def agree(found, expected):
    """Compares each row's differences between columns, since those decide the label and can be tiny beside a score."""
    found, expected = (np.reshape(each, (len(each), -1)) for each in (found, expected))
    differences = expected - expected.mean(axis=1, keepdims=True)
    return np.allclose(found, expected, rtol=0, atol=0.02 * np.abs(expected).max()) and np.allclose(
        found - found.mean(axis=1, keepdims=True), differences, rtol=0, atol=0.02 * np.abs(differences).max()
    )


def output(model, X):
    method = next(name for name in ("decision_function", "transform", "score_samples") if hasattr(model, name))
    return getattr(model, method)(X)


@each_version
def test_every_method_gives_what_it_gave_when_saved(version):
    """The file holds made-up pictures, and for each method a fitted pipeline and its output on them."""
    stored = bagmix.load(FILES / f"{version}.bagmix")
    assert len(stored["methods"]) >= 24
    for method, (model, expected) in stored["methods"].items():
        found = output(model, list(stored["images"]))
        assert agree(found, expected), method
        for order in permutations(range(3)) if hasattr(model, "classes_") else ():
            # The comparison must see a swap of classes that changes a stored label by more than a near tie.
            lead = expected.max(axis=1) - expected[np.arange(len(expected)), expected[:, order].argmax(axis=1)]
            if lead.max() > 0.1 * np.ptp(expected, axis=1).max():
                assert not agree(found[:, order], expected), method


def test_best_gives_what_it_gave_when_saved():
    stored = bagmix.load(FILES / "1-best.bagmix")
    assert len(stored["model"][0].views_) == 3
    assert_allclose(stored["model"].decision_function(list(stored["images"])), stored["scores"], atol=0.02)


@each_version
@pytest.mark.parametrize("saved_again", [False, True])
def test_the_parts_open_whole_and_can_be_added_to(version, saved_again, tmp_path):
    """The file holds estimators that no method uses, with their output before and after one more `partial_fit`."""
    stored = bagmix.load(FILES / f"{version}-parts.bagmix")
    if saved_again:
        bagmix.save(stored, tmp_path / "again")
        stored = bagmix.load(tmp_path / "again")
    rows, mixture = stored["inputs"]["rows"], stored["cases"]["mixture"]["model"]
    assert_allclose((stored["statistics"] + mixture.statistics(rows)).sums, 2 * mixture.statistics(rows).sums, 1e-4)
    assert stored["annotated"].note == "mine" and isinstance(stored["annotated"].transform(rows), pd.DataFrame)
    assert not hasattr(stored["unfitted"], "classes_")
    assert len(stored["cases"]) >= 14
    for name, case in stored["cases"].items():
        model, X = case["model"], stored["inputs"][case["input"]]
        assert_allclose(output(model, X), case["output"], rtol=1e-4, atol=1e-4, err_msg=name)
        if case["output_after_more"] is not None:
            model = copy.deepcopy(model).partial_fit(X[:6], stored["labels"][:6] + 1)
            assert_allclose(output(model, X), case["output_after_more"], rtol=1e-2, atol=1e-3, err_msg=name)


def test_the_families_and_the_other_recipes_give_what_they_gave_when_saved():
    """The file holds each kind of covariance, `best`, and the recipes for text and for search, with their outputs."""
    stored = bagmix.load(FILES / "2-families.bagmix")
    for name, (model, inputs, expected) in stored["cases"].items():
        assert agree(output(model, stored["inputs"][inputs]), expected), name


def test_format_2_has_a_file_of_every_method_and_family():
    names = [*bagmix.load(FILES / "2.bagmix")["methods"], *bagmix.load(FILES / "2-families.bagmix")["cases"]]
    families = [f"{cls} {kind}" for cls in ("GaussianMixture", "BayesianGaussianMixture") for kind in PLAIN_TYPES]
    assert not {*METHODS, *families} - set(names)


def test_format_3_gives_what_it_gave_when_saved():
    """The file holds each class and family that format 3 added, with made-up inputs and their outputs."""
    for name, (model, inputs, expected) in bagmix.load(FILES / "3.bagmix").items():
        found = model.predict(inputs) if name == "number" else output(model, inputs)
        assert_allclose(found, expected, rtol=1e-3, atol=1e-3, err_msg=name)


def test_every_family_and_class_is_in_a_stored_file():
    assert set(CODES) <= bagmix.load(FILES / "3.bagmix").keys()
    stored = {name for file in FILES.glob("[23]*") for name in re.findall(r'"class":"(\w+)"', manifest_of(file))}
    public = {name for name in bagmix.__all__ if hasattr(getattr(bagmix, name), "_fields")}
    assert not {*public, *_OF_RECIPES} - stored


def manifest_of(path):
    with zipfile.ZipFile(path) as archive:
        return archive.read("model.json").decode()


@pytest.mark.parametrize("name", ["1", "1-best", "1-parts"])
def test_todays_files_hold_no_private_name(name, tmp_path):
    stored = bagmix.load(FILES / f"{name}.bagmix")
    stored.pop("annotated", None)
    bagmix.save(stored, tmp_path / "again")
    found = []
    json.loads(manifest_of(tmp_path / "again"), object_hook=lambda node: found.append(node) or node)
    estimators = [node for node in found if "class" in node]
    assert len(estimators) > 10 and not any(each["extra"] for each in estimators)
    assert not [key for node in found for key in node if key.startswith("_")]


@pytest.mark.parametrize(
    ("version", "field", "value", "named"),
    [
        (1, "sharpness_", -1, "sharpness_"),
        (1, "_levels", 3, "_levels"),
        (1, "_levels", '"x"', "_levels"),
        (1, "n_features_in_", 7, "features"),
        (1, "C_", "null", "C_"),
        (2, "inverse_temperature", -1, "inverse_temperature"),
        (2, "statistics_for_all_levels", 3, "statistics_for_all_levels"),
        (2, "documents_seen", 0, "documents_seen"),
    ],
)
def test_an_edited_field_is_named(version, field, value, named, tmp_path):
    source = FILES / f"{version}-parts.bagmix"
    text, n_edits = re.subn(rf'"{field}":[\d.a-z]+', f'"{field}":{value}', manifest_of(source))
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(tmp_path / "edited", "w") as new:
        for member in old.namelist():
            new.writestr(member, text if member == "model.json" else old.read(member))
    assert n_edits
    with pytest.raises(ValueError, match=f"field .*{named}"):
        bagmix.load(tmp_path / "edited")


def test_a_model_of_format_1_takes_16_bits_at_their_face_value():
    model = bagmix.load(FILES / "1.bagmix")["methods"]["agmm"][0]
    dim = np.random.default_rng(0).integers(4000, size=(48, 48), dtype=np.uint16)
    assert_allclose(model.decision_function([dim]), model.decision_function([dim / 65535]), rtol=1e-4)
