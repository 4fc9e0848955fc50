"""Sufficient statistics of rows under a mixture."""

from typing import TYPE_CHECKING, ClassVar

import numpy as np

from bagmix.utils import fields
from bagmix.utils.typing import Floats

if TYPE_CHECKING:
    from bagmix.mixture.family import Mixture


def _stored_mixture(value: object, sizes: fields.Sizes) -> object:
    from bagmix.mixture.diagonal import DiagonalGaussians  # which imports this module

    return fields.record(DiagonalGaussians).load(value, sizes)


class MixtureStatistics:
    """What `GaussianMixture.statistics` gives. Statistics gathered under the same mixture add with `+` or `sum`.

    It is not made directly. Below, r is a row's responsibility times its weight, and every array is float64.

    Attributes
    ----------
    counts : ndarray of shape (n_components,)
        The sum of r.
    sums : ndarray of shape (n_components, n_features)
        The sum of r x.
    squares : ndarray of shape (n_components, n_features)
        The sum of r x^2.
    centred_sums : ndarray of shape (n_components, n_features)
        The sum of r (x - mean). Statistics are kept about each component's mean, since that loses no precision.
    centred_squares : ndarray of shape (n_components, n_features)
        The sum of r (x - mean)^2.
    log_likelihood : float
        The total over the rows.

    Examples
    --------
    >>> mixture = bagmix.GaussianMixture.from_parameters([0.5, 0.5], [[0], [10]], [[1], [1]])
    >>> total = mixture.statistics([[1.0], [9.0]]) + mixture.statistics([[11.0]])
    >>> total.counts.round(2).tolist()
    [1.0, 2.0]
    """

    _fields: ClassVar = {
        "mixture": fields.Field(_stored_mixture, fields.dump).at("_model"),
        "counts": fields.array("components", lowest=0, kinds="f").at("counts"),
        "centred_sums": fields.array("components", "features", kinds="f").at("centred_sums"),
        "centred_squares": fields.array("components", "features", kinds="f").at("centred_squares"),
        "log_likelihood": fields.number().at("log_likelihood"),
    }

    def __init__(
        self,
        model: "Mixture",
        counts: Floats,
        centred_sums: Floats,
        centred_squares: Floats,
        log_likelihood: float = 0.0,
    ) -> None:
        self._model = model
        self.counts = counts
        self.centred_sums = centred_sums
        self.centred_squares = centred_squares
        self.log_likelihood = log_likelihood

    @property
    def sums(self) -> Floats:
        """The sum of r x."""
        return self.centred_sums + self.counts[:, None] * self._model.means

    @property
    def squares(self) -> Floats:
        """The sum of r x^2."""
        return self.centred_squares + self._model.means * (self.centred_sums + self.sums)

    def __add__(self, other: object) -> "MixtureStatistics":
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

    def __radd__(self, other: object) -> "MixtureStatistics":
        return self if isinstance(other, int) and other == 0 else NotImplemented

    def __repr__(self) -> str:
        components, features = self.centred_sums.shape
        return f"<MixtureStatistics of {self.counts.sum():g} rows, {components} components, {features} features>"

    def _check_fields(self) -> None:
        fields.require(self.centred_sums.shape == self._model.means.shape, "the sums and the mixture differ in shape")

    def _moments(self, prior_counts: Floats | float) -> tuple[Floats, Floats, Floats]:
        """With p = `prior_counts` more rows at each old mean: S1 / (n + p), S2 / (n + p) less its square, p / (n + p).

        These are how far each mean moves, the variance about the new mean, and the prior's part of the whole.
        """
        if not np.isfinite(self.centred_squares.sum()):
            raise ValueError("some rows lie so far from the rest that their squares overflow float32; rescale them")
        prior = prior_counts + np.where(self.counts > 0, 0, 1e-200)  # a component with no rows stays as it is
        inverse = 1 / (self.counts + prior)
        shifts = self.centred_sums * inverse[:, None]
        variances = self.centred_squares * inverse[:, None]
        variances -= shifts * shifts
        return shifts, variances, prior * inverse
