"""The parameters of a mixture, apart from any estimator."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from bagmix.utils import fields


@dataclass(eq=False)
class Parameters:
    """Float64 weights, means and variances. K-means is the mixture with no variances, and its weights go unused."""

    weights: np.ndarray
    means: np.ndarray
    variances: np.ndarray | None
    _fields: ClassVar = {
        "weights": fields.probabilities("components").at("weights"),
        "means": fields.floats("components", "features").at("means"),
        "variances": fields.array("components", "features", lowest=1e-75, highest=1e75).at("variances").optional(),
    }

    def same_as(self, other: "Parameters") -> bool:
        return self is other or all(
            mine is getattr(other, name) or np.array_equal(mine, getattr(other, name))
            for name, mine in vars(self).items()
        )

    def column_moments(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each column's mean, and its variance between components and within them."""
        centre = np.einsum("k,kd->d", self.weights, self.means)
        offsets = self.means - centre
        between = np.einsum("k,kd,kd->d", self.weights, offsets, offsets)
        within = (
            np.zeros_like(between) if self.variances is None else np.einsum("k,kd->d", self.weights, self.variances)
        )
        return centre, between, within


def checked_parameters(weights: Any, means: Any, variances: Any) -> Parameters:
    """Copies of arrays that come from the user, who may also have edited a fitted model's."""
    weights, means = np.array(weights, np.float64), np.array(means, np.float64, order="C")
    variances = None if variances is None else np.array(variances, np.float64, order="C")
    if means.ndim != 2 or not means.size:
        raise ValueError(f"the means must have the shape (n_components, n_features), not {means.shape}")
    if not (np.abs(means) <= np.finfo(np.float32).max).all():
        raise ValueError("the means hold NaN, infinity or a value too large for float32")
    if weights.shape != means.shape[:1]:
        raise ValueError(f"the weights have shape {weights.shape}, but there are {len(means)} means")
    if not (weights >= 0).all() or not abs(weights.sum() - 1) < 1e-3:
        raise ValueError(
            f"the weights must be at least 0 and sum to 1, but they sum to {weights.sum():g} from {weights.min():g}"
        )
    if variances is not None:
        if variances.shape != means.shape:
            raise ValueError(f"the variances have shape {variances.shape}, but the means {means.shape}")
        if not ((variances > 1e-75) & (variances < 1e75)).all():
            raise ValueError("the variances must be positive and finite, with square roots that float32 can hold")
    return Parameters(weights, means, variances)
