"""The SVM for targets other than one class: a number, or several tags."""

from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.linear_model import RidgeCV

from bagmix.classify.svm.vectors import MatrixVectors, linear_scores
from bagmix.data.inputs import as_matrix
from bagmix.utils import fields
from bagmix.utils.typing import CountsLike, Floats, Integers, Seed


class _Head(BaseEstimator):
    _fields: ClassVar = {
        **fields.INPUT_COLUMNS,
        "intercept": fields.array("machines"),
        "coef": fields.floats("machines", "linear features"),
    }

    def __init__(self, kernel: str = "linear", *, normalize: bool = True, random_state: Seed = 0) -> None:
        self.kernel = kernel
        self.normalize = normalize
        self.random_state = random_state

    def _solve(self, X: CountsLike, targets: Floats) -> None:
        vectors = MatrixVectors.normalised(as_matrix(self, X, reset=True), self.kernel, self.normalize)
        ridge = RidgeCV(np.geomspace(1e-4, 1e3, 15)).fit(np.hstack(list(vectors.blocks()), dtype=float), targets)
        self.coef_, self.intercept_ = np.atleast_2d(ridge.coef_), np.atleast_1d(ridge.intercept_)

    def _margins(self, X: CountsLike) -> Floats:
        vectors = MatrixVectors.normalised(as_matrix(self, X, reset=False), self.kernel, self.normalize)
        return linear_scores(vectors, None, self.coef_) + self.intercept_


class SVMRegressor(RegressorMixin, _Head):
    def fit(self, X: CountsLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        self._solve(X, np.asarray(y, float)[:, None])
        return self

    def predict(self, X: CountsLike) -> Floats:
        return self._margins(X)[:, 0]


class SVMTagger(ClassifierMixin, _Head):
    _fields: ClassVar = {"classes": fields.labels("machines")}

    def fit(self, X: CountsLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        self._solve(X, 2 * np.asarray(y, float) - 1)
        self.classes_ = np.arange(len(self.coef_))
        return self

    def decision_function(self, X: CountsLike) -> Floats:
        return self._margins(X)

    def predict_proba(self, X: CountsLike) -> Floats:
        return expit(3 * self._margins(X))

    def predict(self, X: CountsLike) -> Integers:
        return (self._margins(X) > 0).astype(int)
