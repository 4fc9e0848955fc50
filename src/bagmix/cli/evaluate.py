"""bagmix evaluate"""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from bagmix.cli import options as shared


@shared.with_options(shared.RECIPE, shared.READING, shared.RUNNING)
def evaluate(
    data: Annotated[Path, Argument(help="A folder, a table or a corpus; or a saved model, to test on --test.")],
    test: Annotated[Path | None, Option(help="The test examples. Without it, DATA is split at random.")] = None,
    test_labels: Annotated[Path | None, Option(help="As --labels, for the test examples.")] = None,
    labels: shared.Labels = None,
    vocabulary: shared.Vocabulary = None,
    method: shared.Method = None,
    seed: shared.Seed = 0,
    splits: Annotated[int | None, Option(min=1, help="Random splits; 3 by default.")] = None,
    train_size: Annotated[
        float | None, Option(help="A share of each class to train on, or a number from each; 0.7 by default.")
    ] = None,
    as_json: shared.Json = False,
    report: Annotated[Path | None, shared.output_option("FILE.html", "Write a page of the mistakes.")] = None,
    **options: Any,
) -> None:
    """Train and test a method, or test a saved model, and show the scores."""
    from bagmix.cli.running import running
    from bagmix.cli.summary import show
    from bagmix.io.corpora.files import UnknownFirstId
    from bagmix.io.models.file import is_model_file
    from bagmix.plots.pages import page_output
    from bagmix.workflows import evaluation
    from bagmix.workflows.applying import load_pipeline
    from bagmix.workflows.recipes.table import check_options

    settings = shared.chosen(shared.RECIPE, options)
    sizes: dict[str, Any] = {"splits": splits, "train_size": train_size}
    outputs = [page_output(report)] if report else []
    with running(options, outputs, [data, test, test_labels, labels, vocabulary]) as run:
        if is_saved := data.is_file() and is_model_file(data):
            for name, value in {**settings, **sizes, "method": method, "vocabulary": vocabulary}.items():
                if value is not None:
                    raise ValueError(f"`{name}` is for training, and {data} is a model that is trained already")
            if test is None:
                raise ValueError(f"{data} is a saved model; give the examples to test it on with --test")
            model: Any = load_pipeline(data, options["cache"])
            dataset, settings = run.read(test, labels=test_labels or labels, model=model), {}
        else:
            check_options(model := method, settings)
            reading = {"vocabulary": vocabulary, "features": options["features"], "target": options["target"]}
            try:
                dataset = run.read(data, labels=labels, **reading)
            except UnknownFirstId:  # the test corpus may show how both count their words
                dataset = run.read(data, labels=labels, model=run.read(test or data, **reading), **reading)
                del run.datasets[0]
            if test or test_labels:
                sizes["test"] = run.read(test or data, labels=test_labels, model=dataset, **reading)
            settings["cache"] = options["cache"]
        run.say_what_was_read()
        result = evaluation.evaluate(model, dataset, seed=seed, report=report, **sizes, **settings)
        result.method = str(data) if is_saved else result.method
        show(result, as_json)
