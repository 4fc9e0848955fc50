"""The rows from which a start is found."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from bagmix.data.bag_lists import SAMPLE_BYTES
from bagmix.data.blocks import Block
from bagmix.data.forms import at_unit_length
from bagmix.data.source import Source
from bagmix.data.spread import ColumnSpread
from bagmix.mixture import tuning
from bagmix.mixture.families.base import LARGEST_VALUE, Mixture
from bagmix.mixture.families.centres import Centres, Directions
from bagmix.mixture.families.guard import Guard, floors_with_rare_values, recording_floors, share_floors
from bagmix.mixture.kernels import Scorer
from bagmix.runtime.machine import one_blas_thread
from bagmix.utils.typing import Floats

_LOCAL_DEVIATIONS = 2.3  # of a normal column, in its own deviations
_SPARE_AXES = 8
_MOST_AXES = 128
_POWER_STEPS = 2


@dataclass
class Sample:
    """Rows in random order. Those that lie very far out begin as noise, and the repair may give them components."""

    rows: Block
    all_rows: Block  # with those that lie very far out
    spread: ColumnSpread  # of the points
    points: Block  # what a partition sees of the rows: themselves, or if they are sparse their leading components

    @classmethod
    def of(cls, rows: Source, family: type[Mixture], count: int, rng: np.random.Generator) -> Self:
        if rows.row_entries:
            drawn = rows.sample(sample_size(family, count, math.ceil(rows.row_entries)), rng)
            points = _leading_components(drawn, min(count + _SPARE_AXES, _MOST_AXES), rng)
            if family is Directions:
                points.values = at_unit_length(points.values)
            return cls(drawn, drawn, ColumnSpread.of(points.values), points)
        drawn = rows.sample(sample_size(family, count, rows.n_columns), rng)
        spread = ColumnSpread.of(drawn.values)
        sizes = np.abs(spread.columns[:, [0, -1]]).max(axis=1)
        if sizes.max() > LARGEST_VALUE or ((sizes > 0) & (sizes < 1e10 / LARGEST_VALUE)).all():
            raise ValueError(f"the rows reach {sizes.max():.0e}, whose square float64 cannot hold; rescale them")
        ordinary = np.flatnonzero(~spread.extreme_rows(drawn.values) & ~_distant_rows(drawn, spread))
        if max(count, tuning.LEAST_ORDINARY_SHARE * len(drawn)) <= len(ordinary) < len(drawn):
            kept = drawn.take(ordinary)
            return cls(kept, drawn, spread, kept)
        return cls(drawn, drawn, spread, drawn)

    def floors(self, share: float) -> Floats:
        within = (self.spread.local_deviations / _LOCAL_DEVIATIONS) ** 2
        return share_floors(share, self.spread.variances, within, self.spread.medians)

    def guard(self, family: type[Mixture], share: float) -> Guard:
        row_weight = 1.0 if self.rows.weights is None else float(self.rows.weights.mean())
        if not family.has_covariances:
            return Guard(row_weight=row_weight)
        floors = np.maximum(self.floors(share), recording_floors(self.spread))
        is_constant = self.spread.columns[:, 0] == self.spread.columns[:, -1]
        floors = floors_with_rare_values(floors, self.rows.values, is_constant, self.spread.medians)
        return Guard(floors, tuning.PRIOR_ROWS, row_weight)


def sample_size(family: type[Mixture], count: int, n_columns: int) -> int:
    """Covariances need many rows at any width, since their floors must see the rare values of each column."""
    rows_each = max(tuning.SAMPLED_ROWS_A_COMPONENT, tuning.SAMPLED_ROWS_A_COLUMN * n_columns * family.is_correlated)
    affordable = max(tuning.FEWEST_SAMPLED_VALUES // n_columns, tuning.FEWEST_STEP_ROWS)
    fewest = tuning.FEWEST_SAMPLED_ROWS if family.has_covariances else min(tuning.FEWEST_SAMPLED_ROWS, affordable)
    most = SAMPLE_BYTES // (4 * n_columns)
    return max(count, min(max(rows_each * count, fewest), most))


def _leading_components(rows: Block, n_axes: int, rng: np.random.Generator) -> Block:
    """Sparse rows on about their principal axes, by subspace iteration (Halko, Martinsson and Tropp, 2011).

    K centres span K - 1 axes. In the many others two sparse rows share almost nothing, so all seem equally far apart.
    """
    used, places = np.unique(rows.values.indices, return_inverse=True)
    matrix = sparse.csr_array((rows.values.data, places, rows.values.indptr), (len(rows), max(len(used), 1)))
    image = rng.standard_normal((len(rows), n_axes))
    with one_blas_thread():
        for _ in range(_POWER_STEPS + 1):
            basis = np.linalg.qr(image - image.mean(axis=0))[0]
            image = matrix @ (matrix.T @ basis)
        # Nystrom's method: these points' inner products are the rows', as far as the basis can tell.
        eigenvalues, axes = np.linalg.eigh(basis.T @ image)
        lengths = np.sqrt(np.maximum(eigenvalues, 1e-12 * eigenvalues[-1] or 1))
        return Block(image @ (axes / lengths), rows.weights)


def _distant_rows(rows: Block, spread: ColumnSpread) -> np.ndarray:
    """In many columns a row can lie very far out, though none of its values does."""
    deviations = np.sqrt(spread.variances)
    # With one more centre a usual row away, the pair shows the kernels the rows' scale.
    middle = Centres.checked([spread.medians, spread.medians + deviations])
    return Scorer(middle, exact=True).log_likelihoods(rows) < middle.score_beyond(
        -spread.variances.sum(), tuning.NOISE_DISTANCE
    )
