"""scikit-learn's steps come back exactly, and an edited file of either format is refused by name."""

import re
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fuzz import model_mutations
from fuzz.model_mutations import METHODS, outcome, places, run_case, unshared, write
from numpy.testing import assert_array_equal
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.linear_model import SGDClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.svm import SVC

import bagmix
from bagmix.io.models.sklearn_steps import STEPS


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return list(model_mutations.seeds(tmp_path_factory.mktemp("seeds")))


def assert_round_trip(model, X, path):
    bagmix.save(model, path)
    loaded, methods = bagmix.load(path), [name for name in (*METHODS, "kneighbors") if hasattr(model, name)]
    assert methods
    for method in methods:
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            expected, found = (getattr(each, method)(X) for each in (model, loaded))
        expected, found = (each.toarray() if hasattr(each, "toarray") else each for each in (expected, found))
        assert_array_equal(found, expected, err_msg=f"{model} {method}")


def test_every_step_predicts_exactly_as_before(tmp_path):
    for model, X in model_mutations.fitted_steps():
        assert_round_trip(model, X, tmp_path / "m")


@pytest.mark.parametrize("reducer", [PCA(5, whiten=True), PCA(5, svd_solver="arpack"), TruncatedSVD(5)])
@pytest.mark.parametrize("classifier", [SVC(), KNeighborsClassifier()])
def test_steps_after_an_encoder(reducer, classifier, tmp_path):
    bags, labels = list(np.random.default_rng(0).normal(size=(30, 20, 8))), ["a", "b", "c"] * 10
    model = make_pipeline(bagmix.VLAD(bagmix.KMeans(4, random_state=0)), reducer, classifier).fit(bags, labels)
    assert_round_trip(model, bags, tmp_path / "m")
    assert_round_trip(model[:-1], bags, tmp_path / "m")


def test_the_manual_lists_the_steps():
    page = (Path(__file__).parents[2] / "docs/model-format.md").read_text("utf-8")
    table = page.partition("| Kind | Classes |")[2].partition("\n\n")[0]
    assert sorted(re.findall(r"`(\w+)`", table)) == sorted(STEPS)


@pytest.mark.parametrize("labels", [["a", "b"] * 15, [3, 5, 9] * 10])
@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly", "sigmoid"])
def test_the_winner_of_a_search_is_saved(kernel, labels, tmp_path):
    bags = list(np.random.default_rng(0).normal(size=(30, 20, 4)))
    steps = make_pipeline(bagmix.FisherVector(bagmix.GaussianMixture(2), random_state=0), PCA(), SVC())
    grid = {"pca__n_components": [3, 5], "pca__whiten": [True], "svc__kernel": [kernel], "svc__degree": [2]}
    search = GridSearchCV(steps, {name: np.array(values) for name, values in grid.items()}, cv=2, error_score="raise")
    assert_round_trip(search.fit(bags, labels).best_estimator_, bags, tmp_path / "m")


@pytest.mark.filterwarnings("error")
def test_the_names_of_columns_are_kept(tmp_path):
    frame = pd.DataFrame(np.eye(6), columns=list("abcdef"))
    model = make_pipeline(PCA(3), KNeighborsClassifier(1)).set_output(transform="pandas").fit(frame, list("xyzxyz"))
    assert_round_trip(model, frame, tmp_path / "m")


def test_the_fuzzers_models_work_before_they_are_edited(models, tmp_path):
    for name, version, tree, X in models:
        write(tmp_path / "m", version, tree)
        assert outcome(tmp_path / "m", X) == "worked", name


def test_edited_files_work_or_are_refused(models, tmp_path):
    outcomes = [run_case(number, models, tmp_path / "m") for number in range(500)]
    assert outcomes.count("refused") > 100 and outcomes.count("worked") > 20


def edited(models, version, key, change):
    """The first model that has this key, with its value changed."""
    for _, found, tree, _ in models:
        if min(found, 2) == version and any(each == key for _, each in places(tree)):
            tree = unshared(tree)
            parent = next(parent for parent, each in places(tree) if each == key)
            parent[key] = change(parent[key])
            return tree
    raise LookupError(key)


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("levels", value) for value in ("x", 0, 99, 1.5, None)],
        ("relevance", -1),
        ("smoothing", {"float": "nan"}),
        ("calibrate", "no"),
        ("class_prior", "x"),
        ("kernel", "x"),
        ("max_sweeps", 0),
        ("step", -4),
        ("random_state", "x"),
        ("codebook", 3),
        ("steps", [1]),
    ],
)
def test_an_edited_parameter_is_named(models, version, name, value, tmp_path):
    write(tmp_path / "m", version, edited(models, version, name, lambda _: value))
    with pytest.raises(ValueError, match=rf": .*\b{name}\b"):
        bagmix.load(tmp_path / "m")


@pytest.mark.parametrize("name", ["n_support", "support_", "support_vectors_", "dual_coef_", "scale_", "rows"])
def test_a_shortened_array_of_a_step_is_refused(models, name, tmp_path):
    write(tmp_path / "m", 2, edited(models, 2, name, lambda node: {"array": node["array"][..., :-1]}))
    with pytest.raises(ValueError, match="the field"):
        bagmix.load(tmp_path / "m")


@pytest.mark.parametrize("name", ["xbar_", "scalings_", "n_neighbors", "n_components_", "token_pattern"])
def test_what_a_step_reads_cannot_be_left_out(models, name, tmp_path):
    models = [each for each in models if each[0] != "NMF"]  # which has an n_components_ that it does not read
    write(tmp_path / "m", 2, edited(models, 2, name, lambda _: None))
    with pytest.raises(ValueError, match=f"the (field|parameter) {name}"):
        bagmix.load(tmp_path / "m")


@pytest.mark.parametrize("dtype", ["i4", "?", "f2", ">f8"])
@pytest.mark.parametrize("name", ["centroids_", "quantiles_", "class_log_prior"])
def test_real_numbers_of_any_type_come_back_as_native_floats(models, name, dtype, tmp_path):
    write(tmp_path / "m", 2, edited(models, 2, name, lambda node: {"array": np.zeros_like(node["array"], dtype)}))
    model = bagmix.load(tmp_path / "m")
    assert getattr(model[-1] if isinstance(model, Pipeline) else model, name.rstrip("_") + "_").dtype == np.float64


@pytest.mark.parametrize(("model", "name"), [(bagmix.HistogramSVM(), "classes"), (SGDClassifier(), "classes_")])
def test_a_machine_for_two_classes_needs_both(model, name, tmp_path):
    bagmix.save(model.fit(np.eye(6), [0, 1] * 3), tmp_path / "m")
    version, tree = model_mutations.tree_of(tmp_path / "m")
    tree["estimator"]["fitted"][name] = {"array": np.array([0])}
    write(tmp_path / "m", version, tree)
    with pytest.raises(ValueError, match="two classes"):
        bagmix.load(tmp_path / "m")
