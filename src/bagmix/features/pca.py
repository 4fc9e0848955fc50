"""Principal components of descriptors."""

import copy
import math
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from bagmix.data.bag_lists import MAX_ROWS, CheckedBag, sample_rows, sample_size
from bagmix.data.bags import Bag, LazyBag, with_descriptors
from bagmix.data.blocks import Block
from bagmix.data.frames import Names
from bagmix.data.inputs import (
    as_bags,
    as_rows,
    as_training_bags,
    columns_in,
    identify,
    names_in,
    rereadable,
    set_columns_in,
)
from bagmix.data.markers import admitting_bursts_in
from bagmix.data.source import Source, Storage
from bagmix.data.spread import ColumnSpread
from bagmix.data.tables import without_group_keys
from bagmix.runtime.machine import kernels, one_blas_thread, thread_count
from bagmix.runtime.pairwise import add_pairwise, mirror_upper
from bagmix.utils import fields
from bagmix.utils.arrays import as_either_float
from bagmix.utils.fitting import seeded
from bagmix.utils.outputs import MakesBags
from bagmix.utils.typing import BagsLike, Floats, RowsLike, Seed
from bagmix.utils.validation import COUNT, NONE, check_parameters, whole_number

_PROBED_ROWS = 2**14  # among which markers are told from bursts
_SAFE_SCALE = 2.0**40  # float32 holds sums of the squares of this and of its inverse


class DescriptorPCA(MakesBags, BaseEstimator):
    """Projects every bag's descriptors onto their principal components, and gives lazy bags.

    Parameters
    ----------
    n_components : int
        The components to keep. The output has `n_components + passthrough` columns.
    passthrough : int, default=0
        The last columns, which go by unchanged.
    max_rows : int, "auto" or None, default="auto"
        The most rows to fit on, drawn evenly from a list of bags. A memory map, a Dask array, or any other re-readable
        sequence of blocks is read whole. Rows with a marker, such as -9999 for "missing", are left out. None fits
        exactly, on every row, marked or not.
        "auto" is 100,000, or as many as fill 256 MiB if that is fewer.
    random_state : int, Generator or RandomState, default=None
        Seeds the sample.

    Attributes
    ----------
    mean_ : ndarray of shape (n_features - passthrough,)
        The mean of the projected columns.
    components_ : ndarray of shape (n_components, n_features - passthrough)
        The principal directions, in order of falling variance.
    explained_variance_ : ndarray of shape (n_components,)
        The variance along each direction.
    explained_variance_ratio_ : ndarray of shape (n_components,)
        The same, as a fraction of the total.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they have any. Later bags are matched to them.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> bags = [rng.normal(centre, 1, (50, 3)) for centre in (0, 0, 4, 4)]
    >>> bagmix.DescriptorPCA(2).fit_transform(bags)[0].descriptors.shape
    (50, 2)
    """

    _takes_bags = True
    _parameters: ClassVar = {"n_components": COUNT, "passthrough": whole_number(0), "max_rows": MAX_ROWS | NONE}
    _fields: ClassVar = {
        **fields.INPUT_COLUMNS,
        "mean": fields.floats("projected columns"),
        "components": fields.floats("components", "projected columns"),
        "explained_variance": fields.array("components", lowest=0),
        "explained_variance_ratio": fields.array("components"),
    }

    def __init__(
        self, n_components: int, passthrough: int = 0, *, max_rows: int | str | None = "auto", random_state: Seed = None
    ) -> None:
        self.n_components = n_components
        self.passthrough = passthrough
        self.max_rows = max_rows
        self.random_state = random_state

    def fit(self, X: BagsLike, y: object = None) -> Self:
        """Finds the components of the bags' rows.

        Parameters
        ----------
        X : sequence of Bag, or of array-like of shape (n_rows, n_features)
            The bags. Each has its own number of rows.
        y : None, default=None
            Ignored.

        Returns
        -------
        self
            The fitted estimator.
        """
        check_parameters(self)
        rows, names = self._training_rows(X, rng := seeded(self.random_state))
        width = rows.n_columns - self.passthrough
        if self.n_components > min(width, len(rows)):
            raise ValueError(
                f"n_components is {self.n_components}, but there are {len(rows)} rows of {width} columns to project"
            )
        sample = rows.sample(_PROBED_ROWS, rng).values[:, :width]
        spread = ColumnSpread.of(sample)
        fences = None if self.max_rows is None else admitting_bursts_in(sample, spread)
        moments = rows.sum(partial(_moments_about, spread.medians, fences))
        shift = moments.first / moments.count
        covariance = (moments.second - moments.count * np.outer(shift, shift)) / max(moments.count - 1, 1)
        with one_blas_thread():
            variances, vectors = np.linalg.eigh(covariance)
        leading = vectors.T[::-1][: self.n_components]
        largest_entries = leading[np.arange(len(leading)), np.abs(leading).argmax(axis=1)]

        set_columns_in(self, rows.n_columns, names)
        self.mean_ = spread.medians + shift
        self.components_ = np.ascontiguousarray(leading * np.sign(largest_entries)[:, None], np.float32)
        self.explained_variance_ = np.maximum(variances[::-1][: self.n_components], 0)
        self.explained_variance_ratio_ = self.explained_variance_ / (np.trace(covariance) or 1)
        return self

    def fit_transform(self, X: BagsLike, y: object = None) -> list[Bag]:
        """`fit`, then `transform`.

        Parameters
        ----------
        X : sequence of Bag, or of array-like of shape (n_rows, n_features)
            The bags. Each has its own number of rows.
        y : None, default=None
            Ignored.

        Returns
        -------
        list of Bag
            Each has `n_components + passthrough` columns, and keeps its positions.
        """
        return self.fit(X := rereadable(X)).transform(X)

    def transform(self, X: BagsLike) -> list[Bag]:
        """A lazy bag of projected descriptors for each bag.

        Parameters
        ----------
        X : sequence of Bag, or of array-like of shape (n_rows, n_features)
            The bags. Each has its own number of rows.

        Returns
        -------
        list of Bag
            Each has `n_components + passthrough` columns, and keeps its positions.
        """
        check_is_fitted(self)
        projection = _Projection.of(self)
        return [LazyBag(bag.name, projection, bag) for bag in as_bags(X, *columns_in(self))]

    def _training_rows(self, X: BagsLike | RowsLike, rng: np.random.Generator) -> tuple[Source, Names]:
        if self.max_rows is None or identify(X := without_group_keys(X))[1] not in (Storage.MEMORY, Storage.ITERATOR):
            reader = copy.copy(self)  # so that a fit that fails changes nothing
            return as_rows(reader, X, reset=True), names_in(reader)
        bags, width, names = as_training_bags(X)
        return Source.of(sample_rows(bags, sample_size(self.max_rows, 100_000, width), rng)), names

    def _check_fields(self) -> None:
        fields.require(len(self.mean_) <= self.n_features_in_, "n_features_in does not suit the mean's length")

    def _plan(self, n_features: int, n_classes: int = 0) -> int:
        return self.n_components + self.passthrough


@dataclass
class _Moments:
    count: int
    first: Floats
    second: Floats

    def __add__(self, other: "_Moments") -> "_Moments":
        return _Moments(self.count + other.count, self.first + other.first, self.second + other.second)


def _moments_about(origin: Floats, fences: ColumnSpread | None, rows: Block) -> _Moments:
    """Without the rows outside the fences, each of which would take a component for itself."""
    width = len(origin)
    count, first, second = 0, np.zeros(width), np.zeros((width, width))
    for batch in rows.finite_batches():
        values = batch.values[:, :width]
        if fences is not None and (is_extreme := fences.extreme_rows(values)).any():
            values = values[~is_extreme]
        columns = np.subtract(values.T, origin[:, None], out=np.empty(values.shape[::-1], np.float32))
        count, first = count + len(values), first + columns.sum(axis=1, dtype=np.float64)
        second += _products(columns)
    return _Moments(count, first, mirror_upper(second))


def _products(columns: Floats) -> Floats:
    """The upper triangle of `columns @ columns.T`, even where float32 cannot hold it."""
    size = float(max(columns.max(initial=0), -columns.min(initial=0)))
    exponent = 0 if 1 / _SAFE_SCALE < size < _SAFE_SCALE else math.frexp(size)[1]
    scaled = np.ldexp(columns, -exponent) if exponent else columns
    return add_pairwise(np.zeros((len(columns), len(columns))), scaled, scaled, upper=True) * 4.0**exponent


@dataclass(frozen=True)
class _Projection:
    """(x - mean) @ matrix.T. The columns that pass through are rows of the identity."""

    mean: Floats
    matrix: Floats

    @classmethod
    def of(cls, pca: DescriptorPCA) -> "_Projection":
        count, width = pca.components_.shape
        passed = pca.n_features_in_ - width
        matrix = np.zeros((count + passed, width + passed), np.float32)
        matrix[:count, :width], matrix[count:, width:] = pca.components_, np.eye(passed)
        return cls(np.pad(pca.mean_, (0, passed)), matrix)

    @cached_property
    def _packed(self) -> kernels.PackedProjection:
        return kernels.PackedProjection(self.mean.astype(np.float64), self.matrix)

    def __reduce__(self) -> tuple[object, ...]:
        return _Projection, (self.mean, self.matrix)

    def __call__(self, given: CheckedBag) -> Bag:
        bag = replace(given, finite=False).load()
        projected = np.empty((len(bag), len(self.matrix)), np.float32)
        for batch in Block(bag.descriptors).batches(convert=as_either_float):
            if not self._packed.project(batch.values, projected[batch.span], thread_count()):
                given.load()  # searches the rows, and names the one at fault
        return with_descriptors(bag, projected)
