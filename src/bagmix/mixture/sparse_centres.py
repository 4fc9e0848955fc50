"""The E step of k-means on sparse rows, such as tf-idf vectors, at a cost of the entries times the centres.

Here |x - c|^2 = |x|^2 - 2 x.c + |c|^2 in float64, which is accurate because such rows lie near the origin.
"""

import numpy as np

from bagmix.data.blocks import BATCH_VALUES, Block
from bagmix.mixture.families.base import Mixture
from bagmix.mixture.families.statistics import MixtureStatistics
from bagmix.runtime.derived import derived
from bagmix.runtime.parallel import on_threads
from bagmix.utils.typing import Floats, Integers

_MOST_ROWS = 2**11  # of one thread's task
_ROUNDING = 1e-14  # of a centre's squared length. A row that lies nearer is on it


def squared_distances(model: Mixture, rows: Block) -> Floats:
    """[rows, centres]."""
    by_column, lengths = _laid_out(model)
    distances = rows.values @ by_column
    distances += lengths
    distances += np.bincount(_owners(rows), rows.values.data**2, len(rows))[:, None]
    distances[distances < _ROUNDING * lengths] = 0
    return distances


def nearest(model: Mixture, rows: Block) -> tuple[Floats, Integers]:
    """Each row's score, and its nearest centre."""
    size = min(_MOST_ROWS, BATCH_VALUES // len(model.means) + 1)
    scores, labels = np.empty(len(rows)), np.empty(len(rows), np.int32)

    def fill(span: slice) -> None:
        distances = squared_distances(model, rows[span])
        scores[span], labels[span] = -distances.min(axis=1), distances.argmin(axis=1)

    _laid_out(model)  # once, and not by each thread
    list(on_threads(fill, [slice(first, first + size) for first in range(0, len(rows), size)]))
    return scores, labels


def accumulate(model: Mixture, rows: Block, total: MixtureStatistics) -> Floats:
    """Adds the rows to `total`, and returns their scores."""
    scores, labels = nearest(model, rows)
    weights, is_on_centre = rows.weights_or_ones(), scores == 0
    # Such rows would add only rounding to the sums, which the repair would take for a cluster to split.
    gather(Block(rows.values, weights * ~is_on_centre), labels, total)
    total.counts += np.bincount(labels, weights * is_on_centre, len(total.counts))
    total.log_likelihood += float((scores * weights).sum())
    return scores


def gather(rows: Block, labels: Integers, total: MixtureStatistics) -> None:
    """With n rows about the centre c: sum (x - c) = sum x - n c, and sum (x - c)^2 = sum x (x - 2 c) + n c^2."""
    centres, weights, sizes = total._model.means, rows.weights_or_ones(), np.diff(rows.values.indptr)
    places = np.repeat(labels.astype(np.intp) * rows.n_columns, sizes) + rows.values.indices
    weighted = np.repeat(weights, sizes) * rows.values.data
    np.add.at(total.centred_sums.reshape(-1), places, weighted)
    np.add.at(total.centred_squares.reshape(-1), places, weighted * (rows.values.data - 2 * centres.take(places)))
    counts = np.bincount(labels, weights, len(centres))
    total.counts += counts
    for count, centre, sums, squares in zip(counts, centres, total.centred_sums, total.centred_squares, strict=True):
        sums -= count * centre
        squares += count * centre**2


def _laid_out(model: Mixture) -> tuple[Floats, Floats]:
    """-2 c as [columns, centres], and |c|^2."""
    means = model.means
    return derived(
        model, lambda: (np.multiply(means.T, -2, order="C"), np.einsum("kd,kd->k", means, means)), lambda _: True
    )


def _owners(rows: Block) -> Integers:
    """The row of each entry."""
    return np.repeat(np.arange(len(rows)), np.diff(rows.values.indptr))
