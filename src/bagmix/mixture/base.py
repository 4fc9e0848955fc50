"""What k-means and the Gaussian mixture share: starts, restarts, and access to the kernels."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from bagmix.data.bags import Bag
from bagmix.data.blocks import Rows
from bagmix.data.streams import check_rows
from bagmix.mixture.em import expectation_maximisation
from bagmix.mixture.online import EarlyRows, online_em
from bagmix.mixture.parameters import Parameters, checked_parameters
from bagmix.mixture.scorer import Scorer, scorer_of
from bagmix.mixture.seeding import sample_size, seed, with_variances
from bagmix.runtime.checkpoints import checkpointed
from bagmix.runtime.cluster import is_dask_array
from bagmix.runtime.memory import require_memory
from bagmix.utils import fields
from bagmix.utils.fitting import seeded, undone_on_failure
from bagmix.utils.validation import check_amount, check_count

_BYTES_PER_MEAN = 120  # parameters, statistics, temporaries and packed forms
_ROWS_A_GIVEN_COMPONENT = 16
_SEEDING_ROWS_A_COMPONENT = 32


class MixtureEstimator(BaseEstimator):
    max_iter: int
    n_init: int
    exact: bool
    random_state: Any
    n_features_in_: int
    _weight_seen: float | None
    _early: EarlyRows | None = None
    _not_saved = ("_early",)
    _fields: ClassVar = {
        **fields.INPUT_COLUMNS,
        **fields.CONVERGENCE,
        "weight_seen": fields.number(above=0).at("_weight_seen").optional(),
    }

    def predict(self, X: Any) -> np.ndarray:
        """Each row's nearest centre, or most probable component."""
        return self._per_row(Scorer.best, X)

    @contextmanager
    def _training_rows(self, X: Any, sample_weight: Any, reset: bool = True) -> Iterator[Rows]:
        with undone_on_failure(self):
            yield check_rows(self, X, sample_weight, reset=reset)

    def _fit(self, rows: Rows) -> float:
        """Returns the mean score of a row in the last pass."""
        check_count("max_iter", self.max_iter)
        check_count("n_init", self.n_init)
        check_amount("tol", tol := self._tolerance(rows))
        rng = seeded(self.random_state)
        fits = (
            expectation_maximisation(
                checkpointed(f"start-{attempt}", partial(self._start, rows, rng), rng, fields.record(Parameters)),
                rows,
                name=f"em-{attempt}",
                floor=self._floor() or 0,
                exact=self.exact,
                max_iter=self.max_iter,
                tol=tol,
            )
            for attempt in range(self.n_init if self._given_start()[1] is None else 1)
        )
        best = max(fits, key=lambda fit: fit.score)
        self._adopt(best.model)
        self.n_iter_, self.converged_ = best.n_iter, best.converged
        self._weight_seen, self._early = best.mass, None
        return best.score

    def _fit_batch(self, rows: Rows) -> None:
        fitted = self.__sklearn_is_fitted__()
        seeds = not fitted and self._given_start()[1] is None
        if seeds:
            check_count(*self._size())
            self._early = EarlyRows(_SEEDING_ROWS_A_COMPONENT * self._size()[1])
        if self._early is not None:
            self._early, enough = self._early.after(rows)
            if enough is not None:
                rows, seeds = enough, True
        if fitted and not seeds:
            model = self._scorer().model
        else:
            model = self._start(rows, seeded(self.random_state), afresh=seeds)
            self._weight_seen = rows.mass() if seeds else None
            self.n_iter_, self.converged_ = 0, False
        # Given parameters count as a few rows each, or a small first batch would wipe them out.
        seen = (
            getattr(self, "_weight_seen", None)
            or _ROWS_A_GIVEN_COMPONENT * len(model.means) * rows.mass() / rows.n_rows
        )
        model, self._weight_seen = online_em(model, seen, rows, floor=self._floor() or 0, exact=self.exact)
        self._adopt(model)

    def _batch_rows(self, X: Any, sample_weight: Any) -> AbstractContextManager[Rows]:
        if is_dask_array(X):
            raise ValueError("partial_fit takes a batch that is on this machine; give a Dask array to fit")
        return self._training_rows(
            X.descriptors if isinstance(X, Bag) else X, sample_weight, not self.__sklearn_is_fitted__()
        )

    def _per_row(self, work: Callable[[Scorer, Rows], np.ndarray], X: Any) -> np.ndarray:
        scorer = self._scorer()
        return self._rows(X).per_row(partial(work, scorer))

    def _start(self, rows: Rows, rng: np.random.Generator, afresh: bool = False) -> Parameters:
        name, count = self._size()
        check_count(name, count)
        if count > rows.n_weighted():
            raise ValueError(f"{name}={count} is more than the number of rows, n_samples={rows.n_weighted()}")
        self._require_memory(rows.n_features)
        floor = self._floor()
        weights, means, variances = (
            (None, None, None) if afresh and self.__sklearn_is_fitted__() else self._given_start()
        )
        if means is None:
            if weights is not None or variances is not None:
                raise ValueError("weights_init and variances_init need means_init")
            return seed(rows, count, rng, floor=floor, exact=self.exact)
        if np.shape(means) != (count, rows.n_features):
            raise ValueError(f"the starting means have shape {np.shape(means)}, not ({count}, {rows.n_features})")
        start = checked_parameters(np.full(count, 1 / count) if weights is None else weights, means, variances)
        if floor is not None and variances is None:
            filled = with_variances(start, rows.sample(sample_size(count, rows.n_features), rng), floor, self.exact)
            return Parameters(filled.weights if weights is None else start.weights, start.means, filled.variances)
        return start

    def _require_memory(self, width: int) -> None:
        name, count = self._size()
        check_count(name, count)
        require_memory(_BYTES_PER_MEAN * count * width, f"{name}={count:,} on {width:,} columns")

    def _scorer(self) -> Scorer:
        check_is_fitted(self)
        return scorer_of(self, self._parameters(), self.exact)

    def _rows(self, X: Any, sample_weight: Any = None) -> Rows:
        if isinstance(X, Bag):
            X = X.descriptors
            if not len(X):
                return Rows(np.zeros((0, self.n_features_in_)))
        return check_rows(self, X, sample_weight, reset=False, allow_empty=True)

    def _size(self) -> tuple[str, int]:
        """The name and value of the parameter that counts the components."""
        raise NotImplementedError

    def _floor(self) -> float | None:
        """None for k-means, which has no variances."""
        raise NotImplementedError

    def _tolerance(self, rows: Rows) -> float:
        raise NotImplementedError

    def _given_start(self) -> tuple[Any, Any, Any]:
        """The user's weights, means and variances, each of which may be None."""
        raise NotImplementedError

    def _parameters(self) -> Parameters:
        raise NotImplementedError

    def _adopt(self, model: Parameters) -> None:
        raise NotImplementedError

    def __sklearn_is_fitted__(self) -> bool:
        raise NotImplementedError
