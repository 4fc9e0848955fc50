"""Splits that do not flatter: a group is never divided, and neither are equal examples."""

import math
import warnings

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from bagmix.data.labels import plain_spelling
from bagmix.datasets.dataset import Dataset
from bagmix.datasets.digests import digests_of
from bagmix.utils.typing import Integers
from bagmix.utils.validation import check_count

Split = tuple[Integers, Integers]  # the places of the training examples, and of the test examples


def random_splits(dataset: Dataset, count: int, train_size: float, seed: int | None) -> list[Split]:
    check_count("`splits`", count)
    if not 0 < train_size < math.inf or (train_size > 1 and train_size % 1):
        raise ValueError(f"`train_size` must be a share between 0 and 1, or a whole number, not {train_size}")
    labels, groups, rng = _strata(dataset, train_size), inseparable_groups(dataset), np.random.default_rng(seed)
    splits = [random_split(labels, groups, train_size, rng) for _ in range(count)]
    untested = sorted({str(label) for _, test in splits for label in np.setdiff1d(labels, labels[test])})
    if untested and dataset._target == "classes":
        warnings.warn(
            f"{len(untested)} of the classes, such as {untested[0]!r}, have too few examples or groups to be tested "
            "in every split, and a split's mean leaves them out",
            stacklevel=3,
        )
    return splits


def _strata(dataset: Dataset, train_size: float) -> np.ndarray:
    """What a split takes its share of: each class; or the examples whose rarest tag is the same; or else them all."""
    if dataset._target == "classes":
        return dataset._required_labels()
    if dataset._target == "number" or train_size >= 1:
        return np.zeros(len(dataset), int)
    indicators = dataset._tags()[0]
    rarity = indicators / np.maximum(indicators.sum(axis=0), 1)
    return np.where(indicators.any(axis=1), rarity.argmax(axis=1), -1)


def random_split(labels: np.ndarray, groups: ArrayLike | None, train_size: float, rng: np.random.Generator) -> Split:
    """`train_size` is a share of each class if under 1, and else a number from each.

    Groups join the training side in random order while that brings their classes nearer to their quotas, and every
    class keeps at least one training example.
    """
    codes = np.unique(labels, return_inverse=True)[1]
    sizes = np.bincount(codes)
    wanted = np.clip(np.round(sizes * train_size) if train_size < 1 else train_size, 1, np.maximum(sizes - 1, 1))
    owners = np.arange(len(codes)) if groups is None else np.unique(np.asarray(groups), return_inverse=True)[1]
    members = np.split(np.argsort(owners, kind="stable"), np.cumsum(np.bincount(owners))[:-1])
    have, in_training = np.zeros(len(sizes)), np.zeros(len(codes), bool)
    for group in rng.permutation(len(members)):
        brings = np.bincount(codes[members[group]], minlength=len(sizes))
        if brings[have == 0].any() or ((have + brings - wanted) ** 2).sum() < ((have - wanted) ** 2).sum():
            have += brings
            in_training[members[group]] = True
    if in_training.all():
        raise ValueError("nothing is left to test on: a class needs at least two examples, in different groups")
    return np.flatnonzero(in_training), np.flatnonzero(~in_training)


def inseparable_groups(dataset: Dataset) -> Integers:
    """A number for each example, shared by all that are linked through a group or through equal contents."""
    size = len(dataset)
    by_contents = _numbered(digests_of(dataset))
    by_group = np.arange(size) if dataset.groups is None else _numbered(_group_keys(dataset))
    links = sparse.coo_array((np.ones(size), (by_contents, by_group + size)), (2 * size, 2 * size))
    return connected_components(links, directed=False)[1][by_contents]


def unseen_examples(train: Dataset, test: Dataset) -> Integers:
    """The places of the test examples that training does not give away; or of them all, if there are none such."""
    names = dict(zip(digests_of(train), train._names, strict=True))
    reasons = [names.get(digest) and f"the same as {names[digest]}" for digest in digests_of(test)]
    if train.groups is not None and test.groups is not None:
        trained = set(_group_keys(train))
        for place, key in enumerate(_group_keys(test)):
            if key in trained and not reasons[place]:
                reasons[place] = f"in the training group {str(test.groups[place])!r}"
    seen = [place for place, reason in enumerate(reasons) if reason]
    is_all = len(seen) == len(test)
    if seen:
        outcome = "so the accuracy says nothing of new examples" if is_all else "and are left out of the test"
        warnings.warn(
            f"{len(seen):,} of the {len(test):,} test examples repeat a training example or group, {outcome}: "
            f"{test._names[seen[0]]} is {reasons[seen[0]]}",
            stacklevel=3,
        )
    return np.setdiff1d(np.arange(len(test)), [] if is_all else seen)


def _group_keys(dataset: Dataset) -> list[object]:
    return [plain_spelling(str(group)) for group in dataset.groups]


def _numbered(keys: list[bytes] | list[object]) -> Integers:
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys])
