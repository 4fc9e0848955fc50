"""The classifier whose class models are adapted from one background mixture."""

import copy
from collections.abc import Hashable
from functools import partial
from operator import is_
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

from bagmix.classify.base import log_prior
from bagmix.classify.bayes.adapted_models import Adaptation, AdaptedModels, FullScorer, ShortlistScorer
from bagmix.classify.bayes.base import BagBayesClassifier, RowScorer
from bagmix.classify.bayes.cell_statistics import CellStatistics
from bagmix.classify.bayes.gathering import in_finest_cells, statistics_by_class, under_own_models
from bagmix.classify.bayes.likelihood_ratios import mean_ratios
from bagmix.data.inputs import as_bags, as_training_bags, columns_in, names_in, set_columns_in
from bagmix.data.labels import encode_labels, warn_of_doubtful_labels
from bagmix.data.pyramid import LEVELS, MAX_LEVELS, cell_count
from bagmix.data.slicing import Items, take
from bagmix.mixture.codebooks import fitted_on_bags
from bagmix.mixture.families.diagonal import DiagonalGaussians
from bagmix.mixture.families.full import FullGaussians
from bagmix.mixture.families.gaussians import Gaussians, MapPrior
from bagmix.mixture.gaussian import GaussianMixture
from bagmix.mixture.kernels import ClassTable, Scorer
from bagmix.runtime.checkpoints import checkpoint_scope
from bagmix.runtime.derived import derived
from bagmix.runtime.memory import require_memory
from bagmix.runtime.parallel import map_groups
from bagmix.utils import fields
from bagmix.utils.fitting import part, seeded, undone_on_failure, unwrapped
from bagmix.utils.typing import BagsLike, Floats, Integers, Seed
from bagmix.utils.validation import AMOUNT, COUNT, NONE, check_count, check_parameters


class AdaptedGMMClassifier(BagBayesClassifier):
    """Classifies bags by Bayes' rule, with each class's mixture MAP-adapted from a background (AGMM and AGMM-SP).

    Parameters
    ----------
    n_components : int, default=1024
        The number of Gaussians in the background, unless `background` is given.
    levels : int, default=1
        The levels of the spatial pyramid, each cell of which has its own models. 3 is AGMM-SP. Above 1, bags need
        positions.
    background : GaussianMixture, default=None
        A clone is fitted to a sample of all the rows. Wrap a fitted one in `FrozenEstimator` to use it as it is.
    relevance : float, default=16
        The rows that a component's old mean and variance count for in adaptation.
    weight_prior : float, default=1000
        The rows that the old weights count for in adaptation.
    parameters : str, default="wmv"
        Which of the weights ("w"), means ("m") and variances ("v") to adapt.
    n_steps : int, default=1
        EM steps of adaptation, as for `GaussianMixture.adapt`.
    shortlist : float, default=8
        A row is scored on the components that lie within this many nats of its best under the background. A bag whose
        two best classes come out close is scored again with 2.5 times as many nats, and on every component for the rows
        that some class explains badly.
    exact : bool, default=False
        Score every component instead, leave no row to noise, and fit the background at its exact setting.
    class_prior : {"uniform", "empirical"} or array-like of shape (n_classes,), default="uniform"
        The classes' prior probabilities: equal, as in the training labels, or as given.
    variance_floor : float, default=0.01
        As for `GaussianMixture`. It applies to the background, unless `background` is given.
    max_rows : int or "auto", default="auto"
        The most rows to fit the background on, drawn evenly from the bags. Adaptation uses every row.
        "auto" is 450,000, or as many as fill 256 MiB if that is fewer.
    random_state : int, Generator or RandomState, default=None
        Seeds every random choice. Give an int for the same result each time.
    calibrate : bool, default=False
        Make `predict_proba` as sure as held-out training examples bear out, in place of the model's own posterior. It
        changes no label.
    covariance_type : {"diag", "spherical", "tied", "full"}, default="diag"
        As for `GaussianMixture`. It applies to the background, unless `background` is given. Tied and full covariances
        have no shortlist, so a few dozen components suit them better than the default.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    background_ : GaussianMixture
        The mixture that the classes are adapted from.
    class_count_ : ndarray of shape (n_classes,)
        The training bags of each class.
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
    >>> model = bagmix.AdaptedGMMClassifier(2, random_state=0).fit(bags, ["low", "low", "high", "high"])
    >>> model.predict([rng.normal(4, 1, (20, 3))]).tolist()
    ['high']
    """

    _statistics: list[CellStatistics]
    _levels: int
    _for_all_levels: bool
    background_: GaussianMixture
    class_count_: Integers
    _parameters: ClassVar = {
        "levels": LEVELS,
        "background": part(GaussianMixture) | NONE,
        "n_steps": COUNT,
        "shortlist": AMOUNT,
    }
    _fields: ClassVar = {
        "background": fields.estimator(GaussianMixture, columns="features"),
        "class_count": fields.array("classes", lowest=1, kinds="i"),
        "class_statistics": fields.list_of(fields.record(CellStatistics), "classes").at("_statistics"),
        "levels": fields.count(1, MAX_LEVELS).at("_levels"),
        "statistics_for_all_levels": fields.flag().at("_for_all_levels"),
    }

    def __init__(
        self,
        n_components: int = 1024,
        levels: int = 1,
        background: GaussianMixture | FrozenEstimator | None = None,
        *,
        relevance: float = 16,
        weight_prior: float = 1000,
        parameters: str = "wmv",
        n_steps: int = 1,
        shortlist: float = 8,
        exact: bool = False,
        class_prior: str | ArrayLike = "uniform",
        variance_floor: float = 0.01,
        max_rows: int | str = "auto",
        random_state: Seed = None,
        calibrate: bool = False,
        covariance_type: str = "diag",
    ) -> None:
        self.n_components = n_components
        self.levels = levels
        self.background = background
        self.relevance = relevance
        self.weight_prior = weight_prior
        self.parameters = parameters
        self.n_steps = n_steps
        self.shortlist = shortlist
        self.exact = exact
        self.class_prior = class_prior
        self.variance_floor = variance_floor
        self.max_rows = max_rows
        self.random_state = random_state
        self.calibrate = calibrate
        self.covariance_type = covariance_type

    def fit(self, X: BagsLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Fits the background, and gathers each class's statistics under it. Under a frozen one, one class will do.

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
        return self._fit(X, y, groups, fewest_classes=1 if isinstance(self.background, FrozenEstimator) else 2)

    def partial_fit(self, X: BagsLike, y: ArrayLike, classes: object = None) -> Self:
        """Adds bags, of known classes or new ones, as if they had all been adapted to at once.

        The first call fits the background unless it is frozen, and later ones keep it.

        Parameters
        ----------
        X : sequence of Bag, or of array-like of shape (n_rows, n_features)
            The bags. Each has its own number of rows.
        y : array-like of shape (n_bags,)
            Each bag's label.
        classes : None, default=None
            Ignored. scikit-learn's tools pass it.

        Returns
        -------
        self
            The fitted estimator.
        """
        if self.n_steps != 1 or getattr(self, "_for_all_levels", False):
            raise ValueError("partial_fit needs n_steps=1, since later steps would need all the earlier bags again")
        if not hasattr(self, "classes_"):
            return self._fit(X, y, None, fewest_classes=1)
        bags = as_bags(X, *columns_in(self), self._levels > 1)
        added, codes = encode_labels(y, len(bags), "bags", fewest_classes=1)
        if isinstance(added.tolist()[0], str) != isinstance(self.classes_.tolist()[0], str):
            raise ValueError(
                f"the new labels, such as {added.tolist()[0]!r}, are not of the kind of {self.classes_.tolist()[0]!r}"
            )
        labels = np.union1d(self.classes_, added)
        warn_of_doubtful_labels(labels)
        old_places, new_places = np.searchsorted(labels, self.classes_), np.searchsorted(labels, added)
        counts = np.bincount(new_places[codes], minlength=len(labels))
        counts[old_places] += self.class_count_
        prior, scorer = log_prior(self.class_prior, counts), self._background_scorer(self.background_)
        self._require_memory(len(labels), *scorer.model.means.shape)

        statistics = dict(zip(old_places.tolist(), self._statistics, strict=True))
        gathered = statistics_by_class(partial(in_finest_cells, scorer, self._levels), bags, codes)
        for place, new in zip(new_places.tolist(), gathered, strict=True):
            if place in statistics:
                new = CellStatistics.of(
                    new.add_to(statistics[place].add_to(scorer.model.zero_statistics(4 ** (self._levels - 1))))
                )
            statistics[place] = new
        self.classes_, self.class_count_, self.class_log_prior_ = labels, counts, prior
        self._statistics = [statistics[place] for place in range(len(labels))]
        return self

    def _fit(self, X: BagsLike, y: ArrayLike, groups: ArrayLike | None, fewest_classes: int) -> Self:
        check_parameters(self)
        template = self._template()
        bags, width, names = as_training_bags(X, needs_positions=self.levels > 1)
        classes, codes = encode_labels(y, len(bags), "bags", fewest_classes)
        prior = log_prior(self.class_prior, np.bincount(codes))
        self._plan(width, len(classes))

        background = fitted_on_bags("background", template, bags, self.max_rows, seeded(self.random_state))
        names = names_in(background) or names
        bags = as_bags(bags, background.n_features_in_, names, self.levels > 1)
        scorer = self._background_scorer(background)
        statistics = statistics_by_class(partial(in_finest_cells, scorer, self.levels), bags, codes)
        for step in range(1, self.n_steps):
            models = AdaptedModels(scorer, statistics, Adaptation(self.levels, self._prior(), for_all_levels=step > 1))
            with checkpoint_scope(f"step-{step}"):
                statistics = statistics_by_class(partial(under_own_models, models), bags, codes)

        with undone_on_failure(self):
            self.classes_, self.class_count_, self.class_log_prior_ = classes, np.bincount(codes), prior
            self.background_ = background
            set_columns_in(self, background.n_features_in_, names)
            self._statistics, self._levels, self._for_all_levels = statistics, self.levels, self.n_steps > 1
            self._calibrate(bags, codes, groups)
        return self

    def _without(self, items: Items, codes: Integers, held: Integers) -> "AdaptedGMMClassifier":
        """Statistics subtract as well as add, so only the held bags are read. The background is kept, since
        it has seen no labels.
        """
        if self._for_all_levels:
            rest = np.setdiff1d(np.arange(len(codes)), held)
            other = clone(self).set_params(calibrate=False, background=FrozenEstimator(self.background_))
            return other.fit(take(items, rest), codes[rest])
        other, scorer = copy.copy(self), self._background_scorer(self.background_)
        bags = as_bags(take(items, held), *columns_in(self), self._levels > 1)
        taken = statistics_by_class(partial(in_finest_cells, scorer, self._levels), bags, codes[held])
        other._statistics = list(self._statistics)
        for code in np.unique(codes[held]):
            other._statistics[code] = self._statistics[code].without(taken.pop(0))
        return other

    def log_likelihood_ratio(self, bags: BagsLike) -> Floats:
        """How much likelier each bag is under each class than under the background. Verification thresholds this.

        Unlike `decision_function`, it compares from bag to bag, and does not depend on the other classes.

        Parameters
        ----------
        bags : sequence of Bag, or of array-like of shape (n_rows, n_features)
            Each has its own number of rows.

        Returns
        -------
        ndarray of shape (n_bags, n_classes)
            The mean over a bag's rows, in nats. Unless `exact` is set, it leaves out runs of identical rows, such as
            digital silence, and the few that the background does not explain. An empty bag gets 0.
        """
        scorer = self._row_scorer()
        work = partial(mean_ratios, scorer.more_careful() or scorer, self._models().background)
        ratios = map_groups(work, as_bags(bags, *columns_in(self), self._levels > 1), "Scoring", most=24)
        return np.reshape(list(ratios), (-1, len(self.classes_)))

    def class_mixture(self, label: Hashable, cell: int = 0) -> GaussianMixture:
        """One class's adapted mixture. Cell 0 is the whole image; the finer levels follow, row by row.

        Parameters
        ----------
        label : str or int
            One of `classes_`.
        cell : int, default=0
            The cell of the pyramid.

        Returns
        -------
        GaussianMixture
            A new, fitted mixture.
        """
        models = self._models()
        check_count("cell", cell, 0, cell_count(models.levels) - 1)
        if label not in self.classes_.tolist():
            raise ValueError(f"{label!r} is not one of the classes")
        return self.background_._like_this(models.model(self.classes_.tolist().index(label), cell))

    def _require_memory(self, n_classes: int, n_components: int, width: int) -> None:
        table = ClassTable.n_bytes(cell_count(self.levels), n_components, n_classes, width)
        statistics = 8 * 4 ** (self.levels - 1) * (n_classes + 8) * n_components * width  # kept, and being gathered
        if issubclass(unwrapped(self._template())._family, FullGaussians):
            table, statistics = 24 * n_classes * n_components * width**2, statistics * width
        what = f"{n_classes} classes of {n_components:,} components on {width} columns, with levels={self.levels},"
        require_memory(table + statistics, what)

    def _background_scorer(self, background: GaussianMixture) -> Scorer[Gaussians]:
        scorer = background._scorer()
        return Scorer(scorer.model, exact=True) if self.exact and not scorer.exact else scorer

    def _models(self) -> AdaptedModels:
        check_is_fitted(self)
        scorer = self._background_scorer(self.background_)
        adaptation = Adaptation(self._levels, self._prior(), self._for_all_levels)
        return derived(
            self,
            lambda: AdaptedModels(scorer, list(self._statistics), adaptation),
            lambda models: (
                (models.adaptation, models.background.exact, models.n_classes)
                == (adaptation, scorer.exact, len(self._statistics))
                and models.background.model is scorer.model
                and all(map(is_, models.statistics, self._statistics))
            ),
        )

    def _row_scorer(self) -> RowScorer:
        models = self._models()
        if self.exact or not isinstance(models.background.model, DiagonalGaussians):
            return FullScorer(models)
        check_parameters(self, "shortlist")
        self._require_memory(models.n_classes, *models.background.model.means.shape)
        _ = models.table  # built now, on all threads, and not by the first worker to need it
        return ShortlistScorer(models, self.shortlist)

    def _check_parameters(self) -> None:
        self._prior()

    def _check_fields(self) -> None:
        widths, expected = (
            {each.centred_squares.shape[1:] for each in self._statistics},
            self.background_._scorer().model.moments_shape,
        )
        fields.require(widths == {expected}, "class_statistics and the background differ in width")
        last_cell = max(each.keys.max(initial=0) for each in self._statistics) // len(self.background_.means_)

        def holds_the_statistics(levels: int) -> bool:
            return last_cell < (cell_count(levels) if self._for_all_levels else 4 ** (levels - 1))

        # The parameter may have been set anew since the fit. A smaller one is believed only if the statistics agree.
        smaller = self.levels in range(1, self._levels) and holds_the_statistics(self.levels)
        fields.require(
            holds_the_statistics(self._levels) and not smaller,
            f"the field levels (_levels) is {self._levels}, but class_statistics are of another pyramid",
        )

    def _plan(self, n_features: int, n_classes: int = 0) -> int:
        self._require_memory(n_classes, self._n_components, n_features)
        return n_classes

    @property
    def _n_components(self) -> int:
        return unwrapped(self._template())._n_components

    def _template(self) -> GaussianMixture | FrozenEstimator:
        if self.background is None:
            return GaussianMixture(
                self.n_components,
                variance_floor=self.variance_floor,
                exact=self.exact,
                covariance_type=self.covariance_type,
            )
        return self.background

    def _prior(self) -> MapPrior:
        return MapPrior(self.relevance, self.weight_prior, self.parameters)
