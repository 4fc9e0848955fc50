"""scikit-learn's output protocol, for steps that take or give something other than a dense table.

scikit-learn gives a step's output the index of that step's own input. Bags and sparse matrices have none, so here they
carry the index of the pipeline's input to the next step that gives a data frame.
"""

import operator
import sys
from collections.abc import Callable
from functools import wraps
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import TransformerMixin

from bagmix.utils.typing import Labels


class _IndexedList(list[Any]):
    """A list with a pandas index, which holds only for as long as the items stay in their places."""

    def __init__(self, items: list[Any], index: Any) -> None:
        super().__init__(items)
        self._index = index
        self._items_as_indexed = tuple(items)

    def row_index(self) -> Any:
        is_unchanged = len(self) == len(self._index) and all(map(operator.is_, self, self._items_as_indexed))
        return self._index if is_unchanged else None


def _is_pandas(value: object) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, pandas.DataFrame | pandas.Series)


def _index_of(X: Any) -> Any:
    if isinstance(X, _IndexedList):
        return X.row_index()
    if sparse.issparse(X):
        return getattr(X, "_bagmix_index", None)
    return X.index if _is_pandas(X) else None


def _with_index(output: Any, index: Any) -> Any:
    if index is None:
        return output
    if isinstance(output, list):
        return _IndexedList(output, index)
    if sparse.issparse(output):
        output._bagmix_index = index
    elif _is_pandas(output) and len(output) == len(index):
        output.index = index
    return output


def _keeping_index(method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def wrapped(self: object, X: object, *arguments: object, **options: object) -> object:
        return _with_index(method(self, X, *arguments, **options), _index_of(X))

    return wrapped


class KeepsIndex(TransformerMixin):
    """A transformer whose output has its input's pandas index, whatever the types of the two."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        for name in vars(cls).keys() & {"transform", "fit_transform"}:
            setattr(cls, name, _keeping_index(getattr(cls, name)))


class KeepsOutputType(KeepsIndex, auto_wrap_output_keys=None):
    """A step whose output, bags or a sparse matrix, makes no data frame. A pipeline still asks it to `set_output`."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__(auto_wrap_output_keys=None)

    def set_output(self, *, transform: str | None = None) -> Self:
        """Change nothing: the output keeps its type, and only later steps give data frames.

        Parameters
        ----------
        transform : {"default", "pandas", "polars"}, default=None
            Ignored.

        Returns
        -------
        self
        """
        return self


class MakesBags(KeepsOutputType):
    def get_feature_names_out(self, input_features: object = None) -> Labels:
        """Name the one thing that each input becomes.

        Parameters
        ----------
        input_features : None, default=None
            Ignored.

        Returns
        -------
        ndarray of shape (1,)
            The string "bag".
        """
        return np.array(["bag"], object)
