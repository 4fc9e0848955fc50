"""Fisher vectors."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from bagmix.data.bag_lists import Slot, whole_bag
from bagmix.data.bags import Bag, LazyBag, unit_positions
from bagmix.data.blocks import Rows
from bagmix.data.pyramid import all_levels, cell_count, cells_at, check_levels, level_of
from bagmix.encoding.base import BagEncoder
from bagmix.mixture.gaussian import GaussianMixture
from bagmix.mixture.scorer import Scorer
from bagmix.mixture.statistics import no_statistics
from bagmix.runtime.machine import kernels, thread_count
from bagmix.utils import fields
from bagmix.utils.arrays import as_float32

_HELD_TOGETHER = 32  # bags for each thread
_MOST_TERMS = 2**28  # in a small bag, so that Ctrl-C is seen soon


class FisherVector(BagEncoder):
    """Encodes a bag as the gradient of its mean log-likelihood under a mixture.

    With r the responsibilities, z = (x - mean) / sigma and N rows, the output is VLFeat's: sum r z / (N sqrt w) for
    every component and column, then sum r (z^2 - 1) / (N sqrt(2 w)) likewise. Weight terms come last.

    Parameters
    ----------
    mixture : GaussianMixture
        A clone is fitted to a sample of the rows. Wrap a fitted one in `FrozenEstimator` to use it as it is.
    improved : bool
        Take signed square roots, and scale to unit length.
    weight_terms : bool
        Append (sum r / N - w) / sqrt w for each component.
    positions : bool
        Append x and y, from -0.5 to 0.5 across the image, to each descriptor. The mixture has two more columns.
    levels : int
        One vector for each cell of a pyramid, end to end. When improved, each level has an equal share of the length.
    max_rows : int
        The most rows to fit the mixture on, drawn evenly from the bags.
    random_state : int, optional

    Attributes
    ----------
    mixture_ : GaussianMixture
    """

    _part, _kinds = "mixture", (GaussianMixture,)
    _fields: ClassVar = {"mixture": fields.estimator(*_kinds)}

    def __init__(
        self,
        mixture: Any,
        *,
        improved: bool = True,
        weight_terms: bool = False,
        positions: bool = False,
        levels: int = 1,
        max_rows: int = 450_000,
        random_state: Any = None,
    ) -> None:
        self.mixture = mixture
        self.improved = improved
        self.weight_terms = weight_terms
        self.positions = positions
        self.levels = levels
        self.max_rows = max_rows
        self.random_state = random_state

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_levels(self.levels)

    def _width(self) -> int:
        return super()._width() - 2 * bool(self.positions)

    def _needs_positions(self) -> bool:
        return self.positions or self.levels > 1

    def _rows_of(self) -> Callable[[Bag], np.ndarray]:
        return _with_positions if self.positions else whole_bag

    def _length(self) -> int:
        count, width = self._model().means_.shape
        return cell_count(self.levels) * count * (2 * width + bool(self.weight_terms))

    def _encoder(self) -> Callable[[Bag], np.ndarray]:
        return _Gradient(self._model()._scorer(), self._rows_of(), self.levels, self.improved, self.weight_terms)

    def _encode_held(self, slots: list[Slot], result: np.ndarray) -> np.ndarray:
        """A small bag takes under a millisecond, which fresh memory and the interpreter's lock would double."""
        done = super()._encode_held(slots, result)
        if self.levels > 1 or self.positions or len(slots) < thread_count():
            return done
        scorer = self._model()._scorer()
        model = scorer.model.means, scorer.model.weights, scorer.precision_roots
        most_rows = min(scorer.batch_rows // 4, _MOST_TERMS // scorer.model.means.size)
        for first in range(0, len(slots), size := _HELD_TOGETHER * thread_count()):
            bags = [_small_and_held(slot, most_rows) for slot in slots[first : first + size]]
            if any(rows is not None for rows in bags):
                span = slice(first, first + size)
                done[span] = kernels.fisher_vectors(
                    scorer.packed, scorer.cutoff, bags, *model, bool(self.improved), result[span], thread_count()
                )
        return done


def _small_and_held(slot: Slot, most_rows: int) -> np.ndarray | None:
    if isinstance(slot.item, LazyBag):
        return None
    rows = replace(slot, finite=False).load().descriptors
    return as_float32(rows) if len(rows) <= most_rows else None


def _with_positions(bag: Bag) -> np.ndarray:
    return np.concatenate([bag.descriptors, unit_positions(bag) - 0.5], axis=1, dtype=np.float32)


@dataclass
class _Gradient:
    scorer: Scorer
    rows_of: Callable[[Bag], np.ndarray]
    levels: int
    improved: bool
    weight_terms: bool

    def __call__(self, bag: Bag) -> np.ndarray:
        model, finest = self.scorer.model, 4 ** (self.levels - 1)
        cells = cells_at(bag, self.levels - 1) if self.levels > 1 else None
        total = self.scorer.gather(Rows(self.rows_of(bag)), no_statistics(model, finest), cells)
        counts = all_levels(total.counts.reshape(finest, -1))
        sums = all_levels(total.centred_sums.reshape(finest, *model.means.shape))
        squares = all_levels(total.centred_squares.reshape(finest, *model.means.shape))
        vectors = np.empty((len(counts), 2 * model.means.size + len(model.means) * self.weight_terms), np.float32)
        for cell, vector in enumerate(vectors):
            length = (self.levels * 4 ** level_of(cell)) ** -0.5 if self.improved else 0
            kernels.fisher_vector(
                counts[cell],
                sums[cell],
                squares[cell],
                model.weights,
                self.scorer.precision_roots,
                length,
                vector,
            )
        return vectors.ravel()
