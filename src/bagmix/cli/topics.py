"""bagmix topics"""

from pathlib import Path
from typing import Annotated, Any

from bagmix.cli import options as shared
from bagmix.cli.console import say


@shared.with_options(shared.READING, shared.RUNNING)
def topics(
    model: shared.Model,
    data: shared.Data,
    output: Annotated[Path, shared.output_option("FILE.html", "The HTML page to write.", "--output", "-o")],
    labels: shared.Labels = None,
    **options: Any,
) -> None:
    """Write a page of a topic model's topics: their shares, words, coherence and typical examples."""
    from bagmix.cli.running import running
    from bagmix.plots.pages import page_output, write_topics
    from bagmix.plots.topic_sets import topic_step
    from bagmix.workflows.applying import load_pipeline

    pipeline = load_pipeline(model, options["cache"])
    if topic_step(pipeline) is None:
        raise ValueError(f"{model}: this model has no topics; train one with a method such as lda or css-lda")
    with running(options, [page_output(output)], [model, data, labels]) as run:
        dataset = run.read(data, labels=labels, model=pipeline)
        run.say_what_was_read()
        write_topics(output, pipeline, dataset.items, dataset._names, dataset.labels)
    say(f"Wrote {output}")
