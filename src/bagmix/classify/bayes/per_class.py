"""The classifier with a separate mixture for each class."""

import copy
import math
from collections.abc import Hashable, Sequence
from functools import partial
from typing import ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from bagmix.classify.base import log_prior
from bagmix.classify.bayes.base import BagBayesClassifier
from bagmix.classify.bayes.bursts import stress_bursts
from bagmix.classify.bayes.class_sizes import LIKE_SIZES, estimated_rows, supported_size
from bagmix.classify.bayes.contenders import Contenders, EachMixture
from bagmix.classify.calibration import tempered
from bagmix.data.bag_lists import CheckedBag, sample_rows, sample_size
from bagmix.data.inputs import as_training_bags, set_columns_in
from bagmix.data.labels import encode_labels
from bagmix.data.markers import fenced_against_rare_values
from bagmix.data.slicing import Items, take
from bagmix.data.spread import ColumnSpread
from bagmix.mixture.codebooks import fitted_with_bursts, without_markers
from bagmix.mixture.families import family_named
from bagmix.mixture.gaussian import GaussianMixture
from bagmix.mixture.kernels import Scorer
from bagmix.runtime.checkpoints import checkpointed, checkpoints_in
from bagmix.runtime.memory import require_memory
from bagmix.runtime.progress import progress
from bagmix.utils import fields
from bagmix.utils.fitting import draw_seed, seeded, undone_on_failure
from bagmix.utils.typing import BagsLike, Floats, Integers, Seed
from bagmix.utils.validation import COUNT, NONE, check_parameters, choice

_PROBED_ROWS = 2048


class _Allowance(NamedTuple):
    """What one class's mixture may have."""

    n_rows: int
    n_components: int
    rows_per_component: float | None

    def size_for(self, rows: Floats) -> int:
        if self.rows_per_component is None:
            return self.n_components
        return max(1, min(self.n_components, int(len(rows) / self.rows_per_component)))


class GMMClassifier(BagBayesClassifier):
    """Classifies bags by Bayes' rule, with a mixture fitted to each class's rows (equations 1 to 11).

    Parameters
    ----------
    n_components : int, default=64
        The number of Gaussians for each class.
    class_prior : {"uniform", "empirical"} or array-like of shape (n_classes,), default="uniform"
        The classes' prior probabilities: equal, as in the training labels, or as given.
    variance_floor : float, default=0.01
        No variance falls below this fraction of its column's variance.
    exact : bool, default=False
        Compute every density in float32, as for `GaussianMixture`, score every row under every class, and leave none
        to noise. Otherwise `predict` and a calibrated `predict_proba` estimate the scores of classes far behind from a
        sample of the rows.
    max_rows : int or "auto", default="auto"
        The most rows to fit one class's mixture on, drawn evenly from its bags.
        "auto" is 300,000, or as many as fill 256 MiB if that is fewer.
    random_state : int, Generator or RandomState, default=None
        Seeds every random choice. Give an int for the same result each time.
    calibrate : bool, default=False
        Make `predict_proba` as sure as held-out training examples bear out, in place of the model's own posterior. It
        changes no label.
    rows_per_component : int, "auto" or None, default=None
        If given, a class gets at most one Gaussian for each so many of its rows, so that a small class is not
        overfitted. With "auto", no class gets more Gaussians than the rows of the median class support, or over 1.5
        times as many rows, so that a large class does not win by its size. The encoders need all classes' mixtures to
        be of one size.
    covariance_type : {"diag", "spherical", "tied", "full"}, default="diag"
        As for `GaussianMixture`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    mixtures_ : list of GaussianMixture
        Each class's mixture, in the order of `classes_`.
    sharpness_ : float or None
        The inverse temperature that calibration found, which multiplies the scores. None without `calibrate`.
    class_log_prior_ : ndarray of shape (n_classes,)
        The logarithm of each class's prior probability.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they have any. Later bags are matched to them.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> bags = [rng.normal(centre, 1, (50, 3)) for centre in (0, 0, 4, 4)]
    >>> model = bagmix.GMMClassifier(1, random_state=0).fit(bags, ["low", "low", "high", "high"])
    >>> model.predict([rng.normal(4, 1, (20, 3))]).tolist()
    ['high']
    """

    _parameters: ClassVar = {"rows_per_component": COUNT | choice("auto") | NONE}
    _fields: ClassVar = {"mixtures": fields.list_of(fields.estimator(GaussianMixture, columns="features"), "classes")}

    def __init__(
        self,
        n_components: int = 64,
        *,
        class_prior: str | ArrayLike = "uniform",
        variance_floor: float = 0.01,
        exact: bool = False,
        max_rows: int | str = "auto",
        random_state: Seed = None,
        calibrate: bool = False,
        rows_per_component: int | str | None = None,
        covariance_type: str = "diag",
    ) -> None:
        self.n_components = n_components
        self.class_prior = class_prior
        self.variance_floor = variance_floor
        self.exact = exact
        self.max_rows = max_rows
        self.random_state = random_state
        self.calibrate = calibrate
        self.rows_per_component = rows_per_component
        self.covariance_type = covariance_type

    def fit(self, X: BagsLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Fits each class's mixture to its bags.

        Parameters
        ----------
        X : sequence of Bag, or of array-like of shape (n_rows, n_features)
            The bags. Each has its own number of rows.
        y : array-like of shape (n_bags,)
            Each bag's label.
        groups : array-like of shape (n_bags,), default=None
            Where each came from, such as its patient. Calibration holds out a group whole.

        Returns
        -------
        self
            The fitted estimator.
        """
        check_parameters(self)
        bags, width, names = as_training_bags(X)
        classes, codes = encode_labels(y, len(bags), "bags")
        prior = log_prior(self.class_prior, np.bincount(codes))
        self._plan(width, len(classes))
        rng = seeded(self.random_state)
        mixtures, spread = [], self._shared_spread(bags)
        members = [take(bags, np.flatnonzero(codes == code)) for code in range(len(classes))]
        allowance = self._allowance(members, width, spread)
        with progress("Fitting the classes", len(classes)) as advance:
            for code, label in enumerate(classes.tolist()):
                fit = partial(self._fit_class, label, members[code], allowance, spread, rng)
                mixtures.append(checkpointed(f"class-{code}", fit, rng))
                advance(1)
        if spread is not None:
            for code, mixture in enumerate(mixtures):
                stress_bursts(mixture, mixtures[:code] + mixtures[code + 1 :], members[code], spread)
        with undone_on_failure(self):
            self.classes_, self.class_log_prior_ = classes, prior
            self.mixtures_ = mixtures
            set_columns_in(self, width, names)
            self._calibrate(bags, codes, groups)
        return self

    def _held_out_scores(self, items: Items, codes: Integers, held: Integers) -> Floats:
        other, rng = copy.copy(self), np.random.default_rng(0)
        other.mixtures_, spread = list(self.mixtures_), self._shared_spread(items)
        for code in np.unique(codes[held]):
            rest = take(items, np.setdiff1d(np.flatnonzero(codes == code), held))
            rows = _class_rows(rest, self._most_rows(self.n_features_in_), spread, rng)
            if len(rows):
                other.mixtures_[code] = self._refitted(self.mixtures_[code], rows)
        return tempered(*other._scores_and_lengths(take(items, held)), 1.0)

    def _refitted(self, mixture: GaussianMixture, rows: Floats) -> GaussianMixture:
        """A fit that knows only these rows. Its scores need only be of the right scale, so it is a quick one."""
        count = min(len(mixture.weights_), len(rows))  # fewer bags may not support as many components
        return clone(mixture).set_params(n_components=count, max_iter=1).fit(rows[:: 1 + len(rows) // (64 * count)])

    def _fit_class(
        self,
        label: Hashable,
        bags: Sequence[CheckedBag],
        allowance: _Allowance,
        spread: ColumnSpread | None,
        rng: np.random.Generator,
    ) -> GaussianMixture:
        rows = _class_rows(bags, allowance.n_rows, spread, rng, allowance.n_components)
        if len(rows) < allowance.size_for(rows):
            raise ValueError(f"class {label!r} has {len(rows)} rows, fewer than n_components={self.n_components}")
        return self._fitted_mixture(allowance.size_for(rows), rows, draw_seed(rng))

    def _fitted_mixture(self, count: int, rows: Floats, seed: int = 0) -> GaussianMixture:
        mixture = GaussianMixture(
            count,
            variance_floor=self.variance_floor,
            exact=self.exact,
            covariance_type=self.covariance_type,
            random_state=seed,
        )
        return fitted_with_bursts(mixture, rows)

    def _allowance(self, members: list[Sequence[CheckedBag]], width: int, spread: ColumnSpread | None) -> _Allowance:
        most_rows = self._most_rows(width)
        if self.rows_per_component is None:
            return _Allowance(most_rows, self.n_components, None)
        if self.rows_per_component != "auto":
            return _Allowance(most_rows, self.n_components, float(self.rows_per_component))
        median_class = sorted(members, key=estimated_rows)[(len(members) - 1) // 2]
        rows = _class_rows(median_class, most_rows, spread, np.random.default_rng(0))
        with checkpoints_in(None):
            count = supported_size(rows, self.n_components, self._fitted_mixture)
        n_rows = max(len(rows), 1)
        return _Allowance(min(most_rows, int(LIKE_SIZES * n_rows)), count, max(n_rows / count / LIKE_SIZES, 1))

    def _most_rows(self, width: int) -> int:
        return sample_size(self.max_rows, 300_000, width)

    def _shared_spread(self, bags: Sequence[CheckedBag]) -> ColumnSpread | None:
        """What tells markers. It is of all the classes, since a value that is usual in one is no marker in another."""
        if self.exact:
            return None
        rows = sample_rows(bags, _PROBED_ROWS, np.random.default_rng(0))
        return fenced_against_rare_values(rows) if len(rows) else None

    def _row_scorer(self) -> EachMixture:
        scorers = [mixture._scorer() for mixture in self.mixtures_]
        return EachMixture([each if each.exact == self.exact else Scorer(each.model, self.exact) for each in scorers])

    def _scorer_within(self, margin: float) -> EachMixture:
        scorer = self._row_scorer()
        return scorer if self.exact or margin == np.inf else Contenders(scorer.scorers, margin)

    def _plan(self, n_features: int, n_classes: int = 0) -> int:
        count = self._n_components
        entries = max(count * n_features, math.prod(family_named(self.covariance_type).shape(count, n_features)))
        require_memory(52 * n_classes * entries, f"{n_classes} mixtures of {count:,} components")
        return n_classes

    @property
    def _n_components(self) -> int:
        return self.n_components


def _class_rows(
    bags: Sequence[CheckedBag], size: int, spread: ColumnSpread | None, rng: np.random.Generator, fewest: int = 1
) -> Floats:
    rows = sample_rows(bags, size, rng)
    return rows if spread is None else without_markers(rows, spread, fewest)
