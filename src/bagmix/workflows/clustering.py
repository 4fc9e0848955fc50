"""Clustering the rows of a table, and giving the table back with each row's cluster."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import entr

from bagmix.data.schema import Content
from bagmix.datasets.measurements import Measurements, added_headings
from bagmix.io.csv_text import csv_row
from bagmix.io.tables import is_table_file
from bagmix.io.tables.delimited import records
from bagmix.io.tables.table import text_of
from bagmix.mixture.auto import AutoGaussianMixture
from bagmix.plots.clusters import full_covariances
from bagmix.runtime.machine import one_blas_thread
from bagmix.utils.errors import UnreadableFile
from bagmix.utils.guard import Output
from bagmix.workflows.pipeline import Recipe

# In standard deviations. By Chebyshev's inequality, no group of over 1% of the rows can lie so far out in a column.
_FAR = 10
# BIC goes on adding Gaussians to follow a skewed shape. Those overlap, as many true groups seldom do.
_MOST_READABLE = 9
_LEAST_CERTAINTY = 0.95  # the mean probability of the rows' clusters


@dataclass(frozen=True)
class Assignments:
    """For each row. One that has no numbers has the cluster -1, and NaN."""

    clusters: np.ndarray
    probabilities: np.ndarray
    outlier_scores: np.ndarray


def is_clustering(model: Any) -> bool:
    return getattr(getattr(model, "schema_", None), "content", None) == Content.ROWS


def far_rows(values: np.ndarray) -> np.ndarray:
    """Those with an absurd value, which would take a cluster for itself or stretch another's."""
    return (np.abs(values - np.nanmean(values, axis=0)) > _FAR * np.nanstd(values, axis=0)).any(axis=1)


def fit_clusters(found: Measurements, sizes: Sequence[int] | None, seed: int) -> Recipe:
    """The best mixture, whose components are in order of their numbers of rows."""
    has_numbers = ~np.isnan(found.values).all(axis=1)
    rows = found.values[has_numbers & ~far_rows(found.values)]
    if sizes is not None and len(rows) < sizes[0]:
        cause = f"it has {len(rows)} rows with numbers, too few for {sizes[0]} clusters; lower `components`"
        raise UnreadableFile(found.table.path, cause)
    if len(rows) < 2:
        raise UnreadableFile(found.table.path, "it has one row with numbers, which is too few to cluster")
    search = AutoGaussianMixture(allow_missing=True, random_state=seed)
    if sizes is not None:
        search.set_params(n_components=list(range(sizes[0], min(sizes[-1], len(rows)) + 1)))
    search.fit(rows)
    if sizes is None and search.n_components_ > _MOST_READABLE and not _are_distinct(search, rows):
        search.set_params(n_components=list(range(2, _MOST_READABLE + 1))).fit(rows)
    counts = np.bincount(search.predict(found.values[has_numbers]), minlength=search.n_components_)
    _reorder(search.best_estimator_, np.argsort(-counts, kind="stable"))
    model = Recipe([("mixture", search)])
    model.schema_ = found.schema
    return model


def _are_distinct(mixture: Any, rows: np.ndarray) -> bool:
    return bool(mixture.predict_proba(rows).max(axis=1).mean() >= _LEAST_CERTAINTY)


def _reorder(mixture: Any, order: np.ndarray) -> None:
    is_shared = mixture.covariance_type in ("tied", "EEE")
    mixture.weights_, mixture.means_ = mixture.weights_[order], mixture.means_[order]
    mixture.covariances_ = mixture.covariances_ if is_shared else mixture.covariances_[order]


def assign(mixture: Any, values: np.ndarray) -> Assignments:
    """The outlier score is how far a row's log-density is below the usual one, so it has no units."""
    clusters, probabilities, scores = np.full(len(values), -1), *np.full((2, len(values)), np.nan)
    has_numbers = ~np.isnan(values).all(axis=1)
    if len(rows := values[has_numbers]):
        posterior = mixture.predict_proba(rows)
        clusters[has_numbers], probabilities[has_numbers] = posterior.argmax(axis=1), posterior.max(axis=1)
        scores[has_numbers] = -mixture.score_samples(rows) - _entropies(mixture, ~np.isnan(rows))
    return Assignments(clusters, probabilities, scores)


def _entropies(mixture: Any, is_known: np.ndarray) -> np.ndarray:
    """Of the mixture, over the columns that each row has. It is exact for components that do not overlap."""
    patterns, pattern_of = np.unique(is_known, axis=0, return_inverse=True)
    scaled = 2 * np.pi * np.e * full_covariances(mixture)
    with one_blas_thread():
        log_volumes = np.array([np.linalg.slogdet(scaled[:, known][:, :, known])[1] / 2 for known in patterns])
        return (log_volumes @ mixture.weights_ + entr(mixture.weights_).sum())[pattern_of.ravel()]


def headings_with_clusters(found: Measurements) -> list[str]:
    table = found.table
    own = table.headings if table.has_header else list(map(str, range(table.width)))
    return [*own, *added_headings(own)[-1]]


def lines_with_clusters(found: Measurements, assigned: Assignments) -> Iterator[str]:
    """The rows as CSV, with their cells as they were typed."""
    added = zip(assigned.clusters, assigned.probabilities, assigned.outlier_scores, strict=True)
    for cells, (cluster, probability, score) in zip(zip(*found.table._columns, strict=True), added, strict=True):
        own = (cell if isinstance(cell, str) else text_of(cell) for cell in cells)
        yield csv_row(*own, *(("", "", "") if cluster < 0 else (cluster, f"{probability:.4f}", f"{score:z.3f}")))


def table_output(path: Path) -> Output:
    if is_table_file(path) and path.suffix.lower() != ".csv":
        raise ValueError(f"{path}: the clusters are written as plain CSV; end the name with .csv")
    return Output(path, "a table that bagmix cluster wrote", _has_added_headings)


def _has_added_headings(path: Path) -> bool:
    with path.open(encoding="utf-8", errors="replace", newline="") as file:
        headings: list[str] = next(records(file, ","), [])
    return headings[-3:] == added_headings(headings[:-3])[-1]
