"""bagmix topics"""

from pathlib import Path
from typing import Annotated

from typer import Context, Option

from bagmix.cli import options as shared
from bagmix.cli.console import say


def topics(
    context: Context,
    model: shared.Model,
    data: shared.Data,
    output: Annotated[
        Path, Option("--output", "-o", parser=shared.output_file, metavar="FILE.html", help="The HTML page to write.")
    ],
    labels: shared.Labels = None,
    text_column: shared.TextColumn = None,
    bag_column: shared.BagColumn = None,
    label_column: shared.LabelColumn = None,
    encoding: shared.Encoding = "utf-8",
    zero_based: shared.ZeroBased = None,
    threads: shared.Threads = None,
    cache: shared.Cache = None,
    skip_unreadable: shared.SkipUnreadable = False,
) -> None:
    """Write a page of a topic model's topics: their shares, words, coherence and typical examples."""
    from bagmix.classify.topics.class_specific import ClassSpecificLDA
    from bagmix.cli.checking import usable
    from bagmix.cli.examples import Kind
    from bagmix.cli.models import check_width, inputs_for, load_pipeline, reader_for
    from bagmix.cli.running import running
    from bagmix.io.folders import has_subfolders
    from bagmix.plots.pages import page_output, write_topics
    from bagmix.plots.topic_sets import topic_step

    pipeline = load_pipeline(model, cache)
    if (place := topic_step(pipeline)) is None:
        raise ValueError(f"{model}: this model has no topics; train one with a method such as lda or css-lda")
    topic_model = pipeline[place]._topic_model()
    with running(context.params, [page_output(output)]) as skipped:
        reader, kind = reader_for(pipeline, model, data, context.params)
        has_labels = labels is not None or label_column is not None
        is_by_class = isinstance(topic_model, ClassSpecificLDA)
        if kind is Kind.COUNTS:
            examples = reader.corpora([data], pipeline[0].n_features_in_, labels)
        elif has_labels or (is_by_class and has_subfolders(data)):
            found = reader.examples(data, kind, labels, skipped, labelled=True, one_class_will_do=True)
            examples = usable(check_width(found, pipeline), pipeline[0], skipped)
        else:
            examples = inputs_for(pipeline, [data], reader, kind, skipped)
        if is_by_class and examples.labels is not None:
            unknown = set(examples.labels.tolist()) - set(map(str, topic_model.classes_))
            if unknown:
                raise ValueError(f"{data}: the model has no class {min(unknown)!r}")
        write_topics(output, pipeline, examples.items, examples.names, examples.labels)
    say(f"Wrote {output}")
