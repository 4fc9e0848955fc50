"""Variational Bayes for Gaussian mixtures (Bishop, 2006, section 10.2; Blei and Jordan, 2006).

The weights have a Dirichlet or a stick-breaking prior, and each mean and precision a Gaussian-Wishart one. Under the
posterior, a row's expected log joint density with a component is a Gaussian's log density plus a constant. So the E
step is that of a plain mixture, whose weights take in those constants, and the same statistics give the next posterior.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np
from scipy.special import betaln, digamma, gammaln

from bagmix.mixture.families.full import TiedGaussians
from bagmix.mixture.families.gaussians import Gaussians
from bagmix.mixture.families.guard import Guard
from bagmix.mixture.families.moments import by_component, diagonals_of, products
from bagmix.mixture.families.statistics import MixtureStatistics
from bagmix.mixture.fit.em import MixtureFit, Update
from bagmix.utils.typing import Floats

_RESOLUTION = 1e-7  # of the bound, in nats for each row and column, since densities are float32


@dataclass(frozen=True)
class Posterior:
    """What the posterior has besides the means and the covariances."""

    concentration: Floats  # [components] of a Dirichlet, or [2, components] of each stick's Beta
    mean_precision: Floats
    degrees_of_freedom: Floats
    n_features: int

    def weights(self) -> Floats:
        """Their expected values."""
        weights = self.concentration
        if weights.ndim == 2:
            taken, left = weights / weights.sum(axis=0)
            weights = taken * np.append(1, left[:-1].cumprod())
        return weights / weights.sum()

    def for_scoring(self) -> tuple[Floats, float]:
        """The weights of the plain mixture, and what its log-likelihood falls short of the expected one by."""
        logs = self.log_factors()
        weights = np.exp(logs - (top := logs.max()))
        return weights / (total := weights.sum()), float(top) + math.log(total)

    def log_factors(self) -> Floats:
        """What each component's expected log joint density has beyond its Gaussian's log-density."""
        logs = digamma(self.concentration) - digamma(self.concentration.sum(axis=0))
        if logs.ndim == 2:
            logs = logs[0] + logs[1].cumsum() - logs[1]
        # The expected log determinant of a Wishart precision, less the log determinant of its mean.
        gap = digamma(self._halves).sum(axis=1) + self.n_features * np.log(2 / self.degrees_of_freedom)
        return logs + (gap - self.n_features / self.mean_precision) / 2

    def log_normaliser(self, log_determinants: Floats) -> float:
        """Of the whole posterior, less constants. `log_determinants` are those of the covariances."""
        if self.concentration.ndim == 2:
            of_weights = betaln(*self.concentration).sum()
        else:
            of_weights = gammaln(self.concentration).sum() - gammaln(self.concentration.sum())
        freedom, n_features = self.degrees_of_freedom, self.n_features
        of_precisions = freedom * (n_features * np.log(2 / freedom) - log_determinants) / 2
        of_means = -n_features * np.log(self.mean_precision) / 2
        return float(of_weights + gammaln(self._halves).sum() + (of_precisions + of_means).sum())

    @cached_property
    def _halves(self) -> Floats:
        return (self.degrees_of_freedom[:, None] - np.arange(self.n_features)) / 2


@dataclass(frozen=True)
class Prior(Update[Gaussians]):
    """Its update is the variational one, and the objective is the evidence lower bound, less constants."""

    refills: ClassVar = False  # components that are not needed are meant to fade
    is_process: bool
    concentration: float
    mean_precision: float
    degrees_of_freedom: float
    centre: Gaussians  # one component, with the prior's mean and the inverse of the Wishart's scale
    reach: float = math.inf  # the squared distance from it, in its deviations, past which a mean is not drawn to it

    def posterior(self, counts: Floats) -> Posterior:
        concentration = self.concentration + counts
        if self.is_process:
            later = np.append(counts[:0:-1].cumsum()[::-1], 0)
            concentration = np.array([1 + counts, self.concentration + later])
        # Tied components each count the mean of their rows, as in scikit-learn.
        seen = np.full(len(counts), counts.mean()) if isinstance(self.centre, TiedGaussians) else counts
        n_features = self.centre.means.shape[1]
        return Posterior(concentration, self.mean_precision + counts, self.degrees_of_freedom + seen, n_features)

    def step(self, model: Gaussians, statistics: MixtureStatistics, guard: Guard) -> tuple[Gaussians, float]:
        """The prior's mean counts as `mean_precision` rows, and its covariance as scatter that was already there."""
        statistics._check_finite()
        posterior, centre, squares = self.posterior(statistics.counts), self.centre, statistics.centred_squares
        to_prior = centre.means - model.means
        to_prior[((to_prior / np.sqrt(centre.variances)) ** 2).sum(axis=1) > self.reach] = 0
        sums = statistics.centred_sums + self.mean_precision * to_prior
        shifts = sums / posterior.mean_precision[:, None]
        scatter = squares + self.mean_precision * products(to_prior, to_prior, squares)
        scatter += centre.covariances - products(shifts, shifts, squares) * by_component(
            posterior.mean_precision, squares
        )
        diagonals_of(scatter)[:] += guard.ridge * statistics.counts[:, None]
        scatter /= by_component(posterior.degrees_of_freedom, scatter)
        covariances = model.constrained(scatter, np.full(len(shifts), 1 / len(shifts)), guard.floors)
        new = replace(model, weights=posterior.for_scoring()[0], means=model.means + shifts, covariances=covariances)
        return new, model.entropy_of(statistics) + posterior.log_normaliser(new.log_determinants)

    def has_converged(self, before: MixtureFit[Gaussians], after: MixtureFit[Gaussians], tol: float) -> bool:
        """`tol` is for the whole bound, and not for each row."""
        assert after.counts is not None
        least = max(tol / float(after.counts.sum()), _RESOLUTION * after.model.means.shape[1] * (tol > 0))
        return abs(after.score - before.score) < least
