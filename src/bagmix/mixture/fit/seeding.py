"""From rows to the first pass of EM over them all: the candidates, their race, and the repair."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Generic

import numpy as np

from bagmix.data.source import Source
from bagmix.mixture import tuning
from bagmix.mixture.families.base import Mixture
from bagmix.mixture.families.guard import Guard
from bagmix.mixture.fit.em import EM, MixtureFit, Update, default_tolerance
from bagmix.mixture.fit.shortlists import margin_that_pays
from bagmix.mixture.fit.truncation import Cells, scorer_in
from bagmix.mixture.kernels import Family
from bagmix.mixture.start.candidates import candidates
from bagmix.mixture.start.race import Race
from bagmix.mixture.start.repair import Repair
from bagmix.mixture.start.sample import Sample
from bagmix.mixture.start.survey import Levels, Survey
from bagmix.runtime.checkpoints import checkpoints_in


@dataclass
class Seeding(Generic[Family]):
    family: type[Family]
    count: int
    rows: Source
    sample: Sample
    guard: Guard
    exact: bool
    rng: np.random.Generator

    def candidates(self) -> list[Mixture]:
        return candidates(self.family, self.sample, self.count, self.guard, self.rows.n_weighted(), self.rng)

    def winner(self) -> MixtureFit[Family]:
        models, rows = self.candidates(), self.sample.rows
        sampled = Source.of(rows.values, rows.weights)
        cells = Cells.of(models[0], sampled, self.exact or self.count <= tuning.MOST_UNTRUNCATED)
        race = Race(self.family, self.count, rows, self.guard, partial(scorer_in, cells, exact=self.exact))
        model = race.winner(models)
        if race.n_parts > 1:
            n_sweeps = min(tuning.REFINING_ROWS_A_COMPONENT * self.count / len(rows), tuning.MOST_SWEEPS)
            model = race.after_steps(model, math.ceil(n_sweeps * race.n_parts))[0]
        if self.rows.n_weighted() > 4 * len(rows):  # passes over the sample are then cheap beside those to come
            tol = default_tolerance(self.family, self.count, self.rows.shape)
            em = EM[Family](sampled, Update(), self.exact, tol, has_momentum=True)
            with checkpoints_in(None):
                model = em.run(MixtureFit(model, self.guard, cells=cells), tuning.FINAL_STEPS).model
        return MixtureFit(model, self.guard, cells=cells)

    def repaired(self, fit: MixtureFit[Family], has_noise: bool) -> tuple[Family, Survey]:
        """The model once no repair pays, and the survey of all the rows under it."""
        model = fit.model
        for repairs_left in reversed(range(tuning.MOST_REPAIRS + 1)):
            scorer = scorer_in(fit.cells, model, self.exact)
            survey = self.rows.sum(partial(Survey.of, scorer, Levels.of(scorer, self.sample.rows)))
            statistics = survey.statistics
            noise_weight = statistics._noise_weight if has_noise else None
            updated = model.maximised(statistics, self.guard)
            weight = float(statistics.counts.sum())
            repair = Repair(updated, weight, self.guard, survey, self.sample.all_rows, noise_weight)
            if not repairs_left or (mended := repair.mended()) is None:
                break
            model = mended
        return model, survey

    def first_pass(
        self, start: MixtureFit[Family], em: EM[Family], guard: Guard, has_noise: bool
    ) -> MixtureFit[Family]:
        """`guard` is that of the passes over all the rows."""
        model, survey = self.repaired(start, has_noise)
        fit = replace(start, model=model, guard=guard)
        if fit.cells is None:
            fit.margin = margin_that_pays(model, self.sample.rows, len(self.rows), self.exact)
        if has_noise:
            fit.noise_level = survey.levels.noise
        elif survey.statistics._noise_weight:
            return fit
        return em.after(fit, survey.statistics)
