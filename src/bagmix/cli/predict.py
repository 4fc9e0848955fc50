"""bagmix predict"""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from typer import Context, Option

from bagmix.cli import options as shared
from bagmix.cli.console import write


def predict(
    context: Context,
    model: shared.Model,
    paths: shared.Inputs,
    evidence: Annotated[
        Path | None,
        Option(parser=shared.output_file, metavar="FILE.html", help="Write a page of each picture's evidence map."),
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
    """Classify files, and print CSV: path,label,confidence. For a mixture it is path,score."""
    from bagmix.cli.models import inputs_for, load_pipeline, reader_for
    from bagmix.cli.running import running
    from bagmix.io.csv_text import csv_row
    from bagmix.mixture.gaussian import GaussianMixture
    from bagmix.plots.evidence import check_has_evidence
    from bagmix.plots.pages import page_output, write_evidence

    pipeline = load_pipeline(model, cache)
    is_mixture = isinstance(pipeline[-1], GaussianMixture)
    if not is_mixture and not hasattr(pipeline, "classes_"):
        raise ValueError(f"{model}: this model has no classifier; use bagmix encode")
    if evidence is not None:
        check_has_evidence(pipeline)
    with running(context.params, [page_output(evidence)] if evidence else []) as skipped:
        examples = inputs_for(pipeline, paths, *reader_for(pipeline, model, paths[0], context.params), skipped)
        header, results = (["score"], _scores) if is_mixture else (["label", "confidence"], _labels)
        for number, cells in enumerate(results(pipeline, examples.items)):
            if number == 0:
                write(csv_row("path", *header))
            write(csv_row(examples.names[number], *cells))
        if evidence is not None:
            write_evidence(evidence, pipeline, examples.items, examples.names)


def _labels(pipeline: Any, items: object) -> Iterator[list[object]]:
    from bagmix.cli.evaluation import classify

    return ([label, _figure(confidence)] for label, confidence in classify(pipeline, items))


def _scores(pipeline: Any, items: object) -> Iterator[list[object]]:
    return ([_figure(score)] for score in pipeline[-1].score_bags(pipeline[:-1].transform(items)))


def _figure(value: float) -> str:
    return "" if math.isnan(value) else f"{value:.4f}"
