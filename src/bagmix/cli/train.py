"""bagmix train"""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Context, Option

from bagmix.cli import options as shared
from bagmix.cli.console import say, write


def train(
    context: Context,
    data: shared.Data,
    output: Annotated[
        Path, Option("--output", "-o", parser=shared.output_file, metavar="FILE", help="The model file to write.")
    ],
    labels: shared.Labels = None,
    vocabulary: shared.Vocabulary = None,
    method: shared.Method = None,
    features: shared.Features = None,
    components: shared.Components = None,
    topics: shared.Topics = None,
    alpha: shared.Alpha = None,
    topic_source: shared.TopicSource = None,
    levels: shared.Levels = None,
    pooling: shared.Pooling = None,
    kernel: shared.Kernel = None,
    dimensions: shared.Dimensions = None,
    max_side: shared.MaxSide = None,
    min_df: shared.MinDf = None,
    max_df: shared.MaxDf = None,
    stop_words: shared.StopWords = None,
    seed: shared.Seed = 0,
    add_to: Annotated[
        Path | None, Option(metavar="MODEL", help="Add DATA's examples and classes to this agmm or agmm-sp model.")
    ] = None,
    resume: shared.Resume = False,
    text_column: shared.TextColumn = None,
    bag_column: shared.BagColumn = None,
    label_column: shared.LabelColumn = None,
    encoding: shared.Encoding = "utf-8",
    zero_based: shared.ZeroBased = None,
    threads: shared.Threads = None,
    scheduler: shared.Scheduler = None,
    cache: shared.Cache = None,
    skip_unreadable: shared.SkipUnreadable = False,
) -> None:
    """Train a model, and save it."""
    from bagmix.cli.checking import usable
    from bagmix.cli.models import check_width, extendable_pipeline, reader_for
    from bagmix.cli.reading import Reader
    from bagmix.cli.running import checkpoint_for, running
    from bagmix.cli.training import Plan, choices_made, fit_in_steps, topic_lines, with_more_examples
    from bagmix.features.cache import file_digest
    from bagmix.io.models.file import model_output
    from bagmix.runtime.checkpoints import checkpoints_in

    options = shared.recipe_options(context)
    with running(context.params, [model_output(output)]) as skipped:
        if add_to is None:
            plan = Plan.of(data, method, options, cache, vocabulary, Reader.of(context.params))
            examples, done = plan.examples(data, labels, skipped), f"Trained {plan.method} on"
            pipeline, fit = plan.pipeline_for(examples), partial(fit_in_steps, words=plan.words)
            identity = {"method": plan.method, **plan.options}
        else:
            refused = {**options, "method": method, "vocabulary": vocabulary, "seed": None}
            pipeline = extendable_pipeline(add_to, cache, refused)
            reader, kind = reader_for(pipeline, add_to, data, context.params)
            found = reader.examples(data, kind, labels, skipped, labelled=True, one_class_will_do=True)
            examples, done = usable(check_width(found, pipeline), pipeline[0], skipped), "Added"
            fit, identity = partial(with_more_examples), {"model": file_digest(add_to)}
        with checkpoint_for(output, examples, [data], identity, resume) as checkpoint, checkpoints_in(checkpoint):
            model = fit(pipeline, examples)
            examples.notes.save_with(model, output)
        for line in choices_made(model):
            say(line)
        classes = f", which has {len(model.classes_)} classes" if hasattr(model, "classes_") else ""
        say(f"{done} {len(examples.names):,} examples, and saved {output}{classes}")
    write("".join(topic_lines(model)))
