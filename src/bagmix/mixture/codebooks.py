"""Fitting a wrapped k-means or mixture to bags."""

from collections.abc import Callable, Sequence

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

from bagmix.data.bag_lists import CheckedBag, sample_rows, whole_bag
from bagmix.data.bags import Bag
from bagmix.data.blocks import Matrix
from bagmix.runtime.checkpoints import checkpointed
from bagmix.utils.fitting import fresh_copy
from bagmix.utils.validation import check_count


def fitted_on_bags(
    name: str,
    model: BaseEstimator,
    bags: Sequence[CheckedBag],
    max_rows: int,
    rng: np.random.Generator,
    rows_of: Callable[[Bag], Matrix] = whole_bag,
) -> BaseEstimator:
    """A frozen model as it is, or else a clone fitted to a sample of the bags' rows."""
    if isinstance(model, FrozenEstimator):
        check_is_fitted(model.estimator)
        return model.estimator
    check_count("max_rows", max_rows)
    copy = fresh_copy(name, model, rng)
    copy._plan(bags[0].width)
    return checkpointed(name, lambda: copy.fit(sample_rows(bags, max_rows, rng, rows_of)), rng)
