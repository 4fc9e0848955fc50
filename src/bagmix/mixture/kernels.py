"""The line between mixtures and their compiled kernels: pack a model, score a block, gather a block's statistics.

Sparse posteriors, the screen and the packed layouts stay behind it.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Generic, NamedTuple, TypeAlias, TypeVar, cast

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from bagmix.data.blocks import BATCH_VALUES, Block, Matrix, non_finite
from bagmix.mixture.statistics import MixtureStatistics
from bagmix.runtime.derived import derived
from bagmix.runtime.machine import kernels, thread_count
from bagmix.runtime.parallel import on_threads, stop_if_abandoned
from bagmix.runtime.watched import Snapshot
from bagmix.utils.arrays import as_either_float, as_floats
from bagmix.utils.typing import Floats, Integers

if TYPE_CHECKING:
    from bagmix.mixture.covariance import Gaussians
    from bagmix.mixture.diagonal import DiagonalGaussians
    from bagmix.mixture.family import Mixture

Family = TypeVar("Family", bound="Mixture")
Result = TypeVar("Result")
Number = TypeVar("Number", bound=np.generic)
Scored = TypeVar("Scored", bound="Mixture", covariant=True)
PackedMixture: TypeAlias = kernels.PackedMixture
PackedForTiles: TypeAlias = kernels.PackedForTiles
PackedNarrowMixture: TypeAlias = kernels.PackedNarrowMixture
PackedFullMixture: TypeAlias = kernels.PackedFullMixture
TiledSample: TypeAlias = kernels.TiledSample
merge_down = kernels.merge_down

# These keep a call's memory small, and its time short enough for Ctrl-C.
_MOST_PAIRS = 2**24  # rows times components
_MOST_TERMS = 2**32  # the same, times columns
_FEWEST_ROWS = 512  # or the threads would have too few tasks
_MOST_SHORTLISTED = 2**21


def pack_centres(model: "Mixture", exact: bool) -> PackedMixture:
    origin, screen = model.quantiles(model.means).median, None
    if _screen_pays(model.means, exact):
        ones = np.ones(len(origin))
        origin, screen = model.centre_and_scatter()[0], (ones, ones, ones / 2)
    return PackedMixture(np.zeros(len(model.means)), model.means, None, origin, screen, thread_count())


def pack_diagonal(model: "DiagonalGaussians", exact: bool) -> PackedMixture:
    origin, screen = model.quantiles(model.means).median, None
    if _screen_pays(model.means, exact):
        # Rounding to integers loses least if a row's features and a typical component's weights are of like size.
        within = np.einsum(
            "k,kd->d", model.weights, np.minimum(model.variances, 64 * model.quantiles(model.variances).high)
        )
        origin, between = model.centre_and_scatter(np.sqrt(within))
        square_mean = 0.5 * (1 + between / within)
        screen = np.sqrt(0.5 / within), square_mean, 0.5 / np.sqrt(square_mean)
    with np.errstate(divide="ignore"):
        return PackedMixture(np.log(model.weights), model.means, model.variances, origin, screen, thread_count())


def is_narrow(count: int, n_columns: int) -> bool:
    """Whether rows had better lie across the lanes than components."""
    return n_columns <= kernels.MOST_NARROW_COLUMNS and count * max(n_columns, 4) <= 1024


def is_narrow_full(count: int, n_columns: int) -> bool:
    return n_columns <= kernels.MOST_NARROW_FULL_COLUMNS and count * n_columns <= 256


def whiteners(covariances: Floats) -> tuple[Floats, NDArray[np.bool_]]:
    """The inverses of the lower Cholesky factors, and which of the covariances are positive definite."""
    return kernels.whiteners(np.ascontiguousarray(covariances), thread_count())


def exceed(covariances: Floats, floors: Floats) -> NDArray[np.bool_]:
    """Which covariances are above the diagonal matrix of their floors, in every direction."""
    return kernels.exceed(np.ascontiguousarray(covariances), np.ascontiguousarray(floors), thread_count())


def _screen_pays(means: Floats, exact: bool) -> bool:
    """Below these sizes, turning a row into integers costs more than the screen saves."""
    return not exact and len(means) >= 48 and means.shape[1] >= 12


class ScoredRows(NamedTuple):
    batch: Block
    log_likelihoods: Floats

    def total(self) -> float:
        weights = self.batch.weights
        return float((self.log_likelihoods if weights is None else self.log_likelihoods * weights).sum())


class Scorer(Generic[Scored]):
    """The E step under one mixture. `exact` computes every density, with no screen."""

    def __init__(self, model: Scored, exact: bool) -> None:
        self.model, self.exact, self.cutoff = model, exact, model.cutoff(exact)
        self.n_components, self.n_features = model.means.shape
        terms = self.n_components * math.prod(model.moments_shape)
        self.batch_rows = min(_MOST_PAIRS // self.n_components, max(_MOST_TERMS // terms, _FEWEST_ROWS))
        self.is_narrow = model.is_narrow

    def __reduce__(self) -> tuple[object, ...]:
        return Scorer, (self.model, self.exact)  # another machine may need another packing

    @cached_property
    def _packed(self) -> PackedMixture | PackedFullMixture:
        return self.model.packed(self.exact)

    @cached_property
    def _for_scores(self) -> tuple[PackedMixture | PackedForTiles, Callable[[Matrix], Floats]]:
        if self.is_narrow:
            return self.model.packed_narrow(self.model.means), as_either_float
        return self._packed, as_floats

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
    ) -> Iterator[ScoredRows]:
        """Like `accumulate`. It yields each batch, with its rows' scores, once that has been added."""
        about, sums = total._model.means, (total.counts, total.centred_sums, total.centred_squares)
        if self.is_narrow and groups is None and total._model.moments_shape == self.model.moments_shape:
            packed, cutoff = self.model.packed_narrow(about), self.cutoff if cutoff is None else cutoff
            for batch in self._batches(rows, as_either_float):
                unit, weights = _in_float32(batch.weights)
                scores, moments = _run(packed.statistics, batch, cutoff, weights)
                for whole, part in zip(sums, moments, strict=True):
                    whole += unit * part
                total.log_likelihood += (scored := ScoredRows(batch, scores)).total()
                yield scored
            return
        for batch, posterior in self._posteriors(rows, cutoff):
            unit, weights = _in_float32(batch.weights)
            scaled = sums if unit == 1 else (0 * sums[0], 0 * sums[1], 0 * sums[2])
            group = None if groups is None else groups[batch.span]
            kernels.accumulate(batch.values, posterior, weights, group, about, *scaled, thread_count())
            for whole, part in zip(sums, scaled, strict=True) if unit != 1 else ():
                whole += unit * part
            total.log_likelihood += (scored := ScoredRows(batch, posterior.log_likelihood)).total()
            yield scored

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

    def responsibilities(self, rows: Block, cutoff: float | None = None) -> Floats:
        result = np.zeros((len(rows), self.n_components))
        for batch, posterior in self._posteriors(rows, cutoff):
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

    def _scores(self, rows: Block, cutoff: float, *wanted: bool) -> Iterator[tuple[Block, Floats, Integers]]:
        """Each batch, with its log-likelihoods and its best components if those are `wanted`."""
        packed, convert = self._for_scores
        for batch in self._batches(rows, convert):
            yield batch, *_run(packed.scores, batch, cutoff, *wanted)

    def _batches(self, rows: Block, convert: Callable[[Matrix], Floats] = as_floats) -> Iterator[Block]:
        if rows.n_columns != self.n_features:
            raise ValueError(f"the rows have {rows.n_columns} columns, but the model has {self.n_features}")
        return rows.batches(self.batch_rows, convert)

    def _posteriors(self, rows: Block, cutoff: float | None = None) -> Iterator[tuple[Block, kernels.Posterior]]:
        for batch in self._batches(rows):
            yield batch, _run(self._packed.posterior, batch, self.cutoff if cutoff is None else cutoff)


class TruncatedScorer(Scorer[Scored]):
    """Gathers a row's statistics under only the candidates of its cell. Each batch comes sorted by cell."""

    def __init__(self, model: Scored, cells_of: Callable[[Block], Integers], is_candidate: NDArray[np.bool_]) -> None:
        """`is_candidate` is [cells, components]."""
        super().__init__(model, exact=False)
        self.cells_of, self.is_candidate, self.is_narrow = cells_of, is_candidate, False
        sizes = is_candidate.sum(axis=1)
        self._candidates = kernels.Candidates(
            np.append(0, sizes.cumsum()), is_candidate.nonzero()[1], self.n_components
        )
        self.batch_rows = min(4 * _MOST_PAIRS, 4 * _MOST_TERMS // self.n_features) // sizes.max()

    def __reduce__(self) -> tuple[object, ...]:
        return TruncatedScorer, (self.model, self.cells_of, self.is_candidate)

    def _posteriors(self, rows: Block, cutoff: float | None = None) -> Iterator[tuple[Block, kernels.Posterior]]:
        assert isinstance(self._packed, PackedMixture)
        for batch in self._batches(rows):
            order = np.argsort((cells := self.cells_of(batch)).astype(np.int16), kind="stable")
            batch, cutoff = batch.take(order), self.cutoff if cutoff is None else cutoff
            yield batch, self._packed.posterior(batch.values, cutoff, thread_count(), self._candidates, cells[order])


def _run(driver: Callable[..., Result], batch: Block, *arguments: object) -> Result:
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
    owner: object, names: Sequence[str], build: Callable[..., Family], exact: bool, kept_for: object = None
) -> Scorer[Family]:
    """The scorer of the mixture built from these attributes. It is kept until they are set or edited."""

    def fresh() -> tuple[Scorer[Family], Snapshot]:
        return Scorer(build(*(getattr(owner, name) for name in names)), exact), Snapshot(owner, names)

    return derived(kept_for or owner, fresh, lambda kept: kept[0].exact == exact and kept[1].is_current(owner))[0]


class ClassTable:
    """Each class's diagonal mixture for each cell, packed so that a row is scored under all the classes at once."""

    n_bytes = staticmethod(kernels.ClassTable.n_bytes)

    def __init__(
        self,
        background: Scorer["Gaussians"],
        n_cells: int,
        n_classes: int,
        models_of: Callable[[int], Iterable["Gaussians"]],
    ) -> None:
        """`models_of(cell)` gives the classes' mixtures in turn."""
        self._background, self._n_classes = background, n_classes
        self._table = kernels.ClassTable(n_cells, n_classes, cast(PackedMixture, background._packed))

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
    packed = cast(PackedMixture, scorer._packed)
    return kernels.fisher_vectors(packed, scorer.cutoff, small, *parameters, improved, out, thread_count())
