"""Testing a model, or training and testing a method."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline
from sklearn.utils import Bunch
from sklearn.utils.validation import check_is_fitted

from bagmix.data.labels import as_classes, warn_of_doubtful_labels
from bagmix.data.outcome import Outcome, summary_of
from bagmix.data.schema import with_schema
from bagmix.data.scores import number_summary, tag_summary
from bagmix.data.slicing import Items, take
from bagmix.datasets.dataset import Dataset
from bagmix.datasets.load import load_dataset
from bagmix.datasets.targets import target_of_model, warn_of_tags
from bagmix.features.base import Features
from bagmix.io.models.file import load
from bagmix.plots.pages import page_output
from bagmix.plots.report import write_report
from bagmix.runtime.progress import progress
from bagmix.utils.guard import claimed
from bagmix.utils.typing import FilePath, Integers
from bagmix.workflows.applying import classify, estimate, for_files, tag
from bagmix.workflows.pipeline import fit_with_groups
from bagmix.workflows.recipes.table import METHODS, check_options, default_method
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
    """Measure how well classes, a number or tags are predicted, as `bagmix evaluate` does.

    A fitted model is tested on the whole data set. Any other is trained and tested on random splits, or with `test`
    once. No group, and no two equal examples, are on both sides of a split. `model` itself is never changed.

    Parameters
    ----------
    model : estimator, str, path-like or None
        A classifier or regressor, the name of a method, or the path of a saved model. None is the default method.
        A fitted model is trained afresh if `test`, `splits` or `train_size` is given.
    dataset : Dataset or path-like
        Labelled examples. A path is read by `load_dataset`.
    test : Dataset or path-like, default=None
        The test examples. Those that repeat a training example or group are left out, with a warning.
    splits : int, default=None
        The number of random splits; 3 by default.
    train_size : float, default=None
        How much of each class to train on: a share if under 1, and otherwise a number. By default 0.7.
        Without classes, it is of all the examples.
    seed : int or None, default=0
        Seeds the splits, and a method that is given by name.
    report : path-like, default=None
        An HTML page to write, of the scores and the mistakes. It needs the extra `plot`.
    **options : dict
        For `recipe`, if `model` is a method's name. Among them is `target`.

    Returns
    -------
    sklearn.utils.Bunch
        The keys of `bagmix evaluate --json`, such as `mean_class_accuracy` for classes, `r2` for a number and `mean_f1`
        for tags. Also `predictions`, a dictionary with the columns `split`, `id`, `truth`, `predicted` and
        `confidence`. For tags, the last three have a column for each of `tag_scores`.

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
            reading: dict[str, Any] = {name: options.get(name) for name in ("features", "target")}
            dataset = load_dataset(dataset, model=None if is_named else model, **reading)
        if stated := options.get("target") if is_named else _target_for(model, dataset):
            dataset = replace(dataset, _stated_target=stated)
        if test is not None and not isinstance(test, Dataset):
            test = load_dataset(test, model=dataset)
        if is_named:
            name = model = model or default_method(dataset.schema, dataset._target)
            options["seed"] = seed
            check_options(name, options)
        tested, target = dataset if test is None else test, dataset._target
        if is_named and target == "classes" and dataset._stated_target is None:
            warn_of_tags(dataset._required_labels())
        tags = dataset._tags(model.classes_ if is_tested_as_it_is else None)[1] if target == "tags" else None
        dataset = _with_values(dataset, target, tags)
        if is_tested_as_it_is:
            outcomes = [_outcome(_predictor(model, dataset, options), dataset, np.arange(len(dataset)))]
        elif test is None:
            sides = random_splits(dataset, _SPLITS if splits is None else splits, _share(train_size), seed)
            outcomes = list(_on_splits(model, dataset, sides, options))
        else:
            outcomes = [_on_test_set(model, dataset, _with_values(test, target, tags), options)]
        summary = {"method": name, "target": target, **_scores(outcomes, target, tags)}
        if report is not None:
            write_report(Path(report), summary, outcomes, tested.items, tested._names)
    return Bunch(**summary, predictions=_predictions(outcomes, tested.ids))


def train_and_test(pipeline: Any, items: Items, labels: np.ndarray, train: Integers, test: Integers) -> Outcome:
    pipeline.fit(take(items, train), labels[train])
    return _outcome(pipeline, Dataset(items, labels=labels), test)


def _target_for(model: Any, dataset: Dataset) -> str | None:
    """One of scikit-learn's classifiers learns tags if it is given them."""
    target = target_of_model(model)
    return "tags" if target == "classes" and dataset._target == "tags" and not _is_fitted(model) else target


def _with_values(dataset: Dataset, target: str, tags: np.ndarray | None) -> Dataset:
    """Its labels as a model takes them. That is settled before any split, so that all splits agree."""
    if target == "tags":
        return replace(dataset, labels=dataset._tags(tags)[0], _headings=None, _stated_target=target)
    return replace(dataset, labels=dataset._numbers() if target == "number" else dataset.labels, _stated_target=target)


def _on_splits(
    model: Any, dataset: Dataset, sides: list[tuple[Integers, Integers]], options: dict[str, Any]
) -> Iterator[Outcome]:
    first_training_set = dataset._subset(sides[0][0])
    pipeline = _predictor(model, first_training_set, options)
    items = dataset.items
    if isinstance(pipeline[0], Features):
        # The same lazy bags serve every split, so a network runs once for each picture.
        items = clone(pipeline[0]).fit(first_training_set.items).transform(items)
        pipeline = pipeline[1:]
    with progress("Splits", len(sides)) as advance:
        for train, test in sides:
            fitted = _fitted(pipeline, take(items, train), dataset._subset(train))
            yield _outcome(fitted, replace(dataset, items=items), test)
            advance(1)


def _on_test_set(model: Any, train: Dataset, test: Dataset, options: dict[str, Any]) -> Outcome:
    if train._target == "classes":
        labels = train._required_labels()
        warn_of_doubtful_labels([*labels.tolist(), *test._required_labels().tolist()])
        as_classes(test.labels, np.unique(labels), test._names)  # an unknown class is refused before the long work
    if hasattr(train.items, "shape") and test.items.shape[1] > train.items.shape[1]:
        counts = train.items.copy()  # neither corpus declared its vocabulary, and the test's ids go higher
        counts.resize(len(train), test.items.shape[1])
        train = replace(train, items=with_schema(counts, train.schema))
    unseen = unseen_examples(train, test)
    return _outcome(_fitted(_predictor(model, train, options), train.items, train), test, unseen)


def _predictor(model: Any, training: Dataset, options: dict[str, Any]) -> Pipeline:
    pipeline = planned(model, training, **options) if isinstance(model, str) else for_files(model)
    if target_of_model(pipeline) is None:
        subject = f"the method {model}" if isinstance(model, str) else "this model"
        raise ValueError(f"{subject} only encodes or scores, so it has no accuracy")
    return pipeline


def _fitted(pipeline: Pipeline, items: Items, training: Dataset) -> Pipeline:
    copy = clone(pipeline)
    return fit_with_groups(copy, copy.fit, items, training.labels, training.groups)


def _outcome(model: Pipeline, dataset: Dataset, places: Integers) -> Outcome:
    items, truth = take(dataset.items, places), dataset._required_labels()[places]
    if dataset._target == "number":
        predicted = np.array(list(estimate(model, items)), float).reshape(len(places))
        return Outcome(places, truth, predicted, np.full(len(places), np.nan))
    if dataset._target == "classes":
        truth = as_classes(truth, model.classes_, take(dataset._names, places))
    answers = tag(model, items) if dataset._target == "tags" else classify(model, items)
    return Outcome(places, truth, *map(np.array, zip(*answers, strict=True)))


def _scores(outcomes: list[Outcome], target: str, tags: np.ndarray | None) -> dict[str, Any]:
    if tags is not None:
        return tag_summary(outcomes, tags)
    return number_summary(outcomes) if target == "number" else summary_of(outcomes)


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
