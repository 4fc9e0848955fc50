"""A pass that gathers, beside the statistics, the rows that lie far from every component."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from bagmix.data.blocks import BATCH_VALUES, Block
from bagmix.mixture import tuning
from bagmix.mixture.families.base import Mixture
from bagmix.mixture.families.gaussians import Gaussians
from bagmix.mixture.families.statistics import MixtureStatistics
from bagmix.mixture.kernels import Scorer
from bagmix.utils.typing import Floats

_TYPICAL_ROWS = 255
_OVERFLOWING = 1e32  # in the kernels' units. float32 could not add the squares of rows that lie much further out


class Levels(NamedTuple):
    near: float
    far: float  # a row that scores less may belong to a cluster that is missing
    noise: float  # and under this it is left out of the statistics

    @classmethod
    def of(cls, scorer: Scorer[Mixture], rows: Block) -> Self:
        """Centres have no variances, so some `rows` must show how far a usual one lies. Nor does k-means have noise."""
        model = scorer.model
        if isinstance(model, Gaussians):
            typical = model.lowest_typical_score()
            noise = model.score_beyond(typical, tuning.NOISE_DISTANCE)
        else:
            scores = np.sort(scorer.log_likelihoods(rows[:_TYPICAL_ROWS]))
            typical = float(scores[len(scores) // 2])
            noise = -_OVERFLOWING * (1 if scorer.units is None else float(scorer.units.sizes[0]) ** 2)
        near, far = (model.score_beyond(typical, each) for each in (tuning.NEAR_DISTANCE, tuning.FAR_DISTANCE))
        return cls(near, far, noise)


def _most_far_rows(n_columns: int) -> int:
    """They are held dense."""
    return min(tuning.MOST_FAR_ROWS, BATCH_VALUES // n_columns + 1)


@dataclass
class FarRows:
    """The worst of them, worst first."""

    values: Floats
    weights: Floats
    scores: Floats

    @classmethod
    def none(cls, n_columns: int) -> Self:
        return cls(np.zeros((0, n_columns)), np.zeros(0), np.zeros(0))

    def __add__(self, other: Self) -> Self:
        joined = [np.concatenate(pair) for pair in zip(vars(self).values(), vars(other).values(), strict=True)]
        worst = np.argsort(joined[2], kind="stable")[: _most_far_rows(self.values.shape[1])]
        return type(self)(*(each[worst] for each in joined))


@dataclass
class Survey:
    statistics: MixtureStatistics  # without the rows that are noise
    far: FarRows
    levels: Levels

    @classmethod
    def of(cls, scorer: Scorer[Mixture], levels: Levels, rows: Block) -> Self:
        total, far = scorer.model.zero_statistics(), FarRows.none(rows.n_columns)
        for batch, scores in scorer.with_noise(levels.noise).accumulating(rows, total):
            places = np.flatnonzero(scores < levels.far)
            if len(places):
                weights = batch.weights_or_ones()
                places = places[weights[places] > 0]
                places = places[np.argsort(scores[places], kind="stable")[: _most_far_rows(rows.n_columns)]]
                values = batch.values[places]
                if sparse.issparse(values):
                    values = values.toarray()
                elif scorer.units is not None:
                    values = scorer.units.undone(values)
                far += FarRows(values, weights[places], scores[places])
        return cls(total, far, levels)

    def __add__(self, other: Self) -> Self:
        return type(self)(self.statistics + other.statistics, self.far + other.far, self.levels)
