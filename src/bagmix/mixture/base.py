"""What k-means and the Gaussian mixture share. Each holds a mixture of its own family, and says how to start one."""

import math
from abc import ABCMeta, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from typing import ClassVar, Generic

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from bagmix.data.blocks import Block, Matrix
from bagmix.data.inputs import as_rows
from bagmix.data.source import Source
from bagmix.mixture.em import MixtureFit, Update, expectation_maximisation, first_pass
from bagmix.mixture.kernels import Family, Scorer
from bagmix.mixture.online import EarlyRows, online_em
from bagmix.mixture.seeding import Seeding
from bagmix.runtime.checkpoints import checkpoint_scope, checkpointed
from bagmix.runtime.memory import require_memory
from bagmix.runtime.progress import shown_if
from bagmix.utils import fields
from bagmix.utils.fitting import seeded, undone_on_failure
from bagmix.utils.typing import Integers, RowsLike, Seed
from bagmix.utils.validation import check_amount, check_count

_BYTES_PER_MEAN = 120  # parameters, statistics, temporaries and packed forms
_LITTLE_TO_COME = 5e-3  # in nats a row, after a start that seeding has nearly settled
_ROWS_A_GIVEN_COMPONENT = 16
_SEEDING_ROWS_A_COMPONENT = 32


class MixtureEstimator(BaseEstimator, Generic[Family], metaclass=ABCMeta):
    max_iter: int
    n_init: int | str
    exact: bool
    random_state: Seed
    verbose: int
    n_features_in_: int
    _size_parameter: ClassVar[str]  # the name of the parameter that counts the components
    _fewest_passes: ClassVar = 1
    _weight_seen: float | None = None  # of all the rows so far, for `partial_fit`
    _early: EarlyRows | None = None
    _not_saved = ("_early",)
    _fields: ClassVar = {
        **fields.INPUT_COLUMNS,
        **fields.CONVERGENCE,
        "weight_seen": fields.number(above=0).at("_weight_seen").optional(),
    }

    @property
    @abstractmethod
    def _family(self) -> type[Family]:
        """That of the next fit."""

    @abstractmethod
    def _seed(self, seeding: Seeding, attempt: int) -> Family:
        """A start for EM, found from the rows alone."""

    @abstractmethod
    def _given_start(self, rows: Source, rng: np.random.Generator) -> Family | None:
        """The start that the user gave, if any."""

    @abstractmethod
    def _scorer(self) -> Scorer[Family]:
        """Of the mixture in the fitted attributes."""

    @abstractmethod
    def _set_mixture(self, model: Family) -> None:
        """Sets the fitted attributes."""

    def predict(self, X: RowsLike) -> Integers:
        """Each row's nearest centre, or most probable component.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The rows. Bags, a memory map, a re-readable sequence of blocks or a Dask array will also do.

        Returns
        -------
        ndarray of shape (n_rows,)
            The number of each row's component or centre.
        """
        return self._per_row(Scorer.best, X)

    @property
    def _n_components(self) -> int:
        check_count(self._size_parameter, count := getattr(self, self._size_parameter))
        return count

    def _plan(self, n_features: int, n_classes: int = 0) -> int:
        """Refuses a fit that memory cannot hold, and returns the width of the output. Every estimator has this."""
        count = self._n_components
        require_memory(
            _BYTES_PER_MEAN * count * n_features, f"{self._size_parameter}={count:,} on {n_features:,} columns"
        )
        return count

    @contextmanager
    def _fitting(self, X: RowsLike, sample_weight: ArrayLike | None, reset: bool = True) -> Iterator[Source]:
        with undone_on_failure(self), shown_if(bool(self.verbose)):
            yield as_rows(self, X, sample_weight, reset=reset)

    def _fit(
        self, rows: Source, tol: float, tol_to_come: float = math.inf, update: Update[Family] | None = None
    ) -> MixtureFit[Family]:
        """Sets the fitted attributes from the best of the tries, and returns that.

        A finite `tol_to_come` makes EM go on until its estimate of all later gains is that small.
        """
        check_count("max_iter", self.max_iter, self._fewest_passes)
        check_amount("tol", tol)
        n_tries, rule = self._n_tries(), update or Update()
        self._check_size(rows)
        rng = seeded(self.random_state)
        given = self._given_start(rows, rng)
        saved_as = fields.Field(lambda kept, _: MixtureFit.restored(self._family, kept), asdict)
        em = partial(
            expectation_maximisation, rows=rows, update=rule, exact=self.exact, max_iter=self.max_iter, tol=tol
        )

        def attempt(number: int) -> MixtureFit[Family]:
            with checkpoint_scope(f"try-{number}"):
                if given:
                    return em(self._begun(given, rows), tol_to_come=tol_to_come)
                start = checkpointed("start", partial(self._seeded, rows, rng, number, rule), rng, saved_as)
                return em(start, tol_to_come=max(tol_to_come, _LITTLE_TO_COME))

        best = max(map(attempt, range(1 if given else n_tries)), key=lambda fit: fit.score)
        self._set_mixture(best.model)
        self.n_iter_, self.converged_ = best.n_iter, best.converged
        self._weight_seen, self._early = rows.total_weight(), None
        return best

    def _n_tries(self) -> int:
        if self.n_init == "auto":
            raise ValueError("n_init='auto' is scikit-learn's. Here one seeding is the default; or use bagmix.compat")
        check_count("n_init", self.n_init)
        return int(self.n_init)

    def _begun(self, given: Family, rows: Source) -> MixtureFit[Family]:
        return MixtureFit.begun(given, rows, self.exact)

    def _fit_batch(self, rows: Source) -> None:
        rng = seeded(self.random_state) if self._early or not self.__sklearn_is_fitted__() else np.random.default_rng(0)
        if self.__sklearn_is_fitted__():
            model: Family | None = self._scorer().model
        else:
            self._check_size(rows)
            model, self.n_iter_, self.converged_ = self._given_start(rows, rng), 0, False
            self._early = None if model else EarlyRows(_SEEDING_ROWS_A_COMPONENT * self._n_components)
        if self._early is not None:
            self._early, enough = self._early.after(rows)
            if enough is not None:
                rows, model, self._weight_seen = (
                    enough,
                    self._seeded(enough, rng, 0, Update()).model,
                    enough.total_weight(),
                )
        assert model is not None
        # Given parameters count as a few rows each, or a small first batch would wipe them out.
        seen = self._weight_seen or _ROWS_A_GIVEN_COMPONENT * len(model.means) * rows.total_weight() / len(rows)
        model, self._weight_seen = online_em(model, seen, rows, self.exact)
        self._set_mixture(model)

    def _seeded(
        self, rows: Source, rng: np.random.Generator, attempt: int, update: Update[Family]
    ) -> MixtureFit[Family]:
        seeding = Seeding.of(rows, self._n_components, rng, self.exact, self._family.seeding_rows(rows.n_columns))
        start = self._seed(seeding, attempt)
        if seeding.searches_all_rows or not self.max_iter:
            return MixtureFit(start)
        return first_pass(
            MixtureFit.begun(start, rows, self.exact), seeding.typical_score(start), rows, update, self.exact
        )

    def _check_size(self, rows: Source) -> None:
        if (count := self._n_components) > (n_rows := rows.n_weighted()):
            raise ValueError(f"{self._size_parameter}={count} is more than the number of rows, n_samples={n_rows}")
        self._plan(rows.n_columns)

    def _check_start(self, means: ArrayLike, rows: Source) -> None:
        if np.shape(means) != (shape := (self._n_components, rows.n_columns)):
            raise ValueError(f"the starting means have shape {np.shape(means)}, not {shape}")

    def _rows(self, X: RowsLike, sample_weight: ArrayLike | None = None) -> Source:
        return as_rows(self, X, sample_weight, reset=False, empty=True)

    def _per_row(self, work: Callable[[Scorer[Family], Block], Matrix], X: RowsLike) -> Matrix:
        scorer = self._scorer()
        return self._rows(X).map(partial(work, scorer))
