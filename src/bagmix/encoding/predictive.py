"""Predictive histograms."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any, ClassVar

import numpy as np
from scipy.special import softmax

from bagmix.data.bag_lists import Slot, bag_list, map_groups, training_slots
from bagmix.data.bags import Bag
from bagmix.data.pyramid import cell_count, check_levels, rows_by_cell
from bagmix.encoding.base import BagEncoder
from bagmix.encoding.normalising import NORMS, normalise
from bagmix.encoding.pooling import POOLINGS, pooled
from bagmix.generative.adapted import AdaptedGMMClassifier
from bagmix.generative.bayes import RowScorer, bag_scores
from bagmix.generative.per_class import GMMClassifier
from bagmix.mixture.scorer import Scorer
from bagmix.utils import fields
from bagmix.utils.fitting import fresh_copy, seeded
from bagmix.utils.validation import check_choice

_NEGLIGIBLE_POSTERIOR = 1e-8
_HELD_VALUES = 2**23


class PredictiveHistogram(BagEncoder):
    """Encodes a bag as its soft histograms under the classes' mixtures, weighted by the class posterior (equation 32).

    The output is laid out as that of `BagOfWords`.

    Parameters
    ----------
    classifier : AdaptedGMMClassifier or GMMClassifier
        A clone is fitted to the bags and labels, unless it is frozen. A cell uses the classifier's models for
        that cell where it has them, and otherwise those for the whole image.
    pooling : "average", "max" or "count"
    levels : int
        Of the pyramid. Above 1, bags need positions.
    root, norm
        As for `BagOfWords`.
    random_state : int, optional

    Attributes
    ----------
    classifier_ : AdaptedGMMClassifier or GMMClassifier
    """

    _part, _kinds = "classifier", (AdaptedGMMClassifier, GMMClassifier)
    _fields: ClassVar = {"classifier": fields.estimator(*_kinds)}

    def __init__(
        self,
        classifier: Any,
        pooling: str = "average",
        levels: int = 1,
        *,
        root: bool = False,
        norm: str | None = None,
        random_state: Any = None,
    ) -> None:
        self.classifier = classifier
        self.pooling = pooling
        self.levels = levels
        self.root = root
        self.norm = norm
        self.random_state = random_state

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice("pooling", self.pooling, POOLINGS)
        check_choice("norm", self.norm, NORMS)
        check_levels(self.levels)

    def _fit_part(self, model: Any, X: Any, y: Any) -> Any:
        bags = bag_list(X)
        if self.levels > 1:
            training_slots(bags, needs_positions=True)  # refused now, and not after the fit
        return fresh_copy("classifier", model, seeded(self.random_state)).fit(bags, y)

    def _needs_positions(self) -> bool:
        return max(self.levels, self._model()._row_scorer().levels) > 1

    def _length(self) -> int:
        return cell_count(self.levels) * self._model()._row_scorer().n_components

    def _vectors(self, slots: list[Slot]) -> Iterator[np.ndarray]:
        classifier = self._model()
        work = _Histograms(
            classifier._row_scorer(),
            classifier.class_log_prior_,
            self.pooling,
            self.levels,
            self.root,
            self.norm,
        )
        return map_groups(work, slots, "Encoding", most=24)


@dataclass
class _Histograms:
    models: RowScorer
    log_prior: np.ndarray
    pooling: str
    levels: int
    root: bool
    norm: str | None

    def __call__(self, slots: Sequence[Slot]) -> list[np.ndarray]:
        scorer_for = lru_cache(maxsize=64)(self.models.scorer)
        vectors = []
        for loaded in _loaded_together(slots):
            posteriors = softmax(bag_scores(self.models, self.log_prior, loaded), axis=1)
            for slot, posterior in zip(loaded, posteriors, strict=True):
                total = sum(
                    posterior[code] * self._under_class(partial(scorer_for, code), slot.item)
                    for code in np.flatnonzero(posterior > _NEGLIGIBLE_POSTERIOR)
                )
                vectors.append(normalise(np.ravel(total), self.norm, self.root).astype(np.float32))
        return vectors

    def _under_class(self, scorer_for: Callable[[int], Scorer], bag: Bag) -> np.ndarray:
        histograms = pooled(scorer_for(0), bag, self.pooling, self.levels)
        for cell, rows in rows_by_cell(bag, min(self.levels, self.models.levels)):
            if cell > 0:
                histograms[cell] = pooled(scorer_for(cell), Bag(rows), self.pooling, 1)[0]
        return histograms


def _loaded_together(slots: Sequence[Slot]) -> Iterator[list[Slot]]:
    """A bag is read twice, for its posterior and for its histogram, so a few at a time are held."""
    held: list[Slot] = []
    for slot in slots:
        held.append(replace(slot, item=slot.load()))
        if slot is slots[-1] or sum(each.item.descriptors.size for each in held) > _HELD_VALUES:
            yield held
            held = []
