"""bagmix predict"""

from pathlib import Path
from typing import Annotated, Any

from bagmix.cli import options as shared
from bagmix.cli.console import write


@shared.with_options(shared.READING, shared.RUNNING)
def predict(
    model: shared.Model,
    paths: shared.Inputs,
    evidence: Annotated[Path | None, shared.output_option("FILE.html", "Write a page of evidence maps.")] = None,
    **options: Any,
) -> None:
    """Print CSV: path,label,confidence. For a number it is path,value, and for a mixture path,score."""
    from bagmix.cli.running import running
    from bagmix.io.csv_text import csv_row
    from bagmix.plots.evidence import check_has_evidence
    from bagmix.plots.pages import page_output, write_evidence
    from bagmix.workflows.applying import answers, headings_of, load_pipeline

    pipeline = load_pipeline(model, options["cache"])
    header = csv_row("path", *headings_of(pipeline))
    if evidence is not None:
        check_has_evidence(pipeline)
    with running(options, [page_output(evidence)] if evidence else [], [model, *paths]) as run:
        dataset = run.read(paths, model=pipeline)
        if evidence is not None:
            check_has_evidence(pipeline, dataset.items, dataset._names)
        run.say_what_was_read()
        for name, cells in zip(dataset._names, answers(pipeline, dataset.items), strict=True):
            write(header + csv_row(name, *cells))
            header = ""  # it comes with the first answer, so a run that fails at once prints nothing
        if evidence is not None:
            write_evidence(evidence, pipeline, dataset.items, dataset._names)
