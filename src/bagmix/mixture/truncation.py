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
from bagmix.mixture.centres import Centres
from bagmix.mixture.diagonal import DiagonalGaussians
from bagmix.mixture.family import Mixture, Uncorrelated
from bagmix.mixture.kernels import Family, Scorer, TiledSample, TruncatedScorer
from bagmix.runtime.pairwise import inner_products
from bagmix.utils.typing import Floats

MOST_UNTRUNCATED = 1024
_PROBE_ROWS = 1024
_ALLOWED_LOSS = 0.01  # of the inertia, or the same in nats for Gaussians: half of it for each column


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
        if exact or len(model.means) <= MOST_UNTRUNCATED or not isinstance(model, Uncorrelated):
            return None
        cells, probe = cls.around(model), Block(rows.sample(_PROBE_ROWS, np.random.default_rng(0)).values)
        whole = Scorer(model, exact=False).log_likelihoods(probe)
        allowed = _ALLOWED_LOSS * (-np.median(whole) if model.diagonals() is None else rows.n_columns / 2)
        while 4 * cells.reach <= len(cells.centres):
            if whole.sum() - cells.scorer(model).statistics(probe).log_likelihood <= allowed * len(probe):
                return cells
            cells.reach += cells.reach // 2
        return None

    @classmethod
    def around(cls, model: Mixture) -> Self:
        count, variances, typical = math.isqrt(2 * len(model.means)), model.diagonals(), model.quantiles(model.means)
        origin = typical.median
        units = (
            np.full(len(origin), typical.range.max() or 1)
            if variances is None
            else np.sqrt(model.quantiles(variances).median)
        )
        centres = (model.means[np.linspace(0, len(model.means) - 1, count).astype(int)] - origin) / units
        TiledSample(model.means, np.ones(len(model.means)), origin, 1 / units).lloyd(
            np.empty(count), centres, None, 3, 0
        )
        return cls(centres, origin, units)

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
