"""Testing a model, or training and testing a method."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline
from sklearn.utils import Bunch
from sklearn.utils.validation import check_is_fitted

from bagmix.data.labels import as_classes, warn_of_doubtful_labels
from bagmix.data.outcome import Outcome, summary_of
from bagmix.data.schema import with_schema
from bagmix.data.slicing import Items, take
from bagmix.datasets.dataset import Dataset
from bagmix.datasets.load import load_dataset
from bagmix.features.base import Features
from bagmix.io.models.file import load
from bagmix.plots.pages import page_output
from bagmix.plots.report import write_report
from bagmix.runtime.progress import progress
from bagmix.utils.guard import claimed
from bagmix.utils.typing import FilePath, Integers
from bagmix.workflows.applying import classify, for_files
from bagmix.workflows.recipes.table import METHODS, default_method
from bagmix.workflows.splits import random_splits, unseen_examples
from bagmix.workflows.training import planned

_SPLITS = 3
_TRAIN_SIZE = 0.7


def evaluate(
    model: Any,
    dataset: Dataset | FilePath,
    *,
    test: Dataset | FilePath | None = None,
    splits: int | None = None,
    train_size: float | None = None,
    seed: int | None = 0,
    report: FilePath | None = None,
    **options: Any,
) -> Bunch:
    """Measure a classifier's accuracy, as `bagmix evaluate` does.

    A fitted model is tested on the whole data set. Any other is trained and tested on random splits, or with `test`
    once. No group, and no two equal examples, are on both sides of a split. `model` itself is never changed.

    Parameters
    ----------
    model : estimator, str, path-like or None
        A classifier, the name of a method, or the path of a saved model. None is the default method. A fitted model
        is trained afresh if `test`, `splits` or `train_size` is given.
    dataset : Dataset or path-like
        Labelled examples. A path is read by `load_dataset`.
    test : Dataset or path-like, default=None
        The test examples. Those that repeat a training example or group are left out, with a warning.
    splits : int, default=None
        The number of random splits; 3 by default.
    train_size : float, default=None
        How much of each class to train on: a share if under 1, and otherwise a number. By default 0.7.
    seed : int or None, default=0
        Seeds the splits, and a method that is given by name.
    report : path-like, default=None
        An HTML page to write, of the confusions and every mistake. It needs the extra `plot`.
    **options : dict
        For `recipe`, if `model` is a method's name.

    Returns
    -------
    sklearn.utils.Bunch
        The keys of `bagmix evaluate --json`, such as `mean_class_accuracy`, `accuracy` and `class_accuracy`. Also
        `predictions`, a dictionary with the columns `split`, `id`, `truth`, `predicted` and `confidence`.

    Examples
    --------
    >>> bags = [np.random.default_rng(number).normal(number % 2, size=(50, 4)) for number in range(20)]
    >>> dataset = bagmix.Dataset(bags, labels=np.arange(20) % 2)
    >>> bagmix.evaluate(bagmix.GMMClassifier(1), dataset).mean_class_accuracy
    1.0
    """
    is_named = model is None or (isinstance(model, str) and (model in METHODS or not os.path.exists(model)))
    if not is_named and (given := [name for name, value in options.items() if value is not None]):
        raise ValueError(f"`{given[0]}` is for a method that is given by name, and does not change a model")
    if test is not None and (splits, train_size) != (None, None):
        raise ValueError("`splits` and `train_size` are for random splits, and do not go with `test`")
    name = str(model) if isinstance(model, str | os.PathLike) else type(_last_step(model)).__name__
    if not is_named and isinstance(model, str | os.PathLike):
        model = load(model)
    is_tested_as_it_is = not is_named and _is_fitted(model) and all(each is None for each in (test, splits, train_size))

    with claimed([] if report is None else [page_output(Path(report))], []):
        if not isinstance(dataset, Dataset):
            dataset = load_dataset(dataset, features=options.get("features"), model=None if is_named else model)
        if test is not None and not isinstance(test, Dataset):
            test = load_dataset(test, model=dataset)
        if is_named:
            name = model = model or default_method(dataset.schema)
            options["seed"] = seed
        tested = dataset if test is None else test
        if is_tested_as_it_is:
            outcomes = [_outcome(_classifier(model, dataset, options), dataset, np.arange(len(dataset)))]
        elif test is None:
            sides = random_splits(dataset, _SPLITS if splits is None else splits, _share(train_size), seed)
            outcomes = list(_on_splits(model, dataset, sides, options))
        else:
            outcomes = [_on_test_set(model, dataset, test, options)]
        summary = {"method": name, **summary_of(outcomes)}
        if report is not None:
            write_report(Path(report), summary, outcomes, tested.items, tested._names)
    return Bunch(**summary, predictions=_predictions(outcomes, tested.ids))


def train_and_test(pipeline: Any, items: Items, labels: np.ndarray, train: Integers, test: Integers) -> Outcome:
    pipeline.fit(take(items, train), labels[train])
    return _outcome(pipeline, Dataset(items, labels=labels), test)


def _on_splits(
    model: Any, dataset: Dataset, sides: list[tuple[Integers, Integers]], options: dict[str, Any]
) -> Iterator[Outcome]:
    first_training_set = dataset._subset(sides[0][0])
    pipeline, items = _classifier(model, first_training_set, options), dataset.items
    if isinstance(pipeline, Pipeline) and isinstance(pipeline[0], Features):
        # The same lazy bags serve every split, so a network runs once for each picture.
        items = clone(pipeline[0]).fit(first_training_set.items).transform(items)
        pipeline = pipeline[1:]
    with progress("Splits", len(sides)) as advance:
        for train, test in sides:
            yield train_and_test(clone(pipeline), items, dataset.labels, train, test)
            advance(1)


def _on_test_set(model: Any, train: Dataset, test: Dataset, options: dict[str, Any]) -> Outcome:
    labels = train._required_labels()
    warn_of_doubtful_labels([*labels.tolist(), *test._required_labels().tolist()])
    as_classes(test.labels, np.unique(labels), test._names)  # an unknown class is refused before the long work
    if hasattr(train.items, "shape") and test.items.shape[1] > train.items.shape[1]:
        counts = train.items.copy()  # neither corpus declared its vocabulary, and the test's ids go higher
        counts.resize(len(train), test.items.shape[1])
        train = replace(train, items=with_schema(counts, train.schema))
    unseen = unseen_examples(train, test)
    return _outcome(clone(_classifier(model, train, options)).fit(train.items, labels), test, unseen)


def _classifier(model: Any, training: Dataset, options: dict[str, Any]) -> Any:
    classifier = planned(model, training, **options) if isinstance(model, str) else for_files(model)
    if not is_classifier(classifier):
        subject = f"the method {model}" if isinstance(model, str) else "this model"
        raise ValueError(f"{subject} only encodes or scores, so it has no accuracy")
    return classifier


def _outcome(classifier: Any, dataset: Dataset, places: Integers) -> Outcome:
    truth = as_classes(dataset._required_labels()[places], classifier.classes_, take(dataset._names, places))
    predicted, confidence = zip(*classify(classifier, take(dataset.items, places)), strict=True)
    return Outcome(places, truth, np.array(predicted), np.array(confidence))


def _predictions(outcomes: list[Outcome], ids: list[str]) -> dict[str, np.ndarray]:
    columns = {
        name: np.concatenate([getattr(outcome, name) for outcome in outcomes])
        for name in ("tested", "truth", "predicted", "confidence")
    }
    splits = np.repeat(np.arange(len(outcomes)), [len(outcome.tested) for outcome in outcomes])
    return {"split": splits, "id": np.array(ids, object)[columns.pop("tested")], **columns}


def _share(train_size: float | None) -> float:
    return _TRAIN_SIZE if train_size is None else train_size


def _last_step(model: Any) -> Any:
    return model[-1] if isinstance(model, Pipeline) else model


def _is_fitted(model: Any) -> bool:
    with suppress(NotFittedError):
        check_is_fitted(model)
        return True
    return False
