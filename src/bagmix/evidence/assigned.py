"""Rows divided among components: their statistics, and the way back from the statistics' slopes to the rows."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from bagmix.data.blocks import Block
from bagmix.mixture.families.base import Mixture
from bagmix.mixture.kernels import Scorer
from bagmix.mixture.noise import is_mostly_noise
from bagmix.utils.typing import Floats, Integers

ROWS_TOGETHER = 2048


def responsibilities(scorer: Scorer[Mixture], rows: Floats, cutoff: float | None = None) -> sparse.csr_array:
    """A row that is left to noise has none."""
    parts, scores = [], []
    for batch, posterior in scorer._posteriors(Block(rows), cutoff):
        entries = posterior.responsibility, posterior.component, posterior.start
        parts.append(sparse.csr_array(entries, (len(batch), scorer.n_components), copy=True))
        scores.append(np.array(posterior.log_likelihood))
    is_noise = np.concatenate(scores) < scorer.noise_level
    is_kept = ~is_noise | is_mostly_noise(is_noise.sum(), len(rows))
    kept = sparse.csr_array(sparse.vstack(parts).multiply(is_kept[:, None]))
    kept.eliminate_zeros()
    return kept


@dataclass
class Assigned:
    rows: Floats
    responsibilities: sparse.csr_array
    means: Floats

    def statistics(self) -> tuple[Floats, Floats, Floats]:
        """Each component's count, and the sums of the offsets from its mean and of their squares."""
        sums, squares = np.zeros((2, *self.means.shape))
        for component, _, weights, offsets in self._offsets():
            sums[component] += np.einsum("n,nd->d", weights, offsets)
            squares[component] += np.einsum("n,nd,nd->d", weights, offsets, offsets)
        return self.responsibilities.sum(axis=0, dtype=np.float64), sums, squares

    def credit(self, count_slopes: Floats, sum_slopes: Floats, square_slopes: Floats) -> Floats:
        """What each row adds to a score that has these slopes with respect to the statistics."""
        credit = self.responsibilities @ count_slopes
        for component, places, weights, offsets in self._offsets():
            terms = np.einsum("nd,d->n", offsets, sum_slopes[component])
            terms += np.einsum("nd,nd,d->n", offsets, offsets, square_slopes[component])
            credit[places] += weights * terms
        return credit

    def _offsets(self) -> Iterator[tuple[int, Integers, Floats, Floats]]:
        columns = self.responsibilities.tocsc()
        for component, mean in enumerate(self.means):
            start, end = columns.indptr[component : component + 2]
            for first in range(start, end, ROWS_TOGETHER):
                span = slice(first, min(first + ROWS_TOGETHER, end))
                places = columns.indices[span]
                yield component, places, columns.data[span], np.subtract(self.rows[places], mean, dtype=np.float64)
