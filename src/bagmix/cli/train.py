"""bagmix train"""

from pathlib import Path
from typing import Annotated

from typer import Context, Option

from bagmix.cli import options as shared
from bagmix.cli.console import say


def train(
    context: Context,
    data: shared.Data,
    output: Annotated[Path, Option("--output", "-o", help="The model file to write.")],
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
    max_side: shared.MaxSide = None,
    seed: shared.Seed = 0,
    add_to: Annotated[
        Path | None, Option(metavar="MODEL", help="Add DATA's examples and classes to this agmm or agmm-sp model.")
    ] = None,
    resume: shared.Resume = False,
    encoding: shared.Encoding = "utf-8",
    zero_based: shared.ZeroBased = None,
    threads: shared.Threads = None,
    scheduler: shared.Scheduler = None,
    cache: shared.Cache = None,
    skip_unreadable: shared.SkipUnreadable = False,
) -> None:
    """Train a model, and save it."""
    from bagmix.cli.examples import Reader, find_examples, usable
    from bagmix.cli.models import extendable_pipeline
    from bagmix.cli.running import check_output, checkpoint_for, running
    from bagmix.cli.training import Plan, fit_in_steps, with_more_examples
    from bagmix.encoding.views import left_out_views
    from bagmix.features.cache import file_digest
    from bagmix.io.model_file import save_with_first_id
    from bagmix.runtime.checkpoints import checkpoints_in

    options = shared.recipe_options(context)
    plan = Plan.of(data, method, options, cache, vocabulary, Reader(encoding, zero_based))
    check_output(output, data, labels, vocabulary)
    with running(threads, scheduler, skip_unreadable, [output]) as skipped:
        if add_to is None:
            examples = plan.examples(data, labels, skipped)
            pipeline, fit, identity = (
                plan.pipeline_for(examples),
                fit_in_steps,
                {"method": plan.method, **plan.options},
            )
        else:
            pipeline = extendable_pipeline(add_to, plan.cache, {**options, "method": method, "seed": None})
            found = find_examples(data, labels, plan.reader, labelled=True, one_class_will_do=True)
            examples = usable(found, pipeline[0], skipped)
            fit, identity = with_more_examples, {"model": file_digest(add_to)}
        with checkpoint_for(output, examples, [data], identity, resume) as checkpoint, checkpoints_in(checkpoint):
            model = fit(pipeline, examples)
            save_with_first_id(model, output, examples.first_id)
        for view in left_out_views(model[0]):
            say(f"The pictures give the view {view} too little to learn from, so the model does without it")
        done = f"Trained {plan.method} on" if add_to is None else "Added"
        classes = f", which has {len(model.classes_)} classes" if plan.classifies else ""
        say(f"{done} {len(examples.names):,} examples, and saved {output}{classes}")
