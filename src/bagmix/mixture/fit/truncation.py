"""Truncated EM, for thousands of components: a row is scored under only those that lie near it.

Space is cut into cells, about the root of the components in number. A component is a candidate in the few cells that
are nearest to its mean, and a row is scored under the candidates of its own cell. This is variational EM with
truncated posteriors (Lücke and Forster, 2019), so the score is a lower bound on the true one.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from bagmix.data.blocks import Block
from bagmix.data.source import Source
from bagmix.mixture import tuning
from bagmix.mixture.families.base import Mixture
from bagmix.mixture.families.centres import Centres
from bagmix.mixture.families.diagonal import DiagonalGaussians
from bagmix.mixture.kernels import Family, Scorer, TiledSample, TruncatedScorer
from bagmix.runtime.pairwise import inner_products
from bagmix.utils.typing import Floats


@dataclass
class Cells:
    """Each is the part of space nearest to its centre, where every column is measured in a unit of its own."""

    centres: Floats  # in those units, from the origin
    origin: Floats
    units: Floats
    reach: int = 3  # the cells in which each component is a candidate

    @classmethod
    def of(cls, model: Mixture, rows: Source, exact: bool) -> Self | None:
        """With the least reach that costs a few of the rows little of their score, or None if that saves little."""
        if exact or len(model.means) <= tuning.MOST_UNTRUNCATED or model.is_correlated:
            return None
        cells, probe = cls.around(model), Block(rows.sample(tuning.PROBE_ROWS, np.random.default_rng(0)).values)
        whole = Scorer(model, exact=False).log_likelihoods(probe)
        while 4 * cells.reach <= len(cells.centres):
            loss = whole.mean() - cells.scorer(model).statistics(probe).log_likelihood / len(probe)
            if model.nats(loss, float(np.median(whole))) <= tuning.ALLOWED_LOSS * rows.n_columns:
                return cells
            cells.reach += cells.reach // 2
        return None

    @classmethod
    def around(cls, model: Mixture) -> Self:
        count, origin, units = math.isqrt(2 * len(model.means)), model.quantiles(model.means).median, model.scales()
        picked = model.means[np.linspace(0, len(model.means) - 1, count).astype(int)]
        tiled = TiledSample(model.means, np.ones(len(model.means)), origin, 1 / units)
        return cls(tiled.lloyd((picked - origin) / units, 3)[2], origin, units)

    def candidates(self, model: Mixture) -> NDArray[np.bool_]:
        """[cells, components]. They follow the means, which EM may move far."""
        scaled = (model.means - self.origin) / self.units
        distances = inner_products(scaled, -2 * self.centres) + (self.centres**2).sum(axis=1, dtype=np.float32)
        is_candidate = (distances <= np.partition(distances, self.reach - 1)[:, self.reach - 1, None]).T
        empty = np.flatnonzero(~is_candidate.any(axis=1))
        is_candidate[empty, cdist(self.centres[empty], scaled).argmin(axis=1)] = True
        return is_candidate

    def scorer(self, model: Family) -> Scorer[Family]:
        router: Mixture = Centres.checked(self.origin + self.units * self.centres)
        if model.diagonals() is not None:
            router = DiagonalGaussians(router.weights, router.means, np.tile(self.units**2, (len(self.centres), 1)))
        return TruncatedScorer(model, Scorer(router, exact=False).best, self.candidates(model))


def scorer_in(cells: Cells | None, model: Family, exact: bool) -> Scorer[Family]:
    return Scorer(model, exact) if cells is None else cells.scorer(model)
