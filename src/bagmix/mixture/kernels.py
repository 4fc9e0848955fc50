"""The line between mixtures and their compiled kernels: pack a model, score a block, gather a block's statistics.

Sparse posteriors, the screen and the packed layouts stay behind it.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Generic, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from bagmix.data.blocks import BATCH_VALUES, Block, non_finite
from bagmix.mixture.statistics import MixtureStatistics
from bagmix.runtime.derived import derived
from bagmix.runtime.machine import kernels, thread_count
from bagmix.runtime.parallel import on_threads, stop_if_abandoned
from bagmix.utils.arrays import as_floats
from bagmix.utils.typing import Floats, Integers

if TYPE_CHECKING:
    from bagmix.mixture.diagonal import DiagonalGaussians
    from bagmix.mixture.family import Mixture

Family = TypeVar("Family", bound="Mixture")
Scored = TypeVar("Scored", bound="Mixture", covariant=True)
PackedMixture: TypeAlias = kernels.PackedMixture
TiledSample: TypeAlias = kernels.TiledSample
merge_down = kernels.merge_down

# These keep a call's memory small, and its time short enough for Ctrl-C.
_MOST_PAIRS = 2**24  # rows times components
_MOST_TERMS = 2**32  # the same, times columns
_MOST_SHORTLISTED = 2**21


def pack_centres(model: "Mixture", exact: bool) -> PackedMixture:
    origin, screen = model.typical(model.means)[7], None
    if _screen_pays(model.means, exact):
        ones = np.ones(len(origin))
        origin, screen = model.centre_and_scatter()[0], (ones, ones, ones / 2)
    return PackedMixture(np.zeros(len(model.means)), model.means, None, origin, screen, thread_count())


def pack_diagonal(model: "DiagonalGaussians", exact: bool) -> PackedMixture:
    origin, screen = model.typical(model.means)[7], None
    if _screen_pays(model.means, exact):
        # Rounding to integers loses least if a row's features and a typical component's weights are of like size.
        within = np.einsum(
            "k,kd->d", model.weights, np.minimum(model.variances, 64 * model.typical(model.variances)[13])
        )
        origin, between = model.centre_and_scatter(np.sqrt(within))
        square_mean = 0.5 * (1 + between / within)
        screen = np.sqrt(0.5 / within), square_mean, 0.5 / np.sqrt(square_mean)
    with np.errstate(divide="ignore"):
        return PackedMixture(np.log(model.weights), model.means, model.variances, origin, screen, thread_count())


def _screen_pays(means: Floats, exact: bool) -> bool:
    """Below these sizes, turning a row into integers costs more than the screen saves."""
    return not exact and len(means) >= 48 and means.shape[1] >= 12


class Scorer(Generic[Scored]):
    """The E step under one mixture. `exact` computes every density, with no screen."""

    def __init__(self, model: Scored, exact: bool) -> None:
        self.model, self.exact, self.cutoff = model, exact, model.cutoff(exact)
        self.n_components, self.n_features = model.means.shape
        self.batch_rows = min(_MOST_PAIRS // self.n_components, _MOST_TERMS // model.means.size)

    def __reduce__(self) -> tuple[object, ...]:
        return Scorer, (self.model, self.exact)  # another machine may need another packing

    @cached_property
    def _packed(self) -> PackedMixture:
        return self.model.packed(self.exact)

    def statistics(self, rows: Block, about: "Mixture | None" = None) -> MixtureStatistics:
        """Rows are assigned under this mixture. The sums are about its means, or those of `about`."""
        return self.accumulate(rows, (about or self.model).zero_statistics())

    def accumulate(
        self, rows: Block, total: MixtureStatistics, groups: Integers | None = None, cutoff: float | None = None
    ) -> MixtureStatistics:
        """Adds to `total`, about its own model's means. `groups` sends each row to its own run of components."""
        for _ in self.accumulating(rows, total, groups, cutoff):
            pass
        return total

    def accumulating(
        self, rows: Block, total: MixtureStatistics, groups: Integers | None = None, cutoff: float | None = None
    ) -> Iterator[tuple[Block, Floats]]:
        """Like `accumulate`. It yields each batch, with its rows' scores, once that has been added."""
        for batch, posterior in self._posteriors(rows, cutoff):
            total.log_likelihood += _total(batch, posterior)
            sums = total.counts, total.centred_sums, total.centred_squares
            # The kernel weighs rows in float32, so weights far from 1 are scaled there and back.
            unit = 1 if batch.weights is None or 1e-6 < batch.weights.max() < 1e6 else batch.weights.max() or 1
            weights = None if batch.weights is None else (batch.weights / unit).astype(np.float32)
            scaled = sums if unit == 1 else (0 * sums[0], 0 * sums[1], 0 * sums[2])
            group = None if groups is None else groups[batch.span]
            about = total._model.means
            kernels.accumulate(batch.values, posterior, weights, group, about, *scaled, thread_count())
            for whole, part in zip(sums, scaled, strict=True) if unit != 1 else ():
                whole += unit * part
            yield batch, posterior.log_likelihood

    def log_likelihoods(self, rows: Block) -> Floats:
        return np.concatenate([np.zeros(0), *(posterior.log_likelihood for _, posterior in self._posteriors(rows))])

    def total_log_likelihood(self, rows: Block) -> float:
        return sum((_total(*each) for each in self._posteriors(rows)), 0.0)

    def best(self, rows: Block) -> Integers:
        return self.best_and_total(rows)[0]

    def best_and_total(self, rows: Block) -> tuple[Integers, float]:
        """Each row's best component, and the weighted sum of the rows' scores under those alone."""
        parts = [(posterior.best, _total(batch, posterior)) for batch, posterior in self._posteriors(rows, 0)]
        return np.concatenate([np.zeros(0, np.int32), *(best for best, _ in parts)]), sum(total for _, total in parts)

    def responsibilities(self, rows: Block) -> Floats:
        result = np.zeros((len(rows), self.n_components))
        for batch, posterior in self._posteriors(rows):
            compressed = posterior.responsibility, posterior.component, posterior.start
            dense = sparse.csr_array(compressed, (len(batch), self.n_components)).toarray()
            result[batch.first - rows.first :][: len(batch)] = dense / dense.sum(
                axis=1, keepdims=True, dtype=np.float64
            )
        return result

    def pooled(self, rows: Block, groups: Integers, n_groups: int, combine: np.ufunc, cutoff: float | None) -> Floats:
        """[groups, components]: the sum or the maximum of the responsibilities of each group's rows."""
        result = np.zeros(n_groups * self.n_components)
        for batch, posterior in self._posteriors(rows, cutoff):
            first_keys = np.repeat(groups[batch.span].astype(np.intp) * self.n_components, np.diff(posterior.start))
            combine.at(result, first_keys + posterior.component, posterior.responsibility.astype(np.float64))
        return result.reshape(n_groups, -1)

    def _posteriors(self, rows: Block, cutoff: float | None = None) -> Iterator[tuple[Block, kernels.Posterior]]:
        if rows.n_columns != self.n_features:
            raise ValueError(f"the rows have {rows.n_columns} columns, but the model has {self.n_features}")
        for batch in rows.batches(self.batch_rows):
            try:
                posterior = self._packed.posterior(
                    batch.values, self.cutoff if cutoff is None else cutoff, thread_count()
                )
            except kernels.NonFiniteRow as fault:
                raise non_finite(batch.name_row(batch.first + fault.args[0])) from None
            yield batch, posterior


def _total(batch: Block, posterior: kernels.Posterior) -> float:
    return float(
        (posterior.log_likelihood if batch.weights is None else posterior.log_likelihood * batch.weights).sum()
    )


def scorer_of(
    owner: object, parameters: Sequence[ArrayLike], build: Callable[..., Family], exact: bool
) -> Scorer[Family]:
    """The scorer of `build(*parameters)`, which is kept for the owner until the parameters change by any means."""
    current = (*parameters, exact)
    return derived(
        owner,
        lambda: (Scorer(build(*parameters), exact), list(map(np.array, current))),
        lambda kept: all(map(np.array_equal, kept[1], current)),
    )[0]


class ClassTable:
    """Each class's adapted mixture for each cell, packed so that a row is scored under all the classes at once."""

    n_bytes = staticmethod(kernels.ClassTable.n_bytes)

    def __init__(
        self,
        background: Scorer["DiagonalGaussians"],
        n_cells: int,
        n_classes: int,
        models_of: Callable[[int], Iterable["DiagonalGaussians"]],
    ) -> None:
        """`models_of(cell)` gives the classes' mixtures in turn."""
        self._background, self._n_classes = background, n_classes
        self._table = kernels.ClassTable(n_cells, n_classes, background._packed)

        def pack(cell: int) -> None:
            self._table.pack(cell, ((model.weights, model.means, model.variances) for model in models_of(cell)))

        list(on_threads(pack, range(n_cells)))

    def scores(self, values: Floats, cells: Integers, edges: Sequence[int], margin: float) -> tuple[Floats, Floats]:
        """The rows' log-likelihoods under the classes, summed over `cells` [levels, rows], and under the background.

        A row is scored on its shortlist: the components within `margin` nats of its best under the background. The
        rows between two `edges` are shortlisted apart from the others.
        """
        scores, background = np.zeros((len(values), self._n_classes)), np.empty(len(values))
        shortlists, done = [], 0
        for first, last in pairwise(edges):
            for batch, posterior in self._background._posteriors(Block(values)[first:last], margin):
                shortlists.append(posterior)
                background[batch.span], end = posterior.log_likelihood, batch.span.stop
                if end == len(values) or sum(len(each.component) for each in shortlists) > _MOST_SHORTLISTED:
                    joined = kernels.Posterior.joined(shortlists)
                    for level in cells:
                        stop_if_abandoned()
                        scores[done:end] += self._table.score(values[done:end], joined, level[done:end], thread_count())
                    shortlists, done = [], end
        return scores, background

    def full_scores(self, values: Floats, cells: Integers) -> Floats:
        """Like the first of `scores`, on every component."""
        edges = [*range(0, len(values), max(1, _MOST_SHORTLISTED // self._background.n_components)), len(values)]
        return self.scores(values, cells, edges, margin=1e30)[0]


def fisher_vector(
    model: "DiagonalGaussians", counts: Floats, sums: Floats, squares: Floats, length: float, out: Floats
) -> None:
    """From one cell's statistics. A `length` above 0 asks for the improved vector, scaled to that."""
    kernels.fisher_vector(counts, sums, squares, model.weights, model.inverse_deviations, length, out)


def fisher_vectors_of_small_bags(
    scorer: Scorer["DiagonalGaussians"], bags: Sequence[Floats | None], improved: bool, out: Floats
) -> NDArray[np.bool_]:
    """Many bags in one call. Returns which were done: a bag that is large, float64 or not finite is left undone."""
    model = scorer.model
    most_rows = min(scorer.batch_rows, BATCH_VALUES // scorer.n_features) // 4
    most_rows = min(most_rows, _MOST_TERMS // 16 // model.means.size)
    small = [None if rows is None or len(rows) > most_rows else as_floats(rows) for rows in bags]
    small = [rows if rows is not None and rows.dtype == np.float32 else None for rows in small]
    if all(rows is None for rows in small):
        return np.zeros(len(bags), bool)
    parameters = model.means, model.weights, model.inverse_deviations
    return kernels.fisher_vectors(scorer._packed, scorer.cutoff, small, *parameters, improved, out, thread_count())
