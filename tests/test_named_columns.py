"""Every estimator of bags matches columns by their names."""

import copy
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from test_bag_estimators import BAGS, ESTIMATORS, LABELS, PYRAMIDS, assert_same, output, unfitted, with_rows

import bagmix
from bagmix.data.bags import LazyBag
from bagmix.data.named_bags import named_bag
from bagmix.encoding.summaries.encoder import BagSummaries

NAMES = list("abcde")
ARRAYS = [bag.descriptors for bag in BAGS]
FRAMES = [pd.DataFrame(rows, columns=NAMES) for rows in ARRAYS]
MOVED = [frame.assign(extra=frame.a / 7)[["e", "extra", "c", "a", "d", "b"]] for frame in FRAMES]
MODELS = {name: unfitted(name) for name in ESTIMATORS} | {
    "small": BagSummaries(random_state=0),
    "exact-pca": bagmix.DescriptorPCA(2, max_rows=None),
    "calibrated": bagmix.AdaptedGMMClassifier(2, n_steps=2, calibrate=True, random_state=0),
    "recipe": bagmix.recipe("fisher", features="descriptors", components=2),
}


def long_table(frames):
    return pd.concat([frame.assign(bag=number) for number, frame in enumerate(frames)])


FORMS = {
    "pandas": lambda frames: frames,
    "polars": lambda frames: [pl.DataFrame(frame.to_dict("list")).cast(pl.Float32) for frame in frames],
    "groups": lambda frames: long_table(frames).groupby("bag"),
    "table": lambda frames: bagmix.bags_from_table(long_table(frames), "bag"),
    "bags": lambda frames: list(map(with_rows, BAGS, frames)),
    "lazy": lambda frames: [LazyBag(None, with_rows, *pair) for pair in zip(BAGS, frames, strict=True)],
}
each_case = pytest.mark.parametrize(
    ("name", "form"),
    [(name, form) for name in MODELS for form in FORMS if name not in PYRAMIDS or form in ("bags", "lazy")],
)


@each_case
def test_columns_are_matched_by_name(name, form, tmp_path):
    make, plain = FORMS[form], clone(MODELS[name]).fit(BAGS, LABELS)
    expected = output(plain, BAGS)
    mixed = [FRAMES[0], *(frame[NAMES[::-1]] for frame in FRAMES[1:])]
    bagmix.save(clone(MODELS[name]).fit(make(mixed), LABELS), tmp_path / "model")
    model = bagmix.load(tmp_path / "model")
    if (name, form) != ("recipe", "lazy"):  # whose first step loads nothing, so the second has the names
        assert model.feature_names_in_.tolist() == NAMES
    assert_same(output(model, make(MOVED)), expected)
    assert_same(output(model, BAGS), expected)
    with pytest.raises(ValueError, match=r"bag 0: it has no column 'c'"):
        output(model, make([frame.drop(columns="c") for frame in MOVED]))
    assert not hasattr(model.fit(BAGS, LABELS), "feature_names_in_")


@pytest.mark.parametrize("name", ["vlad", "recipe"])
@pytest.mark.parametrize("form", ["pandas", "groups"])
def test_a_column_of_text_matters_only_in_training(name, form):
    noted = FORMS[form]([frame.assign(note="x") for frame in FRAMES])
    model = clone(MODELS[name]).fit(FRAMES)
    assert_same(output(model, noted), output(model, ARRAYS))
    with pytest.raises(ValueError, match="the column 'note' must hold numbers"):
        model.fit(noted)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", FORMS)
def test_mixtures_match_bags_by_name(form):
    mixture, moved = bagmix.GaussianMixture(2, random_state=0).fit(FORMS[form](FRAMES)), FORMS[form](MOVED)
    assert_array_equal(mixture.score_bags(moved), mixture.score_bags(ARRAYS))
    assert_array_equal(mixture.adapt(moved).means_, mixture.adapt(ARRAYS).means_)
    assert_array_equal(mixture.predict(bagmix.Bag(MOVED[0])), mixture.predict(FRAMES[0]))
    assert_array_equal(copy.deepcopy(mixture).partial_fit(moved).means_, mixture.partial_fit(ARRAYS).means_)


def test_a_frozen_model_lends_its_names():
    frozen = FrozenEstimator(bagmix.GaussianMixture(2, random_state=0).fit(pd.concat(FRAMES)))
    assert_same(output(bagmix.FisherVector(frozen), MOVED), output(bagmix.FisherVector(frozen), ARRAYS))
    named, plain = (bagmix.AdaptedGMMClassifier(background=frozen) for _ in range(2))
    for _ in range(2):
        named.partial_fit(MOVED, LABELS)
        plain.partial_fit(ARRAYS, LABELS)
    assert_array_equal(named.log_likelihood_ratio(MOVED), plain.log_likelihood_ratio(ARRAYS))
    assert_array_equal(named.row_log_likelihoods(MOVED[0]), plain.row_log_likelihoods(ARRAYS[0]))


def test_files_go_by_position_after_training_on_frames(tmp_path):
    np.save(tmp_path / "bag.npy", ARRAYS[0])
    model = clone(MODELS["recipe"]).fit(FRAMES)
    assert_array_equal(model.transform([tmp_path / "bag.npy"]), model.transform(MOVED[:1]))


def test_names_go_with_copies_but_not_with_what_is_derived(tmp_path):
    bag = named_bag(ARRAYS[0], NAMES)
    for same in pickle.loads(pickle.dumps(bag)), copy.copy(bag), copy.deepcopy(bag), bag.copy():
        assert same.columns == tuple(NAMES)
    for other in bag[:, ::-1], bag.T, bag + 1:
        assert getattr(other, "columns", None) is None
    bagmix.save(bagmix.Bag(MOVED[0]), tmp_path / "bag")
    model = unfitted("vlad").fit(FRAMES)
    assert_array_equal(model.transform([bagmix.load(tmp_path / "bag")]), model.transform(ARRAYS[:1]))
