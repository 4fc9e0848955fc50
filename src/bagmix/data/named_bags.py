"""An array of descriptors that knows the names of its columns."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


class NamedBag(np.ndarray):
    """A bag whose ``columns`` are the names of its features.

    Pickles and copies keep the names. In any other array that is made from
    it the columns may have moved, so there ``columns`` is None.
    """

    columns: tuple[str, ...] | None = None

    def copy(self, order: Any = "C") -> Any:
        """Return a copy that has the same names."""
        return named_bag(np.asarray(self).copy(order), self.columns)

    def __copy__(self) -> Any:
        return self.copy("K")

    def __deepcopy__(self, memo: object) -> Any:
        return self.copy("K")

    def __reduce_ex__(self, protocol: object) -> Any:
        return named_bag, (np.asarray(self), self.columns)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        # Otherwise a sum would be an array of no dimensions, not a number.
        return array[()] if array.ndim == 0 else array


def named_bag(values: ArrayLike, names: Iterable[object] | None) -> NDArray[Any]:
    """Return a view of ``values`` whose ``columns`` are ``names``, as text.

    Without names, it is a plain array.
    """
    if names is None:
        return np.asarray(values)
    bag = np.asarray(values).view(NamedBag)
    # Bags that are given one tuple of text share it.
    is_text = isinstance(names, tuple) and set(map(type, names)) == {str}
    bag.columns = names if is_text else tuple(map(str, names))  # type: ignore[assignment]
    return bag
