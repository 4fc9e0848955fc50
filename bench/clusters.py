"""Do default fits find the true groups of real data? It writes tables of docs/comparing-methods.md.

python -m bench.clusters
"""

import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from sklearn import cluster, mixture
from sklearn.datasets import load_iris, load_wine
from sklearn.metrics import adjusted_rand_score

import bagmix
from bench import pages
from bench.datasets import DATA, sized

TABLES = "penguins", "crabs", "wine", "olive", "iris", "banknote", "diabetes", "thyroid", "hawks", "ecoli"
FAMILIES = "full", "tied", "diag", "spherical"


def table(name: str) -> tuple[np.ndarray, np.ndarray]:
    """The measurements, as they were recorded, and the true groups."""
    if name in ("wine", "iris"):
        return {"wine": load_wine, "iris": load_iris}[name](return_X_y=True)
    frame = pd.read_csv(DATA / "tables" / f"{name}.csv")
    if name == "penguins":
        frame = frame.iloc[:, [2, 3, 4, 5, 0]].dropna()
    return frame.iloc[:, :-1].to_numpy(np.float64), frame.iloc[:, -1].to_numpy()


def agreement(make: Callable[..., object], rows: np.ndarray, groups: np.ndarray, n_seeds: int) -> tuple[float, float]:
    """The mean adjusted Rand index over the seeds, and the median milliseconds of a fit."""
    indices, seconds = [], []
    for seed in range(n_seeds):
        start = time.perf_counter()
        model = make(len(set(groups)), random_state=seed).fit(rows)
        seconds.append(time.perf_counter() - start)
        indices.append(adjusted_rand_score(groups, model.predict(rows)))
    return float(np.mean(indices)), 1000 * float(np.median(seconds))


def real_tables() -> str:
    makers = [
        partial(bagmix.GaussianMixture, covariance_type="full"),
        mixture.GaussianMixture,
        partial(mixture.GaussianMixture, n_init=10),
    ]
    results = {name: [agreement(make, *table(name), sized(20, 1)) for make in makers] for name in TABLES}
    results["Mean"] = np.mean(list(results.values()), axis=0).tolist()
    stored = np.load(DATA / "title-embeddings.npz")
    diagonal = [partial(make, covariance_type="diag") for make in makers]
    embeddings = [agreement(make, stored["vectors"], stored["tag"], sized(5, 1)) for make in diagonal]
    results["Titles' embeddings, diagonal"] = embeddings
    header = ["Table", "bagmix", "ms", "scikit-learn", "ms", "with `n_init=10`", "ms"]
    return pages.table(header, ([name, *_cells(row)] for name, row in results.items()))


def _cells(results: list[tuple[float, float]]) -> Iterator[str]:
    for index, milliseconds in results:
        yield from (f"{index:.2f}", f"{milliseconds:,.0f}")


def centroid_index(found: np.ndarray, true: np.ndarray) -> int:
    """How many clusters are missed (Fränti, Rezaei and Zhao, 2014): centres that are nearest to none of the others."""
    distances = cdist(found, true)
    return max(len(true) - len(set(distances.argmin(axis=axis))) for axis in (0, 1))


def planted_clusters() -> str:
    makers = {"`KMeans`": bagmix.KMeans}
    makers |= {f'`"{kind}"`': partial(bagmix.GaussianMixture, covariance_type=kind) for kind in FAMILIES}
    makers["scikit-learn's `KMeans`"] = cluster.KMeans
    misses: dict[str, list[int]] = {name: [] for name in makers}
    for path in sorted((DATA / "franti").iterdir())[: sized(99, 1)]:
        frame = pd.read_csv(path)
        rows, true = frame[["x", "y"]].to_numpy(np.float64), frame.groupby("class").mean().to_numpy()
        for name, make in makers.items():
            for seed in range(sized(10, 1)):
                model = make(len(true), random_state=seed).fit(rows)
                found = model.means_ if hasattr(model, "means_") else model.cluster_centers_
                misses[name].append(centroid_index(found, true))
    counts = [f"{each.count(0)} of {len(each)}" for each in misses.values()]
    return pages.table(["", *makers], [["Fits that miss no cluster", *counts]])


def main() -> None:
    warnings.simplefilter("ignore")
    for part, measure in ("real tables", real_tables), ("planted clusters", planted_clusters):
        text = f"{measure()}\n\nMeasured on: {pages.processor()}."
        print(text)
        pages.rewrite(pages.DOCS / "comparing-methods.md", part, text)


if __name__ == "__main__":
    main()
