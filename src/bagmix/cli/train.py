"""bagmix train"""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from bagmix.cli import options as shared
from bagmix.cli.console import say, write


@shared.with_options(shared.RECIPE, shared.READING, shared.RUNNING)
def train(
    data: shared.Data,
    output: Annotated[Path, shared.output_option("FILE", "The model file to write.", "--output", "-o")],
    labels: shared.Labels = None,
    vocabulary: shared.Vocabulary = None,
    method: shared.Method = None,
    dimensions: Annotated[int | None, Option(help="Shorten an encoder's vectors to this length, by PCA.")] = None,
    seed: shared.Seed = 0,
    add_to: Annotated[
        Path | None, Option(metavar="MODEL", help="Add DATA's examples and classes to this agmm or agmm-sp model.")
    ] = None,
    resume: shared.Resume = False,
    **options: Any,
) -> None:
    """Train a model, and save it."""
    from bagmix.cli.running import checkpointing, running
    from bagmix.features.cache import file_digest
    from bagmix.io.models.file import model_output, save
    from bagmix.runtime.checkpoints import checkpoints_in
    from bagmix.workflows import training
    from bagmix.workflows.applying import load_pipeline
    from bagmix.workflows.recipes.table import check_options, default_method

    settings = {**shared.chosen(shared.RECIPE, options), "dimensions": dimensions}
    with running(options, [model_output(output)], [data, labels, vocabulary]) as run:
        if add_to is None:
            check_options(method, settings)
            reading = {"vocabulary": vocabulary, "features": options["features"], "target": options["target"]}
            dataset = run.read(data, labels=labels, **reading)
            settings |= {"method": method or default_method(dataset.schema, dataset._target), "seed": seed}
            model = training.planned(dataset=dataset, cache=options["cache"], **settings)
        else:
            for name, value in {**settings, "method": method, "vocabulary": vocabulary}.items():
                if value is not None:
                    raise ValueError(f"`{name}` does not go with --add-to, which keeps the model's own settings")
            training.check_extendable(model := load_pipeline(add_to, options["cache"]))
            dataset = run.read(data, labels=labels, model=model)
            settings = {"model": file_digest(add_to)}
        run.say_what_was_read()
        with checkpointing(output, dataset, settings, resume) as checkpoint, checkpoints_in(checkpoint):
            model = training.with_more_examples(model, dataset) if add_to else model.fit(dataset)
            save(model, output)
        for line in training.choices_made(model):
            say(line)
        done = "Added" if add_to else f"Trained {settings['method']} on"
        say(f"{done} {len(dataset):,} examples, and saved {output}{training.what_it_predicts(model)}")
    write("".join(training.topic_lines(model)))
