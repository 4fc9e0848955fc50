"""What the encoders of bags share. Each says how long one cell's vector is, and how to encode under its model."""

from abc import ABCMeta, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

from bagmix.data.bag_lists import MAX_ROWS, CheckedBag, whole_bag
from bagmix.data.bags import Bag, unit_positions
from bagmix.data.frames import Names
from bagmix.data.inputs import as_bags, as_training_bags, names_in, names_of_bags, set_columns_in, takes_bags
from bagmix.data.pyramid import LEVELS, cell_count
from bagmix.encoding.assignment import ASSIGNMENTS
from bagmix.encoding.normalising import NORMS
from bagmix.encoding.pooling import POOLINGS
from bagmix.mixture.codebooks import fitted_on_bags
from bagmix.runtime.checkpoints import checkpointed_series
from bagmix.runtime.memory import require_memory
from bagmix.runtime.parallel import map_groups
from bagmix.utils import fields
from bagmix.utils.arrays import as_float32, as_floats
from bagmix.utils.fitting import fresh_copy, part, seeded, unwrapped
from bagmix.utils.outputs import KeepsIndex
from bagmix.utils.typing import BagsLike, Floats, Labels, Seed
from bagmix.utils.validation import check_parameters, choice

Encode: TypeAlias = Callable[[Sequence[CheckedBag]], Iterable[Floats]]


class Part(NamedTuple):
    """A run of a vector's columns that is weighed as one."""

    name: str
    length: int
    usual_weight: float = 1.0


class BagEncoder(KeepsIndex, BaseEstimator, metaclass=ABCMeta):
    """Wraps one model, held by the parameter that `_wraps` names and, once fitted, by that name with an underscore."""

    _takes_bags = True
    _wraps: ClassVar[tuple[str, tuple[type, ...]]]  # the parameter, and the classes that it may be
    _parameters: ClassVar = {
        "levels": LEVELS,
        "max_rows": MAX_ROWS,
        "assignment": choice(*ASSIGNMENTS),
        "pooling": choice(*POOLINGS),
        "norm": choice(*NORMS),
    }
    _fields: ClassVar = fields.INPUT_COLUMNS
    max_rows: int | str
    random_state: Seed
    # An encoder that has no such parameter describes the whole bag, by its descriptors alone.
    levels = 1
    positions = False

    @abstractmethod
    def _cell_length(self, n_components: int, n_features: int) -> int:
        """The length of the vector of one cell of the pyramid, under a model of this size."""

    @abstractmethod
    def _encoder(self, model: Any) -> Encode:
        """A picklable function that gives a vector for each of a few bags. `each_bag` makes one."""

    def _check_parameters(self) -> None:
        name, kinds = self._wraps
        part(*kinds).check(name, getattr(self, name))

    def fit(self, X: BagsLike, y: object = None) -> Self:
        """Fits a clone of the wrapped model to the bags, unless it is frozen.

        Parameters
        ----------
        X : sequence of Bag, or of array-like of shape (n_rows, n_features)
            The bags. Each has its own number of rows.
        y : array-like of shape (n_samples,), default=None
            The labels, which only `PredictiveHistogram` needs.

        Returns
        -------
        self
            The fitted estimator.
        """
        check_parameters(self)
        name = self._wraps[0]
        if isinstance(model := getattr(self, name), FrozenEstimator):
            model = self._model()
            names = self._names_of(model) or names_of_bags(X)
        else:
            bags, _, names = as_training_bags(X, self.positions or self.levels > 1)
            rng = seeded(self.random_state)
            if takes_bags(model):
                model = fresh_copy(name, model, rng).fit(bags, y)
            else:
                model = fitted_on_bags(
                    name, model, bags, self.max_rows, rng, with_positions if self.positions else whole_bag
                )
        setattr(self, name + "_", model)
        set_columns_in(self, self._width_of(model), names)
        return self

    def fit_transform(self, X: BagsLike, y: object = None) -> Floats:
        """`fit`, then `transform`.

        Parameters
        ----------
        X : sequence of Bag, or of array-like of shape (n_rows, n_features)
            The bags. Each has its own number of rows.
        y : array-like of shape (n_samples,), default=None
            The labels, which only `PredictiveHistogram` needs.

        Returns
        -------
        ndarray of shape (n_bags, n_features_out)
            A float32 vector for each bag.
        """
        return self.fit(bags := as_bags(X), y).transform(bags)

    def transform(self, X: BagsLike) -> Floats:
        """A float32 row for each bag. A bag with no rows gives zeros.

        Parameters
        ----------
        X : sequence of Bag, or of array-like of shape (n_rows, n_features)
            The bags. Each has its own number of rows.

        Returns
        -------
        ndarray of shape (n_bags, n_features_out)
            A float32 vector for each bag.
        """
        return self._vectors(X)

    def _vectors(self, X: BagsLike) -> Floats:
        """For an estimator that holds this one, and needs an array whatever output the user has asked for."""
        check_parameters(self)
        model, length = self._model(), self._n_features_out
        names = self._names_of(model) or names_in(self)
        bags = as_bags(X, self._width_of(model), names, self.positions or self.levels > 1)
        require_memory(4 * len(bags) * length, f"{len(bags):,} vectors of length {length:,}")
        result = np.empty((len(bags), length), np.float32)
        self._encode_into(result, bags)
        return result

    def get_feature_names_out(self, input_features: object = None) -> Labels:
        """A name for each column of the output, which says its summary, its component, and its cell of a pyramid.

        Parameters
        ----------
        input_features : None, default=None
            Ignored.

        Returns
        -------
        ndarray of shape (n_features_out,)
            Strings.
        """
        model = self._model()
        columns = names_in(self) or [f"x{column}" for column in range(self._width_of(model))]
        return np.array(self._column_names([*columns, *["across", "down"] * bool(self.positions)]), object)

    def _column_names(self, columns: list[str]) -> list[str]:
        names = self._cell_names([f"component{number}" for number in range(self._n_components)], columns)
        if self.levels == 1:
            return names
        return [f"cell{cell}_{name}" for cell in range(cell_count(self.levels)) for name in names]

    def _cell_names(self, components: list[str], columns: list[str]) -> list[str]:
        """Each says its summary, and its component and column if it has them."""
        length = self._cell_length(len(components), len(columns))
        labels = components if length == len(components) else range(length)
        return [f"{type(self).__name__.lower()}_{label}" for label in labels]

    def _parts(self) -> list[Part]:
        """The levels of the pyramid, of which the finest counts unless another does better."""
        length = self._n_features_out // cell_count(self.levels)
        names = [f"in {2**level} x {2**level} cells" * (level > 0) for level in range(self.levels)]
        return [Part(name, length * 4**level, level == self.levels - 1) for level, name in enumerate(names)]

    def _encode_into(self, result: Floats, bags: list[CheckedBag]) -> None:
        most = 24 if takes_bags(self._model()) else 8  # a classifier is faster on more bags at once
        encode_in_parts(self._encoder(self._model()), bags, result, most)

    def _model(self) -> Any:
        name = self._wraps[0]
        if isinstance(given := getattr(self, name), FrozenEstimator):
            check_is_fitted(given.estimator)
            return given.estimator
        if not hasattr(self, name + "_"):
            raise NotFittedError(
                f"this {type(self).__name__} is not fitted: call fit, or wrap a fitted {name} in FrozenEstimator"
            )
        return getattr(self, name + "_")

    def _width_of(self, model: BaseEstimator) -> int:
        """The columns of the bags, to which the model's may add the positions."""
        return model.n_features_in_ - 2 * bool(self.positions)

    def _names_of(self, model: BaseEstimator) -> Names:
        names = names_in(model)
        return names and names[: self._width_of(model)]

    @property
    def _n_features_out(self) -> int:
        return cell_count(self.levels) * self._cell_length(self._n_components, self._model().n_features_in_)

    @property
    def _n_components(self) -> int:
        model = self._model()
        if len({len(each.weights_) for each in getattr(model, "mixtures_", ())}) > 1:
            raise ValueError("the classes' mixtures differ in size; fit the classifier with rows_per_component=None")
        return (model._row_scorer() if takes_bags(model) else model._scorer()).n_components

    def _plan(self, n_features: int, n_classes: int = 0) -> int:
        model, width = unwrapped(getattr(self, self._wraps[0])), n_features + 2 * bool(self.positions)
        model._plan(width, n_classes)
        return cell_count(self.levels) * self._cell_length(model._n_components, width)

    def __sklearn_is_fitted__(self) -> bool:
        name = self._wraps[0]
        return isinstance(getattr(self, name), FrozenEstimator) or hasattr(self, name + "_")


def encode_in_parts(encode: Encode, bags: list[CheckedBag], result: Floats, most: int) -> None:
    """Fills the row of each bag's number, on threads or a cluster, in parts that a checkpoint can keep."""
    starts = range(0, len(bags), size := max(1, min(256, 2**22 // result.shape[1])))

    def from_part(first: int) -> Iterator[list[Floats]]:
        vectors = map_groups(encode, bags[first * size :], "Encoding", most)
        return (list(islice(vectors, size)) for _ in starts[first:])

    parts = checkpointed_series("vectors", len(starts), from_part)
    for bag, vector in zip(bags, chain.from_iterable(parts), strict=True):
        result[bag.number] = vector


def names_by_column(summary: str, components: list[str], columns: list[str]) -> list[str]:
    return [f"{summary}_{component}_{column}" for component in components for column in columns]


def root_shares(counts: Floats) -> Floats:
    """A vector of unit length, unless the bag is empty. It sees a component whose own rows' residuals average zero."""
    return np.sqrt(counts / (counts.sum() or 1))


def with_positions(bag: Bag) -> Floats:
    return np.hstack([as_floats(bag.descriptors), as_float32(unit_positions(bag) - 0.5)])
