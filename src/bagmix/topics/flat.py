"""The flat model: one distribution over the words for each class."""

from functools import partial

import numpy as np
from scipy import sparse

from bagmix.data.blocks import Block
from bagmix.data.source import Source
from bagmix.runtime.memory import require_memory
from bagmix.utils.typing import Counts, Floats, Integers


def class_word_probabilities(counts: Source, codes: Integers, smoothing: float) -> Floats:
    """Equation 2, smoothed. A class with no words at all is uniform."""
    require_memory(
        32 * max(int(codes.max()), 16) * counts.shape[1], f"{codes.max() + 1} classes over {counts.shape[1]:,} words"
    )
    totals = counts.sum(partial(_class_totals, codes)) + smoothing
    totals[~totals.any(axis=1)] = 1
    return totals / totals.sum(axis=1, keepdims=True)


def _class_totals(codes: Integers, block: Block) -> Floats:
    size = len(block)
    members = sparse.csr_array((np.ones(size), (codes[block.span], np.arange(size))), (codes.max() + 1, size))
    return (members @ block.values).toarray()


def flat_model(counts: Counts, smoothing: float) -> Floats:
    """Of all the documents together."""
    return class_word_probabilities(Source.of(counts), np.zeros(counts.shape[0], int), smoothing)[0]
