"""A Gaussian mixture that chooses its own family and number of components."""

from collections.abc import Iterator, Sequence
from functools import wraps
from itertools import islice
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from bagmix.data.inputs import as_rows, names_in
from bagmix.data.source import Source
from bagmix.mixture import tuning
from bagmix.mixture.families import CODES, FAMILIES
from bagmix.mixture.fit.gappy_seeding import GappySample, has_gaps
from bagmix.mixture.gaussian import GaussianMixture
from bagmix.mixture.search import Entry, Search
from bagmix.runtime.progress import shown_if
from bagmix.utils import fields
from bagmix.utils.fitting import draw_seed, seeded, undone_on_failure
from bagmix.utils.typing import RowsLike, Seed
from bagmix.utils.validation import Rule, check_parameters, choice, whole_number

if TYPE_CHECKING:
    import pandas as pd

_USUAL_SIZES = range(1, 10)
_FURTHER_SIZES = (10, 11, 12), (14, 16, 18), (20, 23, 26), (30, 35, 40), (45, 50)
_FURTHER_FAMILIES = 4
_MOST_PASSES = 1000
_MOST_COMPONENTS = 1000
_SIZE = whole_number(1, _MOST_COMPONENTS)
_COLUMNS = "covariance_type", "n_components", "log_likelihood", "n_parameters", "bic", "icl", "status"


def _listed(value: Any) -> list[Any]:
    return [value] if np.isscalar(value) else list(islice(value, _MOST_COMPONENTS + 1))


def _sizes(given: Any) -> list[Any]:
    return _listed(_USUAL_SIZES if given is None else given)


def _are_sizes(given: Any) -> bool:
    return not isinstance(given, Iterator) and bool(_sizes(given)) and all(map(_SIZE.allows, _sizes(given)))


def _is_table(columns: Any) -> bool:
    return tuple(columns) == _COLUMNS and len({np.shape(each) for each in columns.values()}) == 1


def _of_best(name: str) -> Any:
    """An attribute or a method of the chosen mixture."""
    documented = getattr(GaussianMixture, name, None)
    if not callable(documented):
        return property(lambda self: getattr(self._best(), name), doc="That of `best_estimator_`.")

    def method(self: "AutoGaussianMixture", *arguments: Any, **keywords: Any) -> Any:
        return getattr(self._best(), name)(*arguments, **keywords)

    return wraps(documented)(method)


class AutoGaussianMixture(DensityMixin, BaseEstimator):
    """The best of many Gaussian mixtures, over mclust's fourteen families and the number of components.

    The search is on up to 20,000 of the rows, and the mixture that it chooses is then fitted to them all.

    Parameters
    ----------
    n_components : int or sequence of int, default=None
        The numbers to try. None tries 1 to 9, and the leading families go on, up to 50, while the largest numbers win.
    covariance_types : "all", str or sequence of str, default="all"
        The families to try, by the names that `GaussianMixture` takes.
    criterion : {"bic", "icl"}, default="bic"
        The Bayesian information criterion, or the integrated completed likelihood, which prefers distinct clusters.
    allow_missing : bool, default=False
        Take NaN for a missing value.
    random_state : int, Generator or RandomState, default=None
        Seeds every random choice. Give an int for the same result each time.
    verbose : bool, default=False
        Show a progress bar on standard error.

    Attributes
    ----------
    best_estimator_ : GaussianMixture
        The chosen mixture. This estimator has its methods, weights, means, covariances and variances.
    n_components_ : int
        Its number of components.
    covariance_type_ : str
        Its family, by mclust's name.
    results_ : pandas.DataFrame
        A row for each model, with its `covariance_type`, `n_components`, `log_likelihood`, `n_parameters`, `bic` and
        `icl` on the rows of the search. Lower criteria are better. `status` is "fitted", or says why it was left out.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The columns' names. It is there only after a fit to a data frame.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(300, 2)) + np.repeat([[0, 0], [8, 0], [0, 8]], 100, axis=0)
    >>> mixture = bagmix.AutoGaussianMixture(random_state=0).fit(X)
    >>> mixture.n_components_, mixture.covariance_type_
    (3, 'EII')
    """

    best_estimator_: GaussianMixture
    _parameters: ClassVar = {
        "n_components": Rule(f"{_SIZE.wanted}, a sequence of them, or None", _are_sizes),
        "covariance_types": Rule(
            f'"all", or some of {", ".join(FAMILIES)}',
            lambda names: _listed(names) and set(_listed(names)) <= {"all", *FAMILIES},
        ),
        "criterion": choice("bic", "icl"),
    }
    _fields: ClassVar = {
        **fields.INPUT_COLUMNS,
        "best_estimator": fields.estimator(GaussianMixture, columns="features"),
        "results": fields.satisfying(_is_table, "the columns of the results").at("_results"),
    }

    def __init__(
        self,
        n_components: int | Sequence[int] | None = None,
        covariance_types: str | Sequence[str] = "all",
        criterion: str = "bic",
        *,
        allow_missing: bool = False,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.covariance_types = covariance_types
        self.criterion = criterion
        self.allow_missing = allow_missing
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: RowsLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Searches the models, and fits the best.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The rows. Bags, a memory map, a re-readable sequence of blocks or a Dask array will also do.
        y : None, default=None
            Ignored.
        sample_weight : array-like of shape (n_rows,), default=None
            How much each row counts. The criteria scale the weights to a mean of 1.

        Returns
        -------
        self
            The fitted estimator.
        """
        check_parameters(self)
        with undone_on_failure(self), shown_if(bool(self.verbose)):
            rng = seeded(self.random_state)
            search = self._searched(as_rows(self, X, sample_weight, reset=True), rng)
            self.best_estimator_ = self._mixture_from(search.ranked()[0], rng).fit(X, sample_weight=sample_weight)
            entries = sorted(search.entries.values(), key=lambda each: (CODES.index(each.code), each.count))
            rows = [(e.code, e.count, e.log_likelihood, e.n_parameters, e.bic, e.icl, e.status) for e in entries]
            self._results = dict(zip(_COLUMNS, map(np.array, zip(*rows, strict=True)), strict=True))
        return self

    @wraps(GaussianMixture.fit_predict)
    def fit_predict(self, X: RowsLike, y: object = None, sample_weight: ArrayLike | None = None) -> Any:
        return self.fit(X, sample_weight=sample_weight).predict(X)

    predict, predict_proba, impute = _of_best("predict"), _of_best("predict_proba"), _of_best("impute")
    score_samples, score, sample = _of_best("score_samples"), _of_best("score"), _of_best("sample")
    bic, aic = _of_best("bic"), _of_best("aic")
    weights_, means_ = _of_best("weights_"), _of_best("means_")
    covariances_, variances_ = _of_best("covariances_"), _of_best("variances_")

    @property
    def n_components_(self) -> int:
        """That of the chosen mixture."""
        return len(self._best().weights_)

    @property
    def covariance_type_(self) -> str:
        """That of the chosen mixture."""
        return self._best()._fitted_family.code

    @property
    def results_(self) -> "pd.DataFrame":
        """A row for each model."""
        import pandas as pd

        check_is_fitted(self)
        return pd.DataFrame(self._results)

    def _best(self) -> GaussianMixture:
        check_is_fitted(self)
        return self.best_estimator_

    def _searched(self, rows: Source, rng: np.random.Generator) -> Search:
        sizes, names = sorted(set(map(int, _sizes(self.n_components)))), _listed(self.covariance_types)
        codes = [code for code in CODES if "all" in names or FAMILIES[code] in map(FAMILIES.get, names)]
        if sizes[0] > rows.n_weighted():
            raise ValueError(f"n_components={sizes[0]} is more than the number of rows, n_samples={rows.n_weighted()}")
        if has_gaps(rows, names_in(self)) and not self.allow_missing:
            raise ValueError("the rows hold NaN. If that stands for a missing value, give `allow_missing=True`")
        size = int(np.clip(tuning.SEARCHED_VALUES // rows.n_columns, *tuning.SEARCHED_ROWS))
        size, is_narrow = max(size, 10 * sizes[-1]), rows.n_columns**2 <= 4 * min(size, len(rows))
        floor = GaussianMixture().variance_floor
        sample = GappySample.drawn(rows, FAMILIES["full" if is_narrow else "diag"], size, floor, rng)
        search = Search(sample, sample.guard(FAMILIES["diag"], floor), self.criterion, rng)
        search.add(codes, sizes)
        if not search.ranked():
            raise ValueError(
                f"{search.n_rows:,} rows of {rows.n_columns:,} columns support none of these models; try fewer "
                '`components`, or `covariance_types="all"`'
            )
        if self.n_components is None:
            _go_further(search, codes)
        search.refine_leaders()
        return search

    def _mixture_from(self, entry: Entry, rng: np.random.Generator) -> GaussianMixture:
        weights, means, covariances = entry.parameters
        family, order = FAMILIES[entry.code], np.argsort(-weights, kind="stable")
        held = covariances[0] if entry.code == "EEE" else covariances[order]
        return GaussianMixture(
            entry.count,
            _MOST_PASSES,
            covariance_type=entry.code,
            allow_missing=self.allow_missing,
            weights_init=weights[order],
            means_init=means[order],
            variances_init=family(weights, means, held).shown,
            random_state=draw_seed(rng),
        )

    def __sklearn_is_fitted__(self) -> bool:
        return "best_estimator_" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = bool(self.allow_missing)
        return tags


def _go_further(search: Search, codes: list[str]) -> None:
    """While the largest sizes win, the leading families try larger ones. The others then try the best size."""
    large = _USUAL_SIZES[-1]
    for sizes in _FURTHER_SIZES:
        if search.ranked()[0].count < large:
            break
        search.add(list(dict.fromkeys(each.code for each in search.ranked()))[:_FURTHER_FAMILIES], sizes)
        large = sizes[-2]
    search.add(codes, [search.ranked()[0].count])
