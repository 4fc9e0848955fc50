"""bagmix topics"""

from pathlib import Path
from typing import Annotated

from typer import Option

from bagmix.cli import options as shared
from bagmix.cli.console import say


def topics(
    model: shared.Model,
    data: shared.Data,
    output: Annotated[Path, Option("--output", "-o", help="The HTML page to write.")],
    labels: shared.Labels = None,
    encoding: shared.Encoding = "utf-8",
    zero_based: shared.ZeroBased = None,
    threads: shared.Threads = None,
    cache: shared.Cache = None,
    skip_unreadable: shared.SkipUnreadable = False,
) -> None:
    """Draw a css-LDA model's topics, with the examples nearest to each."""
    from bagmix.cli.examples import find_examples, usable
    from bagmix.cli.models import class_specific_model, load_pipeline, reader_for
    from bagmix.cli.running import cache_folder, check_output, running
    from bagmix.plots.pages import check_page, write_topics

    pipeline = load_pipeline(model, cache_folder(cache))
    topic_model = class_specific_model(pipeline, model)
    check_output(output, model, data, labels)
    check_page(output)
    with running(threads, skip_unreadable=skip_unreadable, outputs=[output]) as skipped:
        reader = reader_for(model, encoding, zero_based)
        found = find_examples(
            data, labels, reader, labelled=True, n_words=topic_model.n_features_in_, one_class_will_do=True
        )
        if found.is_corpus != (len(pipeline) == 1):
            raise ValueError(
                f"{data}: the model was trained on {'files' if found.is_corpus else 'a corpus'}, and needs the same"
            )
        examples = usable(found, pipeline[0], skipped)
        assert examples.labels is not None
        if unknown := sorted(set(examples.labels.tolist()) - set(map(str, topic_model.classes_))):
            raise ValueError(f"{data}: the model has no class {unknown[0]!r}")
        counts = examples.items if examples.is_corpus else pipeline[:-1].transform(examples.items)
        write_topics(output, topic_model, counts, examples.labels, examples.items, examples.names)
    say(f"Wrote {output}")
