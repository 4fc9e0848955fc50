"""What sets each cluster apart, in a line and in a page."""

from pathlib import Path
from typing import Any

import numpy as np

from bagmix.data.labels import MISSING
from bagmix.datasets.columns import factorized
from bagmix.datasets.measurements import Measurements
from bagmix.plots.axes import offscreen_axes
from bagmix.plots.clusters import CLUSTERS_SIZE, cluster_colours, draw_clusters, draw_search
from bagmix.plots.embedded import drawing
from bagmix.plots.pages import write_page
from bagmix.workflows.clustering import Assignments, far_rows

_LEAST_CONTRAST = 0.4  # standard deviations, for a column to be named as a cluster's trait
_N_TRAITS = 3
_MOST_COLUMNS = 30  # in each of a page's tables
_MOST_LEVELS = 12  # of a column's values are shown; and one with over `_MOST_CATEGORIES` names rows, not kinds
_MOST_CATEGORIES = 60
_N_UNUSUAL = 15


class Profiles:
    """Each cluster's mean of each used column, over the values that are known."""

    def __init__(self, found: Measurements, search: Any, assigned: Assignments) -> None:
        import pandas as pd

        self.found, self.search, self.assigned = found, search, assigned
        self.sizes = np.bincount(assigned.clusters[assigned.clusters >= 0])
        self.is_far = far_rows(found.values)
        frame = pd.DataFrame(found.values[~self.is_far])
        self.overall = frame.mean().to_numpy()
        self.means = frame.groupby(assigned.clusters[~self.is_far]).mean().reindex(range(len(self.sizes))).to_numpy()
        deviations = frame.std().to_numpy()
        self.contrasts = np.nan_to_num((self.means - self.overall) / np.where(deviations > 0, deviations, 1))

    def traits(self, cluster: int) -> str:
        contrasts, names = self.contrasts[cluster], self.found.names
        strongest = np.argsort(-np.abs(contrasts), kind="stable")[:_N_TRAITS]
        traits = [
            f"{'high' if contrasts[at] > 0 else 'low'} {names[at]} ({_figure(self.means[cluster, at])})"
            for at in strongest
            if abs(contrasts[at]) >= _LEAST_CONTRAST
        ]
        return ", ".join(traits) or "near the mean in every column"

    def remarks(self) -> list[str]:
        search, remarks = self.search, []
        if len(far := np.flatnonzero(self.is_far)):
            first = f"first on line {self.found.table.line_of(far[0]):,}"
            remarks.append(f"Rows with an extreme value, placed after the fit: {len(far):,}, {first}")
        tried = search.results_.dropna(subset="bic")["n_components"]
        choice = f"The best of {len(tried)} models by BIC is {search.covariance_type_} with K = {search.n_components_}"
        is_at_limit = tried.min() < search.n_components_ == tried.max()
        return [*remarks, choice + ", the most that were tried; --components can ask for more" * int(is_at_limit)]

    def lines(self) -> list[str]:
        return [
            f"Cluster {k}: {size:,} row{'s' * int(size != 1)}; {self.traits(k)}" for k, size in enumerate(self.sizes)
        ]


def write_cluster_report(path: Path, profiles: Profiles) -> None:
    found, search, assigned = profiles.found, profiles.search, profiles.assigned
    is_drawn = (assigned.clusters >= 0) & ~profiles.is_far
    rows, clusters = np.asarray(search.impute(found.values[is_drawn])), assigned.clusters[is_drawn]
    telling = np.argsort(-(profiles.sizes @ profiles.contrasts**2), kind="stable")[:_MOST_COLUMNS]
    make_ups = (_make_up(profiles, place) for place in found.left_out)
    write_page(
        path,
        "clusters.html",
        name=found.table.path.name,
        remarks=found.lines() + profiles.remarks(),
        clusters=[
            {"size": size, "share": size / profiles.sizes.sum(), "traits": profiles.traits(k), "colour": colour}
            for k, (size, colour) in enumerate(zip(profiles.sizes, cluster_colours(len(profiles.sizes)), strict=True))
        ],
        projection=drawing(draw_clusters(search, rows, clusters, found.names, offscreen_axes(CLUSTERS_SIZE))),
        search=drawing(draw_search(search, offscreen_axes((5.8, CLUSTERS_SIZE[1])))),
        means=[
            {
                "name": found.names[at],
                "overall": _figure(profiles.overall[at]),
                "cells": list(zip(map(_figure, profiles.means[:, at]), profiles.contrasts[:, at], strict=True)),
            }
            for at in telling
        ],
        make_ups=sorted(filter(None, make_ups), key=lambda each: -each["chi_squared"])[:_MOST_COLUMNS],
        **_unusual_rows(profiles),
    )


def _make_up(profiles: Profiles, place: int) -> dict[str, Any] | None:
    """The share of each cluster that has each value of a column of categories. None for any other column."""
    table, clusters = profiles.found.table, profiles.assigned.clusters
    cells = ["(blank)" if cell.lower() in MISSING - {"none"} else cell for cell in table.texts(place)[clusters >= 0]]
    codes, levels = factorized(np.array(cells, object))
    if not 1 < len(levels) <= min(_MOST_CATEGORIES, len(cells) / 2):
        return None
    counts = np.zeros((len(levels), len(profiles.sizes)))
    np.add.at(counts, (codes, clusters[clusters >= 0]), 1)
    shares, overall = counts / profiles.sizes.clip(1), counts.sum(axis=1) / len(cells)
    commonest = np.argsort(-overall, kind="stable")[:_MOST_LEVELS]
    return {
        "name": table.name(place),
        "chi_squared": ((shares - overall[:, None]) ** 2 / overall[:, None]).sum(axis=0) @ profiles.sizes,
        "levels": [{"name": levels[at], "overall": overall[at], "shares": shares[at]} for at in commonest],
        "n_others": len(levels) - len(commonest),
    }


def _unusual_rows(profiles: Profiles) -> dict[str, Any]:
    """Each with its ids, and the values that lie farthest from its cluster's."""
    found, search, assigned = profiles.found, profiles.search, profiles.assigned
    table, unusual = found.table, []
    naming = [place for place, reason in found.left_out.items() if reason == "ids"]
    naming = (naming or [place for place, reason in found.left_out.items() if reason == "text"])[:2]
    for row in np.argsort(-assigned.outlier_scores, kind="stable")[: min(_N_UNUSUAL, profiles.sizes.sum())]:
        k = assigned.clusters[row]
        distances = np.abs(found.values[row] - search.means_[k]) / np.sqrt(search.variances_[k])
        farthest = [at for at in np.argsort(-distances)[:_N_TRAITS] if distances[at] >= np.nanmax(distances) / 2]
        unusual.append(
            {
                "line": table.line_of(row),
                "names": [table.texts(place)[row] for place in naming],
                "cluster": k,
                "score": assigned.outlier_scores[row],
                "cells": [
                    (found.names[at], table.texts(found.used[at])[row], _figure(search.means_[k, at]))
                    for at in farthest
                ],
            }
        )
    return {"naming": list(map(table.name, naming)), "unusual": unusual}


def _figure(value: float) -> str:
    return "" if np.isnan(value) else f"{value:.0f}" if 100 <= abs(value) < 1e9 else f"{value:.3g}"
