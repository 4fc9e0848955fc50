"""Fitting a wrapped k-means or mixture to bags."""

from collections.abc import Callable, Sequence

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

from bagmix.data.bag_lists import CheckedBag, sample_rows, sample_size, whole_bag
from bagmix.data.bags import Bag
from bagmix.data.blocks import Matrix
from bagmix.data.markers import admitting_bursts_in, fenced_against_rare_values
from bagmix.data.spread import ColumnSpread
from bagmix.mixture.noise import is_mostly_noise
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
    """A frozen model as it is, or else a clone fitted to a sample of the bags' rows."""
    if isinstance(model, FrozenEstimator):
        check_is_fitted(model.estimator)
        return model.estimator
    size = sample_size(max_rows, 450_000, bags[0].width or 1)
    copy = fresh_copy(name, model, rng)
    copy._plan(bags[0].width)

    def fit() -> BaseEstimator:
        rows = sample_rows(bags, size, rng, rows_of)
        if len(rows) and not copy.exact:
            rows = without_markers(rows, fenced_against_rare_values(rows), copy._n_components)
        return fitted_with_bursts(copy, rows)

    return checkpointed(name, fit, rng)


def fitted_with_bursts(model: BaseEstimator, rows: Matrix) -> BaseEstimator:
    """For rows without markers. A lone component has none to spare for bursts, so it takes them in, as when exact."""
    exact = model.exact
    return model.set_params(exact=exact or model._n_components == 1).fit(rows).set_params(exact=exact)


def without_markers(rows: Matrix, spread: ColumnSpread, fewest_rows: int) -> Matrix:
    """A marker that got a component would be explained, and so would count as evidence in every later bag."""
    has_marker = admitting_bursts_in(rows, spread).extreme_rows(rows)
    n_marked = int(has_marker.sum())
    if not n_marked or is_mostly_noise(n_marked, len(rows)) or len(rows) - n_marked < fewest_rows:
        return rows
    return rows[~has_marker]
