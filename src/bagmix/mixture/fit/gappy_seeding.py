"""The start for rows with missing values. Partitions and the repair see the gaps filled; every pass of EM is exact."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from bagmix.data.blocks import Block
from bagmix.data.source import Source
from bagmix.data.spread import ColumnSpread, or_usual
from bagmix.mixture import tuning
from bagmix.mixture.families.gaussians import Gaussians
from bagmix.mixture.families.guard import Guard
from bagmix.mixture.fit.em import EM, MixtureFit
from bagmix.mixture.fit.seeding import Seeding
from bagmix.mixture.gaps import GapScorer
from bagmix.mixture.noise import noise_level
from bagmix.mixture.start.race import Race
from bagmix.mixture.start.sample import Sample
from bagmix.utils.typing import Floats, Integers

_FILLING_PASSES = 6


@dataclass
class GappySample(Sample):
    observed: Block  # `rows`, with their gaps

    @classmethod
    def drawn(cls, rows: Source, family: type[Gaussians], size: int, floor: float, rng: np.random.Generator) -> Self:
        """Gaps are filled under one Gaussian of the family. Rows with a marker such as -9999 are left to noise."""
        drawn = _with_every_column(rows.sample(size, rng, allows_gaps=True), rows)
        spread = ColumnSpread.of(stand_ins := _with_random_values(drawn.values, rng))
        is_empty = np.isnan(drawn.values).all(axis=1)
        ordinary = np.flatnonzero(~spread.admitting_bursts().extreme_rows(drawn.values) & ~is_empty)
        if len(ordinary) >= tuning.LEAST_ORDINARY_SHARE * len(drawn):
            drawn, stand_ins = drawn.take(ordinary), stand_ins[ordinary]
        sample = cls(drawn, drawn, spread, drawn, drawn).filled_as(Block(stand_ins, drawn.weights))
        if not np.isnan(drawn.values).any():
            return sample
        guard = sample.guard(family, floor)
        model = family.at(spread.medians[None], or_usual(spread.variances) + guard.floors)
        for _ in range(_FILLING_PASSES):
            model = model.maximised(GapScorer(model, exact=True).statistics(drawn), guard)
        return sample.filled_as(GapScorer(model, exact=True).filled(drawn))

    def filled_as(self, rows: Block) -> Self:
        return replace(self, rows=rows, all_rows=rows, points=rows)


@dataclass
class GappySeeding(Seeding[Gaussians]):
    sample: GappySample

    def winner(self) -> MixtureFit[Gaussians]:
        race = Race(self.family, self.count, self.sample.observed, self.guard, partial(GapScorer, exact=True))
        return MixtureFit(race.winner(self.candidates()), self.guard)

    def first_pass(
        self, start: MixtureFit[Gaussians], em: EM[Gaussians], guard: Guard, has_noise: bool
    ) -> MixtureFit[Gaussians]:
        filled = GapScorer(start.model, exact=True).filled(self.sample.observed)
        on_filled = replace(self, rows=Source.of(filled.values, filled.weights), sample=self.sample.filled_as(filled))
        model, _ = on_filled.repaired(start, has_noise)
        return MixtureFit(model, guard, noise_level(model) if has_noise else -np.inf)


def has_gaps(rows: Source, names: tuple[str, ...] | None) -> bool:
    """A column that has nothing else is refused."""
    n_values = rows.sum(_values_in_columns)
    if not n_values.all():
        column = int(n_values.argmin())
        raise ValueError(f"column {repr(names[column]) if names else column} has no values; leave it out")
    return bool(n_values.min() < rows.n_weighted())


def _values_in_columns(rows: Block) -> Integers:
    counts = ((~np.isnan(batch.values[batch.weights_or_ones() > 0])).sum(axis=0) for batch in rows.batches())
    return sum(counts, np.zeros(rows.n_columns, np.intp))


def _with_every_column(drawn: Block, rows: Source) -> Block:
    """Adds the few rows that have a column of which the sample has no value."""
    unseen = np.flatnonzero(np.isnan(drawn.values).all(axis=0))
    if not len(unseen):
        return drawn
    places = np.flatnonzero(rows.map(partial(_has_any_of, unseen)))
    weights = None if rows.weights is None else np.append(drawn.weights_or_ones(), rows.weights[places])
    return Block(np.concatenate([drawn.values, rows.rows_at(places)]), weights)


def _has_any_of(columns: Integers, rows: Block) -> np.ndarray:
    return ~np.isnan(rows.values[:, columns]).all(axis=1) & (rows.weights_or_ones() > 0)


def _with_random_values(values: Floats, rng: np.random.Generator) -> Floats:
    """Each gap takes another value of its column, so the column keeps its spread and the way that it was recorded."""
    values, gaps = values.copy(), np.isnan(values)
    for column in np.flatnonzero(gaps.any(axis=0)):
        known = values[~gaps[:, column], column]
        values[gaps[:, column], column] = np.resize(rng.permutation(known), gaps[:, column].sum())
    return values
