"""The line between mixtures and their compiled kernels: pack a model, score a block, gather a block's statistics.

Sparse posteriors, the screen and the packed layouts stay behind it.
"""

import copy
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import pairwise
from typing import Generic, NamedTuple, Self, TypeAlias, TypeVar, cast

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from bagmix.data.blocks import BATCH_VALUES, Block, Matrix, non_finite
from bagmix.mixture import sparse_centres
from bagmix.mixture.conditioning import SharedColumns, Units
from bagmix.mixture.families.base import Mixture
from bagmix.mixture.families.diagonal import DiagonalGaussians
from bagmix.mixture.families.gaussians import Gaussians
from bagmix.mixture.families.moments import products
from bagmix.mixture.families.statistics import MixtureStatistics
from bagmix.runtime.derived import derived
from bagmix.runtime.machine import kernels, thread_count
from bagmix.runtime.parallel import on_threads, stop_if_abandoned
from bagmix.runtime.watched import Snapshot
from bagmix.utils.arrays import as_either_float, as_floats
from bagmix.utils.typing import Floats, Integers

Family = TypeVar("Family", bound=Mixture)
Result = TypeVar("Result")
Number = TypeVar("Number", bound=np.generic)
Scored = TypeVar("Scored", bound=Mixture, covariant=True)
PackedMixture: TypeAlias = kernels.PackedMixture
TiledSample: TypeAlias = kernels.TiledSample
Sums: TypeAlias = tuple[Floats, Floats, Floats]  # the counts, and the first and second moments
ward = kernels.ward

# These keep a call's memory small, and its time short enough for Ctrl-C.
_MOST_PAIRS = 2**24  # rows times components
_MOST_TERMS = 2**32  # the same, times columns
_FEWEST_ROWS = 512  # or the threads would have too few tasks
_MOST_SHORTLISTED = 2**21


class ScoredRows(NamedTuple):
    batch: Block
    log_likelihoods: Floats

    def total(self) -> float:
        weights = self.batch.weights
        return float((self.log_likelihoods if weights is None else self.log_likelihoods * weights).sum())


class Scorer(Generic[Scored]):
    """The E step under one mixture. `exact` computes every density, with no screen."""

    noise_level = -math.inf  # a row that scores less is left out of statistics, and counted as noise
    pools_products = False  # whether statistics need hold only the sum of the components' products

    def __init__(self, model: Scored, exact: bool) -> None:
        self.model, self.exact, self.cutoff = model, exact, model.cutoff(exact)
        self.n_components, self.n_features = model.means.shape
        terms = self.n_components * math.prod(model.moments_shape)
        self.batch_rows = min(_MOST_PAIRS // self.n_components, max(_MOST_TERMS // terms, _FEWEST_ROWS))
        self.is_narrow = model.is_narrow
        self.units = Units.if_needed(model, model.scales())
        conditioned: tuple[Mixture, float, float] = (model, 1, 0) if self.units is None else self.units.mixture(model)
        self._conditioned, self._factor, self._offset = conditioned
        self._shared = SharedColumns.if_any(self._conditioned)

    def __getstate__(self) -> dict[str, object]:
        """Another machine may need another packing."""
        return {name: value for name, value in vars(self).items() if name not in ("_packed", "_for_scores")}

    def with_noise(self, level: float) -> Self:
        other = copy.copy(self)
        vars(other).update(vars(self), noise_level=level)
        return other

    @cached_property
    def _packed(self) -> PackedMixture | kernels.PackedFullMixture:
        return self._conditioned.packed(self.exact)

    @cached_property
    def _for_scores(self) -> tuple[PackedMixture | kernels.PackedForTiles, Callable[[Matrix], Floats]]:
        if self.is_narrow:
            return self._conditioned.packed_narrow(self._conditioned.means), as_either_float
        return self._packed, as_floats

    def filled(self, rows: Block) -> Block:
        """With any gaps that this scorer takes replaced by their conditional means."""
        return rows

    def levels(self, rows: Block, level: float) -> Floats | float:
        """The score under which each row is noise, if `level` is that of a row with no gaps."""
        return level

    def statistics(self, rows: Block, about: Mixture | None = None) -> MixtureStatistics:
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
    ) -> Iterator[ScoredRows]:
        """Like `accumulate`. It yields each batch, with its rows' scores, once that has been added."""
        if sparse.issparse(rows.values):
            yield ScoredRows(rows, sparse_centres.accumulate(self.model, rows, total))
            return
        anchors = total._model.means if self.units is None else self.units.applied(total._model.means)
        cutoff = self.cutoff if cutoff is None else cutoff
        is_alike = total._model.moments_shape == self.model.moments_shape
        if self.is_narrow and is_alike and groups is None and self._shared is None:
            packed = self._conditioned.packed_narrow(anchors)
            for batch in self._batches(rows, as_either_float):
                unit, weights = _in_float32(batch.weights)
                scores, sums = run_kernel(packed.statistics, batch, cutoff, weights)
                scored = ScoredRows(batch, self._in_users_units(scores))
                if (explained := self._tally(scored, total)) is not batch.weights:
                    unit, weights = _in_float32(explained)
                    sums = run_kernel(packed.statistics, batch, cutoff, weights)[1]
                _add(total, sums, unit, self.units)
                yield scored
            return
        for batch, posterior in self._posteriors(rows, cutoff):
            scored = ScoredRows(batch, posterior.log_likelihood)
            kept = Block(batch.values, self._tally(scored, total))
            own_groups = None if groups is None else groups[batch.span]
            _gather(kept, posterior, own_groups, anchors, total, self.units, self.pools_products)
            yield scored

    def _tally(self, scored: ScoredRows, total: MixtureStatistics) -> Floats | None:
        """Adds up the scores and the noise. Returns the rows' weights, with 0 for those that are noise."""
        batch, scores = scored
        if self.noise_level > -math.inf and scores.min() < self.noise_level:
            weights, is_noise = batch.weights_or_ones(), scores < self.noise_level
            total._noise_weight += float(weights[is_noise].sum())
            batch = Block(batch.values, np.where(is_noise, 0, weights))
        total.log_likelihood += ScoredRows(batch, scores).total()
        return batch.weights

    def log_likelihoods(self, rows: Block) -> Floats:
        return _joined([scores for _, scores, _ in self._scores(rows, self.cutoff, True, False)], np.float64)

    def total_log_likelihood(self, rows: Block) -> float:
        return sum((ScoredRows(*each[:2]).total() for each in self._scores(rows, self.cutoff, True, False)), 0.0)

    def best(self, rows: Block) -> Integers:
        return _joined([best for _, _, best in self._scores(rows, 0, False, True)], np.int32)

    def best_and_scores(self, rows: Block) -> tuple[Integers, Floats]:
        """Each row's best component, and its score under that alone."""
        parts = [(best, scores) for _, scores, best in self._scores(rows, 0, True, True)]
        return _joined([best for best, _ in parts], np.int32), _joined([scores for _, scores in parts], np.float64)

    def best_and_total(self, rows: Block) -> tuple[Integers, float]:
        best, scores = self.best_and_scores(rows)
        return best, ScoredRows(rows, scores).total()

    def responsibilities(self, rows: Block, cutoff: float | None = None, dtype: type = np.float64) -> Floats:
        result: Floats = np.zeros((len(rows), self.n_components), dtype)
        for batch, posterior in self._posteriors(rows, cutoff):
            posterior.write_dense(result[batch.first - rows.first :][: len(batch)], thread_count())
        return result

    def pooled(
        self, rows: Block, groups: Integers, n_groups: int, combine: np.ufunc, cutoff: float | None, noise_level: float
    ) -> tuple[Floats, Integers]:
        """The sum or the maximum of each group's responsibilities, [groups, components]; and its rows of noise."""
        result, n_noise = np.zeros(n_groups * self.n_components), np.zeros(n_groups, np.intp)
        for batch, posterior in self._posteriors(rows, cutoff):
            own_groups, sizes = groups[batch.span].astype(np.intp), np.diff(posterior.start)
            responsibilities = posterior.responsibility.astype(np.float64)
            if posterior.log_likelihood.min() < noise_level:
                is_noise = posterior.log_likelihood < noise_level
                responsibilities[np.repeat(is_noise, sizes)] = 0
                n_noise += np.bincount(own_groups[is_noise], minlength=n_groups)
            combine.at(result, np.repeat(own_groups * self.n_components, sizes) + posterior.component, responsibilities)
        return result.reshape(n_groups, -1), n_noise

    def _scores(self, rows: Block, cutoff: float, *wanted: bool) -> Iterator[tuple[Block, Floats, Integers]]:
        """Each batch, with its log-likelihoods and its best components if those are `wanted`."""
        if sparse.issparse(rows.values):
            yield rows, *sparse_centres.nearest(self.model, rows)
            return
        packed, convert = self._for_scores
        for batch in self._batches(rows, convert):
            levelled, added = self._without_shared(batch)
            scores, best = run_kernel(packed.scores, levelled, cutoff, *wanted)
            yield batch, scores if scores is None else self._in_users_units(scores, added), best

    def _batches(self, rows: Block, convert: Callable[[Matrix], Floats] = as_floats) -> Iterator[Block]:
        """In the kernels' units."""
        if rows.n_columns != self.n_features:
            raise ValueError(f"the rows have {rows.n_columns} columns, but the model has {self.n_features}")
        return rows.batches(self.batch_rows, convert if self.units is None else partial(_in_units, self.units))

    def _posteriors(self, rows: Block, cutoff: float | None = None) -> Iterator[tuple[Block, kernels.Posterior]]:
        for batch in self._batches(rows):
            levelled, added = self._without_shared(batch)
            posterior = run_kernel(self._packed.posterior, levelled, self.cutoff if cutoff is None else cutoff)
            self._in_users_units(posterior.log_likelihood, added)
            yield batch, posterior

    def _without_shared(self, batch: Block) -> tuple[Block, Floats | float]:
        if self._shared is None:
            return batch, 0.0
        values, added = self._shared.taken_out(batch.values)
        return Block(values, batch.weights, batch.first, batch.name_row), added

    def _in_users_units(self, scores: Floats, added: Floats | float = 0.0) -> Floats:
        """In place."""
        if self.units is not None or self._shared is not None:
            scores[:] = (scores - added) * self._factor + self._offset
        return scores


class TruncatedScorer(Scorer[Scored]):
    """Gathers a row's statistics under only the candidates of its cell. Each batch comes sorted by cell."""

    def __init__(self, model: Scored, cells_of: Callable[[Block], Integers], is_candidate: NDArray[np.bool_]) -> None:
        """`is_candidate` is [cells, components]."""
        super().__init__(model, exact=False)
        self.cells_of, self.is_candidate, self.is_narrow = cells_of, is_candidate, False
        self.batch_rows = min(4 * _MOST_PAIRS, 4 * _MOST_TERMS // self.n_features) // is_candidate.sum(axis=1).max()

    def _posteriors(self, rows: Block, cutoff: float | None = None) -> Iterator[tuple[Block, kernels.Posterior]]:
        assert isinstance(self._packed, PackedMixture)
        starts = np.append(0, self.is_candidate.sum(axis=1).cumsum())
        candidates = kernels.Candidates(starts, self.is_candidate.nonzero()[1], self.n_components)
        cutoff = self.cutoff if cutoff is None else cutoff
        for given in rows.batches(self.batch_rows):
            cells = self.cells_of(given)
            order = np.argsort(cells.astype(np.int16), kind="stable")
            [batch] = self._batches(given.take(order))
            posterior = self._packed.posterior(batch.values, cutoff, thread_count(), candidates, cells[order])
            self._in_users_units(posterior.log_likelihood)
            yield batch, posterior


def statistics_by_label(about: Mixture, rows: Block, labels: Integers, scales: Floats) -> MixtureStatistics:
    """Each row belongs wholly to the component of its label. `scales` are about the sizes of the rows' offsets."""
    total, units = about.zero_statistics(), Units.if_needed(about, scales)
    anchors = about.means if units is None else units.applied(about.means)
    most_rows = max(_MOST_TERMS // math.prod(about.moments_shape), _FEWEST_ROWS)
    for batch in Block(rows.values, rows.weights).batches(most_rows, partial(_in_units, units)):
        posterior = kernels.Posterior.of_labels(labels[batch.span].astype(np.int32), len(anchors))
        _gather(batch, posterior, None, anchors, total, units)
    return total


def _in_units(units: Units | None, values: Matrix) -> Floats:
    return as_floats(values if units is None else units.applied(values))


def _gather(
    batch: Block,
    posterior: kernels.Posterior,
    groups: Integers | None,
    anchors: Floats,
    total: MixtureStatistics,
    units: Units | None,
    pools_products: bool = False,
) -> None:
    unit, weights = _in_float32(batch.weights)
    sums = total.counts, total.centred_sums, total.centred_squares
    is_direct = unit == 1 and units is None
    if not is_direct:
        sums = np.zeros_like(sums[0]), np.zeros_like(sums[1]), np.zeros_like(sums[2])
    if pools_products:
        kernels.accumulate_tied(batch.values, posterior, weights, anchors, *sums, thread_count())
    else:
        kernels.accumulate(batch.values, posterior, weights, groups, anchors, *sums, thread_count())
    if not is_direct:
        _add(total, sums, unit, units)


def _add(total: MixtureStatistics, sums: Sums, unit_weight: float, units: Units | None) -> None:
    counts, first, second = sums
    if units is not None:
        first, second = first * units.sizes, second * products(units.sizes[None], units.sizes[None], second)
    total.counts += unit_weight * counts
    total.centred_sums += unit_weight * first
    total.centred_squares += unit_weight * second


def run_kernel(driver: Callable[..., Result], batch: Block, *arguments: object) -> Result:
    try:
        return driver(batch.values, *arguments, thread_count())
    except kernels.NonFiniteRow as fault:
        raise non_finite(batch.name_row(batch.first + fault.args[0])) from None


def _joined(parts: list[NDArray[Number]], dtype: type) -> NDArray[Number]:
    return parts[0] if len(parts) == 1 else np.concatenate([np.zeros(0, dtype), *parts])


def _in_float32(weights: Floats | None) -> tuple[float, Floats | None]:
    """The kernels weigh rows in float32, so weights far from 1 are given in a unit of their own."""
    if weights is None:
        return 1, None
    unit = 1 if 1e-6 < weights.max() < 1e6 else weights.max() or 1
    return unit, (weights / unit).astype(np.float32)


def scorer_of(
    owner: object,
    names: Sequence[str],
    build: Callable[..., Family],
    exact: bool,
    kept_for: object = None,
    kind: type[Scorer] = Scorer,
) -> Scorer[Family]:
    """The scorer of the mixture built from these attributes. It is kept until they are set or edited."""

    def fresh() -> tuple[Scorer[Family], Snapshot]:
        return kind(build(*(getattr(owner, name) for name in names)), exact), Snapshot(owner, names)

    def is_current(kept: tuple[Scorer[Family], Snapshot]) -> bool:
        return type(kept[0]) is kind and kept[0].exact == exact and kept[1].is_current(owner)

    return derived(kept_for or owner, fresh, is_current)[0]


class ClassTable:
    """Each class's diagonal mixture for each cell, packed so that a row is scored under all the classes at once."""

    n_bytes = staticmethod(kernels.ClassTable.n_bytes)

    def __init__(
        self,
        background: Scorer[Gaussians],
        n_cells: int,
        n_classes: int,
        models_of: Callable[[int], Iterable[Gaussians]],
    ) -> None:
        """`models_of(cell)` gives the classes' mixtures in turn."""
        self._background, self._n_classes, units = background, n_classes, background.units
        self._table = kernels.ClassTable(n_cells, n_classes, cast(PackedMixture, background._packed))

        def pack(cell: int) -> None:
            models = (model if units is None else cast(Gaussians, units.mixture(model)[0]) for model in models_of(cell))
            self._table.pack(cell, ((model.weights, model.means, model.variances) for model in models))

        list(on_threads(pack, range(n_cells)))

    def scores(self, values: Floats, cells: Integers, edges: Sequence[int], margin: float) -> tuple[Floats, Floats]:
        """The rows' log-likelihoods under the classes, summed over `cells` [levels, rows], and under the background.

        A row is scored on its shortlist: the components within `margin` nats of its best under the background. The
        rows between two `edges` are shortlisted apart from the others.
        """
        scores, background = np.zeros((len(values), self._n_classes)), np.empty(len(values))
        units, shortlists, done = self._background.units, [], 0
        scaled = values if units is None else _in_units(units, values)
        for first, last in pairwise(edges):
            for batch, posterior in self._background._posteriors(Block(values)[first:last], margin):
                shortlists.append(posterior)
                background[batch.span], end = posterior.log_likelihood, batch.span.stop
                if end == len(values) or sum(len(each.component) for each in shortlists) > _MOST_SHORTLISTED:
                    joined = kernels.Posterior.joined(shortlists)
                    for level in cells:
                        stop_if_abandoned()
                        scores[done:end] += self._table.score(scaled[done:end], joined, level[done:end], thread_count())
                    shortlists, done = [], end
        return scores + len(cells) * self._background._offset, background

    def full_scores(self, values: Floats, cells: Integers) -> Floats:
        """Like the first of `scores`, on every component."""
        edges = [*range(0, len(values), max(1, _MOST_SHORTLISTED // self._background.n_components)), len(values)]
        return self.scores(values, cells, edges, margin=1e30)[0]


def fisher_vector(
    model: DiagonalGaussians, counts: Floats, sums: Floats, squares: Floats, length: float, out: Floats
) -> None:
    """From one cell's statistics. A `length` above 0 asks for the improved vector, scaled to that."""
    kernels.fisher_vector(counts, sums, squares, model.weights, model.inverse_deviations, length, out)


def fisher_vectors_of_small_bags(
    scorer: Scorer[DiagonalGaussians], bags: Sequence[Floats | None], improved: bool, out: Floats
) -> NDArray[np.bool_]:
    """Many bags in one call. Returns which were done: not those that are large, float64, noisy or not finite."""
    model = scorer.model
    most_rows = min(scorer.batch_rows, BATCH_VALUES // scorer.n_features) // 4
    most_rows = min(most_rows, _MOST_TERMS // 16 // model.means.size)
    small = [None if rows is None or len(rows) > most_rows else as_floats(rows) for rows in bags]
    small = [rows if rows is not None and rows.dtype == np.float32 else None for rows in small]
    if scorer.units is not None or all(rows is None for rows in small):
        return np.zeros(len(bags), bool)
    parameters = model.means, model.weights, model.inverse_deviations
    packed = cast(PackedMixture, scorer._packed)
    limits = scorer.cutoff, scorer.noise_level
    return kernels.fisher_vectors(packed, *limits, small, *parameters, improved, out, thread_count())
