"""The search over families and sizes beside R's mclust, and missing values. For docs/comparing-methods.md.

It needs Debian's r-cran-mclust: python -m bench.search
"""

import subprocess
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer
from sklearn.metrics import adjusted_rand_score

import bagmix
from bagmix.mixture.families import CODES, FAMILIES
from bagmix.mixture.families.moments import Moments
from bench import pages
from bench.clusters import TABLES, table
from bench.datasets import sized

_PATIENCE = 60  # seconds


def in_r(program: str, rows: np.ndarray) -> list[str]:
    """The words that the program prints. It finds the rows in X."""
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(Path(folder, "rows"), rows)
        command = ["Rscript", "-e", f"suppressMessages(library(mclust)); X <- as.matrix(read.table('rows')); {program}"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True, timeout=_PATIENCE)
    return done.stdout.split()


def mclust(rows: np.ndarray) -> tuple[float, list[str] | None]:
    try:
        seconds, *labels = in_r("t <- system.time(m <- Mclust(X, verbose=FALSE)); cat(t[3], m$classification)", rows)
    except subprocess.TimeoutExpired:
        return _PATIENCE, None
    return float(seconds), labels


def with_gaps(rows: np.ndarray, groups: np.ndarray, seed: int) -> tuple[float, float, float]:
    """The agreement with a tenth of the cells removed; and the error, in deviations, of `impute` and of its peer."""
    is_gap = np.random.default_rng(seed).random(rows.shape) < 0.1
    gappy = np.where(is_gap, np.nan, rows)
    model = bagmix.AutoGaussianMixture(allow_missing=True, random_state=seed).fit(gappy)
    errors = (
        (each - rows) / rows.std(axis=0) for each in (model.impute(gappy), IterativeImputer().fit_transform(gappy))
    )
    ours, theirs = (float(np.sqrt(np.mean(each[is_gap] ** 2))) for each in errors)
    return adjusted_rand_score(groups, model.predict(gappy)), ours, theirs


def measured(rows: np.ndarray, groups: np.ndarray) -> list[float]:
    runs = []
    for seed in range(sized(3, 1)):
        start = time.perf_counter()
        model = bagmix.AutoGaussianMixture(random_state=seed).fit(rows)
        seconds = time.perf_counter() - start
        runs.append([adjusted_rand_score(groups, model.predict(rows)), seconds, *with_gaps(rows, groups, seed)])
    index, seconds, *gappy = np.mean(runs, axis=0)
    their_seconds, labels = mclust(rows)
    return [index, adjusted_rand_score(groups, labels) if labels else np.nan, seconds, their_seconds, *gappy]


def searches() -> str:
    results = {name: measured(*table(name)) for name in TABLES}
    results["Mean"] = np.mean(list(results.values()), axis=0).tolist()
    results["Breast cancer"] = measured(*load_breast_cancer(return_X_y=True))
    header = [
        "Table",
        "ARI",
        "mclust's",
        "Seconds",
        "mclust's",
        "ARI with gaps",
        "`impute`'s error",
        "`IterativeImputer`'s",
    ]
    cells = ([name, *(f"{each:.2f}".replace("nan", "stopped") for each in row)] for name, row in results.items())
    return pages.table(header, cells)


def log_likelihood_from(code: str, rows: np.ndarray, labels: np.ndarray) -> tuple[float, int]:
    """Of EM from these groups, with no guard; and the number of parameters."""
    family, count = FAMILIES[code], labels.max() + 1
    squares = rows[:, :, None] * rows[:, None, :] if family.is_correlated else rows
    start = family.from_moments(Moments(np.ones(len(rows)), rows, np.zeros(squares.shape)).pooled(labels), 0.0)
    given = {"weights_init": start.weights, "means_init": start.means, "variances_init": start.shown}
    model = bagmix.GaussianMixture(count, 5000, 1e-8, exact=True, covariance_type=code, **given).fit(rows)
    return model.score(rows) * len(rows), start.n_parameters()


def same_starts() -> str:
    results = {code: [] for code in CODES}
    for name in "crabs", "wine", "banknote":
        rows, groups = table(name)
        labels = np.unique(groups, return_inverse=True)[1]
        program = (
            f"d <- ncol(X) - 1; for (m in c{CODES}) cat(me(X[, 1:d], m, unmap(X[, d + 1]), "
            f"control=emControl(tol=c(1e-11, 1e-11)))$loglik, nMclustParams(m, d, {labels.max() + 1}), '')"
        )
        for code, theirs in zip(CODES, np.array(in_r(program, np.c_[rows, labels]), float).reshape(-1, 2), strict=True):
            results[code].append(np.subtract(log_likelihood_from(code, rows, labels), theirs))
    gains, counts = np.transpose(list(results.values()), (2, 1, 0))
    lines = [
        [name, *(f"{each:z.2f}" for each in row)]
        for name, row in zip(("crabs", "wine", "banknote"), gains, strict=True)
    ]
    return f"{pages.table(['', *CODES], lines)}\n\nThe counts of parameters differ in {np.count_nonzero(counts)} cases."


def main() -> None:
    warnings.simplefilter("ignore")
    for part, text in ("same starts", same_starts()), ("search", f"{searches()}\n\nMeasured on: {pages.processor()}."):
        print(text)
        pages.rewrite(pages.DOCS / "comparing-methods.md", part, text)


if __name__ == "__main__":
    main()
