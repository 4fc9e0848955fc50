"""Training and testing a pipeline on one or several splits."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.pipeline import Pipeline

from bagmix.data.outcome import Outcome
from bagmix.data.slicing import Items, chunks, take

_CHUNK = 2048


def classify(model: Pipeline, items: Items) -> Iterator[tuple[object, float]]:
    """Each item's label and confidence, which is NaN if the model gives no probabilities."""
    for chunk in chunks(items, _CHUNK):
        if hasattr(model, "predict_proba"):
            probabilities = model.predict_proba(chunk)
            yield from zip(
                model.classes_[probabilities.argmax(axis=1)].tolist(),
                probabilities.max(axis=1).tolist(),
                strict=True,
            )
        else:
            yield from ((label, np.nan) for label in model.predict(chunk).tolist())


def train_and_test(
    pipeline: Pipeline, items: Items, labels: np.ndarray, train: np.ndarray, test: np.ndarray
) -> Outcome:
    pipeline.fit(take(items, train), labels[train])
    predicted, confidence = zip(*classify(pipeline, take(items, test)), strict=True)
    return Outcome(test, labels[test], np.array(predicted), np.array(confidence))


def joined_groups(first: ArrayLike, second: ArrayLike) -> np.ndarray:
    """A number for each example, shared by all that are linked through either grouping."""
    one, other = (np.unique(np.asarray(grouping), return_inverse=True)[1] for grouping in (first, second))
    links = sparse.coo_array((np.ones(len(one)), (one, other + len(one))), (2 * len(one), 2 * len(one)))
    return connected_components(links, directed=False)[1][one]


def random_split(
    labels: np.ndarray, groups: ArrayLike | None, train_size: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The indices of the training and the test examples.

    `train_size` is a share of each class if under 1, and else a number from each.
    A group is never divided. Groups join the training side in random order while that brings their classes nearer
    to their quotas, and every class keeps at least one training example.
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
