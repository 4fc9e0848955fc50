"""One class's statistics in each cell of a pyramid, from which all its adapted models follow."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from bagmix.mixture.families.base import Mixture
from bagmix.mixture.families.statistics import MixtureStatistics, second_moments
from bagmix.utils import fields
from bagmix.utils.typing import Floats, Integers


@dataclass(frozen=True, eq=False)
class CellStatistics:
    """Only the components that a cell uses are kept. Float32 is enough for sums about the background's means,
    but not for products, whose rounding would swamp a covariance's thin directions.
    """

    keys: Integers  # cell * n_components + component, rising
    counts: Floats
    centred_sums: Floats
    centred_squares: Floats
    _fields: ClassVar = {
        "keys": fields.array("keys", lowest=0, kinds="i", empty=True).at("keys"),
        "counts": fields.array("keys", lowest=0, kinds="f", empty=True).at("counts"),
        "centred_sums": fields.array("keys", "features", kinds="f", empty=True).at("centred_sums"),
        "centred_squares": second_moments("keys", empty=True).at("centred_squares"),
    }

    @classmethod
    def of(cls, dense: MixtureStatistics) -> "CellStatistics":
        keys = np.flatnonzero(dense.counts)
        sums, squares = dense.centred_sums[keys], dense.centred_squares[keys]
        if squares.ndim == 2 and _fits_float32(squares.max(axis=0, initial=0)):
            sums, squares = sums.astype(np.float32), squares.astype(np.float32)
        return cls(keys, dense.counts[keys], sums, squares)

    def add_to(self, dense: MixtureStatistics, first_cell: int = 0) -> MixtureStatistics:
        """Adds as many cells as `dense` has room for."""
        first_key = first_cell * len(dense._model.means)
        span = slice(*np.searchsorted(self.keys, [first_key, first_key + len(dense.counts)]))
        places = self.keys[span] - first_key
        dense.counts[places] += self.counts[span]
        dense.centred_sums[places] += self.centred_sums[span]
        dense.centred_squares[places] += self.centred_squares[span]
        return dense

    def without(self, part: "CellStatistics") -> "CellStatistics":
        """`part` comes from some of the same rows. A component left with only rounding error is dropped."""
        # A row's faintest components can vary with the rows beside it, so `part` may have a key that is not here.
        _, places, shared = np.intersect1d(self.keys, part.keys, assume_unique=True, return_indices=True)
        counts, sums, squares = self.counts.copy(), self.centred_sums.copy(), self.centred_squares.copy()
        counts[places] -= part.counts[shared]
        sums[places] -= part.centred_sums[shared]
        squares[places] -= part.centred_squares[shared]
        left = counts > 1e-4 * self.counts
        squares = np.maximum(squares[left], 0) if squares.ndim == 2 else squares[left]
        return CellStatistics(self.keys[left], counts[left], sums[left], squares)

    def over(self, cells: list[int], background: Mixture) -> MixtureStatistics:
        total = background.zero_statistics()
        for cell in cells:
            self.add_to(total, cell)
        return total

    def _check_fields(self) -> None:
        fields.require((np.diff(self.keys) > 0).all(), "the keys must rise")


def _fits_float32(sizes: Floats) -> bool:
    return bool(((sizes == 0) | ((sizes > 1e-30) & (sizes < 1e38))).all())
