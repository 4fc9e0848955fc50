"""A model is not compared at each call, and yet every edit takes effect."""

import copy
import pickle

import numpy as np
import pytest

from bagmix import KMeans
from bagmix.runtime.watched import Snapshot

ROW = np.full((1, 20), 100.0)


def used_model():
    model = KMeans.from_parameters(np.arange(50.0)[:, None] * np.ones(20))
    assert [model.predict(ROW)[0] for _ in range(3)] == [49] * 3
    return model


def test_an_untouched_model_is_not_compared(monkeypatch):
    model, compared, compare = used_model(), [], Snapshot._compare
    monkeypatch.setattr(Snapshot, "_compare", lambda *given: compared.append(given[2]) or compare(*given))
    model.predict(ROW)
    assert "cluster_centers_" not in compared
    assert model.cluster_centers_.shape == (50, 20)
    model.predict(ROW)
    assert "cluster_centers_" in compared


def test_an_edit_in_place_or_a_new_array_takes_effect():
    model = used_model()
    model.cluster_centers_[3] = 100
    assert model.predict(ROW)[0] == 3
    model.cluster_centers_ = model.cluster_centers_[::-1].copy()
    assert model.predict(ROW)[0] == 46


@pytest.mark.parametrize("hold", [lambda centres: centres, lambda centres: centres[:5], memoryview])
def test_an_edit_through_an_earlier_reference_takes_effect(hold):
    model = used_model()
    held = hold(model.cluster_centers_)
    assert [model.predict(ROW)[0] for _ in range(3)] == [49] * 3
    np.asarray(held)[3] = 100
    assert model.predict(ROW)[0] == 3


def test_an_edit_through_a_shallow_copy_takes_effect():
    model = used_model()
    copy.copy(model).cluster_centers_[3] = 100
    assert model.predict(ROW)[0] == 3


def test_an_edit_of_a_pickled_model_takes_effect():
    model = pickle.loads(pickle.dumps(used_model()))
    assert [model.predict(ROW)[0] for _ in range(3)] == [49] * 3
    model.cluster_centers_[3] = 100
    assert model.predict(ROW)[0] == 3
