"""The classifier with a separate mixture for each class."""

import copy
import math
from collections.abc import Hashable, Sequence
from functools import partial
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from bagmix.data.bag_lists import CheckedBag, sample_rows, sample_size
from bagmix.data.inputs import as_training_bags
from bagmix.data.labels import encode_labels
from bagmix.data.slicing import Items, take
from bagmix.data.spread import without_extreme_rows
from bagmix.generative.base import log_prior
from bagmix.generative.bayes import BagBayesClassifier
from bagmix.generative.calibration import tempered
from bagmix.generative.contenders import Contenders, EachMixture
from bagmix.mixture.families import family_named
from bagmix.mixture.gaussian import GaussianMixture
from bagmix.mixture.kernels import Scorer
from bagmix.runtime.checkpoints import checkpointed
from bagmix.runtime.memory import require_memory
from bagmix.runtime.progress import progress
from bagmix.utils import fields
from bagmix.utils.fitting import draw_seed, seeded, undone_on_failure
from bagmix.utils.typing import BagsLike, Floats, Integers, Seed
from bagmix.utils.validation import check_count

_FEWEST_IN_A_CLUSTER = 8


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
        Compute every density in float32, as for `GaussianMixture`, and score every row under every class. Otherwise
        `predict` and a calibrated `predict_proba` estimate the scores of classes far behind from a sample of the rows.
    max_rows : int or "auto", default="auto"
        The most rows to fit one class's mixture on, drawn evenly from its bags.
        "auto" is 300,000, or as many as fill 256 MiB if that is fewer.
    random_state : int, Generator or RandomState, default=None
        Seeds every random choice. Give an int for the same result each time.
    calibrate : bool, default=False
        Make `predict_proba` as sure as held-out training examples bear out, in place of the model's own posterior. It
        changes no label.
    rows_per_component : int or None, default=None
        If given, a class gets at most one Gaussian for each so many of its rows, so that a small class is not
        overfitted. The encoders need all classes' mixtures to be of one size.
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

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> bags = [rng.normal(centre, 1, (50, 3)) for centre in (0, 0, 4, 4)]
    >>> model = bagmix.GMMClassifier(1, random_state=0).fit(bags, ["low", "low", "high", "high"])
    >>> model.predict([rng.normal(4, 1, (20, 3))]).tolist()
    ['high']
    """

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
        rows_per_component: int | None = None,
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

    def fit(self, X: BagsLike, y: ArrayLike) -> Self:
        """Fits each class's mixture to its bags.

        Parameters
        ----------
        X : sequence of Bag, or of array-like of shape (n_rows, n_features)
            The bags. Each has its own number of rows.
        y : array-like of shape (n_bags,)
            Each bag's label.

        Returns
        -------
        self
            The fitted estimator.
        """
        bags, width = as_training_bags(X)
        classes, codes = encode_labels(y, len(bags), "bags")
        prior = log_prior(self.class_prior, np.bincount(codes))
        self._plan(width, len(classes))
        rng = seeded(self.random_state)
        mixtures = []
        with progress("Fitting the classes", len(classes)) as advance:
            for code, label in enumerate(classes.tolist()):
                members = [bags[number] for number in np.flatnonzero(codes == code)]
                mixtures.append(checkpointed(f"class-{code}", partial(self._fit_class, label, members, rng), rng))
                advance(1)
        with undone_on_failure(self):
            self.classes_, self.class_log_prior_ = classes, prior
            self.n_features_in_, self.mixtures_ = width, mixtures
            self._calibrate(bags, codes)
        return self

    def _held_out_scores(self, items: Items, codes: Integers, held: Integers) -> Floats:
        other, rng = copy.copy(self), np.random.default_rng(0)
        other.mixtures_ = list(self.mixtures_)
        for code in np.unique(codes[held]):
            rows = self._class_rows(take(items, np.setdiff1d(np.flatnonzero(codes == code), held)), rng)
            if len(rows):
                other.mixtures_[code] = self._refitted(self.mixtures_[code], rows)
        return tempered(*other._scores_and_lengths(take(items, held)), 1.0)

    def _refitted(self, mixture: GaussianMixture, rows: Floats) -> GaussianMixture:
        """A fit that knows only these rows. Its scores need only be of the right scale, so it is a quick one."""
        count = min(self._size_for(rows), len(rows))  # fewer bags may not support as many components
        return clone(mixture).set_params(n_components=count, max_iter=1).fit(rows[:: 1 + len(rows) // (64 * count)])

    def _fit_class(self, label: Hashable, bags: list[CheckedBag], rng: np.random.Generator) -> GaussianMixture:
        rows = self._class_rows(bags, rng)
        if len(rows) < self._size_for(rows):
            raise ValueError(f"class {label!r} has {len(rows)} rows, fewer than n_components={self.n_components}")
        return GaussianMixture(
            self._size_for(rows),
            variance_floor=self.variance_floor,
            exact=self.exact,
            covariance_type=self.covariance_type,
            random_state=draw_seed(rng),
        ).fit(rows)

    def _class_rows(self, bags: Sequence[CheckedBag], rng: np.random.Generator) -> Floats:
        """A few extreme rows are left out, or the one class that had them would claim every bag with another."""
        rows = sample_rows(bags, sample_size(self.max_rows, 300_000, bags[0].width or 1), rng)
        inliers = without_extreme_rows(rows, self._size_for(rows))
        return inliers if self._size_for(rows) < 4 or len(rows) - len(inliers) < _FEWEST_IN_A_CLUSTER else rows

    def _size_for(self, rows: Floats) -> int:
        if self.rows_per_component is None:
            return self.n_components
        check_count("rows_per_component", self.rows_per_component)
        return max(1, min(self.n_components, len(rows) // self.rows_per_component))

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
        check_count("n_components", self.n_components)
        return self.n_components
