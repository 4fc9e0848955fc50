"""The classifier whose class models are adapted from one background mixture."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from itertools import islice
from operator import add, is_
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from bagmix.bag_lists import Slot, slots_for, training_slots
from bagmix.classifiers import log_prior
from bagmix.mixture.adapted_models import (
    Adaptation,
    AdaptedModels,
    FullScorer,
    ShortlistScorer,
    padded_classes,
)
from bagmix.mixture.bayes import BagBayesClassifier, RowScorer
from bagmix.mixture.cell_statistics import CellStatistics
from bagmix.mixture.codebooks import fitted_on_bags
from bagmix.mixture.gaussian import GaussianMixture
from bagmix.mixture.scorer import Scorer
from bagmix.mixture.statistics import MixtureStatistics, no_statistics
from bagmix.mixture.updates import check_adaptation
from bagmix.pyramid import cell_count, cells_at, check_levels, rows_by_cell
from bagmix.rows import Rows
from bagmix.runtime.derived import derived
from bagmix.runtime.memory import require_memory
from bagmix.runtime.parallel import ordered_map
from bagmix.validation import check_amount, check_count, check_part, encode_labels, seeded, unwrapped

_BAGS_A_JOB = 50

_Job = tuple[int, Sequence[Slot]]


class AdaptedGMMClassifier(BagBayesClassifier):
    """Classifies bags by Bayes' rule, with each class's mixture MAP-adapted from a background (AGMM and AGMM-SP).

    Parameters
    ----------
    n_components : int
        Of the background, unless one is given.
    levels : int
        Of the spatial pyramid, each cell of which has its own models. 3 is AGMM-SP. Above 1, bags need positions.
    background : GaussianMixture, optional
        A clone is fitted to a sample of all the rows. Wrap a fitted one in `FrozenEstimator` to use it as it is.
    relevance, weight_prior, parameters, n_steps
        As for `GaussianMixture.adapt`.
    shortlist : float
        A row is scored on the components that lie within this many nats of its best under the background.
        A bag whose two best classes come out close is scored again with 2.5 times as many nats.
    exact : bool
        Score every component instead, and fit the background at its exact setting.
    class_prior : "uniform", "empirical" or array of shape (n_classes,)
    variance_floor : float
        Of the background, unless one is given.
    max_rows : int
        The most rows to fit the background on, drawn evenly from the bags. Adaptation uses every row.
    random_state : int, optional

    Attributes
    ----------
    classes_ : array of shape (n_classes,)
    background_ : GaussianMixture
    class_count_ : array of shape (n_classes,)
        The training bags of each class.
    """

    def __init__(
        self,
        n_components: int = 1024,
        levels: int = 1,
        background: Any = None,
        *,
        relevance: float = 16,
        weight_prior: float = 1000,
        parameters: str = "wmv",
        n_steps: int = 1,
        shortlist: float = 8,
        exact: bool = False,
        class_prior: Any = "uniform",
        variance_floor: float = 0.01,
        max_rows: int = 450_000,
        random_state: Any = None,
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

    def fit(self, X: Any, y: Any) -> Self:
        """Fits the background, and gathers each class's statistics under it."""
        check_levels(self.levels)
        check_adaptation(self.relevance, self.weight_prior, self.parameters, self.n_steps)
        check_amount("shortlist", self.shortlist)
        template = self.background
        if template is None:
            template = GaussianMixture(self.n_components, variance_floor=self.variance_floor, exact=self.exact)
        check_part("background", template, GaussianMixture)
        slots, width = training_slots(X, needs_positions=self.levels > 1)
        classes, codes = encode_labels(y, len(slots), "bags")
        prior = log_prior(self.class_prior, np.bincount(codes))
        self._require_memory(len(classes), unwrapped(template).n_components, width)

        background = fitted_on_bags("background", template, slots, self.max_rows, seeded(self.random_state))
        slots = slots_for([slot.item for slot in slots], background.n_features_in_, self.levels > 1)
        scorer = self._background_scorer(background)
        statistics = [
            CellStatistics.of(total)
            for total in _by_class(partial(_in_finest_cells, scorer, self.levels), slots, codes)
        ]
        for step in range(1, self.n_steps):
            models = AdaptedModels(scorer, statistics, self._adaptation(background, self.levels, iterated=step > 1))
            statistics = [
                CellStatistics.of(total) for total in _by_class(partial(_under_own_models, models), slots, codes)
            ]

        self.classes_, self.class_count_, self.class_log_prior_ = classes, np.bincount(codes), prior
        self.background_, self.n_features_in_ = background, background.n_features_in_
        self._statistics, self._levels, self._iterated = statistics, self.levels, self.n_steps > 1
        return self

    def class_mixture(self, label: Any, cell: int = 0) -> GaussianMixture:
        """One class's adapted mixture. Cell 0 is the whole image; the finer levels follow, row by row."""
        models = self._models()
        check_count("cell", cell, 0, cell_count(models.levels) - 1)
        if label not in self.classes_.tolist():
            raise ValueError(f"{label!r} is not one of the classes")
        return self.background_._like_this(models.model(self.classes_.tolist().index(label), cell))

    def _require_memory(self, n_classes: int, n_components: int, width: int) -> None:
        check_count("n_components", n_components)
        # The table that scoring reads, the statistics that are kept, and those being gathered.
        copies = cell_count(self.levels) * padded_classes(n_classes) + 4 ** (self.levels - 1) * (n_classes + 8)
        what = f"{n_classes} classes of {n_components:,} components on {width} columns, with levels={self.levels},"
        require_memory(8 * copies * n_components * width, what)

    def _background_scorer(self, background: GaussianMixture) -> Scorer:
        scorer = background._scorer()
        return Scorer(scorer.model, exact=True) if self.exact and not scorer.exact else scorer

    def _adaptation(self, background: GaussianMixture, levels: int, iterated: bool) -> Adaptation:
        check_adaptation(self.relevance, self.weight_prior, self.parameters, self.n_steps)
        return Adaptation(
            levels, self.relevance, self.weight_prior, self.parameters, background.variance_floor, iterated
        )

    def _models(self) -> AdaptedModels:
        check_is_fitted(self)
        scorer = self._background_scorer(self.background_)
        adaptation = self._adaptation(self.background_, self._levels, self._iterated)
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
        if self.exact:
            return FullScorer(models)
        check_amount("shortlist", self.shortlist)
        self._require_memory(models.n_classes, *models.background.model.means.shape)
        _ = models.table  # built now, on all threads, and not by the first worker to need it
        return ShortlistScorer(models, self.shortlist)


def _by_class(
    gather: Callable[[_Job], MixtureStatistics], slots: Sequence[Slot], codes: np.ndarray
) -> Iterator[MixtureStatistics]:
    """The total for each class that occurs. The jobs are fixed by the labels alone, and added in order."""
    jobs: list[_Job] = []
    job_counts = []
    for code in np.unique(codes):
        members = [slots[number] for number in np.flatnonzero(codes == code).tolist()]
        starts = range(0, len(members), _BAGS_A_JOB)
        jobs += [(int(code), members[first : first + _BAGS_A_JOB]) for first in starts]
        job_counts.append(len(starts))
    results = ordered_map(gather, jobs, "Adapting the classes", [len(members) for _, members in jobs])
    for count in job_counts:
        yield reduce(add, islice(results, count))


def _in_finest_cells(background: Scorer, levels: int, job: _Job) -> MixtureStatistics:
    total = no_statistics(background.model, 4 ** (levels - 1))
    for slot in job[1]:
        bag = slot.load()
        background.gather(Rows(bag.descriptors), total, cells_at(bag, levels - 1))
    return total


def _under_own_models(models: AdaptedModels, job: _Job) -> MixtureStatistics:
    """A later step of adaptation: each cell's rows are assigned under that cell's model."""
    code, slots = job
    cells = range(cell_count(models.levels))
    scorers = [Scorer(models.model(code, cell), models.background.exact) for cell in cells]
    total = no_statistics(models.background.model, len(cells))
    for slot in slots:
        for cell, rows in rows_by_cell(slot.load(), models.levels):
            scorers[cell].gather(Rows(rows), total, np.full(len(rows), cell, np.int32))
    return total
