"""Components for rows that lie far from them all: extreme rows, and clusters too rare for the seeding sample.

EM cannot mend these. A far row drags the nearest component away from its own rows, and no spare one is ever freed.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.spatial.distance import cdist

from bagmix.data.blocks import Block
from bagmix.mixture.family import Mixture
from bagmix.mixture.kernels import Family, Scorer, merge_down
from bagmix.mixture.statistics import MixtureStatistics
from bagmix.utils import fields
from bagmix.utils.typing import Floats, Integers

_MOST_ROWS = 1024
_MOST_GROUPS = 16
_MOST_LIGHT = 48
_WORTHWHILE = 1e-3  # in the units of the family's `tol`


@dataclass
class FarRows:
    """The rows that score worst, of those under a limit."""

    values: Floats
    weights: Floats
    shortfalls: Floats  # how far each score lies under the limit

    @classmethod
    def of(cls, batch: Block, scores: Floats, limit: float) -> Self:
        far = np.flatnonzero(scores < limit if batch.weights is None else (scores < limit) & (batch.weights > 0))
        far = far[_largest(limit - scores[far])]
        return cls(batch.values[far].astype(np.float64), batch.weights_or_ones()[far], limit - scores[far])

    def __add__(self, other: Self) -> Self:
        joined = [np.concatenate(pair) for pair in zip(vars(self).values(), vars(other).values(), strict=True)]
        kept = _largest(joined[2])
        return type(self)(*(each[kept] for each in joined))


def _largest(shortfalls: Floats) -> Integers:
    return np.argsort(-shortfalls, kind="stable")[:_MOST_ROWS]


@dataclass
class Survey:
    """Rows' statistics, and the far ones among them."""

    statistics: MixtureStatistics
    far: FarRows

    @classmethod
    def of(cls, scorer: Scorer[Mixture], typical: float, rows: Block) -> Self:
        total, limit = scorer.model.zero_statistics(), scorer.model.far_score(typical)
        parts = [FarRows.of(each.batch, each.log_likelihoods, limit) for each in scorer.accumulating(rows, total)]
        return cls(total, sum(parts[1:], parts[0]))

    def __add__(self, other: Self) -> Self:
        return type(self)(self.statistics + other.statistics, self.far + other.far)


def with_far_rows(model: Family, far: FarRows, typical: float, total_weight: float) -> Family:
    """Adds a component for each group of far rows, and then merges the cheapest pairs until the count is as before.

    `typical` is a usual row's score, and `total_weight` that of all the rows that the model stands for. If the new
    components are the ones merged away, this returns the model itself.
    """
    gain = float(far.weights @ far.shortfalls) / total_weight
    if len(model.means) < 2 or model.has_converged(gain, typical, _WORTHWHILE):
        return model
    stand_in = model.stand_in()
    arrays, chosen = fields.dump(stand_in), _mergeable(model, far)
    added = fields.dump(stand_in.for_groups(*_groups(far.values, far.weights / total_weight)))
    pool = {name: np.concatenate([np.asarray(own)[chosen], added[name]]) for name, own in arrays.items()}
    left = merge_down(len(chosen), **pool)
    if left[-1] < len(chosen):
        return model
    places = np.arange(len(chosen))  # a component that stays keeps its number
    places[np.setdiff1d(places, left)] = left[left >= len(chosen)]
    new = {name: np.array(own) for name, own in arrays.items()}
    for name, values in new.items():
        values[chosen] = pool[name][places]
    new["weights"] /= new["weights"].sum()
    declared = fields.declared(type(stand_in))
    return model.following(replace(stand_in, **{str(declared[name].attribute): new[name] for name in new}))


def _groups(rows: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """The weights, means and variances of a few groups. Each is founded on the row farthest from those before."""
    labels, nearest = np.zeros(len(rows), int), cdist(rows[:1], rows, "sqeuclidean")[0]
    for label in range(1, _MOST_GROUPS):
        distances = cdist(rows[None, nearest.argmax()], rows, "sqeuclidean")[0]
        labels[distances < nearest] = label
        nearest = np.minimum(nearest, distances)
    totals = np.bincount(labels, weights).astype(np.float64)
    fractions = (labels == np.arange(len(totals))[:, None]) * weights / totals[:, None]
    founders = rows[fractions.argmax(axis=1)]  # as origins, so that equal rows give exactly their own value
    means = founders + np.einsum("gn,nd->gd", fractions, rows - founders[labels])
    return totals, means, np.einsum("gn,nd->gd", fractions, (rows - means[labels]) ** 2)


def _mergeable(model: Mixture, far: FarRows) -> Integers:
    """In a large mixture only likely pairs are priced: light components, the farthest rows, and their neighbours."""
    if len(model.means) <= 4 * _MOST_LIGHT:
        return np.arange(len(model.means))
    light = np.argsort(model.weights, kind="stable")[:_MOST_LIGHT]
    distances = cdist(np.concatenate([model.means[light], far.values[:_MOST_GROUPS]]), model.means, "sqeuclidean")
    return np.unique(np.argpartition(distances, 1, axis=1)[:, :2])
