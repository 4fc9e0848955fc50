"""Fitting a wrapped k-means or mixture to bags."""

from collections.abc import Callable, Sequence

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

from bagmix.data.bag_lists import CheckedBag, sample_rows, sample_size, whole_bag
from bagmix.data.bags import Bag
from bagmix.data.blocks import Matrix
from bagmix.data.spread import without_extreme_rows
from bagmix.runtime.checkpoints import checkpointed
from bagmix.utils.fitting import fresh_copy


def fitted_on_bags(
    name: str,
    model: BaseEstimator,
    bags: Sequence[CheckedBag],
    max_rows: int | str,
    rng: np.random.Generator,
    rows_of: Callable[[Bag], Matrix] = whole_bag,
) -> BaseEstimator:
    """A frozen model as it is, or else a clone fitted to a sample of the bags' rows.

    Extreme rows get a component of their own, unless there are so few components that the bags would lose by it.
    """
    if isinstance(model, FrozenEstimator):
        check_is_fitted(model.estimator)
        return model.estimator
    size = sample_size(max_rows, 450_000, bags[0].width or 1)
    copy = fresh_copy(name, model, rng)
    copy._plan(bags[0].width)

    def fitted() -> BaseEstimator:
        rows = sample_rows(bags, size, rng, rows_of)
        can_spare_one = copy._n_components >= 4
        return copy.fit(rows if can_spare_one else without_extreme_rows(rows, copy._n_components))

    return checkpointed(name, fitted, rng)
