"""Vectors for bags of a few rows each, as in multiple-instance learning."""

from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from bagmix.data.bag_lists import CheckedBag, map_bags, sample_rows, whole_bag
from bagmix.data.inputs import as_bags, as_training_bags, columns_in, set_columns_in
from bagmix.data.labels import encode_labels
from bagmix.data.markers import admitting_bursts_in, extreme_cells, fenced_against_rare_values
from bagmix.data.slicing import take
from bagmix.data.spread import ColumnSpread, or_usual
from bagmix.encoding.fisher import FisherVector
from bagmix.encoding.kernel_weights import tuned_weights
from bagmix.mixture.gaussian import GaussianMixture
from bagmix.mixture.noise import is_mostly_noise
from bagmix.runtime.checkpoints import checkpoints_in
from bagmix.runtime.machine import one_blas_thread
from bagmix.runtime.pairwise import inner_products
from bagmix.utils import fields
from bagmix.utils.fitting import draw_seed, seeded, undone_on_failure
from bagmix.utils.outputs import KeepsIndex
from bagmix.utils.typing import BagsLike, Floats, Integers, Labels, Seed
from bagmix.utils.validation import check_parameters

_MIXTURE_SIZES = 1, 2, 4
_MOST_LANDMARKS = 512  # bags
_MOST_ROWS = 64  # of a bag, for the kernel on pairs of rows
_ROW_DECAY = 3  # rows at the median distance have a kernel of exp(-3)

_LINEAR_RANGE = 3  # deviations
_MOST_COMPONENTS = 256
_BAGS_TOGETHER = 64


class SmallBagKernels(KeepsIndex, BaseEstimator):
    """Vectors whose inner product is the sum of three kernels on standardised bags, which count equally.

    1. Fisher vectors under mixtures of 1, 2 and 4 components, which describe a bag's mean and spread.
    2. A Gaussian kernel on each column's least and greatest value, which notices a single telling row.
    3. The mean Gaussian kernel over all pairs of the two bags' rows, normalised (Gärtner et al., 2002).

    If there are rows enough for a larger mixture, its Fisher vectors are added too, at a cross-validated weight.

    A cell far beyond all that its column had in training, bar markers such as -9999, is read as the column's median.
    Its row stays, since it may be the one that tells the class.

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

    def fit(self, X: BagsLike, y: ArrayLike | None = None) -> Self:
        check_parameters(self)
        (given, width, names), rng = as_training_bags(X), seeded(self.random_state)
        with undone_on_failure(self), checkpoints_in(None):  # each part is too quick to be worth keeping
            set_columns_in(self, width, names)
            self._measure_columns(sample_rows(given, 20_000, rng))
            drawn = rng.permutation(len(given))[:20_000]
            filled = {
                number: bag
                for number, bag in zip(drawn, self._standardised(take(given, drawn)), strict=True)
                if len(bag)
            }
            bags, landmarks = list(filled.values()), list(filled)[:_MOST_LANDMARKS]
            sizes = [size for size in _MIXTURE_SIZES if size <= sum(map(len, bags))]
            self.encoders_, self.encoder_scales_ = [], np.zeros(0)
            for size in sizes:
                self._add_encoder(bags, size, 1 / (3 * len(sizes)), rng)
            self._take_landmarks(bags[:_MOST_LANDMARKS], rng)
            size = min(_MOST_COMPONENTS, supported_components(len(bags), np.median(list(map(len, bags))), width))
            if y is not None and size >= 2 * _MIXTURE_SIZES[-1]:
                self._add_encoder(bags, size, 1, rng)
                self._weigh_last_encoder(bags[:_MOST_LANDMARKS], encode_labels(y, len(given), "bags")[1][landmarks])
        return self

    def _measure_columns(self, rows: Floats) -> None:
        spread = admitting_bursts_in(rows, fenced_against_rare_values(rows))
        largest = np.finfo(np.float64).max  # a model file holds no infinity
        self.fences_ = np.clip([spread.low_fences, spread.high_fences], -largest, largest)
        unmarked = np.where(extreme_cells(rows, *self.fences_), spread.medians, rows)
        self.origin_, self.units_ = _origin_and_units(unmarked)

    def _add_encoder(self, bags: list[Floats], size: int, variance: float, rng: np.random.Generator) -> None:
        """Its vectors are scaled to have this variance in all."""
        mixture = GaussianMixture(size, variance_floor=0.01)
        self.encoders_.append(FisherVector(mixture, weight_terms=True, random_state=draw_seed(rng)).fit(bags))
        own = self.encoders_[-1]._vectors(bags[:_MOST_LANDMARKS]).var(axis=0).sum()
        self.encoder_scales_ = np.append(self.encoder_scales_, np.sqrt(variance / max(own, 1e-6)))

    def _weigh_last_encoder(self, bags: list[Floats], codes: Integers) -> None:
        *small, large, kernels = self._parts(bags)
        grams = [inner_products(vectors, vectors) for vectors in (np.hstack([*small, kernels]), large)]
        weights = tuned_weights(grams, codes, [1.0, 1.0])
        of_rest, of_last = np.sqrt(weights / weights.sum())
        self.encoder_scales_ *= [*[of_rest] * len(small), of_last]
        self.projection_ *= of_rest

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
        offsets = map(self._offsets, map_bags(whole_bag, bags, "Reading the bags"))
        return [_squashed(each / self.units_) for each in offsets]

    def _offsets(self, rows: Floats) -> Floats:
        offsets = rows - self.origin_
        if self.fences_ is not None:
            is_marker = extreme_cells(rows, *self.fences_)
            # One marker can be most of a bag of two rows, so only the further ones in its column show a shift.
            if is_marker.any() and not is_mostly_noise(is_marker.sum(axis=0).max() - 1, len(rows) - 1):
                offsets[is_marker] = 0
        return offsets

    def _take_landmarks(self, bags: list[Floats], rng: np.random.Generator) -> None:
        self.rows_, self.lengths_ = _thinned(bags)
        self.extremes_, some_rows = _extremes(bags), rng.permutation(self.rows_)[:1024]
        self.rates_ = np.array([1 / _median_distance(self.extremes_), _ROW_DECAY / _median_distance(some_rows)])
        self.row_norms_ = self._norms(self.rows_, self.lengths_)
        grams = self._kernels(bags)
        self.kernel_scales_ = 1 / (3 * np.maximum(1 - grams.mean(axis=(1, 2)), 1e-3))
        with one_blas_thread():
            values, axes = np.linalg.eigh(np.einsum("k,kab->ab", self.kernel_scales_, grams))
        kept = values > 1e-5 * values[-1]
        self.projection_ = np.ascontiguousarray((axes[:, kept] / np.sqrt(values[kept])).T, np.float32)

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
        return np.stack([_gaussian(_extremes(bags), self.extremes_, self.rates_[0]), of_rows])

    def _norms(self, rows: Floats, lengths: Integers) -> Floats:
        bags = np.split(rows, np.cumsum(lengths)[:-1])
        return np.sqrt([max(_gaussian(bag, bag, self.rates_[1]).sum(), 1) for bag in bags])

    @property
    def _n_features_out(self) -> int:
        return sum(each._n_features_out for each in self.encoders_) + len(self.projection_)

    def _plan(self, n_features: int, n_classes: int = 0) -> int:
        return sum(_MIXTURE_SIZES) * (2 * n_features + 1) + _MOST_LANDMARKS

    def _check_fields(self) -> None:
        sizes = self.lengths_.sum(), self.extremes_.shape[1], len(self.rates_)
        fields.require(sizes == (len(self.rows_), 2 * self.n_features_in_, 2), "the landmarks' fields disagree")
        fields.require(self.fences_ is None or len(self.fences_) == 2, "the field fences must have two rows")


def supported_components(n_bags: int, bag_size: float, n_features: int) -> int:
    """The most Gaussians that have a row for each parameter: a mean and a variance for each column.

    Every bag counts as one of the typical size, so that a few long bags do not raise the number.
    """
    return int(n_bags * bag_size / (2 * n_features))


def _squashed(rows: Floats) -> Floats:
    """Far values grow only by their logarithm. They keep their order, but do not outweigh all the other columns."""
    within = rows.clip(-_LINEAR_RANGE, _LINEAR_RANGE)
    return (within + np.sign(rows) * np.log1p(np.abs(rows - within))).astype(np.float32)


def _origin_and_units(rows: Floats) -> tuple[Floats, Floats]:
    """The columns' medians and deviations. A column that is seldom anything but one value keeps its rare values."""
    spread = ColumnSpread.of(rows)
    is_rare = np.count_nonzero(rows != spread.medians, axis=0) < len(rows) / 2
    return spread.medians, np.sqrt(or_usual(np.where(is_rare, rows.var(axis=0, dtype=np.float64), spread.variances)))


def _thinned(bags: list[Floats]) -> tuple[Floats, Integers]:
    """The bags' rows end to end, and how many each gave. A long bag gives evenly spaced rows, whatever their order."""
    kept = []
    for bag in bags:
        if len(bag) > _MOST_ROWS:
            order = np.argsort(bag.sum(axis=1), kind="stable")
            bag = bag[order[np.linspace(0, len(bag) - 1, _MOST_ROWS).astype(int)]]
        kept.append(bag)
    return np.concatenate(kept), np.array(list(map(len, kept)))


def _extremes(bags: list[Floats]) -> Floats:
    return np.array([np.concatenate([bag.min(axis=0), bag.max(axis=0)]) for bag in bags])


def _squared_distances(left: Floats, right: Floats) -> Floats:
    distances = inner_products(-2 * left, right)
    distances += (left * left).sum(axis=1)[:, None]
    distances += (right * right).sum(axis=1)
    return np.maximum(distances, 0, out=distances)


def _gaussian(left: Floats, right: Floats, rate: float) -> Floats:
    distances = _squared_distances(left, right)
    return np.exp(np.multiply(distances, np.float32(-rate), out=distances), out=distances)


def _median_distance(rows: Floats) -> float:
    distances = _squared_distances(rows, rows)
    return float(np.median(apart)) if len(apart := distances[distances > 1e-4 * distances.mean()]) else 1.0
