"""Vectors as an SVM sees them: a block of columns at a time, so that they need never be held whole."""

import math
from collections.abc import Iterator
from itertools import accumulate
from typing import ClassVar, Protocol, Self

import numpy as np
from scipy import sparse

from bagmix.data.blocks import Block, Matrix, non_finite
from bagmix.encoding.normalising import signed_root
from bagmix.runtime.pairwise import add_pairwise, in_columns, inner_products, mirror_upper, sparse_pairwise
from bagmix.runtime.progress import progress
from bagmix.utils import fields
from bagmix.utils.arrays import as_float32
from bagmix.utils.typing import Counts, Floats, Integers

KERNELS = ("linear", "hellinger", "intersection")
BLOCK_COLUMNS = 4096
_KNOTS = 8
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

    def __init__(self, matrix: Matrix, scales: Floats, root: bool) -> None:
        self.matrix, self.scales, self.root = matrix, scales, root

    @classmethod
    def normalised(cls, matrix: Matrix, kernel: str, normalize: bool, training: bool = False) -> "MatrixVectors":
        """Scaled so that each row's kernel with itself is 1. Without `normalize`, only extreme training rows shrink."""
        sizes, lowest = np.zeros(matrix.shape[0]), np.zeros(matrix.shape[0])
        power = 2 if kernel == "linear" else 1
        if sparse.issparse(matrix):
            rows = np.repeat(np.arange(len(sizes)), np.diff(matrix.indptr))
            np.add.at(sizes, rows, np.abs(as_float32(matrix.data), dtype=np.float64) ** power)
            lowest[rows[matrix.data < 0]] = -1
        else:
            for batch in Block(matrix).batches():
                sizes[batch.span] = (np.abs(batch.values, dtype=np.float64) ** power).sum(axis=1)
                lowest[batch.span] = batch.values.min(axis=1)
        if not np.isfinite(sizes).all():
            raise non_finite(f"row {np.isfinite(sizes).argmin()}")
        if kernel == "intersection" and (lowest < 0).any():
            raise ValueError(
                f"Negative values in data: row {(lowest < 0).argmax()} has one, which the intersection kernel refuses"
            )
        scales = np.where(sizes > 0, sizes, 1) ** (-1 / power) if normalize else np.ones_like(sizes)
        if training and not normalize and (limit := _LARGEST * np.quantile(sizes, 0.95, method="lower")):
            scales = (limit / np.maximum(sizes, limit)) ** (1 / power)
        return cls(matrix, scales.astype(np.float32), kernel == "hellinger")

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape

    def blocks(self) -> Iterator[Floats]:
        for first in range(0, self.shape[1], BLOCK_COLUMNS):
            part = self.matrix[:, first : first + BLOCK_COLUMNS]
            block = np.multiply(
                part.toarray() if sparse.issparse(part) else part, self.scales[:, None], dtype=np.float32
            )
            yield signed_root(block) if self.root else block

    def entries(self) -> Counts | None:
        limit = _MOST_DENSITY * math.prod(self.shape)
        if sparse.issparse(self.matrix):
            return self.as_sparse() if np.count_nonzero(self.matrix.data) < limit else None
        counts = accumulate(np.count_nonzero(self.matrix[i : i + 256]) for i in range(0, self.shape[0], 256))
        return self.as_sparse() if all(count < limit for count in counts) else None

    def as_sparse(self) -> Counts:
        rows = sparse.csr_array(self.matrix if sparse.issparse(self.matrix) else as_float32(self.matrix))
        values = np.multiply(rows.data, np.repeat(self.scales, np.diff(rows.indptr)), dtype=np.float32)
        return sparse.csr_array((signed_root(values) if self.root else values, rows.indices, rows.indptr), rows.shape)

    def take(self, rows: Integers | slice) -> Self:
        return type(self)(self.matrix[rows], self.scales[rows], self.root)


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


def weighted_sums(weights: Floats, vectors: Vectors) -> Floats:
    """`weights @ vectors`."""
    if (entries := vectors.entries()) is None:
        return np.hstack([inner_products(weights, _transposed(block)) for block in vectors.blocks()])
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


def intersection_knots(sample: Vectors) -> Floats:
    """[knots + 1, columns], spaced by squares up to each column's largest value, since most counts are small."""
    if (entries := sample.entries()) is not None:
        np.maximum.at(largest := np.zeros(entries.shape[1], np.float32), entries.indices, entries.data)
    else:
        largest = np.concatenate([block.max(axis=0) for block in sample.blocks()])
    return (np.linspace(0, 1, _KNOTS + 1)[:, None] ** 2 * np.where(largest > 0, largest, 1)).astype(np.float32)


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
