"""Principal components of descriptors."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from bagmix.data.bag_lists import Slot, bag_list, sample_rows, slots_for, training_slots
from bagmix.data.bags import Bag, LazyBag, with_descriptors
from bagmix.data.blocks import Rows
from bagmix.data.streams import StreamRows, check_rows, is_file_array, is_stream
from bagmix.runtime.cluster import is_dask_array
from bagmix.runtime.machine import one_blas_thread
from bagmix.runtime.pairwise import add_pairwise, mirror_upper
from bagmix.utils import fields
from bagmix.utils.fitting import seeded
from bagmix.utils.validation import check_count


class DescriptorPCA(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Projects every bag's descriptors onto their principal components, and gives lazy bags.

    Parameters
    ----------
    n_components : int
        The components to keep. The output has `n_components + passthrough` columns.
    passthrough : int
        The last columns, which go by unchanged.
    max_rows : int or None
        The most rows to fit on, drawn evenly from a list of bags. None fits exactly, on every row, and so does a
        memory map, a Dask array, or any other re-readable sequence of blocks.
    random_state : int, optional
        Seeds the sample.

    Attributes
    ----------
    mean_ : array of shape (n_features - passthrough,)
    components_ : array of shape (n_components, n_features - passthrough)
    explained_variance_, explained_variance_ratio_ : arrays of shape (n_components,)
    """

    _takes_bags = True
    _fields: ClassVar = {
        **fields.INPUT_COLUMNS,
        "mean": fields.floats("projected columns"),
        "components": fields.floats("components", "projected columns"),
        "explained_variance": fields.array("components", lowest=0),
        "explained_variance_ratio": fields.array("components"),
    }

    def __init__(
        self, n_components: int, passthrough: int = 0, *, max_rows: int | None = 100_000, random_state: Any = None
    ) -> None:
        self.n_components = n_components
        self.passthrough = passthrough
        self.max_rows = max_rows
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Finds the components of the bags' rows."""
        check_count("n_components", self.n_components)
        check_count("passthrough", self.passthrough, lowest=0)
        rows, rng = self._training_rows(X)
        width = rows.n_features - self.passthrough
        if self.n_components > min(width, rows.n_rows):
            raise ValueError(
                f"n_components is {self.n_components}, but there are {rows.n_rows} rows of {width} columns to project"
            )
        anchor = rows.sample(1000, rng).matrix[:, :width].mean(axis=0, dtype=np.float64).astype(np.float32)
        moments = rows.total(partial(_moments_about, anchor))
        shift = moments.first / rows.n_rows
        covariance = (moments.second - rows.n_rows * np.outer(shift, shift)) / max(rows.n_rows - 1, 1)
        with one_blas_thread():
            variances, vectors = np.linalg.eigh(covariance)
        leading = vectors.T[::-1][: self.n_components]
        largest_entries = leading[np.arange(len(leading)), np.abs(leading).argmax(axis=1)]

        self.n_features_in_ = rows.n_features
        self.mean_ = anchor + shift
        self.components_ = np.ascontiguousarray(leading * np.sign(largest_entries)[:, None], np.float32)
        self.explained_variance_ = np.maximum(variances[::-1][: self.n_components], 0)
        self.explained_variance_ratio_ = self.explained_variance_ / (np.trace(covariance) or 1)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> list[Bag]:
        """`fit`, then `transform`."""
        bags = bag_list(X)  # an iterator can be read only once
        return self.fit(bags).transform(bags)

    def transform(self, X: Any) -> list[Bag]:
        """A lazy bag of projected descriptors for each bag."""
        check_is_fitted(self)
        projection = _Projection.of(self)
        return [
            LazyBag(slot.item.name if isinstance(slot.item, Bag) else None, projection, slot)
            for slot in slots_for(X, self.n_features_in_)
        ]

    def _training_rows(self, X: Any) -> tuple[Rows, np.random.Generator]:
        rng = seeded(self.random_state)
        if self.max_rows is None or is_dask_array(X) or is_file_array(X) or (isinstance(X, np.memmap) and X.ndim == 2):
            return check_rows(copy.copy(self), X, reset=True), rng
        check_count("max_rows", self.max_rows)
        if not isinstance(X, list | tuple | Iterator) and is_stream(X):
            return StreamRows(X, None), rng  # to make a list of it might read it all into memory
        return Rows(sample_rows(training_slots(X)[0], self.max_rows, rng)), rng

    def _check_fields(self) -> None:
        fields.require(len(self.mean_) <= self.n_features_in_, "n_features_in does not suit the mean's length")


@dataclass
class _Moments:
    first: np.ndarray
    second: np.ndarray

    def __add__(self, other: "_Moments") -> "_Moments":
        return _Moments(self.first + other.first, self.second + other.second)


def _moments_about(anchor: np.ndarray, rows: Rows) -> _Moments:
    width = len(anchor)
    first, second = np.zeros(width), np.zeros((width, width))
    for batch in rows.finite_batches():
        columns = np.subtract(batch.values[:, :width].T, anchor[:, None], order="C")
        first += columns.sum(axis=1, dtype=np.float64)
        add_pairwise(second, columns, columns, upper=True)
    return _Moments(first, mirror_upper(second))


@dataclass(frozen=True)
class _Projection:
    """(x - centre) @ matrix.T + offset. The columns that pass through are rows of the identity."""

    centre: np.ndarray
    matrix: np.ndarray
    offset: np.ndarray

    @classmethod
    def of(cls, pca: DescriptorPCA) -> "_Projection":
        count, width = pca.components_.shape
        passed = pca.n_features_in_ - width
        matrix = np.zeros((count + passed, width + passed), np.float32)
        matrix[:count, :width], matrix[count:, width:] = pca.components_, np.eye(passed)
        mean = np.pad(pca.mean_, (0, passed))
        centre = mean.astype(np.float32)
        return cls(centre, matrix, (matrix * (centre - mean)).sum(axis=1).astype(np.float32))

    def __call__(self, slot: Slot) -> Bag:
        bag = slot.load()
        projected = np.empty((len(bag), len(self.matrix)), np.float32)
        for batch in Rows(bag.descriptors).batches():
            out = projected[batch.first : batch.first + len(batch.values)]
            out[:] = self.offset
            add_pairwise(out, batch.values - self.centre, self.matrix)
        return with_descriptors(bag, projected)
