"""bagmix's mixtures, with scikit-learn's starts and regulariser. Each makes one fit, and is then thrown away."""

from dataclasses import replace

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.cluster import kmeans_plusplus

from bagmix.data.blocks import Block
from bagmix.data.source import Source
from bagmix.mixture import bayesian
from bagmix.mixture.density import DensityEstimator
from bagmix.mixture.families.gaussians import Gaussians
from bagmix.mixture.families.guard import Guard
from bagmix.mixture.families.statistics import MixtureStatistics
from bagmix.mixture.fit.em import EM, MixtureFit
from bagmix.mixture.fit.seeding import Seeding
from bagmix.mixture.gaussian import completed
from bagmix.mixture.kernels import Scorer
from bagmix.utils.fitting import draw_seed
from bagmix.utils.typing import Floats


class _AsInSklearn(DensityEstimator):
    reg_covar: float
    init_params: str
    tol: float
    variance_floor = 0.0  # so only `reg_covar` is done to a covariance that float32 can use
    _has_noise = False
    last: Gaussians | None
    last_bound: float

    def __init__(self, owner: BaseEstimator, last: Gaussians | None) -> None:
        """`last` is the mixture to go on from."""
        self.__dict__.update(vars(owner), last=last, last_bound=getattr(owner, "lower_bound_", -np.inf))

    def _guard(self, seeding: Seeding[Gaussians]) -> Guard:
        return Guard(seeding.sample.floors(0.0), ridge=self.reg_covar)

    def _plain_start(self, seeding: Seeding[Gaussians]) -> MixtureFit[Gaussians]:
        """For every `init_params` but "kmeans"."""
        rows, count, guard = seeding.sample.rows, seeding.count, self._guard(seeding)
        means = rows.values[:count]
        if self.init_params == "k-means++":
            means = kmeans_plusplus(rows.values, count, random_state=draw_seed(seeding.rng))[0]
        blank = self._family.at(means.astype(np.float64), seeding.sample.floors(1.0))
        statistics = blank.zero_statistics()
        statistics.counts += 1  # each component has the one row at its mean
        if self.init_params == "random":
            statistics = _at_random(blank, rows, seeding.rng)
        return MixtureFit(blank.maximised(statistics, guard), guard)

    def _first_pass(self, seeding: Seeding[Gaussians], em: EM[Gaussians]) -> MixtureFit[Gaussians]:
        """scikit-learn's other starts are asked for by name, so they are not repaired."""
        return super()._first_pass(seeding, em) if self.init_params == "kmeans" else self._found_start(seeding)

    def _set_mixture(self, model: Gaussians) -> None:
        super()._set_mixture(model)
        self.precisions_, self.precisions_cholesky_ = model.inverted(model.shown), model.precision_factors()

    def _going_on(self, seeding: Seeding[Gaussians], rows_a_score: float) -> MixtureFit[Gaussians] | None:
        """A warm start measures its first gain from the last fit."""
        if self.last is None:
            return None
        self._check_start(self.last.means, seeding.rows)
        return replace(self._begun_at(self.last, seeding), score=self.last_bound / rows_a_score)


def _at_random(model: Gaussians, sample: Block, rng: np.random.Generator) -> MixtureStatistics:
    """The statistics of random responsibilities."""
    shares, total = rng.random((len(model.means), len(sample))), model.zero_statistics()
    for k, weights in enumerate(shares / shares.sum(axis=0)):
        one = model.at(model.means[k : k + 1], model.variances[k])
        own = Scorer(one, exact=True).statistics(Block(sample.values, weights))
        total.counts[k], total.centred_sums[k] = own.counts[0], own.centred_sums[0]
        total.centred_squares[k] = own.centred_squares[0]
    return total


class LikelihoodFit(_AsInSklearn):
    weights_init: Floats | None
    means_init: Floats | None
    precisions_init: Floats | None

    @property
    def exact(self) -> bool:  # type: ignore[override]
        """From a given start, no shortcut is taken, so that the iterations are scikit-learn's own."""
        return self.means_init is not None

    def run(self, rows: Source) -> None:
        fit = self._fit(rows, self.tol)
        self.lower_bound_, self.lower_bounds_ = fit.score, fit.history

    def _given_start(self, seeding: Seeding[Gaussians]) -> MixtureFit[Gaussians] | None:
        if self.last is not None or self.means_init is None:
            return self._going_on(seeding, 1)
        start = completed(seeding, replace(seeding.guard, ridge=self.reg_covar), None, self.means_init, None)
        return self._begun_at(self._with_given(start), seeding)

    def _found_start(self, seeding: Seeding[Gaussians]) -> MixtureFit[Gaussians]:
        fit = seeding.winner() if self.init_params == "kmeans" else self._plain_start(seeding)
        return replace(fit, model=self._with_given(fit.model))

    def _with_given(self, start: Gaussians) -> Gaussians:
        if self.weights_init is not None:
            start = replace(start, weights=np.array(self.weights_init, np.float64))
        if self.precisions_init is not None:
            covariances = start.inverted(np.array(self.precisions_init, np.float64))
            start = replace(start, covariances=start.from_shown(covariances, *start.means.shape))
        return start


class BayesianFit(_AsInSklearn, bayesian.BayesianGaussianMixture):
    exact = True  # `tol` is for the whole bound, and is finer than what dropped components would add to that

    def run(self, rows: Source) -> None:
        self._fit_posterior(rows)

    def _least_prior_share(self, n_rows: float) -> float:
        return 0.0 if self.reg_covar else super()._least_prior_share(n_rows)

    def _given_start(self, seeding: Seeding[Gaussians]) -> MixtureFit[Gaussians] | None:
        return self._going_on(seeding, len(seeding.rows))

    def _found_start(self, seeding: Seeding[Gaussians]) -> MixtureFit[Gaussians]:
        return super()._found_start(seeding) if self.init_params == "kmeans" else self._plain_start(seeding)
