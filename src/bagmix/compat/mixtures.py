"""scikit-learn's two Gaussian mixtures."""

import warnings
from functools import partial
from typing import Any, ClassVar

import numpy as np
from sklearn import mixture
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from bagmix.compat.base import checked_by_sklearn, on_kernels, original_of, result_type
from bagmix.compat.density import Density
from bagmix.compat.mixture_fits import BayesianFit, LikelihoodFit
from bagmix.data.inputs import as_rows
from bagmix.data.source import Source
from bagmix.mixture.fit.variational import Posterior
from bagmix.runtime.derived import derived
from bagmix.runtime.progress import shown_if
from bagmix.runtime.watched import Snapshot, Watched
from bagmix.utils.fitting import undone_on_failure
from bagmix.utils.typing import Floats, Integers, RowsLike

_UNCONVERGED = (
    "Best performing initialization did not converge. Try different init parameters, or increase max_iter, tol, or "
    "check for degenerate data."
)
_BRIEF_FIT = {
    "max_iter": 2,
    "tol": 1e300,
    "n_init": 1,
    "init_params": "random",
    "reg_covar": 1.0,
    "verbose": 0,
    "random_state": 0,
}


class _OnKernels:
    _fit_type: ClassVar[type[LikelihoodFit | BayesianFit]]
    _weight_attributes: ClassVar[tuple[str, ...]]
    weights_, means_, precisions_cholesky_ = Watched(), Watched(), Watched()

    @on_kernels
    def fit(self: Any, X: RowsLike, y: object = None) -> Any:
        """Fits from each of `n_init` starts, and keeps the fit of highest lower bound."""
        checked_by_sklearn(self)
        with undone_on_failure(self), shown_if(self.verbose):
            rows = as_rows(self, X, reset=True)
            self._check_on_few_rows(rows)
            is_warm = self.warm_start and hasattr(self, "converged_")
            fit = self._fit_type(self, self._density().mixture if is_warm else None)
            fit.run(rows)
            self.__dict__.update((name, value) for name, value in vars(fit).items() if name.endswith("_"))
            self.covariances_ = fit.covariances_
            for name in "weights_", "means_", "covariances_", "precisions_", "precisions_cholesky_":
                setattr(self, name, getattr(self, name).astype(self._fitted_type(X), copy=False))
        if self.max_iter and not self.converged_:
            warnings.warn(_UNCONVERGED, ConvergenceWarning, stacklevel=3)
        return self

    @on_kernels
    def fit_predict(self, X: RowsLike, y: object = None) -> Integers:
        """`fit`, then `predict` on the same rows."""
        return _OnKernels.predict(_OnKernels.fit(self, X), X)  # a subclass's own `fit` may call this

    @on_kernels
    def predict(self, X: RowsLike) -> Integers:
        """Each row's most probable component."""
        return self._per_row(Density.best, X)

    @on_kernels
    def predict_proba(self, X: RowsLike) -> Floats:
        """Each component's responsibility for each row."""
        return self._per_row(Density.responsibilities, X)

    @on_kernels
    def score_samples(self, X: RowsLike) -> Floats:
        """Each row's log-likelihood."""
        return self._per_row(Density.log_likelihoods, X)

    def _per_row(self: Any, work: Any, X: RowsLike) -> Any:
        density, rows = self._density(), as_rows(self, X, reset=False)
        return rows.map(partial(work, density, result_type(X), result_type(X, vars(self)["means_"])))

    def _density(self: Any) -> Density:
        """It is kept until an attribute is set or edited."""
        names = "means_", "precisions_cholesky_", "covariance_type", *self._weight_attributes
        if not vars(self).keys() >= set(names):
            check_is_fitted(self, names)

        def fresh() -> tuple[Density, Snapshot]:
            parts = self._log_weights(), self.means_, self.precisions_cholesky_
            return Density(self.covariance_type, *(np.array(each, np.float64) for each in parts)), Snapshot(self, names)

        return derived(self, fresh, lambda kept: kept[1].is_current(self))[0]

    def _check_on_few_rows(self: Any, rows: Source) -> None:
        """scikit-learn checks the number of rows, the given start and the priors only once it has some rows."""
        original, count = original_of(self.__class__), max(self.n_components, 2)
        parameters = {name: getattr(self, name) for name in original().get_params()}
        is_given = any(
            name.endswith(("_init", "_prior")) and name != "n_init" and value is not None
            for name, value in parameters.items()
        )
        if is_given or len(rows) < count:
            few = np.random.default_rng(0).normal(size=(min(len(rows), count), rows.n_columns))
            original(**parameters | _BRIEF_FIT).fit(few)


class GaussianMixture(_OnKernels, mixture.GaussianMixture):
    """`sklearn.mixture.GaussianMixture`, on bagmix's kernels.

    Examples
    --------
    >>> from bagmix.compat import GaussianMixture
    >>> X = np.random.default_rng(0).normal(size=(200, 2)) + 9 * (np.arange(200) % 2)[:, None]
    >>> GaussianMixture(2, reg_covar=1e-4, random_state=0).fit(X).covariances_.shape
    (2, 2, 2)
    """

    _fit_type, _weight_attributes = LikelihoodFit, ("weights_",)
    _fitted_type = staticmethod(result_type)

    def _log_weights(self) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(np.asarray(self.weights_, np.float64))


class BayesianGaussianMixture(_OnKernels, mixture.BayesianGaussianMixture):
    """`sklearn.mixture.BayesianGaussianMixture`, on bagmix's kernels.

    Examples
    --------
    >>> from bagmix.compat import BayesianGaussianMixture
    >>> X = np.random.default_rng(0).normal(size=(400, 1)) + 30 * (np.arange(400) % 2)[:, None]
    >>> int((BayesianGaussianMixture(n_components=5, random_state=0).fit(X).weights_ > 0.05).sum())
    2
    """

    _fit_type, _weight_attributes = BayesianFit, ("weight_concentration_", "mean_precision_", "degrees_of_freedom_")
    _fitted_type = staticmethod(lambda X: np.float64)

    def _log_weights(self) -> Floats:
        """With all else that the posterior adds to a Gaussian's log-density."""
        parts = (np.asarray(getattr(self, name), np.float64) for name in self._weight_attributes)
        concentration, precision, freedom = parts
        each_freedom = freedom + np.zeros(len(precision))  # a tied covariance has one for all
        return Posterior(concentration, precision, each_freedom, np.shape(self.means_)[1]).log_factors()
