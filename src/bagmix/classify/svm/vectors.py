"""Vectors as an SVM sees them: a block of columns at a time, so that they need never be held whole."""

import math
from collections.abc import Iterator
from typing import ClassVar, Protocol, Self

import numpy as np
from scipy import sparse

from bagmix.data.blocks import BATCH_VALUES, Matrix, non_finite
from bagmix.encoding.normalising import signed_root
from bagmix.runtime.pairwise import add_pairwise, in_columns, inner_products, mirror_upper, sparse_pairwise
from bagmix.runtime.progress import progress
from bagmix.runtime.scratch import release_pages
from bagmix.utils import fields
from bagmix.utils.arrays import as_float32
from bagmix.utils.typing import Counts, Floats, Integers

KERNELS = ("linear", "hellinger", "intersection")
BLOCK_COLUMNS = 4096
_KNOTS, _KNOTS_IF_WIDE, _WIDE = 16, 8, 2**15
_MOST_ENTRIES = 2**26  # of a dense matrix that is made sparse
_ORIGIN_ROWS = 256
_FAR = 4
_GATHERED_ROWS = 64
_MOST_DENSITY = 0.1
_LARGEST = 2000  # times a large row's kernel with itself; far larger rows stall the solvers, or keep them from ending


class Vectors(Protocol):
    """Rows already normalised for their kernel, which is then the inner product or the intersection."""

    @property
    def shape(self) -> tuple[int, int]: ...

    def blocks(self) -> Iterator[Floats]:
        """Float32 blocks of consecutive columns, cut at places that do not depend on the rows."""

    def take(self, rows: Integers | slice) -> Self: ...

    def entries(self) -> Counts | None:
        """The rows as one sparse matrix, if work on them should follow their entries."""
        return None


class MatrixVectors:
    _fields: ClassVar = {
        "matrix": fields.array("rows", "columns", kinds="biufs", empty=True).at("matrix"),
        "scales": fields.floats("rows", lowest=0, empty=True).at("scales"),
        "root": fields.flag().at("root"),
    }

    origin: Floats | None = None  # which is taken from the rows before they are scaled

    def __init__(self, matrix: Matrix, scales: Floats, root: bool, origin: Floats | None = None) -> None:
        self.matrix, self.scales, self.root, self.origin = matrix, scales, root, origin

    @classmethod
    def normalised(
        cls, matrix: Matrix, kernel: str, normalize: bool, training: bool = False, centred: bool = False
    ) -> "MatrixVectors":
        """Scaled so that each row's kernel with itself is 1. Without `normalize`, only extreme training rows shrink."""
        sizes, lowest = np.zeros(matrix.shape[0]), np.zeros(matrix.shape[0])
        power, origin = 2 if kernel == "linear" else 1, _far_origin(matrix) if centred else None
        if sparse.issparse(matrix):
            rows = np.repeat(np.arange(len(sizes)), np.diff(matrix.indptr))
            np.add.at(sizes, rows, np.abs(as_float32(matrix.data), dtype=np.float64) ** power)
            lowest[rows[matrix.data < 0]] = -1
        else:
            for span in row_spans(*matrix.shape):
                values = as_float32(matrix[span] if origin is None else matrix[span] - origin)
                sizes[span] = (np.abs(values, dtype=np.float64) ** power).sum(axis=1)
                lowest[span] = values.min(axis=1)
                release_pages(matrix)
        if not np.isfinite(sizes).all():
            raise non_finite(f"row {np.isfinite(sizes).argmin()}")
        if kernel == "intersection" and (lowest < 0).any():
            raise ValueError(
                f"Negative values in data: row {(lowest < 0).argmax()} has one, which the intersection kernel refuses"
            )
        scales = np.where(sizes > 0, sizes, 1) ** (-1 / power) if normalize else np.ones_like(sizes)
        if training and not normalize and (limit := _LARGEST * np.quantile(sizes, 0.95, method="lower")):
            scales = (limit / np.maximum(sizes, limit)) ** (1 / power)
        return cls(matrix, scales.astype(np.float32), kernel == "hellinger", origin)

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape

    def blocks(self) -> Iterator[Floats]:
        is_plain = (
            isinstance(self.matrix, np.ndarray) and self.matrix.dtype == np.float32 and self.matrix.flags.c_contiguous
        )
        is_unchanged = self.origin is None and not self.root and (self.scales == 1).all()
        if is_plain and is_unchanged and self.matrix.size <= BATCH_VALUES:  # copying would double a pass's time
            yield from np.split(self.matrix, range(BLOCK_COLUMNS, self.shape[1], BLOCK_COLUMNS), axis=1)
            release_pages(self.matrix)
            return
        for first in range(0, self.shape[1], BLOCK_COLUMNS):
            columns = slice(first, min(first + BLOCK_COLUMNS, self.shape[1]))
            if sparse.issparse(self.matrix):
                block = self.matrix[:, columns].toarray().astype(np.float32, copy=False)
            else:
                block = np.empty((self.shape[0], columns.stop - first), np.float32)
                for span in row_spans(*self.shape):
                    np.subtract(
                        self.matrix[span, columns], 0.0 if self.origin is None else self.origin[columns], block[span]
                    )
                    if len(block) > span.stop or columns.stop == self.shape[1]:
                        release_pages(self.matrix)
            if (self.scales != 1).any():
                block *= self.scales[:, None]
            yield signed_root(block) if self.root else block

    def entries(self) -> Counts | None:
        limit = _MOST_DENSITY * math.prod(self.shape)
        if sparse.issparse(self.matrix):
            return self.as_sparse() if np.count_nonzero(self.matrix.data) < limit else None
        if self.origin is not None and self.origin.any():
            return None
        count = 0
        for span in row_spans(*self.shape):
            count += int(np.count_nonzero(self.matrix[span]))
            release_pages(self.matrix)
            if count >= min(limit, _MOST_ENTRIES):
                return None
        return self.as_sparse()

    def as_sparse(self) -> Counts:
        if sparse.issparse(self.matrix):
            rows = sparse.csr_array(self.matrix)
        else:
            parts = [sparse.csr_array(as_float32(_read(self.matrix, span))) for span in row_spans(*self.shape)]
            rows = sparse.vstack(parts, format="csr")
        values = np.multiply(rows.data, np.repeat(self.scales, np.diff(rows.indptr)), dtype=np.float32)
        return sparse.csr_array((signed_root(values) if self.root else values, rows.indices, rows.indptr), rows.shape)

    def take(self, rows: Integers | slice) -> Self:
        if isinstance(rows, slice) or sparse.issparse(self.matrix):
            matrix = self.matrix[rows]
        else:
            parts = np.array_split(rows, 1 + len(rows) // _GATHERED_ROWS)
            matrix = np.concatenate([_read(self.matrix, part) for part in parts])
        return type(self)(matrix, self.scales[rows], self.root, self.origin)


class RoundedVectors:
    """Each value moved to a knot near it.

    The intersection is then the inner product of `linear_blocks` and a constant, so both solvers have one problem. And
    a model learns no more of a value than its knot, so it cannot give the value back.
    """

    def __init__(self, vectors: Vectors, knots: Floats) -> None:
        self.vectors, self.knots = vectors, knots

    @property
    def shape(self) -> tuple[int, int]:
        return self.vectors.shape

    def blocks(self) -> Iterator[Floats]:
        first = 0
        for block in self.vectors.blocks():
            yield self._rounded(block, slice(first, first := first + block.shape[1]))

    def entries(self) -> Counts | None:
        if (rows := self.vectors.entries()) is None:
            return None
        values = self._rounded(rows.data, rows.indices)
        return sparse.csr_array((values, rows.indices, rows.indptr), rows.shape)

    def take(self, rows: Integers | slice) -> Self:
        return type(self)(self.vectors.take(rows), self.knots)

    def _rounded(self, values: Floats, columns: Integers | slice) -> Floats:
        count, low = len(self.knots) - 1, self.knots[0, columns]
        reach = self.knots[-1, columns] - low
        return low + (np.rint(count * np.sqrt((values - low) / reach)) / count) ** 2 * reach


def row_spans(count: int, width: int) -> list[slice]:
    size = max(1, BATCH_VALUES // width)
    return [slice(first, first + size) for first in range(0, count, size)]


def _read(matrix: Floats, rows: Integers | slice) -> Floats:
    """A copy of these rows, which leaves none of a memory map resident."""
    part = np.array(matrix[rows])
    release_pages(matrix)
    return part


def _far_origin(matrix: Floats) -> Floats | None:
    """The median of some of the rows, if they lie so far from 0 that float32 would lose their differences."""
    places = np.arange(0, len(matrix), -(-len(matrix) // _ORIGIN_ROWS))
    rows = np.nan_to_num(
        np.concatenate([_read(matrix, part) for part in np.array_split(places, 4)]), posinf=0, neginf=0
    )
    median = np.quantile(rows.astype(np.float64), 0.5, axis=0, method="higher")
    is_far = np.abs(median).sum() > _FAR * np.median(np.abs(rows - median).sum(axis=1))
    return median.astype(np.result_type(matrix.dtype, np.float32)) if is_far else None


def gram_matrix(vectors: Vectors, minimum: bool) -> Floats:
    if (entries := vectors.entries()) is not None:
        return sparse_pairwise(entries, entries, minimum=minimum)
    count, width = vectors.shape
    gram = np.zeros((count, count), np.float32)
    with progress("Comparing the vectors", width) as advance:
        for block in vectors.blocks():
            add_pairwise(gram, block, block, minimum=minimum, upper=True)
            advance(block.shape[1])
    return mirror_upper(gram)


def intersections(left: Vectors, right: Vectors) -> Floats:
    if (entries := right.entries()) is not None and isinstance(left, MatrixVectors):
        return sparse_pairwise(left.as_sparse(), entries, minimum=True)
    result = np.zeros((left.shape[0], right.shape[0]))
    for left_block, right_block in zip(left.blocks(), right.blocks(), strict=True):
        add_pairwise(result, left_block, right_block, minimum=True)
    return result


def weighted_sums(weights: Floats, vectors: Vectors, knots: Floats | None) -> Floats:
    """`weights @ features`, where the features are as `linear_blocks` has them."""
    if (entries := vectors.entries()) is None:
        return np.hstack([inner_products(weights, _transposed(block)) for block in linear_blocks(vectors, knots)])
    entries = entries if knots is None else sparse_features(entries, knots)
    used, sums = np.unique(entries.indices), np.zeros((len(weights), entries.shape[1]), np.float32)
    sums[:, used] = weights @ in_columns(entries, used)
    return sums


def _transposed(block: Floats) -> Floats:
    """A few rows at a time. Rows lie a power of two apart, so a whole column's values would fight for one cache set."""
    result = np.empty(block.shape[::-1], np.float32)
    for first in range(0, len(block), 8):
        result[:, first : first + 8] = block[first : first + 8].T
    return result


def linear_scores(vectors: Vectors, knots: Floats | None, weights: Floats) -> Floats:
    """`features @ weights.T`, where the features are as `linear_blocks` has them."""
    if isinstance(vectors, MatrixVectors) and sparse.issparse(vectors.matrix):
        rows = vectors.as_sparse() if knots is None else sparse_features(vectors.as_sparse(), knots)
        used = np.unique(rows.indices)
        return in_columns(rows, used) @ weights[:, used].T.astype(np.float64)
    scores, column = np.zeros((vectors.shape[0], len(weights))), 0
    for block in linear_blocks(vectors, knots):
        add_pairwise(scores, block, weights[:, column : column + block.shape[1]])
        column += block.shape[1]
    return scores


def intersection_knots(vectors: Vectors) -> Floats:
    """[knots + 1, columns], spaced by squares since most counts are small.

    They cover a column's values between round binary numbers, so as not to give away its least or its largest.
    """
    least, largest = np.zeros((2, vectors.shape[1]), np.float32)
    if (entries := vectors.entries()) is not None:
        np.maximum.at(largest, entries.indices, entries.data)
    else:
        least += np.inf
        for span in row_spans(vectors.shape[0], min(vectors.shape[1], BLOCK_COLUMNS)):
            ends = np.hstack([[block.min(axis=0), block.max(axis=0)] for block in vectors.take(span).blocks()])
            least, largest = np.minimum(least, ends[0]), np.maximum(largest, ends[1])
    step = _power_of_two_above(np.where(largest > least, np.maximum(largest - least, largest / 1024), largest)) / 4
    low, count = least // step * step, _KNOTS if len(largest) < _WIDE else _KNOTS_IF_WIDE
    return low + np.linspace(0, 1, count + 1, dtype=np.float32)[:, None] ** 2 * ((largest - low) // step + 1) * step


def _power_of_two_above(values: Floats) -> Floats:
    return np.ldexp(np.float32(1), np.clip(np.frexp(values)[1], -100, 127))


def feature_count(vectors: Vectors, knots: Floats | None) -> int:
    return vectors.shape[1] * (1 if knots is None else len(knots) - 1)


def linear_blocks(vectors: Vectors, knots: Floats | None) -> Iterator[Floats]:
    """The blocks or, given knots, features whose inner product is the intersection wherever one value lies on a knot.

    min(x, y) is the length that [0, x] and [0, y] share. A feature is the part of one interval that x covers, over
    the root of the interval's width.
    """
    first = 0
    for block in vectors.blocks():
        if knots is None:
            yield block
            continue
        edges = knots[:, first : first + block.shape[1]]
        first += block.shape[1]
        for low, width in zip(edges, np.diff(edges, axis=0), strict=False):
            yield np.clip(block - low, 0, width) / np.sqrt(width)


def sparse_features(rows: Counts, knots: Floats) -> Counts:
    """What `linear_blocks` gives, side by side, for sparse rows."""
    edges, count = knots[:, rows.indices].T, len(knots) - 1
    widths = np.diff(edges)
    values = np.clip(rows.data[:, None] - edges[:, :-1], 0, widths) / np.sqrt(widths)
    firsts = rows.indices.astype(np.int64)[:, None] // BLOCK_COLUMNS * BLOCK_COLUMNS
    columns = (
        (count - 1) * firsts
        + np.arange(count) * np.minimum(rows.shape[1] - firsts, BLOCK_COLUMNS)
        + rows.indices[:, None]
    )
    shape = rows.shape[0], count * rows.shape[1]
    features = sparse.csr_array((values.ravel(), columns.ravel(), count * rows.indptr.astype(np.int64)), shape)
    features.eliminate_zeros()
    return features
