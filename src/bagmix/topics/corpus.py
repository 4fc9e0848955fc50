"""Word counts, checked and cut into batches for the kernels."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import pairwise
from operator import add
from typing import Any, TypeVar

import numpy as np
from scipy import sparse
from sklearn.utils.validation import validate_data

from bagmix.runtime.machine import kernels
from bagmix.runtime.memory import require_memory
from bagmix.runtime.parallel import stop_if_abandoned
from bagmix.utils.arrays import as_float32, check_sparse, without_torch

Total = TypeVar("Total")

_BATCH_TERMS = 2**25  # entries times topics


@dataclass
class Batch:
    span: slice  # of the documents in their corpus
    documents: Any


# Takes a batch and its state from the pass before, and gives a result that adds, and the new state.
Step = Callable[[Batch, Any], tuple[Total, Any]]


def as_counts(matrix: Any, first: int = 0) -> sparse.csr_array:
    """Float32 compressed rows. `first` is the number of the first document, for messages."""
    counts = check_sparse(matrix) if sparse.issparse(matrix) else sparse.csr_array(as_float32(matrix))
    values = as_float32(counts.data)
    if values.size and not (values.min() >= 0 and values.max() < np.inf):
        entry = int(((values >= 0) & (values < np.inf)).argmin())
        place = f"document {first + np.searchsorted(counts.indptr, entry, 'right') - 1}, word {counts.indices[entry]}"
        if values[entry] < 0:
            raise ValueError(f"Negative values in data: a count cannot be negative, but {place} has {values[entry]:g}")
        raise ValueError(f"{place} holds NaN, infinity or a value too large for float32")
    return sparse.csr_array((values, counts.indices, counts.indptr), counts.shape)


def check_counts(estimator: Any, X: Any, *, reset: bool) -> sparse.csr_array:
    X = check_sparse(without_torch(X))
    return as_counts(validate_data(estimator, X, reset=reset, accept_sparse="csr", ensure_all_finite=False))


def batches_of(counts: sparse.csr_array, n_topics: int, first: int = 0) -> Iterator[Batch]:
    work = (counts.indptr + 4 * np.arange(len(counts.indptr))) // max(1, _BATCH_TERMS // max(n_topics, 32))
    edges = np.unique([0, *(np.flatnonzero(np.diff(work)) + 1), counts.shape[0]]).tolist()
    for start, end in pairwise(edges):
        entries = slice(counts.indptr[start], counts.indptr[end])
        starts = counts.indptr[start : end + 1] - entries.start
        documents = kernels.Documents(starts, counts.indices[entries], counts.data[entries], counts.shape[1])
        yield Batch(slice(first + start, first + end), documents)


class Corpus:
    """Documents in memory, with what each batch keeps from one pass of EM to the next."""

    def __init__(self, counts: Any, n_topics: int, first: int = 0) -> None:
        self.counts, self.n_topics, self.first = counts, n_topics, first
        self.n_documents, self.n_words = counts.shape
        self.states: dict[int, Any] = {}

    @cached_property
    def _held_batches(self) -> list[Batch]:
        size = 4 * self.n_documents * max(self.n_topics, 16)
        require_memory(size, f"{self.n_topics:,} topics in each of {self.n_documents:,} documents")
        return list(batches_of(self.counts, self.n_topics, self.first))

    def batches(self) -> Iterator[Batch]:
        return iter(self._held_batches)

    def take(self, chosen: np.ndarray) -> sparse.csr_array:
        return self.counts[chosen]

    def forget(self) -> None:
        self.states = {}

    def total(self, step: Step[Total]) -> Total:
        return reduce(add, (self._visit(step, number, batch) for number, batch in enumerate(self.batches())))

    def _visit(self, step: Step[Total], number: int, batch: Batch) -> Total:
        stop_if_abandoned()
        result, self.states[number] = step(batch, self.states.get(number))
        return result
