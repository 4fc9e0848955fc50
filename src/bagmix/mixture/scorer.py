"""A mixture packed for the kernels: the E step, and the statistics that follow from it."""

import math
from collections.abc import Callable, Iterator
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
from scipy import sparse

from bagmix.data.blocks import BATCH_VALUES, Batch, Rows
from bagmix.mixture.parameters import Parameters, checked_parameters
from bagmix.mixture.statistics import MixtureStatistics, no_statistics
from bagmix.runtime.derived import derived
from bagmix.runtime.machine import kernels, thread_count

_MOST_PAIRS = 2**24  # of rows and components in a batch, should all of them be live
_MOST_TERMS = 2**32
# The share of a row's mass that the components left out may hold between them.
_NEGLECTED_MASS = {False: 1e-3, True: 1e-9}


class Scorer:
    """`exact` computes every density in float32, with no screen. K-means keeps only each row's best component."""

    def __init__(self, model: Parameters, exact: bool) -> None:
        self.model, self.exact = model, exact
        self.n_components, self.n_features = model.means.shape
        self.batch_rows = min(
            _MOST_PAIRS // self.n_components, _MOST_TERMS // model.means.size, BATCH_VALUES // self.n_features
        )
        self.cutoff = 0.0 if model.variances is None else math.log(self.n_components / _NEGLECTED_MASS[bool(exact)])

    def __reduce__(self) -> tuple[Any, ...]:
        return Scorer, (self.model, self.exact)  # another machine may need another packing

    @cached_property
    def packed(self) -> Any:
        model = self.model
        centre, between, within = model.column_moments()
        screen = None
        # Below these sizes, coding a row costs more than the screen saves.
        if not self.exact and self.n_components >= 48 and self.n_features >= 12:
            screen = _screen_columns(between, within if model.variances is not None else None)
        with np.errstate(divide="ignore"):
            log_weights = np.zeros(self.n_components) if model.variances is None else np.log(model.weights)
        return kernels.PackedMixture(log_weights, model.means, model.variances, centre, screen, thread_count())

    @cached_property
    def precision_roots(self) -> np.ndarray:
        assert self.model.variances is not None
        return 1 / np.sqrt(self.model.variances)

    def posteriors(self, rows: Rows, cutoff: float | None = None) -> Iterator[tuple[Batch, Any]]:
        """Each batch, with the components that lie within `cutoff` nats of each row's best."""
        if rows.n_features != self.n_features:
            raise ValueError(f"the rows have {rows.n_features} columns, but the model has {self.n_features}")
        for batch in rows.batches(self.batch_rows):
            try:
                live = self.packed.posterior(batch.values, self.cutoff if cutoff is None else cutoff, thread_count())
            except kernels.NonFiniteRow as fault:
                raise rows.fault_at(batch.first + fault.args[0]) from None
            yield batch, live

    def statistics(self, rows: Rows) -> MixtureStatistics:
        return self.gather(rows, no_statistics(self.model))

    def gatherer_under(self, other: Parameters) -> Callable[[Rows], MixtureStatistics]:
        """Like `statistics`, about this model's means, but with the rows assigned under `other`."""
        return (
            self.statistics if other is self.model else partial(Scorer(other, self.exact)._statistics_about, self.model)
        )

    def _statistics_about(self, anchor: Parameters, rows: Rows) -> MixtureStatistics:
        return self.gather(rows, no_statistics(anchor))

    def gather(
        self,
        rows: Rows,
        total: MixtureStatistics,
        groups: np.ndarray | None = None,
        cutoff: float | None = None,
    ) -> MixtureStatistics:
        """Adds to `total`, about its own model's means. `groups` sends each row to its own run of components."""
        if rows.weights is not None and rows.n_rows and not 1e-6 < (unit := rows.weights.max() or 1) < 1e6:
            # The kernel weighs in float32.
            part = no_statistics(total._model, len(total.counts) // self.n_components)
            self.gather(rows.reweighted(rows.weights / unit), part, groups, cutoff)
            total.counts += unit * part.counts
            total.centred_sums += unit * part.centred_sums
            total.centred_squares += unit * part.centred_squares
            total.log_likelihood += unit * part.log_likelihood
            return total
        for batch, live in self.posteriors(rows, cutoff):
            total.log_likelihood += _total(batch, live)
            kernels.accumulate(
                batch.values,
                live,
                None if batch.weights is None else batch.weights.astype(np.float32),
                None if groups is None else groups[batch.first : batch.first + len(batch.values)],
                total._model.means,
                total.counts,
                total.centred_sums,
                total.centred_squares,
                thread_count(),
            )
        return total

    def log_likelihoods(self, rows: Rows) -> np.ndarray:
        """For k-means, minus the squared distances."""
        return np.concatenate([np.zeros(0), *(live.log_likelihood for _, live in self.posteriors(rows))])

    def total_log_likelihood(self, rows: Rows) -> float:
        return sum((_total(batch, live) for batch, live in self.posteriors(rows)), 0.0)

    def assignments(self, rows: Rows) -> list[tuple[np.ndarray, float]]:
        """Each batch's best components and total log-likelihood."""
        return [(live.best, _total(batch, live)) for batch, live in self.posteriors(rows)]

    def best(self, rows: Rows) -> np.ndarray:
        return np.concatenate([np.zeros(0, np.int32), *(live.best for _, live in self.posteriors(rows, 0))])

    def responsibilities(self, rows: Rows) -> np.ndarray:
        result = np.zeros((rows.n_rows, self.n_components))
        for batch, live in self.posteriors(rows):
            shape = (len(batch.values), self.n_components)
            shares = sparse.csr_array((live.share, live.component, live.start), shape).toarray()
            first = batch.first - rows.first
            result[first : first + shape[0]] = shares / shares.sum(axis=1, keepdims=True, dtype=np.float64)
        return result


def scorer_of(owner: Any, current: Parameters, exact: bool) -> Scorer:
    """The estimator's scorer. It is packed again only if the parameters have changed, by whatever means."""
    return derived(
        owner,
        lambda: Scorer(checked_parameters(current.weights, current.means, current.variances), exact),
        lambda scorer: scorer.exact == exact and scorer.model.same_as(current),
    )


def _total(batch: Batch, live: Any) -> float:
    return float((live.log_likelihood if batch.weights is None else live.log_likelihood * batch.weights).sum())


def _screen_columns(between: np.ndarray, within: np.ndarray | None) -> tuple[np.ndarray, ...]:
    """Scales that give a row's features and a typical component's weights like sizes, which rounds best."""
    if within is None:
        scale, square_mean = np.ones_like(between), np.ones_like(between)
    else:
        scale, square_mean = np.sqrt(0.5 / within), 0.5 * (1 + between / within)
    return scale, square_mean, 0.5 / np.sqrt(square_mean), *_dithers(len(between))


@cache
def _dithers(n_features: int) -> np.ndarray:
    return np.random.default_rng(0).uniform(-0.5, 0.5, (2, 2 * (n_features + kernels.PADDING))).astype(np.float32)
