"""A limit on a document's weight. One vast document would otherwise take most of the topics for itself."""

import numpy as np
from scipy import sparse

from bagmix.data.counts import document_lengths
from bagmix.utils.typing import Counts, Floats

_MEAN_DOCUMENTS = 20  # that the longest may weigh as much as
_LEAST_LIMIT = 1000.0


def length_limit(lengths: Floats, earlier_words: float = 0, earlier_documents: int = 0) -> float:
    """A multiple of the mean length, where that mean is itself taken under the limit."""
    n_documents, limit = max(1, earlier_documents + np.count_nonzero(lengths)), np.inf
    while True:
        mean = (earlier_words + np.minimum(lengths, limit).sum()) / n_documents
        limit, before = max(_LEAST_LIMIT, _MEAN_DOCUMENTS * float(mean)), limit
        if limit >= 0.99 * before:
            return limit


def shortened(counts: Counts, limit: float) -> Counts:
    """Longer documents are scaled down to the limit."""
    lengths = document_lengths(counts)
    if lengths.max(initial=0) <= limit:
        return counts
    scales = np.repeat(limit / np.maximum(lengths, limit), np.diff(counts.indptr))
    return sparse.csr_array(((counts.data * scales).astype(np.float32), counts.indices, counts.indptr), counts.shape)
