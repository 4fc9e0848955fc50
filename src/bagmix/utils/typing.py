"""Names for the types that recur in signatures."""

import os
from collections.abc import Iterable
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

Floats: TypeAlias = NDArray[np.floating]
Integers: TypeAlias = NDArray[np.integer]
Labels: TypeAlias = NDArray[np.generic]  # the user's own: strings, numbers or booleans
Counts: TypeAlias = sparse.csr_array  # float32, a row for each document

FilePath: TypeAlias = str | os.PathLike[str]
Seed: TypeAlias = int | np.random.RandomState | np.random.Generator | None
RowsLike: TypeAlias = ArrayLike | Iterable[object]  # a matrix, or a sequence of blocks of its rows
CountsLike: TypeAlias = RowsLike | sparse.sparray | sparse.spmatrix
BagsLike: TypeAlias = Iterable[object]  # each is a Bag or a 2-D array
PicturesLike: TypeAlias = Iterable[object]  # each is a path, a PIL image or an array
