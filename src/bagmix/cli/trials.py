"""The work of `evaluate` and `demo`, and the table that they print."""

import json
import math
from typing import Any

import numpy as np
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text
from sklearn.base import clone

from bagmix.evaluation import Outcome, random_split, take, train_and_test
from bagmix.examples import Examples
from bagmix.features.base import Features
from bagmix.recipes.table import recipe
from bagmix.runtime.progress import progress

Sides = list[tuple[np.ndarray, np.ndarray]]


def given_split(train: Examples, test: Examples) -> tuple[Examples, Sides]:
    assert train.labels is not None and test.labels is not None
    unknown = ~np.isin(test.labels, train.labels)
    if unknown.any():
        place = unknown.argmax()
        raise ValueError(
            f"{test.names[place]}: its class {str(test.labels[place])!r} is not among the training classes"
        )
    both = train.followed_by(test)
    return both, [(np.arange(len(train.names)), np.arange(len(train.names), len(both.names)))]


def random_splits(examples: Examples, count: int, train_size: float, seed: int) -> Sides:
    if not 0 < train_size < math.inf or (train_size > 1 and train_size % 1):
        raise ValueError(f"--train-size must be a share between 0 and 1, or a whole number, not {train_size}")
    assert examples.labels is not None
    rng = np.random.default_rng(seed)
    return [random_split(examples.labels, examples.groups, train_size, rng) for _ in range(count)]


def run_trials(method: str, options: dict[str, Any], examples: Examples, sides: Sides) -> list[Outcome]:
    assert examples.labels is not None
    pipeline, items = recipe(method, data=take(examples.items, sides[0][0]), **options), examples.items
    if isinstance(pipeline[0], Features):  # the same lazy bags serve every split, so a network runs once an image
        pipeline, items = pipeline[1:], pipeline[0].transform(items)
    outcomes = []
    with progress("Splits", len(sides)) as advance:
        for train, test in sides:
            outcomes.append(train_and_test(clone(pipeline), items, examples.labels, train, test))
            advance(1)
    return outcomes


def summarise(method: str, outcomes: list[Outcome]) -> dict[str, Any]:
    by_split = [outcome.mean_class_accuracy() for outcome in outcomes]
    by_class: dict[str, list[float]] = {}
    for outcome in outcomes:
        for label, accuracy in outcome.class_accuracy().items():
            by_class.setdefault(str(label), []).append(accuracy)
    return {
        "method": method,
        "mean_class_accuracy": float(np.mean(by_split)),
        "deviation": _deviation(by_split),
        "splits": by_split,
        "accuracy": float(np.mean([np.mean(outcome.predicted == outcome.truth) for outcome in outcomes])),
        "class_accuracy": {label: float(np.mean(values)) for label, values in by_class.items()},
        "class_deviation": {label: _deviation(values) for label, values in by_class.items()},
    }


def show(method: str, outcomes: list[Outcome], as_json: bool) -> None:
    summary = summarise(method, outcomes)
    if as_json:
        print(json.dumps(summary))
        return
    splits = f"over {len(outcomes)} splits" if len(outcomes) > 1 else f"on {len(outcomes[0].truth):,} examples"
    table = Table(Column("Class", overflow="fold"), Column("Accuracy (%)", justify="right"), title=f"{method} {splits}")
    for label, accuracy in summary["class_accuracy"].items():
        table.add_row(Text(label), _percent(accuracy, summary["class_deviation"][label]))
    table.add_section()
    table.add_row("Mean over classes", _percent(summary["mean_class_accuracy"], summary["deviation"]))
    Console().print(table)


def _deviation(values: list[float]) -> float | None:
    return float(np.std(values, ddof=1)) if len(values) > 1 else None


def _percent(mean: float, deviation: float | None) -> str:
    return f"{100 * mean:.1f}" + ("" if deviation is None else f" +/- {100 * deviation:4.1f}")
