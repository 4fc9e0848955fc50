"""Every parameter of every estimator is checked, in the same words by `fit` and by a model file."""

import inspect
import re

import numpy as np
import pytest
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import make_pipeline

import bagmix

FISHER = bagmix.FisherVector(bagmix.GaussianMixture())
REQUIRED = {
    "codebook": bagmix.KMeans(),
    "mixture": bagmix.GaussianMixture(),
    "classifier": bagmix.GMMClassifier(),
    "model": bagmix.LDA(),
    "views": [("sift", make_pipeline(bagmix.DenseSIFT(), FISHER))],
    "n_components": 1,
}


def made(cls):
    parameters = inspect.signature(cls).parameters
    return cls(**{name: REQUIRED[name] for name, each in parameters.items() if each.default is each.empty})


PUBLIC = [getattr(bagmix, name) for name in bagmix.__all__]
MODELS = [made(cls) for cls in PUBLIC if isinstance(cls, type) and issubclass(cls, BaseEstimator)]


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_fit_and_save_refuse_a_bad_parameter_alike(model, tmp_path):
    for name in model.get_params(deep=False):
        bad = clone(model).set_params(**{name: ["x", None]})
        with pytest.raises(ValueError, match=rf"^{name} must be") as fault:
            bad.fit(np.ones((4, 3)), [0, 1, 0, 1])
        if name != "cache":  # which is never saved
            with pytest.raises(ValueError, match=re.escape(str(fault.value))):
                bagmix.save(bad, tmp_path / "model")
