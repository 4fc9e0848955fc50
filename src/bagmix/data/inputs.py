"""The one door for input: `identify` says what the user gave, and the `as_` functions convert it or refuse it."""

import io
import os
from collections.abc import Iterable, Iterator, Sequence
from enum import Enum
from typing import Any

import numpy as np
from PIL import Image
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import get_tags
from sklearn.utils.validation import check_array, validate_data

from bagmix.data.bag_lists import CheckedBag
from bagmix.data.bags import Bag, held_names
from bagmix.data.blocks import Matrix
from bagmix.data.counts import checked_counts, counts_of_pairs
from bagmix.data.frames import Names, with_na_as_nan
from bagmix.data.named_bags import NamedBag
from bagmix.data.source import Source, Storage
from bagmix.data.streams import slices_of, stream_of_counts, stream_of_rows
from bagmix.data.tables import without_group_keys
from bagmix.runtime.cluster import is_dask_array, row_blocks
from bagmix.utils.arrays import as_floats, check_sparse, check_unmasked, without_torch
from bagmix.utils.typing import Counts
from bagmix.utils.validation import check_weights

_CONVERTED_ONCE = 2**18  # values
_PICTURE_TYPES = (str, os.PathLike, Image.Image, bytes, bytearray, io.IOBase)  # arrays may also be bags


class Kind(Enum):
    """Each value describes the kind in a message."""

    MATRIX = "one 2-D array"  # dense or sparse, of rows or of counts
    BAG = "a single Bag"
    BAGS = "a sequence of bags"  # or of blocks of one matrix, or of pictures as 2-D arrays
    STACK = "an array of three or more dimensions"  # of bags or pictures of one size
    PICTURE = "one path or picture"
    PICTURES = "a sequence of paths or pictures"
    SEQUENCE = "a sequence"  # that is empty, is an iterator, or has items of no known kind
    OTHER = "something else"


def identify(X: Any) -> tuple[Kind, Storage]:
    """It looks at types and shapes, and at the first item of a sequence that can be read again."""
    if isinstance(X, Bag):
        return Kind.BAG, Storage.MEMORY
    if isinstance(X, _PICTURE_TYPES):
        return Kind.PICTURE, Storage.MEMORY
    if isinstance(X, Iterator):
        return Kind.SEQUENCE, Storage.ITERATOR
    n_axes = len(getattr(X, "shape", ()))
    if n_axes > 1:
        return Kind.MATRIX if n_axes == 2 else Kind.STACK, _storage_of_array(X)
    if isinstance(X, dict | np.generic) or not (isinstance(X, Iterable) or hasattr(X, "__getitem__")):
        return Kind.OTHER, Storage.MEMORY
    is_held = isinstance(X, list | tuple) or hasattr(X, "__array__")
    return _kind_of_sequence(next(iter(X), ())), Storage.MEMORY if is_held else Storage.STREAM


def _is_open_file(item: object) -> bool:
    """Web frameworks' uploads are of no common class. Some arrays on disk have a `read` too."""
    return callable(getattr(item, "read", None)) and not hasattr(item, "shape")


def _storage_of_array(X: object) -> Storage:
    if is_dask_array(X):
        return Storage.DASK
    if isinstance(X, np.memmap):
        return Storage.MAPPED
    is_file = hasattr(type(X), "chunks") and hasattr(type(X), "attrs") and not hasattr(type(X), "coords")
    return Storage.FILE if is_file else Storage.MEMORY


def _kind_of_sequence(first: Any) -> Kind:
    if isinstance(first, _PICTURE_TYPES) or _is_open_file(first):
        return Kind.PICTURES
    if isinstance(first, list | tuple) and first:
        return Kind.MATRIX if np.isscalar(first[0]) else Kind.BAGS
    is_bag = isinstance(first, Bag | CheckedBag | None) or len(getattr(first, "shape", ())) == 2
    return Kind.BAGS if is_bag else Kind.SEQUENCE


def as_rows(
    estimator: BaseEstimator, X: Any, sample_weight: object = None, *, reset: bool, empty: bool = False
) -> Source:
    """With `reset` the estimator takes on the columns, and otherwise it must have them. `empty` allows no rows."""
    if _is_plain_array(estimator, X, reset):  # scikit-learn's checks would take longer than a small fit
        estimator.n_features_in_ = X.shape[1]
        is_small_fit = reset and X.size <= _CONVERTED_ONCE  # and not again in every pass
        return Source.of(as_floats(X) if is_small_fit else X, check_weights(sample_weight, len(X)))
    kind, storage = _identify_rereadable(X := without_group_keys(X))
    if kind in (Kind.BAG, Kind.BAGS) or (isinstance(X, NamedBag) and X.columns):
        source = _rows_of_bags(estimator, X, kind, reset=reset, empty=empty)
    elif storage is Storage.DASK or (kind, storage) == (Kind.MATRIX, Storage.FILE):
        if storage is Storage.DASK:
            source = Source(*row_blocks(X), storage)
        else:
            source, _ = stream_of_rows(slices_of(X), None if reset else estimator.n_features_in_, None)
        _check_columns(estimator, source, reset=reset, empty=empty)
    else:
        options = {"ensure_all_finite": False, "ensure_min_samples": int(not empty)}
        if sparse.issparse(X) and get_tags(estimator).input_tags.sparse:
            X, options = check_sparse(X), options | {"accept_sparse": True}
        X = with_na_as_nan(without_torch(check_unmasked(X)))
        source = Source.of(validate_data(estimator, X, reset=reset, **options))
    source = source if len(source) else Source.of(np.zeros(source.shape))
    source.weights = check_weights(sample_weight, len(source))
    return source


def _rows_of_bags(estimator: BaseEstimator, X: Any, kind: Kind, *, reset: bool, empty: bool) -> Source:
    width, names = (None, None) if reset else columns_in(estimator)
    if kind is Kind.BAGS:
        source, names = stream_of_rows(X, width, names)
    else:
        bag = CheckedBag(X, 0, width, finite=False, columns=names).load()
        source, names = Source.of(bag.descriptors), bag._columns
    check_array(np.zeros((min(len(source), 1), source.n_columns)), ensure_min_samples=int(not empty))
    if reset:
        set_columns_in(estimator, source.n_columns, names)
    return source


def as_counts(estimator: BaseEstimator, X: Any, *, reset: bool) -> Source:
    if reset:
        vars(estimator).pop("vocabulary_", None)  # it named the columns of the last fit
    elif _is_plain_sparse(estimator, X):  # scikit-learn's checks take longer than one document does
        return Source.of(checked_counts(X))
    X = X if isinstance(X, Source) else _documents_as_matrix(estimator, X, reset)
    kind, storage = (Kind.OTHER, X.storage) if isinstance(X, Source) else _identify_rereadable(X)
    if isinstance(X, Source):
        source = X
    elif storage is Storage.DASK:
        source = Source(*row_blocks(X), storage, checked_counts)
    elif kind is Kind.BAGS or (kind is Kind.MATRIX and storage in (Storage.FILE, Storage.MAPPED)):
        source = stream_of_counts(X if kind is Kind.BAGS else slices_of(X))
    else:
        return Source.of(checked_counts(as_matrix(estimator, X, reset=reset)))
    _check_columns(estimator, source, reset=reset)
    return source


def as_count_matrix(estimator: BaseEstimator, X: object, *, reset: bool) -> Counts:
    """For work that needs all the counts at once."""
    return as_counts(estimator, X, reset=reset).whole()


def as_matrix(estimator: BaseEstimator, X: object, *, reset: bool) -> Matrix:
    """One dense or sparse matrix, whose values are not yet checked."""
    X = check_sparse(without_torch(_documents_as_matrix(estimator, check_unmasked(X), reset)))
    return validate_data(estimator, X, reset=reset, accept_sparse="csr", ensure_all_finite=False)


def as_bags(X: Any, width: int | None = None, names: Names = None, needs_positions: bool = False) -> list[CheckedBag]:
    """Whenever a bag is loaded, its columns are put in the order of `names`, and it is checked."""
    kind, storage = identify(X := without_group_keys(X))
    if kind in (Kind.SEQUENCE, Kind.BAGS) and storage is not Storage.MEMORY and not isinstance(X, Sequence):
        X = [item.copy() if type(item) is np.ndarray else item for item in X]  # a stream may fill one buffer again
    if kind is Kind.SEQUENCE:
        kind = identify(X := list(X))[0]
    if kind in (Kind.BAG, Kind.MATRIX):
        raise ValueError(f"expected a sequence of bags, but got {kind.value}. To pass one bag, put it in a list: [bag]")
    if kind is Kind.PICTURES:
        raise ValueError(
            f"expected bags, but got the path or picture {next(iter(X))!s:.200}; "
            "a transformer such as DenseSIFT turns those into bags"
        )
    if kind in (Kind.PICTURE, Kind.OTHER):
        raise ValueError(f"expected a sequence of bags, but got {X!r:.200}")
    bags = (item if isinstance(item, CheckedBag) else CheckedBag(item, 0) for item in X)
    return [
        CheckedBag(bag.item, number, width, needs_positions, columns=names or bag.columns)
        for number, bag in enumerate(bags)
    ]


def as_training_bags(X: object, needs_positions: bool = False) -> tuple[list[CheckedBag], int, Names]:
    """The bags, and the width and names that the first bag with rows sets for them all."""
    bags = as_bags(X, needs_positions=needs_positions)
    for bag in bags:
        if len(first := bag.load()):
            width, names = first.descriptors.shape[1], first._columns or names_of_bags(bags)
            return as_bags(bags, width, names, needs_positions), width, names
    raise ValueError(f"there is nothing to fit: none of the {len(bags)} bags has any rows")


def names_of_bags(X: Any) -> Names:
    """The columns' names, as far as they can be told without reading a file, a lazy bag or a stream."""
    kind, storage = identify(X := without_group_keys(X))
    if kind not in (Kind.BAGS, Kind.PICTURES, Kind.SEQUENCE) or storage is not Storage.MEMORY:
        return None
    return held_names(item.item if isinstance(item, CheckedBag) else item for item in X)


def names_in(estimator: BaseEstimator) -> Names:
    names = getattr(estimator, "feature_names_in_", None)
    return None if names is None else tuple(names.tolist())


def columns_in(estimator: BaseEstimator) -> tuple[int, Names]:
    return estimator.n_features_in_, names_in(estimator)


def set_names_in(estimator: BaseEstimator, names: Names) -> None:
    vars(estimator).pop("feature_names_in_", None)
    if names is not None:
        estimator.feature_names_in_ = np.array(names, object)


def set_columns_in(estimator: BaseEstimator, width: int, names: Names) -> None:
    """Names of another number cannot be those of a frozen model's columns."""
    estimator.n_features_in_ = width
    set_names_in(estimator, names if names and len(names) == width else None)


def as_pictures(X: Any) -> list[object]:
    kind = identify(X)[0]
    is_one_colour_picture = kind is Kind.STACK and X.shape[2:] in ((1,), (3,), (4,))
    if kind in (Kind.PICTURE, Kind.MATRIX, Kind.BAG, Kind.OTHER) or is_one_colour_picture:
        raise ValueError("expected a sequence of paths or images. To pass one, put it in a list: [image]")
    return [_rereadable_picture(item) for item in X]


def _rereadable_picture(item: Any) -> object:
    """A lazy bag reads its picture later and often, on any thread, so an open file is replaced by its contents."""
    if isinstance(item, bytearray) or (isinstance(item, memoryview) and item.ndim == 1):
        return bytes(item)
    if not _is_open_file(item):
        return item
    if getattr(item, "seekable", lambda: False)():
        item.seek(0)  # as Pillow does, since a buffer that was just written stands at its end
    contents = None if isinstance(item, io.TextIOBase) else item.read()
    if not isinstance(contents, bytes):
        raise ValueError(
            f"a picture's file must give bytes, and this {type(item).__name__} does not; open it with 'rb'"
        )
    return contents


def rereadable(X: Any) -> Any:
    """For `fit_transform`, which reads its input twice."""
    return list(X) if isinstance(X, Iterator) else X


def takes_bags(estimator: object) -> bool:
    return getattr(estimator, "_takes_bags", False)


def _documents_as_matrix(estimator: BaseEstimator, X: Any, reset: bool) -> object:
    """A corpus in gensim's form, where a document is a list of (word number, count), becomes a sparse matrix."""
    if not isinstance(X, Iterable) or isinstance(X, Iterator | str | dict) or hasattr(type(X), "shape"):
        return X
    first = next((item for item in X if not isinstance(item, list | tuple) or item), None)
    entry = first[0] if isinstance(first, list | tuple) else first
    if isinstance(entry, str):
        raise ValueError(
            f"expected counts, but got the text {entry[:40]!r}; TextVectorizer or CountVectorizer turns text into them"
        )
    if not isinstance(first, list | tuple) or not isinstance(entry, list | tuple) or len(entry) != 2:
        return X
    if isinstance(entry, list):
        raise ValueError(
            "lists of two numbers could be (word, count) pairs, or documents over two words. "
            "Pass pairs as tuples, or blocks of documents as arrays"
        )
    return counts_of_pairs(X, getattr(X, "num_terms", None) if reset else estimator.n_features_in_)


def _is_plain_sparse(estimator: BaseEstimator, X: Any) -> bool:
    if not (sparse.issparse(X) and X.ndim == 2 and X.dtype.kind in "iuf") or hasattr(estimator, "feature_names_in_"):
        return False
    return X.shape[0] > 0 and X.shape[1] == getattr(estimator, "n_features_in_", None)


def _is_plain_array(estimator: BaseEstimator, X: object, reset: bool) -> bool:
    if type(X) is not np.ndarray or X.ndim != 2 or not X.size or X.dtype.kind not in "fiu":
        return False
    return "feature_names_in_" not in vars(estimator) and (reset or X.shape[1] == vars(estimator).get("n_features_in_"))


def _identify_rereadable(X: object) -> tuple[Kind, Storage]:
    kind, storage = identify(X)
    if storage is Storage.ITERATOR:
        raise ValueError(
            "a generator or iterator can be read only once, and this needs several passes. Pass a list of blocks, "
            "a memory map, or an object whose __iter__ starts again; or call partial_fit on each block"
        )
    return kind, storage


def _check_columns(estimator: BaseEstimator, source: Source, *, reset: bool, empty: bool = False) -> None:
    one_row = np.broadcast_to(np.float32(0), (min(len(source), 1), source.n_columns))
    validate_data(estimator, one_row, reset=reset, ensure_min_samples=int(not empty))
