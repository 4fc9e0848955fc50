"""bagmix predict"""

from pathlib import Path
from typing import Annotated, Any

from bagmix.cli import options as shared
from bagmix.cli.console import say, write


@shared.with_options(shared.READING, shared.RUNNING)
def predict(
    model: shared.Model,
    paths: shared.Inputs,
    evidence: Annotated[Path | None, shared.output_option("FILE.html", "Write a page of evidence maps.")] = None,
    **options: Any,
) -> None:
    """Print CSV: path,label,confidence. For a number it is path,value, and for a mixture path,score.

    For a topic model it is id,topic,words,share. A model from cluster prints the table's own rows, with cluster,
    probability and outlier_score added.
    """
    from bagmix.cli.running import running
    from bagmix.io.csv_text import csv_row
    from bagmix.io.models.file import load
    from bagmix.plots.evidence import check_has_evidence
    from bagmix.plots.pages import page_output, write_evidence
    from bagmix.workflows.applying import answers, as_pipeline, headings_of
    from bagmix.workflows.clustering import is_clustering

    if is_clustering(saved := load(model)):
        return _predict_clusters(saved, paths, {**options, "evidence": evidence})
    pipeline = as_pipeline(saved, model, options["cache"])
    headings = headings_of(pipeline)
    key = "id" if "topic" in headings else "path"
    header = csv_row(key, *headings)
    if evidence is not None:
        check_has_evidence(pipeline)
    with running(options, [page_output(evidence)] if evidence else [], [model, *paths]) as run:
        dataset = run.read(paths, model=pipeline)
        if evidence is not None:
            check_has_evidence(pipeline, dataset.items, dataset._names)
        run.say_what_was_read()
        names = dataset.ids if key == "id" else dataset._names
        for name, cells in zip(names, answers(pipeline, dataset.items), strict=True):
            write(header + csv_row(name, *cells))
            header = ""  # it comes with the first answer, so a run that fails at once prints nothing
        if evidence is not None:
            write_evidence(evidence, pipeline, dataset.items, dataset._names)


def _predict_clusters(model: Any, paths: list[Path], options: shared.Options) -> None:
    from bagmix.cli.running import running
    from bagmix.datasets.measurements import read_as_trained
    from bagmix.io.csv_text import csv_row
    from bagmix.workflows.clustering import assign, headings_with_clusters, lines_with_clusters

    for name in options.keys() - {"encoding", "threads", "id_column"}:
        if options[name] not in (None, [], ()):
            raise ValueError(f"a model of a table's clusters does not use `{name}`")
    with running(options):
        tables = [read_as_trained(path, model.schema_, options["encoding"]) for path in paths]
        headings = headings_with_clusters(tables[0])
        for found in tables:
            if headings_with_clusters(found) != headings:
                raise ValueError(f"{found.table.path}: its columns are not those of {paths[0]}; give one at a time")
        header = csv_row(*headings)
        for found in tables:
            for line in found.lines():
                say(line)
            write(header + "".join(lines_with_clusters(found, assign(model[-1], found.values))))
            header = ""
