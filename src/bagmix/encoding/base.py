"""What the encoders of bags share."""

from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

from bagmix.data.bag_lists import Slot, bag_list, map_bags, slots_for, training_slots, whole_bag
from bagmix.data.bags import Bag
from bagmix.mixture.codebooks import fitted_on_bags
from bagmix.runtime.checkpoints import checkpointed_series
from bagmix.runtime.memory import require_memory
from bagmix.utils import fields
from bagmix.utils.fitting import check_part, seeded


class BagEncoder(TransformerMixin, BaseEstimator):
    """Wraps one model, held by the parameter named in `_part` and, once fitted, by that name with an underscore."""

    _takes_bags = True
    _part: str
    _kinds: tuple[type, ...]
    max_rows: int
    random_state: Any
    _fields: ClassVar = fields.INPUT_COLUMNS

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fits a clone of the wrapped model to the bags, unless it is frozen."""
        self._check_parameters()
        model = getattr(self, self._part)
        if isinstance(model, FrozenEstimator):
            check_is_fitted(model.estimator)
            fitted = model.estimator
        else:
            fitted = self._fit_part(model, X, y)
        setattr(self, self._part + "_", fitted)
        self.n_features_in_ = self._width()
        return self

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """`fit`, then `transform`."""
        bags = bag_list(X)  # an iterator can be read only once
        return self.fit(bags, y).transform(bags)

    def transform(self, X: Any) -> np.ndarray:
        """A float32 row for each bag. A bag with no rows gives zeros."""
        self._check_parameters()
        slots = slots_for(X, self._width(), self._needs_positions())
        require_memory(4 * len(slots) * self._length(), f"{len(slots):,} vectors of length {self._length():,}")
        result = np.empty((len(slots), self._length()), np.float32)
        left = np.flatnonzero(~self._encode_held(slots, result))
        slots = [slots[row] for row in left.tolist()]
        starts = range(0, len(slots), size := max(1, min(256, 2**22 // self._length())))

        def from_part(first: int) -> Iterator[list[np.ndarray]]:
            vectors = self._vectors(slots[first * size :])
            return (list(islice(vectors, size)) for _ in starts[first:])

        for row, vector in zip(
            left, chain.from_iterable(checkpointed_series("vectors", len(starts), from_part)), strict=True
        ):
            result[row] = vector
        return result

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """A name for each column of the output."""
        return np.array([f"{type(self).__name__.lower()}{column}" for column in range(self._length())], object)

    def _fit_part(self, model: Any, X: Any, y: Any) -> Any:
        slots, _ = training_slots(X, self._needs_positions())
        return fitted_on_bags(self._part, model, slots, self.max_rows, seeded(self.random_state), self._rows_of())

    def _model(self) -> Any:
        given = getattr(self, self._part)
        if isinstance(given, FrozenEstimator):
            check_is_fitted(given.estimator)
            return given.estimator
        if not hasattr(self, self._part + "_"):
            raise NotFittedError(
                f"this {type(self).__name__} is not fitted: call fit, or wrap a fitted {self._part} in FrozenEstimator"
            )
        return getattr(self, self._part + "_")

    def _check_parameters(self) -> None:
        check_part(self._part, getattr(self, self._part), *self._kinds)

    def _width(self) -> int:
        return self._model().n_features_in_

    def _needs_positions(self) -> bool:
        return False

    def _rows_of(self) -> Callable[[Bag], np.ndarray]:
        return whole_bag

    def _encode_held(self, slots: list[Slot], result: np.ndarray) -> np.ndarray:
        """An encoder may have a quicker way with bags that are in memory. Returns which rows it has filled."""
        return np.zeros(len(slots), bool)

    def _vectors(self, slots: list[Slot]) -> Iterator[np.ndarray]:
        return map_bags(self._encoder(), slots, "Encoding")

    def _encoder(self) -> Callable[[Bag], np.ndarray]:
        """A picklable function of one bag."""
        raise NotImplementedError

    def _length(self) -> int:
        raise NotImplementedError

    def __sklearn_is_fitted__(self) -> bool:
        return isinstance(getattr(self, self._part), FrozenEstimator) or hasattr(self, self._part + "_")
