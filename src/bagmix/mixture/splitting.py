"""Many centres, by splitting each cell of a coarse clustering. The cost grows as the root of their number.

Greedy k-means++ runs in each cell by itself, and says what each further centre would gain there. The centres of most
gain over all the cells are kept, so a cell gets as many as it has clusters, and not as many as it has rows.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from bagmix.data.blocks import Block
from bagmix.mixture.centres import Centres
from bagmix.mixture.kernels import Scorer, TiledSample
from bagmix.runtime.parallel import on_threads
from bagmix.utils.typing import Floats, Integers

_SPARE = 1.4  # the centres that a cell offers, for each that its share of the rows would give it
_TRIALS = 2
_ROWS_AN_OFFER = 4
_PASSES = 5


def split_cells(
    sample: Block, coarse: Centres, count: int, rng: np.random.Generator, exact: bool, hartigan: bool
) -> Centres:
    """The sample's rows are in random order. Hartigan's rule finds better centres, but a worse start for Gaussians."""
    labels, scores = Scorer(coarse, exact).best_and_scores(sample)
    score = scores.sum()
    order, unit = np.argsort(labels.astype(np.int16), kind="stable"), math.sqrt(-score / len(sample)) or 1.0
    members = np.split(order, np.bincount(labels, minlength=len(coarse.means)).cumsum()[:-1])
    cells = [_Cell(sample, *each, unit) for each in zip(members, coarse.means, strict=True) if len(each[0])]
    for cell in cells:
        share = max(len(cell.places) / len(sample), scores[cell.places].sum() / (score or 1))
        most = min(len(cell.places), math.ceil(_SPARE * count * share) + 4)
        cell.uniforms = rng.random((most, _TRIALS))
    list(on_threads(_Cell.make_offers, cells))

    owners = np.repeat(np.arange(len(cells)), [len(cell.gains) for cell in cells])
    kept = np.argsort(-np.concatenate([cell.gains for cell in cells]), kind="stable")[:count]
    jobs = list(zip(cells, np.bincount(owners[kept]), strict=True))
    weights, means = map(
        np.concatenate, zip(*on_threads(lambda job: job[0].clustered(job[1], hartigan), jobs), strict=True)
    )
    return Centres(weights / weights.sum(), means)


@dataclass
class _Cell:
    sample: Block
    places: Integers  # of its rows in the sample
    centre: Floats
    unit: float
    uniforms: Floats = field(init=False)
    offers: Floats = field(init=False)  # centres
    gains: Floats = field(init=False)  # what each takes off the inertia, falling

    def make_offers(self) -> None:
        some = self._tiled(self.places[: _ROWS_AN_OFFER * len(self.uniforms)])
        centres, left = some.k_means_plus_plus(self.uniforms)
        gains = np.append(np.inf, -np.diff(left) * self._weights(self.places).sum())
        order = np.argsort(-gains, kind="stable")
        self.offers, self.gains = centres[order], gains[order]

    def clustered(self, count: int, hartigan: bool) -> tuple[Floats, Floats]:
        """The weights and means of this many clusters."""
        weights, centres = np.empty(count), self.offers[:count]
        self._tiled(self.places).lloyd(weights, centres, None, _PASSES, 0, hartigan)
        return weights * self._weights(self.places).sum(), self.centre + self.unit * centres

    def _weights(self, places: Integers) -> Floats:
        return np.ones(len(places)) if self.sample.weights is None else self.sample.weights[places]

    def _tiled(self, places: Integers) -> TiledSample:
        scale = np.full(len(self.centre), 1 / self.unit)
        return TiledSample(self.sample.values, self._weights(places), self.centre, scale, places)
