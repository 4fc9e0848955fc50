"""Word counts, in the one form that the topic models read."""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy import sparse

from bagmix.data.blocks import Matrix, non_finite
from bagmix.utils.arrays import as_float32, check_sparse, check_unmasked, without_torch
from bagmix.utils.typing import Counts, Floats


def checked_counts(matrix: Matrix, first: int = 0) -> Counts:
    """`first` is the number of the first document, for messages."""
    matrix = without_torch(check_unmasked(matrix, first))
    counts = check_sparse(matrix) if sparse.issparse(matrix) else sparse.csr_array(as_float32(matrix))
    values = as_float32(counts.data)
    if values.size and not (values.min() >= 0 and values.max() < np.inf):
        entry = int(((values >= 0) & (values < np.inf)).argmin())
        place = f"document {first + np.searchsorted(counts.indptr, entry, 'right') - 1}, word {counts.indices[entry]}"
        if values[entry] < 0:
            raise ValueError(
                f"Negative values in data passed as counts: {place} has the negative value {values[entry]:g}"
            )
        raise non_finite(place)
    return sparse.csr_array((values, counts.indices, counts.indptr), counts.shape)


def counts_of_pairs(documents: Iterable[Sequence[tuple[int, float]]], n_words: int | None) -> Counts:
    """From each document's (word number, count) pairs. By default the highest word sets the width."""
    parts = [np.array(pairs, np.float64).reshape(len(pairs), 2) for pairs in documents]
    starts, (words, counts) = np.cumsum([0, *map(len, parts)]), np.concatenate(parts).T
    if (wrong := ~((words >= 0) & (words < (n_words or 2**31)) & (words == words.round()))).any():
        raise ValueError(
            f"document {np.searchsorted(starts, wrong.argmax(), 'right') - 1} has the word {words[wrong.argmax()]:g}, "
            f"but words must be whole numbers from 0 to {(n_words or 2**31) - 1}; use the dictionary of the fit"
        )
    return sparse.csr_array((counts, words.astype(np.int32), starts), (len(parts), n_words or int(words.max()) + 1))


def document_lengths(counts: Counts) -> Floats:
    return counts.sum(axis=1, dtype=np.float64)
