"""Putting a table's columns on one scale, whatever their units, their tails and their markers."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from bagmix.data.markers import admitting_bursts_in, extreme_cells, fenced_against_rare_values
from bagmix.data.spread import ColumnSpread, or_usual
from bagmix.mixture.noise import is_mostly_noise
from bagmix.utils import fields
from bagmix.utils.typing import Floats

_LINEAR_RANGE = 3  # deviations


@dataclass
class ColumnScale:
    origin: Floats
    units: Floats
    fences: Floats | None = None  # each column's lowest and highest

    _fields: ClassVar = {
        "origin": fields.array("features").at("origin"),
        "units": fields.array("features", lowest=1e-300).at("units"),
        "fences": fields.array("ends", "features", lowest=-np.inf, highest=np.inf).at("fences"),
    }

    @classmethod
    def of(cls, rows: Floats) -> Self:
        """A column that is seldom anything but one value keeps its rare values."""
        fenced = admitting_bursts_in(rows, fenced_against_rare_values(rows))
        fences = np.array([fenced.low_fences, fenced.high_fences])
        rows = np.where(extreme_cells(rows, *fences), fenced.medians, rows)
        spread = ColumnSpread.of(rows)
        is_rare = np.count_nonzero(rows != spread.medians, axis=0) < len(rows) / 2
        variances = np.where(is_rare, rows.var(axis=0, dtype=np.float64), spread.variances)
        return cls(spread.medians, np.sqrt(or_usual(variances)), fences)

    def standardised(self, rows: Floats) -> Floats:
        """A marker such as -9999 is read as its column's median. Its row stays, since it may tell the class.

        Other far values grow only by their logarithm. They keep their order, but do not outweigh all the other columns.
        """
        scaled = np.subtract(rows, self.origin)
        scaled /= self.units
        if self.fences is not None and (is_marker := extreme_cells(rows, *self.fences)).any():
            # One marker can be most of a bag of two rows, so only the further ones in its column show a shift.
            is_shifted = is_mostly_noise(is_marker.sum(axis=0).max() - 1, len(rows) - 1)
            scaled[is_marker & (not is_shifted)] = 0
        is_far = np.abs(scaled) > _LINEAR_RANGE
        far = scaled[is_far]
        scaled[is_far] = np.copysign(_LINEAR_RANGE + np.log1p(np.abs(far) - _LINEAR_RANGE), far)
        return scaled.astype(np.float32, order="C")

    def _check_fields(self) -> None:
        fields.require(len(np.asarray(self.fences)) == 2, "the field fences must have two rows")


def extremes_of(rows: Floats) -> Floats:
    return np.concatenate([rows.min(axis=0), rows.max(axis=0)])


def evenly_spaced_rows(rows: Floats, most: int) -> Floats:
    """The same ones, whatever the order of the bag's rows."""
    if len(rows) <= most:
        return rows
    order = np.argsort(rows.sum(axis=1), kind="stable")
    return rows[order[np.linspace(0, len(rows) - 1, most).astype(int)]]
