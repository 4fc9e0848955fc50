"""Which Gaussians hold two clusters. Their own moments cannot tell, so the rows must.

Cut a component's rows at their mean in one column. If the two sides have the shares p and the variances v_side, giving
each a Gaussian gains, for each row,

    (log v - sum p log v_side) / 2 - H(p).

That is below 0 for a normal column, and 0 for an even one.
"""

import numpy as np
from scipy import sparse
from scipy.special import entr

from bagmix.data.blocks import Block
from bagmix.mixture import tuning
from bagmix.mixture.families.base import Mixture
from bagmix.mixture.kernels import Scorer
from bagmix.utils.typing import Floats


def gains_by_cutting(model: Mixture, rows: Block, floors: Floats | float, far_level: float) -> Floats:
    """[components, columns], in nats for each of a component's rows. Only a clear gain counts."""
    count, n_columns = model.means.shape
    rows = rows[: min(max(tuning.CUT_ROWS_A_COMPONENT * count, tuning.PRICING_ROWS), tuning.CUT_VALUES // n_columns)]
    if len(rows) < tuning.ROWS_TO_TRUST * count:
        return np.zeros((count, n_columns))
    labels, scores = Scorer(model, exact=False).best_and_scores(rows)
    is_near = scores > far_level
    labels = labels[is_near]
    members = sparse.csc_array((np.ones(len(labels)), labels, np.arange(len(labels) + 1)), (count, len(labels)))
    offsets = rows.values[is_near] - model.means[labels]
    above = np.maximum(offsets, 0)
    sizes, sums, squares = members.sum(axis=1)[:, None], members @ offsets, members @ offsets**2
    upper = members @ np.sign(above), members @ above, members @ above**2
    lower = sizes - upper[0], sums - upper[1], squares - upper[2]
    whole = _variances(sizes, sums, squares, floors)
    gains = np.log(whole) / 2
    for side in upper, lower:
        shares = side[0] / np.maximum(sizes, 1)
        # The whole's variance counts for a fraction of a row, so that a side of a few rows is no spike.
        variances = _variances(*side, floors) + whole / (1 + side[0]) ** 2
        gains -= shares * np.log(variances) / 2 + entr(shares)
    return np.maximum(gains - tuning.LEAST_CUT_GAIN - tuning.ROWS_TO_TRUST / np.maximum(4 * sizes, 1), 0)


def _variances(sizes: Floats, sums: Floats, squares: Floats, floors: Floats | float) -> Floats:
    sizes = np.maximum(sizes, 1)
    return np.maximum(squares / sizes - (sums / sizes) ** 2, floors)
