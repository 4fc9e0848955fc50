"""The encoder that `best` had for small bags in release 0.2. It is here so that those models open and predict."""

from typing import ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from bagmix.data.bag_lists import CheckedBag, map_bags, whole_bag
from bagmix.data.inputs import as_bags, columns_in
from bagmix.encoding.fisher import FisherVector
from bagmix.encoding.summaries.columns import ColumnScale, evenly_spaced_rows, extremes_of
from bagmix.runtime.checkpoints import checkpoints_in
from bagmix.runtime.pairwise import inner_products
from bagmix.utils import fields
from bagmix.utils.outputs import KeepsIndex
from bagmix.utils.typing import BagsLike, Floats, Integers, Labels, Seed

_MOST_LANDMARKS = 512  # bags
_MOST_ROWS = 64  # of a bag, for the kernel on pairs of rows
_BAGS_TOGETHER = 64


class SmallBagKernels(KeepsIndex, BaseEstimator):
    """Vectors whose inner product is the sum of three kernels on standardised bags, which count equally.

    1. Fisher vectors under mixtures of 1, 2 and 4 components, which describe a bag's mean and spread.
    2. A Gaussian kernel on each column's least and greatest value, which notices a single telling row.
    3. The mean Gaussian kernel over all pairs of the two bags' rows, normalised (Gärtner et al., 2002).

    The Gaussian kernels become vectors by Nyström's method: a bag is compared with some training bags, the
    landmarks, and the results are multiplied by the inverse root of the landmarks' own Gram matrix.
    """

    encoders_: list[FisherVector]
    fences_: Floats | None = None  # each column's lowest and highest

    _takes_bags = True
    _fields: ClassVar = {
        **fields.INPUT_COLUMNS,
        "origin": fields.array("features"),
        "units": fields.array("features", lowest=1e-300),
        "fences": fields.array("ends", "features").optional(),
        "encoders": fields.list_of(fields.estimator(FisherVector, columns="features"), "sizes"),
        "encoder_scales": fields.floats("sizes", lowest=0),
        "rows": fields.floats("rows", "features"),
        "lengths": fields.array("landmarks", lowest=1, highest=_MOST_ROWS, kinds="i"),
        "extremes": fields.floats("landmarks", "extremes"),
        "rates": fields.array("kernels", lowest=0, highest=1e30),
        "kernel_scales": fields.array("kernels", lowest=0, highest=1e30),
        "row_norms": fields.array("landmarks", lowest=1e-30),
        "projection": fields.floats("directions", "landmarks"),
    }

    def __init__(self, *, random_state: Seed = None) -> None:
        self.random_state = random_state

    def fit(self, X: BagsLike, y: object = None) -> Self:
        raise ValueError('a model of this kind can predict, but not be fitted again; make a new one by recipe("best")')

    def transform(self, X: BagsLike) -> Floats:
        check_is_fitted(self)
        given = as_bags(X, *columns_in(self))
        vectors = np.empty((len(given), self._n_features_out), np.float32)
        with checkpoints_in(None):
            for span in (slice(first, first + _MOST_LANDMARKS) for first in range(0, len(given), _MOST_LANDMARKS)):
                vectors[span] = np.hstack(self._parts(self._standardised(given[span])))
        return vectors

    def get_feature_names_out(self, input_features: object = None) -> Labels:
        """The input is one column of bags, whose name says nothing about the descriptors' columns."""
        check_is_fitted(self)
        return np.array([f"smallbagkernels{column}" for column in range(self._n_features_out)], object)

    def _parts(self, bags: list[Floats]) -> list[Floats]:
        fisher = (scale * each._vectors(bags) for scale, each in zip(self.encoder_scales_, self.encoders_, strict=True))
        kernels = np.einsum("k,kab->ab", self.kernel_scales_, self._kernels(bags))
        return [*fisher, inner_products(kernels, self.projection_)]

    def _standardised(self, bags: list[CheckedBag]) -> list[Floats]:
        scale = ColumnScale(self.origin_, self.units_, self.fences_)
        return list(map(scale.standardised, map_bags(whole_bag, bags, "Reading the bags")))

    def _kernels(self, bags: list[Floats]) -> Floats:
        """[2, bags, landmarks]. An empty bag is taken for one row at the columns' medians."""
        if len(bags) > _BAGS_TOGETHER:
            return np.concatenate(
                [self._kernels(bags[: len(bags) // 2]), self._kernels(bags[len(bags) // 2 :])], axis=1
            )
        bags = [bag if len(bag) else np.zeros((1, self.n_features_in_), np.float32) for bag in bags]
        rows, lengths = _thinned(bags)
        pairs = _gaussian(rows, self.rows_, self.rates_[1])
        for axis, sizes in (1, self.lengths_), (0, lengths):
            pairs = np.add.reduceat(pairs, np.cumsum(sizes) - sizes, axis=axis)
        of_rows = pairs / np.outer(self._norms(rows, lengths), self.row_norms_)
        return np.stack([_gaussian(np.array(list(map(extremes_of, bags))), self.extremes_, self.rates_[0]), of_rows])

    def _norms(self, rows: Floats, lengths: Integers) -> Floats:
        bags = np.split(rows, np.cumsum(lengths)[:-1])
        return np.sqrt([max(_gaussian(bag, bag, self.rates_[1]).sum(), 1) for bag in bags])

    @property
    def _n_features_out(self) -> int:
        return sum(each._n_features_out for each in self.encoders_) + len(self.projection_)

    def _check_fields(self) -> None:
        sizes = self.lengths_.sum(), self.extremes_.shape[1], len(self.rates_)
        fields.require(sizes == (len(self.rows_), 2 * self.n_features_in_, 2), "the landmarks' fields disagree")
        fields.require(self.fences_ is None or len(self.fences_) == 2, "the field fences must have two rows")


def _thinned(bags: list[Floats]) -> tuple[Floats, Integers]:
    """The bags' rows end to end, and how many each gave."""
    kept = [evenly_spaced_rows(bag, _MOST_ROWS) for bag in bags]
    return np.concatenate(kept), np.array(list(map(len, kept)))


def _squared_distances(left: Floats, right: Floats) -> Floats:
    distances = inner_products(-2 * left, right)
    distances += (left * left).sum(axis=1)[:, None]
    distances += (right * right).sum(axis=1)
    return np.maximum(distances, 0, out=distances)


def _gaussian(left: Floats, right: Floats, rate: float) -> Floats:
    distances = _squared_distances(left, right)
    return np.exp(np.multiply(distances, np.float32(-rate), out=distances), out=distances)
