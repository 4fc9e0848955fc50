"""What k-means and the Gaussian mixture share. Each holds a mixture of its own family, and says how to start one."""

from abc import ABCMeta, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import partial
from typing import ClassVar, Generic

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from bagmix.data.blocks import Block, Matrix
from bagmix.data.inputs import as_rows
from bagmix.data.source import Source
from bagmix.data.spread import ColumnSpread
from bagmix.mixture import tuning
from bagmix.mixture.families.guard import Guard, recording_floors
from bagmix.mixture.families.moments import Moments
from bagmix.mixture.fit.em import EM, MixtureFit, Update, default_tolerance
from bagmix.mixture.fit.seeding import Seeding
from bagmix.mixture.fit.stream import Stream, drawn_from, summarised, young_rows
from bagmix.mixture.fit.truncation import Cells
from bagmix.mixture.kernels import Family, Scorer
from bagmix.mixture.start.sample import Sample
from bagmix.runtime.checkpoints import checkpoint_scope, checkpointed
from bagmix.runtime.memory import require_memory
from bagmix.runtime.progress import shown_if
from bagmix.utils import fields
from bagmix.utils.fitting import seeded, undone_on_failure
from bagmix.utils.typing import Floats, Integers, RowsLike, Seed
from bagmix.utils.validation import AMOUNT, COUNT, NONE, Rule, check_count, check_parameters, choice

_BYTES_PER_MEAN = 120  # parameters, statistics, temporaries and packed forms
# "auto" is for `bagmix.compat`. The other classes refuse it in `_n_tries`, with a remedy.
_TRIES = Rule(COUNT.wanted, (COUNT | choice("auto")).test)


class MixtureEstimator(BaseEstimator, Generic[Family], metaclass=ABCMeta):
    max_iter: int
    n_init: int | str
    exact: bool
    random_state: Seed
    verbose: int
    n_features_in_: int
    _size_parameter: ClassVar[str]  # the name of the parameter that counts the components
    _fewest_passes: ClassVar = 1
    _scorer_type: type[Scorer] = Scorer
    _has_noise = False  # whether rows that no component explains are left to a component of noise
    # What `partial_fit` goes on from.
    _weight_seen: float | None = None
    _noise_share = 0.0
    _floors: Floats | None = None
    _young_rows: int | None = None
    _summary: Moments | None = None
    _parameters: ClassVar = {"n_components": COUNT, "n_clusters": COUNT, "tol": AMOUNT | NONE, "n_init": _TRIES}
    _fields: ClassVar = {
        **fields.INPUT_COLUMNS,
        **fields.CONVERGENCE,
        "weight_seen": fields.number(above=0).at("_weight_seen").optional(),
        "noise_weight": fields.satisfying(lambda share: 0 <= share < 1, "a share").at("_noise_share").optional(),
        "floors": fields.array("features", lowest=0).at("_floors").optional(),
        "young_rows": fields.count(1).at("_young_rows").optional(),
        "summary": fields.record(Moments).at("_summary").optional(),
    }

    @property
    @abstractmethod
    def _family(self) -> type[Family]:
        """That of the next fit."""

    @abstractmethod
    def _given_start(self, seeding: Seeding[Family]) -> MixtureFit[Family] | None:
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
        return self._per_row(self._scorer_type.best, X)

    @property
    def _n_components(self) -> int:
        check_parameters(self, self._size_parameter)
        return getattr(self, self._size_parameter)

    def _plan(self, n_features: int, n_classes: int = 0) -> int:
        """Refuses a fit that memory cannot hold, and returns the width of the output. Every estimator has this."""
        count = self._n_components
        require_memory(
            _BYTES_PER_MEAN * count * n_features, f"{self._size_parameter}={count:,} on {n_features:,} columns"
        )
        return count

    @contextmanager
    def _fitting(self, X: RowsLike, sample_weight: ArrayLike | None, reset: bool = True) -> Iterator[Source]:
        check_parameters(self)
        with undone_on_failure(self), shown_if(bool(self.verbose)):
            yield as_rows(self, X, sample_weight, reset=reset)

    def _fit(self, rows: Source, tol: float | None, update: Update[Family] | None = None) -> MixtureFit[Family]:
        """Sets the fitted attributes from the best of the tries, and returns that. `tol` is in nats a row."""
        n_tries, rng = self._n_tries(), seeded(self.random_state)
        self._check_size(rows)
        em = self._em(rows, tol, update or Update())
        saved_as = fields.Field(lambda kept, _: MixtureFit.restored(self._family, kept), asdict)
        fits = []
        for number in range(n_tries):
            seeding = self._seeding(rows, rng)
            with checkpoint_scope(f"try-{number}"):
                if given := self._given_start(seeding):
                    # With a start and a tolerance of the user's own, the passes are the textbook's.
                    fits.append(replace(em, has_momentum=em.has_momentum and tol is None).run(given, self.max_iter))
                    break
                start = checkpointed("start", partial(self._first_pass, seeding, em), rng, saved_as)
                fits.append(em.run(start, self.max_iter))
        best = max(fits, key=lambda fit: fit.score)
        self._set_state(best.model, best.guard, rows.total_weight() - best.noise_weight, best.noise_weight)
        self.n_iter_, self.converged_ = best.n_iter, best.converged
        self._young_rows, self._summary = None, None
        return best

    def _em(self, rows: Source, tol: float | None, update: Update[Family]) -> EM[Family]:
        if tol is None:
            tol = default_tolerance(self._family, self._n_components, rows.shape)
            return EM(rows, update, self.exact, tol, not self.exact, tuning.LISTED_TOLERANCE_SHARE, self._scorer_type)
        return EM(rows, update, self.exact, tol, has_momentum=not self.exact, scorer_type=self._scorer_type)

    def _seeding(self, rows: Source, rng: np.random.Generator) -> Seeding[Family]:
        sample = Sample.of(rows, self._family, self._n_components, rng)
        guard = sample.guard(self._family, self._floor())
        return Seeding(self._family, self._n_components, rows, sample, guard, self.exact, rng)

    def _first_pass(self, seeding: Seeding[Family], em: EM[Family]) -> MixtureFit[Family]:
        start = self._found_start(seeding)
        return seeding.first_pass(start, em, self._guard(seeding), self._has_noise) if self.max_iter else start

    def _found_start(self, seeding: Seeding[Family]) -> MixtureFit[Family]:
        return seeding.winner()

    def _guard(self, seeding: Seeding[Family]) -> Guard:
        """For the passes over all the rows. The papers' equations have no prior."""
        return replace(seeding.guard, prior_rows=0.0) if self.exact else seeding.guard

    def _floor(self) -> float:
        return 0.0

    def _begun_at(self, model: Family, seeding: Seeding[Family]) -> MixtureFit[Family]:
        return MixtureFit(model, self._guard(seeding), cells=Cells.of(model, seeding.rows, seeding.exact))

    def _set_state(self, model: Family, guard: Guard, weight: float, noise_weight: float) -> None:
        self._set_mixture(model)
        self._weight_seen, self._noise_share = weight, noise_weight / (weight + noise_weight)
        self._floors = guard.floors if isinstance(guard.floors, np.ndarray) else None

    def _n_tries(self) -> int:
        if self.n_init == "auto":
            raise ValueError("n_init='auto' is scikit-learn's. Here one seeding is the default; or use bagmix.compat")
        check_parameters(self, "n_init")
        return int(self.n_init)

    def _fit_batch(self, rows: Source) -> float:
        """Returns the score of a row of the batch."""
        is_first = not self.__sklearn_is_fitted__()
        rng = seeded(self.random_state) if is_first or self._young_rows else None
        n_before, summary = (0, None) if is_first else (self._young_rows, self._summary)
        if is_first:
            self._check_size(rows)
            if given := self._given_start(self._seeding(rows, seeded(self.random_state))):
                stream, n_before = self._stream_from(given.model, given.guard, rows), None
        else:
            stream = self._stream_so_far(rows)
        self._young_rows, self._summary = None, None
        if rng is None or n_before is None:
            stream = stream.after(rows, self.exact)
        else:
            n_rows, n_young = n_before + rows.n_weighted(), young_rows(self._n_components)
            has_doubled = n_rows.bit_length() > n_before.bit_length()
            if has_doubled or n_rows >= n_young:
                stream = self._stream_found_again(summary, rows, rng)
            else:
                stream = stream.after(rows, self.exact)
            if n_rows < n_young:
                self._young_rows = n_rows
                self._summary = summarised(summary, rows.sample(len(rows), rng), n_rows, stream.model, rng)
        self._set_state(stream.model, stream.guard, stream.weight, stream.noise_weight or 0.0)
        self.n_iter_, self.converged_ = 1, False
        return stream.score

    def _stream_so_far(self, rows: Source) -> Stream[Family]:
        model = self._scorer().model
        if len(model.means) != self._n_components:
            raise ValueError(
                f"partial_fit goes on from {len(model.means)} components, but {self._size_parameter} is now "
                f"{self._n_components}; call fit, or start from a new estimator"
            )
        floors = getattr(model, "floors", 0.0) if self._floors is None else self._floors
        prior_rows = 0.0 if self.exact else tuning.PRIOR_ROWS
        stream = self._stream_from(model, Guard(floors, prior_rows, rows.total_weight() / rows.n_weighted()), rows)
        if self._weight_seen is None:
            return stream
        noise_weight = self._weight_seen * self._noise_share / (1 - self._noise_share)
        return replace(stream, weight=self._weight_seen, noise_weight=noise_weight if self._has_noise else None)

    def _stream_from(self, given: Family, guard: Guard, rows: Source) -> Stream[Family]:
        weight = tuning.ROWS_A_GIVEN_COMPONENT * len(given.means) * guard.row_weight
        return Stream(given, guard, weight, 0.0 if self._has_noise else None, scorer_type=self._scorer_type)

    def _stream_found_again(self, summary: Moments | None, rows: Source, rng: np.random.Generator) -> Stream[Family]:
        """From a whole fit to the batch, or to a sample of a long one, and to rows that stand for the earlier ones."""
        n_young = young_rows(self._n_components)
        batch = rows.sample(max(tuning.FEWEST_SAMPLED_ROWS, n_young), rng)
        parts = [batch] if summary is None else [batch, drawn_from(summary, n_young, rng)]
        weights = np.concatenate([part.weights_or_ones() for part in parts])
        seeding = self._seeding(Source.of(np.concatenate([part.values for part in parts]), weights), rng)
        floors = seeding.guard.floors
        if self._family.has_covariances:  # drawn rows do not show how the real ones were recorded
            floors = np.maximum(floors, recording_floors(ColumnSpread.of(batch.values)))
        seeding.guard = replace(seeding.guard, floors=floors, row_weight=float(batch.weights_or_ones().mean()))
        em = self._em(seeding.rows, None, Update())
        fit = em.run(
            seeding.first_pass(seeding.winner(), em, self._guard(seeding), self._has_noise), tuning.FINAL_STEPS
        )
        noise_weight = fit.noise_weight if self._has_noise else None
        stream = Stream(fit.model, fit.guard, float(weights.sum()) - fit.noise_weight, noise_weight, fit.score)
        return stream.after(rows, self.exact) if len(batch) < rows.n_weighted() else stream

    def _check_size(self, rows: Source) -> None:
        if (count := self._n_components) > (n_rows := rows.n_weighted()):
            raise ValueError(f"{self._size_parameter}={count} is more than the number of rows, n_samples={n_rows}")
        self._plan(rows.n_columns)

    def _check_start(self, means: ArrayLike, rows: Source) -> None:
        if np.shape(means) != (shape := (self._n_components, rows.n_columns)):
            raise ValueError(f"the starting means have shape {np.shape(means)}, not {shape}")

    def _check_parameters(self) -> None:
        check_count("max_iter", self.max_iter, self._fewest_passes)

    def _check_fields(self) -> None:
        fields.require(self._noise_share is not None, "the field noise_weight is missing")
        fields.require((self._young_rows is None) == (self._summary is None), "young_rows and summary go together")
        if self._summary is not None:
            is_alike = self._summary.means.shape[1] == self.n_features_in_ and self._summary.counts.all()
            fields.require(is_alike, "the field summary must have the model's columns, and no empty cluster")

    def _rows(self, X: RowsLike, sample_weight: ArrayLike | None = None) -> Source:
        return as_rows(self, X, sample_weight, reset=False, empty=True)

    def _per_row(self, work: Callable[[Scorer[Family], Block], Matrix], X: RowsLike) -> Matrix:
        scorer = self._scorer()
        return self._rows(X).map(partial(work, scorer))
