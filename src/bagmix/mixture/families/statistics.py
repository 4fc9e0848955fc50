"""Sufficient statistics of rows under a mixture."""

from typing import TYPE_CHECKING, ClassVar

import numpy as np

from bagmix.mixture.families.moments import Moments, by_component, products
from bagmix.mixture.families.registry import family_named
from bagmix.utils import fields
from bagmix.utils.typing import Floats

if TYPE_CHECKING:
    from bagmix.mixture.families.base import Mixture


def _stored_mixture(value: dict[str, object], sizes: fields.Sizes) -> object:
    family = family_named(str(value.get("covariance_type", "diag")))
    return fields.record(family).load({name: value[name] for name in value.keys() - {"covariance_type"}}, sizes)


def second_moments(axis: str, *, empty: bool = False) -> fields.Field:
    """The field of squares, or of products."""
    shapes = (axis, "features"), (axis, "features", "features")
    return fields.either(*(fields.array(*axes, kinds="f", empty=empty) for axes in shapes))


class MixtureStatistics:
    """What `GaussianMixture.statistics` gives. Statistics gathered under the same mixture add with `+` or `sum`.

    It is not made directly. Below, r is a row's responsibility times its weight, and every array is float64.

    Attributes
    ----------
    counts : ndarray of shape (n_components,)
        The sum of r.
    sums : ndarray of shape (n_components, n_features)
        The sum of r x.
    squares : ndarray of shape (n_components, n_features) or (n_components, n_features, n_features)
        The sum of r x^2 or, under full or tied covariances, of the outer product r x x'.
    centred_sums : ndarray of shape (n_components, n_features)
        The sum of r (x - mean). Statistics are kept about each component's mean, since that loses no precision.
    centred_squares : ndarray of the shape of `squares`
        The same for x - mean.
    log_likelihood : float
        The total over the rows.

    Examples
    --------
    >>> mixture = bagmix.GaussianMixture.from_parameters([0.5, 0.5], [[0], [10]], [[1], [1]])
    >>> total = mixture.statistics([[1.0], [9.0]]) + mixture.statistics([[11.0]])
    >>> total.counts.round(2).tolist()
    [1.0, 2.0]
    """

    _noise_weight = 0.0  # of the rows that a fit left out, as noise
    _not_saved = ("_noise_weight",)
    _fields: ClassVar = {
        "mixture": fields.Field(
            _stored_mixture, lambda model: fields.dump(model) | {"covariance_type": model.covariance_type}
        ).at("_model"),
        "counts": fields.array("components", lowest=0, kinds="f").at("counts"),
        "centred_sums": fields.array("components", "features", kinds="f").at("centred_sums"),
        "centred_squares": second_moments("components").at("centred_squares"),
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
        means, centred = self._model.means, self.centred_squares
        return centred + products(means, self.sums, centred) + products(self.centred_sums, means, centred)

    def __add__(self, other: object) -> "MixtureStatistics":
        if not isinstance(other, MixtureStatistics):
            return NotImplemented
        if not self._model.same_as(other._model):
            raise ValueError("these statistics were gathered under different models, so they cannot be added")
        total = MixtureStatistics(
            self._model,
            self.counts + other.counts,
            self.centred_sums + other.centred_sums,
            self.centred_squares + other.centred_squares,
            self.log_likelihood + other.log_likelihood,
        )
        total._noise_weight = self._noise_weight + other._noise_weight
        return total

    def __radd__(self, other: object) -> "MixtureStatistics":
        return self if isinstance(other, int) and other == 0 else NotImplemented

    def __repr__(self) -> str:
        components, features = self.centred_sums.shape
        return f"<MixtureStatistics of {self.counts.sum():g} rows, {components} components, {features} features>"

    def _check_fields(self) -> None:
        shapes = self.centred_sums.shape, self.centred_squares.shape[1:]
        expected = self._model.means.shape, self._model.moments_shape
        fields.require(shapes == expected, "the sums and the mixture differ in shape")

    def _check_finite(self) -> None:
        if not np.isfinite(self.centred_squares.sum()):
            raise ValueError("some rows lie so far from the rest that their squares overflow float32; rescale them")

    def _moments(self, prior_counts: Floats | float = 0.0) -> tuple[Moments, Floats]:
        """The moments, with `prior_counts` more rows exactly at each old mean; and those rows' share of the whole."""
        self._check_finite()
        prior = prior_counts + 1e-200 * (self.counts == 0)  # a component with no rows stays as it is
        inverse = 1 / (self.counts + prior)
        shifts = self.centred_sums * inverse[:, None]
        covariances = self.centred_squares * by_component(inverse, self.centred_squares)
        covariances -= products(shifts, shifts, covariances)
        return Moments(self.counts + prior_counts, self._model.means + shifts, covariances), prior * inverse
