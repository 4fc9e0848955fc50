"""A partition of rows: k-means with spare clusters, which Ward's method then merges.

Spare clusters seldom leave two true ones under one centre, and with many of them this is nearly Ward's method on the
rows themselves. Both halves take time in the square of the clusters, so both work in the cells of a coarse clustering.
Each cell says what its next centre would gain, or its next merge would cost, and the best offers of all are taken. A
small partition has one cell.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import TypeVar

import numpy as np

from bagmix.data.blocks import Block
from bagmix.mixture import tuning
from bagmix.mixture.families.centres import Centres
from bagmix.mixture.families.moments import Moments
from bagmix.mixture.kernels import Scorer, TiledSample, ward
from bagmix.runtime.parallel import on_threads
from bagmix.utils.typing import Floats, Integers

Job = TypeVar("Job")
Result = TypeVar("Result")


@dataclass(eq=False)
class _Cell:
    places: Integers  # of its rows
    centre: Floats
    share: float  # of the rows, or of their inertia if that is more


def partition(rows: Block, count: int, n_fine: int, rng: np.random.Generator, hartigan: bool = False) -> Integers:
    """A label under `count` for each row, by way of `n_fine` clusters. The rows are in random order, and of size 1.

    Hartigan's rule finds a lower inertia where rows are few. Without it the clusters keep the shapes that merging gave
    them, which suits correlated Gaussians better.
    """
    n_fine = min(n_fine, len(rows))
    cells = _cells(rows, n_fine, rng)
    tiled = lru_cache(1)(partial(_tiled, rows))  # a lone cell is laid out once for all its stages
    labels, weights, means = _fine_clusters(rows, cells, tiled, n_fine, rng, hartigan)
    merged = _merged(weights, means, count, rng)
    if not hartigan or count > tuning.CLUSTERS_A_CELL:  # across cells, only the race's steps can settle the clusters
        return merged[labels]
    centres = Moments(weights, means, np.zeros(means.shape)).pooled(merged).means
    whole = cells[0] if len(cells) == 1 else _whole(rows)
    return tiled(whole, len(rows)).lloyd(centres - whole.centre, tuning.HARTIGAN_PASSES, hartigan)[0].astype(np.intp)


def spread_centres(rows: Block, count: int, rng: np.random.Generator) -> Floats:
    """Greedy k-means++, and then a few of Lloyd's passes."""
    tiled = _tiled(rows, _whole(rows))
    centres = tiled.k_means_plus_plus(rng.random((count, tuning.TRIALS_AN_OFFER)))[0]
    return tiled.lloyd(centres, tuning.LLOYD_PASSES)[2]


def _whole(rows: Block) -> _Cell:
    return _Cell(np.arange(len(rows)), np.zeros(rows.n_columns), 1)


def _cells(rows: Block, n_clusters: int, rng: np.random.Generator) -> list[_Cell]:
    count = min(math.ceil(n_clusters / tuning.CLUSTERS_A_CELL), math.isqrt(2 * n_clusters))
    if count == 1:
        return [_whole(rows)]
    centres = spread_centres(rows[: tuning.ROWS_A_CELL * count], count, rng)
    labels, scores = Scorer(Centres.checked(centres), exact=False).best_and_scores(rows)
    sizes = np.bincount(labels, minlength=count)
    shares = np.maximum(sizes / len(rows), np.bincount(labels, scores, count) / (scores.sum() or 1))
    members = np.split(np.argsort(labels.astype(np.int16), kind="stable"), sizes.cumsum()[:-1])
    return [_Cell(*each) for each in zip(members, centres, shares, strict=True) if len(each[0])]


def _tiled(rows: Block, cell: _Cell, most_rows: int | None = None) -> TiledSample:
    places = cell.places[:most_rows]
    weights = np.ones(len(places)) if rows.weights is None else rows.weights[places]
    return TiledSample(rows.values, weights, cell.centre, np.ones(rows.n_columns), places)


def _fine_clusters(
    rows: Block,
    cells: list[_Cell],
    tiled: Callable[[_Cell, int], TiledSample],
    count: int,
    rng: np.random.Generator,
    hartigan: bool,
) -> tuple[Integers, Floats, Floats]:
    """Each row's label, and the clusters' weights and means."""
    row_weights = rows.weights_or_ones()
    cell_weights = np.array([row_weights[cell.places].sum() for cell in cells]) / row_weights.sum()
    most_offers = [min(math.ceil(tuning.OFFERS_A_CLUSTER * count * cell.share) + 4, count) for cell in cells]
    draws = [
        rng.random((min(most, len(cell.places)), tuning.TRIALS_AN_OFFER))
        for most, cell in zip(most_offers, cells, strict=True)
    ]

    def offer(number: int) -> tuple[Floats, Floats]:
        """Centres, and what each takes off the inertia, in falling order."""
        affordable = tuning.OFFER_TERMS // (count * rows.n_columns)
        n_rows = min(max(tuning.ROWS_AN_OFFER * len(draws[number]), affordable), len(cells[number].places))
        centres, inertias = tiled(cells[number], n_rows).k_means_plus_plus(draws[number])
        gains = np.append(np.inf, (inertias[:-1] - inertias[1:]) * cell_weights[number])
        order = np.argsort(-gains, kind="stable")
        return centres[order], gains[order]

    offers = _each(offer, range(len(cells)))
    shares = _best_offers([-gains for _, gains in offers], count)

    def cluster(number: int) -> tuple[Integers, Floats, Floats]:
        cell, centres = cells[number], offers[number][0][: shares[number]]
        return tiled(cell, len(cell.places)).lloyd(centres, tuning.LLOYD_PASSES, hartigan)

    labels, weights, means = np.empty(len(rows), np.intp), [], []
    firsts = shares.cumsum() - shares
    for number, (own_labels, own_weights, own_means) in enumerate(_each(cluster, range(len(cells)))):
        labels[cells[number].places] = firsts[number] + own_labels
        weights.append(own_weights * cell_weights[number])
        means.append(own_means + cells[number].centre)
    return labels, np.concatenate(weights), np.concatenate(means)


def _merged(weights: Floats, means: Floats, count: int, rng: np.random.Generator) -> Integers:
    """A label for each cluster. The cells are new ones, so that the halves of a cluster that a border cut can meet."""
    surplus = len(means) - count
    if surplus <= 0:
        return np.arange(len(means))
    order = rng.permutation(len(means))
    members = [order[cell.places] for cell in _cells(Block(means[order]), count // 4 + 1, rng)]
    offers = _each(lambda own: ward(weights[own], means[own], min(surplus, len(own) - 1)), members)
    roots = np.arange(len(means))
    for own, (pairs, _), share in zip(
        members, offers, _best_offers([each[1] for each in offers], surplus), strict=True
    ):
        for kept, gone in own[pairs[:share][::-1]].tolist():
            roots[gone] = roots[kept]
    return np.unique(roots, return_inverse=True)[1]


def _best_offers(costs: list[Floats], count: int) -> Integers:
    """How many of the `count` lowest costs are each cell's."""
    owners = np.repeat(np.arange(len(costs)), [len(each) for each in costs])
    return np.bincount(owners[np.argsort(np.concatenate(costs), kind="stable")[:count]], minlength=len(costs))


def _each(work: Callable[[Job], Result], jobs: Sequence[Job]) -> list[Result]:
    return list(on_threads(work, jobs))
