"""bagmix train"""

from pathlib import Path
from typing import Annotated

from typer import Option

from bagmix.cli import options as shared
from bagmix.cli.console import say


def train(
    data: shared.Data,
    output: Annotated[Path, Option("--output", "-o", help="The model file to write.")],
    method: shared.Method = "agmm-sp",
    features: shared.Features = None,
    components: shared.Components = None,
    levels: shared.Levels = None,
    pooling: shared.Pooling = None,
    kernel: shared.Kernel = None,
    max_side: shared.MaxSide = None,
    seed: shared.Seed = 0,
    threads: shared.Threads = None,
    skip_unreadable: shared.SkipUnreadable = False,
) -> None:
    """Train a model, and save it."""
    from bagmix.cli.running import running
    from bagmix.examples import features_for, labelled_examples, unlabelled_examples, usable
    from bagmix.io.atomic import check_writable
    from bagmix.io.model_file import save
    from bagmix.recipes.table import checked_method, recipe

    options = {
        "components": components,
        "levels": levels,
        "pooling": pooling,
        "kernel": kernel,
        "max_side": max_side,
        "seed": seed,
    }
    classifies = checked_method(method, options, shared.flag).classifies
    check_writable(output)
    with running(threads, skip_unreadable) as skipped:
        examples = labelled_examples(data) if classifies else unlabelled_examples([data])
        features = features_for(examples, features)
        examples = usable(examples, recipe(method, features=features, **options)[0], skipped)
        model = recipe(method, features=features, data=examples.items, **options).fit(examples.items, examples.labels)
        save(model, output)
        classes = f" in {len(model.classes_)} classes" if classifies else ""
        say(f"Trained {method} on {len(examples.names):,} examples{classes}, and saved it as {output}")
