"""Putting classes of unequal size on an equal footing.

A mixture with more rows or components behind it explains every bag better, whatever the bag's class.
"""

import math
from collections.abc import Callable, Sequence

from bagmix.data.bag_lists import CheckedBag
from bagmix.data.bags import LazyBag
from bagmix.mixture.gaussian import GaussianMixture
from bagmix.utils.typing import Floats

LIKE_SIZES = 1.5  # classes whose numbers of rows are within this factor are treated alike
_MOST_ROWS_A_COMPONENT = 80
_FEWEST_ROWS_A_COMPONENT = 20
_PROBED_LAZY_BAGS = 2


def estimated_rows(bags: Sequence[CheckedBag]) -> float:
    """Only a few lazy bags are computed."""
    is_lazy = isinstance(bags[0].item, LazyBag)
    probed = bags[:: math.ceil(len(bags) / _PROBED_LAZY_BAGS)] if is_lazy else bags
    return len(bags) * sum(len(bag.load()) for bag in probed) / len(probed)


def supported_size(rows: Floats, most: int, fit: Callable[[int, Floats], GaussianMixture]) -> int:
    """A component for each 80 rows, or more if the rows have more clusters, by the Bayesian information criterion."""
    sizes = [max(1, min(most, len(rows) // _MOST_ROWS_A_COMPONENT))]
    largest = min(most, len(rows) // _FEWEST_ROWS_A_COMPONENT)
    if sizes[0] >= largest:
        return sizes[0]
    criteria = [fit(sizes[0], rows).bic(rows)]
    while sizes[-1] < largest and min(criteria) in criteria[-2:]:
        sizes.append(min(largest, math.ceil(1.3 * sizes[-1])))
        criteria.append(fit(sizes[-1], rows).bic(rows))
    return sizes[criteria.index(min(criteria))]
