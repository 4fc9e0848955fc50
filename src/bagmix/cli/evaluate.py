"""bagmix evaluate"""

from pathlib import Path
from typing import Annotated

from typer import Option

from bagmix.cli import options as shared


def evaluate(
    data: shared.Data,
    test: Annotated[Path | None, Option(help="The test examples. Without it, DATA is split at random.")] = None,
    method: shared.Method = "agmm-sp",
    features: shared.Features = None,
    components: shared.Components = None,
    levels: shared.Levels = None,
    pooling: shared.Pooling = None,
    kernel: shared.Kernel = None,
    max_side: shared.MaxSide = None,
    splits: Annotated[int | None, Option(min=1, help="Random splits; 3 by default.")] = None,
    train_size: Annotated[
        float | None, Option(help="A share of each class to train on, or a number from each; 0.7 by default.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object instead of the table.")] = False,
    seed: shared.Seed = 0,
    threads: shared.Threads = None,
    skip_unreadable: shared.SkipUnreadable = False,
) -> None:
    """Train and test a method, and show its accuracy by class."""
    from bagmix.cli.running import running
    from bagmix.cli.trials import given_split, random_splits, run_trials, show
    from bagmix.examples import features_for, labelled_examples, usable
    from bagmix.recipes.table import checked_method, recipe

    options = {
        "components": components,
        "levels": levels,
        "pooling": pooling,
        "kernel": kernel,
        "max_side": max_side,
        "seed": seed,
    }
    if not checked_method(method, options, shared.flag).classifies:
        raise ValueError(f"the method {method} only encodes, so it has no accuracy")
    if test is not None and (splits, train_size) != (None, None):
        raise ValueError("--splits and --train-size are for random splits, and do not go with --test")
    with running(threads, skip_unreadable) as skipped:
        examples = labelled_examples(data)
        features = features_for(examples, features)
        reader = recipe(method, features=features, **options)[0]
        examples = usable(examples, reader, skipped)
        if test is None:
            sides = random_splits(examples, splits or 3, 0.7 if train_size is None else train_size, seed)
        else:
            examples, sides = given_split(examples, usable(labelled_examples(test), reader, skipped))
        outcomes = run_trials(method, {"features": features, **options}, examples, sides)
    show(method, outcomes, as_json)
