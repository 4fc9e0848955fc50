"""bagmix evaluate"""

from pathlib import Path
from typing import Annotated

from typer import Context, Option

from bagmix.cli import options as shared


def evaluate(
    context: Context,
    data: shared.Data,
    test: Annotated[Path | None, Option(help="The test examples. Without it, DATA is split at random.")] = None,
    test_labels: Annotated[Path | None, Option(help="As --labels, for the test examples.")] = None,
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
    min_df: shared.MinDf = None,
    max_df: shared.MaxDf = None,
    stop_words: shared.StopWords = None,
    seed: shared.Seed = 0,
    splits: Annotated[int | None, Option(min=1, help="Random splits; 3 by default.")] = None,
    train_size: Annotated[
        float | None, Option(help="A share of each class to train on, or a number from each; 0.7 by default.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object instead of the table.")] = False,
    report: Annotated[
        Path | None,
        Option(parser=shared.output_file, metavar="FILE.html", help="Write a page of the confusions and mistakes."),
    ] = None,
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
    """Train and test a method, and show its accuracy by class."""
    from bagmix.cli.examples import Kind
    from bagmix.cli.reading import Reader
    from bagmix.cli.running import running
    from bagmix.cli.summary import show, summarise
    from bagmix.cli.training import Plan
    from bagmix.cli.trials import given_split, random_splits, run_trials
    from bagmix.io.corpora.files import is_corpus_file
    from bagmix.plots.pages import page_output, write_report

    plan = Plan.of(data, method, shared.recipe_options(context), cache, vocabulary, Reader.of(context.params))
    if not plan.classifies:
        raise ValueError(f"the method {plan.method} only encodes, so it has no accuracy")
    is_given = test is not None or test_labels is not None
    if is_given and (splits, train_size) != (None, None):
        raise ValueError("--splits and --train-size are for random splits, and do not go with --test")
    with running(context.params, [page_output(report)] if report else []) as skipped:
        if plan.kind is Kind.COUNTS:
            plan.reader.read_together([path for path in (data, test) if path and is_corpus_file(path)], plan.n_words)
        examples = plan.examples(data, labels, skipped)
        if is_given:
            examples, sides = given_split(
                examples, plan.examples(test or data, test_labels, skipped, one_class_will_do=True)
            )
        else:
            sides = random_splits(examples, splits or 3, 0.7 if train_size is None else train_size, seed)
        outcomes = run_trials(plan.pipeline_for, examples, sides)
        show(plan.method, outcomes, as_json)
        if report is not None:
            write_report(report, summarise(plan.method, outcomes), outcomes, examples.items, examples.names)
