"""bagmix cluster"""

import re
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

from bagmix.cli import options as shared
from bagmix.cli.console import say

_SHARED = {name: shared.READING[name] for name in ("id_column", "ignore", "encoding")} | {"threads": shared.Threads}


def _sizes(text: str) -> range:
    found = re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", text.strip())
    if not found or not 1 <= int(found[1]) <= int(found[2] or found[1]):
        raise BadParameter(f"{text!r} is not a number from 1 up, or a range such as 2-12")
    return range(int(found[1]), int(found[2] or found[1]) + 1)


@shared.with_options(_SHARED)
def cluster(
    table: Annotated[Path, Argument(help="A table with one row for each thing to cluster.", show_default=False)],
    output: Annotated[Path, shared.output_option("FILE.csv", "The table to write.", "--output", "-o")],
    report: Annotated[Path | None, shared.output_option("FILE.html", "Write a page about the clusters.")] = None,
    model: Annotated[Path | None, shared.output_option("FILE", "Save the model, for predict.")] = None,
    components: Annotated[
        range | None, Option(parser=_sizes, metavar="N", help="The number of clusters, or a range such as 2-12.")
    ] = None,
    columns: Annotated[
        list[str] | None, Option(metavar="A,B,...", help="The columns to use. By default, all measurements.")
    ] = None,
    seed: shared.Seed = 0,
    **options: Any,
) -> None:
    """Find a table's clusters, and write its rows with cluster, probability and outlier_score added."""
    from bagmix.cli.running import running
    from bagmix.datasets.measurements import read_measurements
    from bagmix.io.csv_text import csv_row
    from bagmix.io.models.file import model_output, save
    from bagmix.plots.pages import page_output
    from bagmix.utils.atomic import atomic_write
    from bagmix.workflows import clustering
    from bagmix.workflows.cluster_report import Profiles, write_cluster_report

    kinds = (output, clustering.table_output), (report, page_output), (model, model_output)
    outputs = [kind(path) for path, kind in kinds if path is not None]
    if len({each.path.resolve() for each in outputs}) < len(outputs):
        raise ValueError("`output`, `report` and `model` must be different files")
    with running(options, outputs, [table]):
        encoding = options["encoding"] or "utf-8"
        found = read_measurements(table, columns or (), options["ignore"] or (), options["id_column"], encoding)
        for line in found.lines():
            say(line)
        fitted = clustering.fit_clusters(found, components, seed)
        assigned = clustering.assign(fitted[-1], found.values)
        profiles = Profiles(found, fitted[-1], assigned)
        for line in profiles.remarks() + profiles.lines():
            say(line)
        headings = clustering.headings_with_clusters(found)
        with atomic_write(output) as file:
            file.write(csv_row(*headings).encode(errors="replace"))
            file.writelines(line.encode(errors="replace") for line in clustering.lines_with_clusters(found, assigned))
        say(f"Wrote {output}, with the columns {', '.join(headings[-3:])} added")
        if model is not None:
            save(fitted, model)
            say(f"Wrote {model}")
        if report is not None:
            write_cluster_report(report, profiles)
            say(f"Wrote {report}")
