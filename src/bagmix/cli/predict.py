"""bagmix predict"""

import math
from pathlib import Path
from typing import Annotated

from typer import Option

from bagmix.cli import options as shared
from bagmix.cli.console import write


def predict(
    model: shared.Model,
    paths: shared.Inputs,
    evidence: Annotated[
        Path | None, Option(metavar="FILE.html", help="Write a page of each picture's evidence map.")
    ] = None,
    encoding: shared.Encoding = "utf-8",
    zero_based: shared.ZeroBased = None,
    threads: shared.Threads = None,
    scheduler: shared.Scheduler = None,
    cache: shared.Cache = None,
    skip_unreadable: shared.SkipUnreadable = False,
) -> None:
    """Classify files, and print CSV: path,label,confidence."""
    from bagmix.cli.evaluation import classify
    from bagmix.cli.models import inputs_for, load_pipeline, reader_for
    from bagmix.cli.running import cache_folder, check_output, running
    from bagmix.io.csv_text import csv_row
    from bagmix.plots.evidence import check_has_evidence
    from bagmix.plots.pages import check_page, write_evidence

    pipeline = load_pipeline(model, cache_folder(cache))
    if not hasattr(pipeline, "classes_"):
        raise ValueError(f"{model}: this model has no classifier; use bagmix encode")
    if evidence is not None:
        check_has_evidence(pipeline)
        check_output(evidence, model, *paths)
        check_page(evidence)
    with running(threads, scheduler, skip_unreadable, [evidence]) as skipped:
        examples = inputs_for(pipeline, paths, reader_for(model, encoding, zero_based), skipped)
        for number, (label, confidence) in enumerate(classify(pipeline, examples.items)):
            if number == 0:
                write(csv_row("path", "label", "confidence"))
            write(csv_row(examples.names[number], label, "" if math.isnan(confidence) else f"{confidence:.4f}"))
        if evidence is not None:
            write_evidence(evidence, pipeline, examples.items, examples.names)
