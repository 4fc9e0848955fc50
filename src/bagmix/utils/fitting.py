"""What every `fit` shares: seeds, wrapped models, and a fit that fails or does not converge."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.frozen import FrozenEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from bagmix.utils.typing import Seed
from bagmix.utils.validation import Rule, check_parameters


def seeded(random_state: Seed) -> np.random.Generator:
    if isinstance(random_state, np.random.Generator):
        return random_state
    return np.random.default_rng(check_random_state(random_state).randint(2**31))


def require_fitted(estimator: BaseEstimator) -> None:
    """`check_is_fitted`, which builds the estimator's tags, takes longer than scoring a row does."""
    if not estimator.__sklearn_is_fitted__():
        check_is_fitted(estimator)


def draw_seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**31))


def warn_unconverged(estimator: BaseEstimator) -> None:
    warnings.warn(
        f"{type(estimator).__name__} did not converge in {estimator.max_iter} iterations; raise max_iter or tol",
        ConvergenceWarning,
        stacklevel=3,
    )


@contextmanager
def undone_on_failure(estimator: BaseEstimator) -> Iterator[None]:
    """A fit that is refused or interrupted leaves the last one as it was."""
    before = dict(vars(estimator))
    try:
        yield
    except BaseException:
        estimator.__dict__ = before
        raise


def unwrapped(model: BaseEstimator) -> BaseEstimator:
    return model.estimator if isinstance(model, FrozenEstimator) else model


@cache
def part(*kinds: type) -> Rule:
    """The rule for a wrapped model, which may be frozen."""
    wanted = " or ".join(f"bagmix.{kind.__name__}" for kind in kinds)
    return Rule(f"a {wanted}", lambda model: isinstance(unwrapped(model), kinds))


def fresh_copy(name: str, model: BaseEstimator, rng: np.random.Generator) -> BaseEstimator:
    """An unfitted clone of a wrapped model, seeded from `rng` unless it has a seed of its own."""
    check_parameters(model)
    if any(attribute.endswith("_") for attribute in vars(model)):
        warnings.warn(
            f"{name} is already fitted, and fit will discard that. "
            "To keep it, wrap it in sklearn.frozen.FrozenEstimator",
            stacklevel=4,
        )
    copy, seed = clone(model), draw_seed(rng)
    return copy.set_params(random_state=seed) if copy.random_state is None else copy
