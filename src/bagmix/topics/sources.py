"""Counts that come in blocks, from a sequence or a Dask array, and are never held whole."""

import copy
from collections.abc import Callable, Iterator
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np
from scipy import sparse

from bagmix.data.bags import Bag
from bagmix.data.streams import blocks_of, changed_stream, check_shape, is_stream
from bagmix.runtime.cluster import delayed_calls, is_dask_array, row_blocks, tree_sum
from bagmix.topics.corpus import Batch, Corpus, Step, Total, as_counts, batches_of, check_counts
from bagmix.utils.arrays import without_torch

Work = Callable[[sparse.csr_array, int], Total]  # takes a block, and the number of its first document


class BlockCounts:
    """`edges` bound the blocks in the source, and `kept`, if set, is the documents that this stands for."""

    def __init__(self, sizes: list[int], n_words: int) -> None:
        self.edges, self.n_words = np.cumsum([0, *sizes]), n_words
        self.kept: np.ndarray | None = None

    @property
    def shape(self) -> tuple[int, int]:
        return int(self.edges[-1]) if self.kept is None else len(self.kept), self.n_words

    def __getitem__(self, rising: np.ndarray) -> "BlockCounts":
        subset = copy.copy(self)
        subset.kept = rising if self.kept is None else self.kept[rising]
        return subset

    def places(self, block: int) -> tuple[int, np.ndarray | None, int]:
        """The block's first document in the source, the rows to keep, and the first one's number among those kept."""
        start = int(self.edges[block])
        if self.kept is None:
            return start, None, start
        first, last = np.searchsorted(self.kept, self.edges[block : block + 2])
        return start, self.kept[first:last] - start, int(first)

    def total(self, work: Work[Total]) -> Total:
        raise NotImplementedError


def _prepared(block: Any, start: int, rows: np.ndarray | None, first: int) -> tuple[sparse.csr_array, int]:
    counts = as_counts(without_torch(block), start)
    return counts if rows is None else counts[rows], first


def _matrices(source: Any) -> Iterator[Any]:
    return (block.descriptors if isinstance(block, Bag) else block for block in blocks_of(source))


class StreamCounts(BlockCounts):
    def __init__(self, source: Any) -> None:
        self.source, self.shapes = source, [np.shape(block) for block in _matrices(source)]
        for number, shape in enumerate(self.shapes):
            if len(shape) != 2 or shape[1] != self.shapes[0][1]:
                raise ValueError(f"block {number} has shape {shape}, but the first has {self.shapes[0][1]} words")
        super().__init__([shape[0] for shape in self.shapes], self.shapes[0][1] if self.shapes else 0)

    def blocks(self) -> Iterator[tuple[sparse.csr_array, int]]:
        number = -1
        for number, block in enumerate(_matrices(self.source)):
            if self.shapes[number : number + 1] != [np.shape(block)]:
                raise changed_stream(self.edges[-1], "documents")
            yield _prepared(block, *self.places(number))
        if number + 1 < len(self.shapes):
            raise changed_stream(self.edges[-1], "documents")

    def total(self, work: Work[Total]) -> Total:
        return reduce(add, (work(counts, first) for counts, first in self.blocks() if counts.shape[0]))


class DaskCounts(BlockCounts):
    def __init__(self, array: Any) -> None:
        self.delayed, sizes = row_blocks(array)
        super().__init__(sizes, array.shape[1])

    def arguments(self) -> list[tuple[Any, ...]]:
        """Of `_prepared`, for each block that has documents."""
        return [
            (block, start, rows, first)
            for number, block in enumerate(self.delayed)
            for start, rows, first in [self.places(number)]
            if (self.edges[number + 1] > start if rows is None else len(rows))
        ]

    def total(self, work: Work[Total]) -> Total:
        return tree_sum(delayed_calls(partial(_on_block, work), self.arguments()))[0]


def _on_block(work: Work[Total], *place: Any) -> Total:
    return work(*_prepared(*place))


class StreamCorpus(Corpus):
    def batches(self) -> Iterator[Batch]:
        return (batch for counts, first in self.counts.blocks() for batch in batches_of(counts, self.n_topics, first))

    def take(self, chosen: np.ndarray) -> sparse.csr_array:
        return sparse.vstack(self.counts[chosen].total(partial(_listed, copy.copy)), format="csr")


class DaskCorpus(StreamCorpus):
    """Each block's state stays on its worker. If that worker dies, Dask works it out again from the passes before."""

    def total(self, step: Step[Total]) -> Total:
        arguments = [(self.states.get(number), *each) for number, each in enumerate(self.counts.arguments())]
        results = delayed_calls(partial(_step_on_block, step, self.n_topics), arguments)
        total, states = tree_sum([result[0] for result in results], keep=[result[1] for result in results])
        self.states = dict(enumerate(states))
        return total


def _step_on_block(step: Step[Total], n_topics: int, states: Any, *place: Any) -> tuple[Total, Any]:
    counts, first = _prepared(*place)
    corpus = Corpus(counts, n_topics, first)
    corpus.states = copy.deepcopy(states or {})  # a task may be run again, so it must leave its input alone
    return corpus.total(step), corpus.states


def counts_from(estimator: Any, X: Any, *, reset: bool) -> Any:
    """A checked matrix, or BlockCounts. A memory map is read in blocks too."""
    if isinstance(X, np.memmap) and X.ndim == 2 and X.size:
        X = list(blocks_of(X))
    if isinstance(X, BlockCounts):
        check_shape(estimator, *X.shape, reset=reset)
        return X
    if not is_dask_array(X) and not is_stream(X):
        return check_counts(estimator, X, reset=reset)
    counts = DaskCounts(X) if is_dask_array(X) else StreamCounts(X)
    check_shape(estimator, *counts.shape, reset=reset)
    return counts


def corpus_of(counts: Any, n_topics: int) -> Corpus:
    kinds: dict[type, type[Corpus]] = {StreamCounts: StreamCorpus, DaskCounts: DaskCorpus}
    return kinds.get(type(counts), Corpus)(counts, n_topics)


def total_over(counts: Any, work: Work[Total]) -> Total:
    return counts.total(work) if isinstance(counts, BlockCounts) else work(counts, 0)


def per_document(counts: Any, work: Callable[[sparse.csr_array], np.ndarray]) -> np.ndarray:
    return np.concatenate(total_over(counts, partial(_listed, work)))


def _listed(work: Callable[[sparse.csr_array], Any], counts: sparse.csr_array, first: int) -> list[Any]:
    return [work(counts)]
