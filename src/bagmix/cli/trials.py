"""The work of `evaluate` and `demo`: splits, and a trial on each."""

import math
import warnings
from collections.abc import Callable

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from bagmix.cli.evaluation import joined_groups, random_split, train_and_test
from bagmix.cli.examples import Examples, Kind
from bagmix.data.labels import warn_of_doubtful_labels
from bagmix.data.outcome import Outcome
from bagmix.features.base import Features
from bagmix.runtime.progress import progress

Sides = list[tuple[np.ndarray, np.ndarray]]


def given_split(train: Examples, test: Examples) -> tuple[Examples, Sides]:
    assert train.labels is not None and test.labels is not None
    warn_of_doubtful_labels([*train.labels, *test.labels])
    unknown = ~np.isin(test.labels, train.labels)
    if unknown.any():
        place = unknown.argmax()
        raise ValueError(
            f"{test.names[place]}: its class {str(test.labels[place])!r} is not among the training classes"
        )
    both = train.followed_by(test)
    if both.kind is not Kind.COUNTS:
        in_training = dict(zip(train.digests(), train.names, strict=True))
        repeated = [
            (in_training[digest], name)
            for digest, name in zip(test.digests(), test.names, strict=True)
            if digest in in_training
        ]
        if repeated:
            warnings.warn(
                f"{len(repeated)} of the test files have the same contents as a training file, which flatters the "
                f"accuracy: {repeated[0][1]} is the same as {repeated[0][0]}",
                stacklevel=1,
            )
    if shared := sorted(set(train.groups or ()) & set(test.groups or ())):
        warnings.warn(
            f"{len(shared)} of the groups, such as {shared[0]!r}, are in both the training and the test set",
            stacklevel=1,
        )
    return both, [(np.arange(len(train.names)), np.arange(len(train.names), len(both.names)))]


def random_splits(examples: Examples, count: int, train_size: float, seed: int) -> Sides:
    if not 0 < train_size < math.inf or (train_size > 1 and train_size % 1):
        raise ValueError(f"--train-size must be a share between 0 and 1, or a whole number, not {train_size}")
    assert examples.labels is not None
    rng = np.random.default_rng(seed)
    groups = _inseparable(examples)
    sides = [random_split(examples.labels, groups, train_size, rng) for _ in range(count)]
    if untested := sorted(
        {str(label) for _, test in sides for label in np.setdiff1d(examples.labels, examples.labels[test])}
    ):
        warnings.warn(
            f"{len(untested)} of the classes, such as {untested[0]!r}, have too few examples or groups to be tested "
            "in every split, and a split's mean leaves them out",
            stacklevel=1,
        )
    return sides


def _inseparable(examples: Examples) -> np.ndarray | None:
    """The user's groups, joined wherever two examples have the same contents."""
    if examples.kind is Kind.COUNTS:
        return None if examples.groups is None else np.array(examples.groups)
    return joined_groups(examples.digests(), examples.groups or range(len(examples.names)))


def run_trials(pipeline_for: Callable[[Examples], Pipeline], examples: Examples, sides: Sides) -> list[Outcome]:
    assert examples.labels is not None
    first_training_set = examples.subset(sides[0][0])
    pipeline, items = pipeline_for(first_training_set), examples.items
    if isinstance(pipeline[0], Features):  # the same lazy bags serve every split, so a network runs once an image
        pipeline, items = pipeline[1:], pipeline[0].fit(first_training_set.items).transform(items)
    outcomes = []
    with progress("Splits", len(sides)) as advance:
        for train, test in sides:
            outcomes.append(train_and_test(clone(pipeline), items, examples.labels, train, test))
            advance(1)
    return outcomes
