"""Sufficient statistics of rows under a mixture."""

from typing import Any, ClassVar

import numpy as np

from bagmix.mixture.parameters import Parameters
from bagmix.utils import fields


class MixtureStatistics:
    """What `GaussianMixture.statistics` gives. Statistics gathered under the same mixture add with `+` or `sum`.

    With r a row's responsibility times its weight, all in float64:

    Attributes
    ----------
    counts : array of shape (n_components,)
        The sum of r.
    sums, squares : arrays of shape (n_components, n_features)
        The sums of r x and of r x^2.
    centred_sums, centred_squares : arrays of shape (n_components, n_features)
        The same about each component's mean, which is how they are kept, since that does not cancel.
    log_likelihood : float
        The total over the rows.
    """

    _fields: ClassVar = {
        "mixture": fields.record(Parameters).at("_model"),
        "counts": fields.array("components", lowest=0, kinds="f").at("counts"),
        "centred_sums": fields.array("components", "features", kinds="f").at("centred_sums"),
        "centred_squares": fields.array("components", "features", kinds="f").at("centred_squares"),
        "log_likelihood": fields.number().at("log_likelihood"),
    }

    def __init__(
        self,
        model: Parameters,
        counts: np.ndarray,
        centred_sums: np.ndarray,
        centred_squares: np.ndarray,
        log_likelihood: float = 0.0,
    ) -> None:
        self._model = model
        self.counts = counts
        self.centred_sums = centred_sums
        self.centred_squares = centred_squares
        self.log_likelihood = log_likelihood

    @property
    def sums(self) -> np.ndarray:
        """The sum of r x."""
        return self.centred_sums + self.counts[:, None] * self._model.means

    @property
    def squares(self) -> np.ndarray:
        """The sum of r x^2."""
        return self.centred_squares + self._model.means * (self.centred_sums + self.sums)

    def __add__(self, other: Any) -> "MixtureStatistics":
        if not isinstance(other, MixtureStatistics):
            return NotImplemented
        if not self._model.same_as(other._model):
            raise ValueError("these statistics were gathered under different models, so they cannot be added")
        return MixtureStatistics(
            self._model,
            self.counts + other.counts,
            self.centred_sums + other.centred_sums,
            self.centred_squares + other.centred_squares,
            self.log_likelihood + other.log_likelihood,
        )

    def __radd__(self, other: Any) -> "MixtureStatistics":
        return self if isinstance(other, int) and other == 0 else NotImplemented

    def __repr__(self) -> str:
        components, features = self.centred_sums.shape
        return f"<MixtureStatistics of {self.counts.sum():g} rows, {components} components, {features} features>"

    def _check_fields(self) -> None:
        fields.require(self.centred_sums.shape == self._model.means.shape, "the sums and the mixture differ in shape")


def no_statistics(model: Parameters, groups: int = 1) -> MixtureStatistics:
    """Zeros. With several groups, such as a pyramid's cells, each has its own run of components."""
    count, width = model.means.shape
    shape = (groups * count, width)
    return MixtureStatistics(model, np.zeros(shape[0]), np.zeros(shape), np.zeros(shape))
