"""Short vectors for searching."""

from typing import ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin
from sklearn.decomposition import PCA
from sklearn.preprocessing import normalize
from sklearn.utils.validation import check_is_fitted, validate_data

from bagmix.runtime.machine import one_blas_thread
from bagmix.runtime.pairwise import inner_products
from bagmix.utils import fields
from bagmix.utils.fitting import draw_seed, seeded
from bagmix.utils.outputs import KeepsIndex
from bagmix.utils.typing import Floats, RowsLike, Seed
from bagmix.utils.validation import COUNT, check_parameters

_LEAST_VARIANCE = 1e-4  # of the first axis's. Repeated training pictures leave axes with none


class WhitenedPCA(ClassNamePrefixFeaturesOutMixin, KeepsIndex, BaseEstimator):
    """Projects vectors on their principal axes, whitens them half way, and scales them to unit length.

    Whitening stops words that occur together from being counted many times (Jégou and Chum, 2012). Dividing by the
    root of each axis's deviation, and not by the deviation, spares the last axes, which are mostly noise when there
    are few training vectors.
    """

    _parameters: ClassVar = {"n_components": COUNT}
    _fields: ClassVar = {
        **fields.INPUT_COLUMNS,
        "mean": fields.floats("features"),
        "components": fields.floats("components", "features"),
    }

    def __init__(self, n_components: int, *, random_state: Seed = None) -> None:
        self.n_components = n_components
        self.random_state = random_state

    def fit(self, X: RowsLike, y: object = None) -> Self:
        check_parameters(self)
        vectors = validate_data(self, X, dtype=np.float32)
        check_dimensions(self._plan(vectors.shape[1]), len(vectors))
        with one_blas_thread():
            pca = PCA(self.n_components, random_state=draw_seed(seeded(self.random_state))).fit(vectors)
        if not (largest := pca.explained_variance_[0]) > 0:
            raise ValueError("the training vectors are all the same, so they have no principal axes")
        scales = np.maximum(pca.explained_variance_ / largest, _LEAST_VARIANCE) ** -0.25
        self.mean_, self.components_ = pca.mean_, np.ascontiguousarray(pca.components_ * scales[:, None], np.float32)
        return self

    def transform(self, X: RowsLike) -> Floats:
        check_is_fitted(self)
        offsets = validate_data(self, X, dtype=np.float32, reset=False) - self.mean_
        return np.ascontiguousarray(normalize(inner_products(offsets, self.components_)), np.float32)

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def _plan(self, n_features: int, n_classes: int = 0) -> int:
        if self.n_components > n_features:
            raise ValueError(f"dimensions is {self.n_components}, but the vectors have only {n_features} columns")
        return self.n_components


def check_dimensions(dimensions: int, n_examples: int) -> None:
    if dimensions >= n_examples:
        raise ValueError(
            f"{dimensions} dimensions need more than {dimensions} training examples, but there are {n_examples}; "
            "ask for fewer, or train on more"
        )
