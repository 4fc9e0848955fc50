"""Predictive histograms."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import ClassVar

import numpy as np
from scipy.special import softmax
from sklearn.frozen import FrozenEstimator

from bagmix.classify.bayes.adapted import AdaptedGMMClassifier
from bagmix.classify.bayes.base import BagBayesClassifier, RowScorer, bag_scores
from bagmix.classify.bayes.per_class import GMMClassifier
from bagmix.data.bag_lists import CheckedBag
from bagmix.data.bags import Bag
from bagmix.data.pyramid import rows_by_cell
from bagmix.encoding.base import BagEncoder, Encode
from bagmix.encoding.normalising import normalise
from bagmix.encoding.pooling import pooled
from bagmix.mixture.families.base import Mixture
from bagmix.mixture.kernels import Scorer
from bagmix.utils import fields
from bagmix.utils.typing import Floats, Seed

_NEGLIGIBLE_POSTERIOR = 1e-8
_HELD_VALUES = 2**23


class PredictiveHistogram(BagEncoder):
    """Encodes a bag as its soft histograms under the classes' mixtures, weighted by the class posterior (equation 32).

    The output is laid out as that of `BagOfWords`.

    Parameters
    ----------
    classifier : AdaptedGMMClassifier or GMMClassifier
        A clone is fitted to the bags and labels, unless it is frozen. A cell uses the classifier's models for that cell
        where it has them, and otherwise those for the whole image.
    pooling : {"average", "max", "count"}, default="average"
        The sum, mean or maximum over a cell's rows.
    levels : int, default=1
        The levels of the spatial pyramid. Above 1, bags need positions.
    root : bool, default=False
        Take square roots before `norm`.
    norm : {"l1", "l2"} or None, default=None
        Last, scale the whole vector to 1 in this norm.
    random_state : int, Generator or RandomState, default=None
        Seeds every random choice. Give an int for the same result each time.

    Attributes
    ----------
    classifier_ : AdaptedGMMClassifier or GMMClassifier
        The fitted classifier.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they have any. Later bags are matched to them.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> bags = [rng.normal(centre, 1, (50, 3)) for centre in (0, 0, 4, 4)]
    >>> encoder = bagmix.PredictiveHistogram(bagmix.AdaptedGMMClassifier(2), random_state=0)
    >>> encoder.fit_transform(bags, ["low", "low", "high", "high"]).shape
    (4, 2)
    """

    _wraps = "classifier", (AdaptedGMMClassifier, GMMClassifier)
    _fields: ClassVar = {"classifier": fields.estimator(*_wraps[1])}

    def __init__(
        self,
        classifier: AdaptedGMMClassifier | GMMClassifier | FrozenEstimator,
        pooling: str = "average",
        levels: int = 1,
        *,
        root: bool = False,
        norm: str | None = None,
        random_state: Seed = None,
    ) -> None:
        self.classifier = classifier
        self.pooling = pooling
        self.levels = levels
        self.root = root
        self.norm = norm
        self.random_state = random_state

    def _cell_length(self, n_components: int, n_features: int) -> int:
        return n_components

    def _encoder(self, model: BagBayesClassifier) -> Encode:
        return _Histograms(model._row_scorer(), model.class_log_prior_, self.pooling, self.levels, self.root, self.norm)


@dataclass
class _Histograms:
    models: RowScorer
    log_prior: Floats
    pooling: str
    levels: int
    root: bool
    norm: str | None

    def __call__(self, bags: Sequence[CheckedBag]) -> list[Floats]:
        scorer_for = lru_cache(maxsize=64)(self.models.scorer)
        vectors = []
        for loaded in _loaded_together(bags, self.models.levels > 1):
            for bag, scored in zip(loaded, bag_scores(self.models, self.log_prior, loaded), strict=True):
                posterior = softmax(scored.totals)
                total = sum(
                    posterior[code] * self._under_class(partial(scorer_for, code), bag.item, scored.noise_level)
                    for code in np.flatnonzero(posterior > _NEGLIGIBLE_POSTERIOR)
                )
                vectors.append(normalise(np.ravel(total), self.norm, self.root).astype(np.float32))
        return vectors

    def _under_class(self, scorer_for: Callable[[int], Scorer[Mixture]], bag: Bag, noise_level: float) -> Floats:
        histograms = pooled(scorer_for(0), bag, self.pooling, self.levels, noise_level)[0]
        for cell, rows in rows_by_cell(bag, min(self.levels, self.models.levels)):
            if cell > 0:
                histograms[cell] = pooled(scorer_for(cell), Bag(rows), self.pooling, 1, noise_level)[0][0]
        return histograms


def _loaded_together(bags: Sequence[CheckedBag], needs_positions: bool) -> Iterator[list[CheckedBag]]:
    """A bag is read twice, for its posterior and for its histogram, so a few at a time are held."""
    held: list[CheckedBag] = []
    for bag in bags:
        held.append(replace(bag, item=bag.load(), needs_positions=needs_positions))
        if bag is bags[-1] or sum(each.item.descriptors.size for each in held) > _HELD_VALUES:
            yield held
            held = []
