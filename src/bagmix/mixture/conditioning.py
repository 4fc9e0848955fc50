"""Keeping float32 arithmetic accurate, whatever the columns' units. Ordinary rows pass through untouched."""

from dataclasses import replace

import numpy as np

from bagmix.data.blocks import Matrix
from bagmix.mixture.families.base import Mixture
from bagmix.utils.typing import Floats

_SAFE_SCALE = 2.0**40  # float32 holds the square of this and of its inverse, with room for far rows
_SAFE_VALUE = 1e37


class Units:
    """The kernels see (x - origin) / sizes. The sizes are powers of two, so dividing by them rounds nothing."""

    def __init__(self, scales: Floats, origin: Floats) -> None:
        self.origin = origin
        self.sizes = np.exp2(np.round(np.log2(scales)))

    @classmethod
    def if_needed(cls, model: Mixture, scales: Floats) -> "Units | None":
        if scales.min() * _SAFE_SCALE > 1 and scales.max() < _SAFE_SCALE and np.abs(model.means[0]).max() < _SAFE_VALUE:
            return None
        return cls(scales, model.quantiles(model.means).median)

    def applied(self, values: Matrix) -> Floats:
        with np.errstate(over="ignore"):  # the kernels report the row
            return (values - self.origin) / self.sizes

    def undone(self, values: Floats) -> Floats:
        return values * self.sizes + self.origin

    def mixture(self, model: Mixture) -> tuple[Mixture, float, float]:
        """With the factor and the offset that turn its scores back."""
        return replace(model, means=model.means - self.origin).in_units(self.sizes)


class SharedColumns:
    """Columns in which all components agree, such as one that was constant in training.

    They add the same to every component's score. That can be so much that float32 would lose what tells the components
    apart, so it is taken out of the rows, and added back in float64.
    """

    def __init__(self, model: Mixture, is_shared: np.ndarray) -> None:
        variances = model.diagonals()
        self.places, self.means = np.flatnonzero(is_shared), model.means[0, is_shared]
        self.halved_precisions = np.ones(len(self.places)) if variances is None else 0.5 / variances[0, is_shared]

    @classmethod
    def if_any(cls, model: Mixture) -> "SharedColumns | None":
        is_shared = model.means[0] == model.means[-1]
        if len(model.means) == 1 or not is_shared.any():
            return None
        is_shared = (model.means == model.means[0]).all(axis=0)
        variances = model.diagonals()
        if variances is not None and is_shared.any():
            is_shared &= (np.abs(variances - variances[0]) < 1e-9 * variances).all(axis=0)
            if model.is_correlated:
                deviations = np.sqrt(variances)
                correlations = model.own_covariances()[:, is_shared] / deviations[:, None, :]
                is_shared[is_shared] = (np.abs(correlations).sum(axis=2) < (1 + 1e-9) * deviations[:, is_shared]).all(0)
        return cls(model, is_shared) if is_shared.any() else None

    def taken_out(self, values: Floats) -> tuple[Floats, Floats | float]:
        """The rows with these columns at their means, and what that adds to each row's score."""
        offsets = values[:, self.places] - self.means
        if not offsets.any() or not np.isfinite(offsets).all():  # the kernels report a row that is not finite
            return values, 0.0
        levelled = values.astype(np.float64)
        levelled[:, self.places] = self.means
        return levelled, np.vecdot(offsets**2, self.halved_precisions)
