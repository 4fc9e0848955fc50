"""Supervectors: a bag's own adapted mixture."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from bagmix.data.bags import Bag
from bagmix.data.blocks import Rows
from bagmix.encoding.base import BagEncoder
from bagmix.mixture.gaussian import GaussianMixture
from bagmix.mixture.scorer import Scorer
from bagmix.mixture.updates import adapted, check_adaptation, variance_floors
from bagmix.utils import fields


class Supervector(BagEncoder):
    """Encodes a bag as the parameters of the mixture after MAP adaptation to that bag.

    The blocks come in the order weights, means, variances. With w, m and v the mixture's, and primes for the adapted
    ones, they are (w' - w) / sqrt w, sqrt w (m' - m) / sqrt v, and sqrt(w / 2) (v' - v) / v.

    Parameters
    ----------
    mixture : GaussianMixture
        A clone is fitted to a sample of the rows. Wrap a fitted one in `FrozenEstimator` to use it as it is.
    parameters : str
        Which of the weights, means and variances to adapt and give.
    raw : bool
        Give w', m' and v' themselves.
    relevance, weight_prior
        As for `GaussianMixture.adapt`.
    max_rows : int
        The most rows to fit the mixture on, drawn evenly from the bags.
    random_state : int, optional

    Attributes
    ----------
    mixture_ : GaussianMixture
    """

    _part, _kinds = "mixture", (GaussianMixture,)
    _fields: ClassVar = {"mixture": fields.estimator(*_kinds)}

    def __init__(
        self,
        mixture: Any,
        *,
        parameters: str = "m",
        raw: bool = False,
        relevance: float = 16,
        weight_prior: float = 1000,
        max_rows: int = 450_000,
        random_state: Any = None,
    ) -> None:
        self.mixture = mixture
        self.parameters = parameters
        self.raw = raw
        self.relevance = relevance
        self.weight_prior = weight_prior
        self.max_rows = max_rows
        self.random_state = random_state

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_adaptation(self.relevance, self.weight_prior, self.parameters)
        if not self.parameters:
            raise ValueError("parameters must name at least one of w, m and v")

    def _length(self) -> int:
        count, width = self._model().means_.shape
        return sum(count if letter == "w" else count * width for letter in set(self.parameters))

    def _encoder(self) -> Callable[[Bag], np.ndarray]:
        scorer = self._model()._scorer()
        floors = variance_floors(scorer.model, self._model().variance_floor)
        return _Adapter(scorer, self.relevance, self.weight_prior, self.parameters, floors, self.raw)


@dataclass
class _Adapter:
    scorer: Scorer
    relevance: float
    weight_prior: float
    parameters: str
    floors: np.ndarray
    raw: bool

    def __call__(self, bag: Bag) -> np.ndarray:
        statistics = self.scorer.statistics(Rows(bag.descriptors))
        old = self.scorer.model
        new = adapted(statistics, self.relevance, self.weight_prior, self.parameters, self.floors)
        assert old.variances is not None and new.variances is not None
        roots = np.sqrt(old.weights)
        blocks = []
        if "w" in self.parameters:
            blocks.append(new.weights if self.raw else (new.weights - old.weights) / np.where(roots > 0, roots, 1))
        if "m" in self.parameters:
            blocks.append(
                new.means if self.raw else roots[:, None] * (new.means - old.means) * self.scorer.precision_roots
            )
        if "v" in self.parameters:
            blocks.append(
                new.variances if self.raw else roots[:, None] / np.sqrt(2) * (new.variances / old.variances - 1)
            )
        vector = np.concatenate([block.ravel() for block in blocks], dtype=np.float32)
        return vector if len(bag) else np.zeros_like(vector)
