"""A start for EM in any family of Gaussians: seeded, or completed from the parts that the user gave."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from bagmix.data.blocks import Block
from bagmix.mixture.centres import Centres
from bagmix.mixture.covariance import Gaussians
from bagmix.mixture.diagonal import DiagonalGaussians
from bagmix.mixture.family import Mixture, checked_weights_and_means
from bagmix.mixture.full import FullGaussians
from bagmix.mixture.full_merging import merged_down
from bagmix.mixture.kernels import Scorer
from bagmix.mixture.seeding import Seeding

_SPARE_PASSES = 4
_FEW_ROWS = 2**12
_ROWS_A_COLUMN = 16  # for each component. With fewer, a likelier start would only fit noise


def completed(
    seeding: Seeding,
    family: type[Gaussians],
    floor: float,
    weights: ArrayLike | None,
    means: ArrayLike,
    covariances: ArrayLike | None,
    ridge: float = 0.0,
) -> Gaussians:
    """What is not given comes from the rows that are nearest to each mean."""
    centres = Centres.checked(means) if weights is None else Centres(*checked_weights_and_means(weights, means))
    if covariances is not None:
        return family.checked(centres.weights, means, covariances, floor, seeding.spread.variances)
    filled = family.around(Scorer(centres, seeding.exact), seeding.sample, floor, seeding.spread.variances, ridge)
    return replace(filled, weights=filled.weights if weights is None else centres.weights, means=centres.means)


def seeded_gaussians(
    seeding: Seeding, family: type[Gaussians], floor: float, attempt: int, ridge: float = 0.0
) -> Gaussians:
    """K-means is the start for tied and spherical covariances, for few rows, and for clusters that lie well apart.

    Where clusters overlap, k-means may leave two under one component, and EM never parts them. So full covariances
    start with spare components, which are merged away. If that loses likelihood, the rows are not that many clusters,
    and a diagonal mixture is the better start.

    The search for that mixture keeps the highest likelihood. In a discrete column that is a spike on each value,
    whatever the clusters are, so such rows start from k-means too.
    """
    sample, count = seeding.sample, seeding.count

    def around(clusters: Mixture) -> Gaussians:
        return family.around(Scorer(clusters, seeding.exact), sample, floor, seeding.spread.variances, ridge)

    plain = replace(seeding, sample=sample[: max(Centres.seeding_rows(sample.n_columns) * count, _FEW_ROWS)])
    has_few_rows = len(sample) < _ROWS_A_COLUMN * count * sample.n_columns
    if family not in (FullGaussians, DiagonalGaussians) or count == 1 or has_few_rows:
        return around(plain.centres())
    if family is FullGaussians and len(sample) >= _FEW_ROWS and sample.n_columns > 1:
        start = around(centres := plain.centres())
        if _agree(centres, start, sample):
            return start
        spare = around(replace(plain, count=count + (count + 1) // 2).centres())
        if merged := _merged_without_loss(spare, count, sample):
            return merged
    return around(plain.centres() if _has_discrete_column(sample, count) else plain.gaussians(floor, attempt))


def _has_discrete_column(sample: Block, count: int) -> bool:
    """Whether some value is repeated in half of a component's rows. A constant column does no harm."""
    columns = np.sort(sample.values[:2048].T)
    run = max(1, columns.shape[1] // (2 * count))
    return bool(((columns[:, run:] == columns[:, :-run]).any(axis=1) & (columns[:, 0] < columns[:, -1])).any())


def _merged_without_loss(spare: Gaussians, count: int, sample: Block) -> Gaussians | None:
    """None if the BIC is better with the spare components."""
    for _ in range(_SPARE_PASSES):
        spare = spare.maximised(Scorer(spare, exact=False).statistics(sample))
    assert isinstance(spare, FullGaussians)
    merged = merged_down(spare, count)
    before = Scorer(spare, exact=False).total_log_likelihood(sample)
    after = Scorer(merged, exact=False).statistics(sample)
    loss = (before - after.log_likelihood) * len(sample) / after.counts.sum()
    allowed = (spare.n_parameters() - merged.n_parameters()) * math.log(len(sample)) / 2
    return merged.maximised(after) if loss < allowed else None


def _agree(first: Mixture, second: Mixture, sample: Block) -> bool:
    """Whether they give nearly every row to the same component."""
    labels = [Scorer(model, exact=False).best(sample[:2048]) for model in (first, second)]
    return bool((labels[0] != labels[1]).mean() < 0.002)
