"""The one repair: a component is freed by merging two that are cheap to merge, and put where it gains more.

EM cannot do this, since each component moves only among its neighbours. There are three places to gain:

- a group of rows that lie far from every component, such as a cluster too rare for the sample;
- in a stream, a component's new rows, if they are unlike its old ones;
- half of a crowded component.

An empty component costs nothing to merge, so it is the first to be moved.
"""

import math
from dataclasses import dataclass
from typing import Generic, Self

import numpy as np
from scipy.spatial.distance import cdist

from bagmix.data.blocks import Block
from bagmix.mixture import tuning
from bagmix.mixture.families.guard import Guard
from bagmix.mixture.families.moments import Moments, products
from bagmix.mixture.kernels import Family, Scorer
from bagmix.mixture.start.crowding import gains_by_cutting
from bagmix.mixture.start.merging import cheap_merges, labels_after
from bagmix.mixture.start.survey import Survey
from bagmix.utils.typing import Floats, Integers

_NO_DONOR = -1
_HALF_MEAN = math.sqrt(2 / math.pi)  # of half a normal distribution


@dataclass
class _Moves:
    """Places for a freed component."""

    gains: Floats  # in the total score
    means: Floats
    variances: Floats  # beyond those of a usual component
    donors: Integers  # the component that is split, if any
    is_noise: np.ndarray

    def __add__(self, other: Self) -> Self:
        return type(self)(*map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True)))

    def __getitem__(self, places: Integers) -> Self:
        return type(self)(*(values[places] for values in vars(self).values()))


@dataclass
class Repair(Generic[Family]):
    model: Family
    weight: float  # of the rows that the model stands for
    guard: Guard
    survey: Survey  # of the latest rows
    ordinary_rows: Block  # on which to measure what merging costs
    noise_weight: float | None  # of the rows that are noise so far; None if every row must get a component

    def mended(self) -> Family | None:
        """None if no move pays."""
        if len(self.model.means) < 2:
            return None
        self._latest = self.survey.statistics._moments()[0]
        self._own = self._diagonal_moments()
        split_gains = self.model.splitting_gains(self._own_with_latest_variances(), self.guard.floors)
        if self.model.has_covariances:
            cutting = gains_by_cutting(self.model, self.ordinary_rows, self.guard.floors, self.survey.levels.far)
            split_gains += self._own.counts[:, None] * cutting
        moves = self._worthwhile(self._splits(split_gains) + self._newcomers(), split_gains)
        merges = self._merges_for(moves) if len(moves.gains) else []
        while merges:
            labels = np.unique(labels_after(merges, len(self.model.means)), return_inverse=True)[1]
            merged = Moments(self._own.counts, self.model.means, self.model.own_covariances()).pooled(labels)
            are_empty = not any(self._own.counts[gone] for _, _, gone in merges)
            if are_empty or self._measured_loss(merged) < moves.gains[: len(merges)].sum():
                return self._with_moves(merged, labels, moves[np.arange(len(merges))])
            merges = merges[: len(merges) // 2]
        return None

    def _diagonal_moments(self) -> Moments:
        variances = self.model.diagonals()
        variances = np.zeros(self.model.means.shape) if variances is None else variances
        return Moments(self.weight * self.model.weights, self.model.means, variances)

    def _own_with_latest_variances(self) -> Moments:
        n_rows = self._latest.counts / self.guard.row_weight
        trust = n_rows / (n_rows + tuning.ROWS_TO_TRUST)
        return Moments(self._own.counts, self._own.means, trust[:, None] * self._latest.variances)

    def _splits(self, gains: Floats) -> _Moves:
        """One half of each component, along the column that gains most."""
        donors, columns = np.arange(len(gains)), gains.argmax(axis=1)
        means = self.model.means.copy()
        means[donors, columns] += _HALF_MEAN * np.sqrt(np.maximum(self._latest.variances[donors, columns], 0))
        return _Moves(gains[donors, columns], means, np.zeros(means.shape), donors, np.zeros(len(donors), bool))

    def _newcomers(self) -> _Moves:
        """Each gains what it would cost to merge it with the component that would otherwise take it."""
        own, latest = self._own, self._latest
        gains = self.model.merging_costs(own, Moments(latest.counts, latest.means, own.variances))
        no_donors = np.full(len(gains), _NO_DONOR)
        moves = _Moves(gains, latest.means, np.zeros(own.means.shape), no_donors, np.zeros(len(gains), bool))
        if len(self.survey.far.scores):
            # The parts of a group may be clusters of their own, if each is as tight as the others are.
            parts, n_rows = self._far_groups(math.sqrt(5 * own.means.shape[1] + tuning.FAR_DISTANCE))
            moves += self._far_groups(math.inf)[0] + parts[np.flatnonzero(n_rows >= tuning.ROWS_TO_TRUST)[1:]]
        return moves

    def _far_groups(self, most_radius: float) -> tuple[_Moves, Integers]:
        """A group is founded on the worst row left, and takes those that lie nearer to it than half its distance."""
        far, scales = self.survey.far, self.model.scales()
        points, centres = far.values / scales, self.model.means / scales
        labels = np.full(len(points), -1)
        founders: list[int] = []
        hosts: list[int] = []
        while len(founders) < tuning.MOST_FAR_GROUPS and labels.min() < 0:
            founder = int(labels.argmin())
            distances = cdist(points[None, founder], centres)[0]
            is_near = cdist(points[None, founder], points)[0] <= min(distances.min() / 2, most_radius)
            labels[is_near & (labels < 0)] = len(founders)
            founders.append(founder)
            hosts.append(int(distances.argmin()))
        weights = far.weights * max(1, (self.noise_weight or 0) / far.weights.sum())
        rows = Moments(weights, far.values, np.zeros(far.values.shape))[np.flatnonzero(labels >= 0)]
        groups, host = rows.pooled(labels[labels >= 0]), self._own[np.array(hosts)]
        gains = self.model.merging_costs(host, Moments(groups.counts, groups.means, groups.variances + host.variances))
        is_noise = far.scores[founders] < self.survey.levels.noise
        if self.noise_weight is not None:
            farthest_columns = np.abs((groups.means - host.means) / scales).argmax(axis=1)
            is_marker = groups.variances[np.arange(len(founders)), farthest_columns] == 0
            most = groups.counts * np.where(is_marker, tuning.MARKER_NATS, tuning.NOISE_NATS)
            gains = np.minimum(gains, most + is_noise * self._gain_by_chance())
        moves = _Moves(gains, groups.means, groups.variances, np.full(len(gains), _NO_DONOR), is_noise)
        return moves, np.bincount(labels[labels >= 0])

    def _gain_by_chance(self) -> float:
        """What a component that is not needed may seem to be worth."""
        n_parameters = self.model.terms(self.model.means.shape[1])
        n_rows = min(self.weight / self.guard.row_weight, tuning.PRICING_ROWS)
        return self.weight * tuning.NATS_A_PARAMETER * n_parameters / n_rows

    def _worthwhile(self, moves: _Moves, split_gains: Floats) -> _Moves:
        """In order of falling gain. A split must gain more than a usual component would in all its columns."""
        usual_cost = np.sort(split_gains.sum(axis=1))[(len(split_gains) - 1) // 2]
        excess = np.maximum(moves.gains - usual_cost * (moves.donors != _NO_DONOR), 0)
        statistics = self.survey.statistics
        score = statistics.log_likelihood / max(statistics.counts.sum(), 1e-300)
        is_enough = self.model.nats(excess.sum() / self.weight, score) > tuning.LEAST_REPAIR_GAIN * split_gains.shape[1]
        is_wanted = moves.is_noise | (is_enough & (excess > 0))
        order = np.argsort(-moves.gains, kind="stable")
        is_wanted[order[: np.count_nonzero(self._own.counts == 0)]] = True
        return moves[order[is_wanted[order] & (moves.gains[order] > 0)][: tuning.MOST_MOVES]]

    def _merges_for(self, moves: _Moves) -> list[tuple[float, int, int]]:
        """One for each of the best moves, for as long as it costs less than the move gains."""
        own = self._own
        scatters = own.counts * (self._latest.variances / self.model.scales() ** 2).sum(axis=1)
        tight = np.lexsort([own.counts, scatters])[: 4 * len(moves.gains) + 64]
        merges: list[tuple[float, int, int]] = []
        for cost, kept, gone in cheap_merges(own, tight, self.model.scales(), self.model.merging_costs):
            if len(merges) == len(moves.gains) or cost >= moves.gains[len(merges)]:
                break
            if not own.counts[gone] or not np.isin([kept, gone], moves.donors[: len(merges) + 1]).any():
                merges.append((cost, kept, gone))
        return merges

    def _measured_loss(self, merged: Moments) -> float:
        """The families' estimates may be too low, so the rows have the last word. Far ones are the moves' affair."""
        rows = self.ordinary_rows[: tuning.PRICING_ROWS]
        models = self.model, self.model.from_moments(merged[np.arange(len(merged.counts))], self.guard.floors)
        before, after = (Scorer(model, exact=False).log_likelihoods(rows) for model in models)
        losses = np.where(before > self.survey.levels.near, before - after, 0)
        return self.weight * float(np.average(losses, weights=rows.weights))

    def _with_moves(self, merged: Moments, labels: Integers, moves: _Moves) -> Family:
        """A newcomer starts with the weight of one row, and the next E step gives it the rest."""
        covariances = np.repeat(merged.pooled_covariance()[None], len(moves.gains), axis=0)
        added = Moments(np.full(len(moves.gains), self.guard.row_weight), moves.means, covariances)
        added.variances[:] += moves.variances
        is_split = moves.donors != _NO_DONOR
        donors = labels[moves.donors[is_split]]
        offsets = moves.means[is_split] - self.model.means[moves.donors[is_split]]
        merged.counts[donors] /= 2
        merged.means[donors] -= offsets
        narrowing = np.where(offsets != 0, math.sqrt(1 - _HALF_MEAN**2), 1)
        merged.covariances[donors] *= products(narrowing, narrowing, merged.covariances)
        added.counts[is_split], added.covariances[is_split] = merged.counts[donors], merged.covariances[donors]
        # A component that stays keeps its number.
        places = np.full(len(labels), -1)
        places[np.unique(labels, return_index=True)[1]] = np.arange(len(merged.counts))
        places[places < 0] = len(merged.counts) + np.arange(len(moves.gains))
        return self.model.from_moments(merged.followed_by(added)[places], self.guard.floors)
