"""`bagmix.compat` beside scikit-learn on one thread, at shapes that are drawn at random."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle, islice
from statistics import median_low
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from sklearn import cluster, mixture
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

import bagmix
from bagmix import compat
from bench.comparisons.measuring import Row, Timed
from bench.datasets import sized

_FAMILIES = "k-means", "diag", "full", "k-means", "spherical", "tied"
_LEAST = 300, 1, 2  # rows, columns and components
_MOST = 200_000, 2_000, 300
_LEAST_ROWS_A_COMPONENT = 10
_MOST_WORK = sized(4 * 10**9, 10**6)  # in one pass, so that scikit-learn's fit takes a few seconds at most
_WORK_A_SCORE = 400  # what scikit-learn's exponentials and temporaries cost, in multiplications
_WORK_A_VALUE = 100  # the same for its checks and copies of the rows
_SHORT_FIT_SECONDS = 0.05  # nobody waits for such a fit, so it may be the slower
_ENOUGH_SECONDS = 0.1


class Shape(NamedTuple):
    family: str
    n_rows: int
    n_columns: int
    count: int
    dtype: str

    def __str__(self) -> str:
        return f"{self.family}, {self.count} on {self.n_rows:,} x {self.n_columns:,} {self.dtype}"

    def work(self) -> int:
        terms = self.n_columns**2 if self.family in ("full", "tied") else self.n_columns
        overhead = 0 if self.family == "k-means" else _WORK_A_SCORE
        return self.n_rows * (self.count * (terms + overhead) + _WORK_A_VALUE * self.n_columns)

    def has_enough_rows(self) -> bool:
        """With fewer, scikit-learn refuses its own singular covariances."""
        for_covariance = 2 * self.n_columns if self.family in ("full", "tied") else 0
        return self.n_rows >= self.count * max(_LEAST_ROWS_A_COMPONENT, for_covariance)


def random_shape(family: str, rng: np.random.Generator) -> Shape:
    """Log-uniform among those that are affordable."""
    while True:
        sizes = np.exp(rng.uniform(np.log(_LEAST), np.log(_MOST)))
        n_rows, n_columns, count = (round(size) for size in sizes)
        shape = Shape(family, n_rows, n_columns, count, str(rng.choice(["float32", "float64"])))
        if shape.has_enough_rows() and shape.work() <= _MOST_WORK:
            return shape


def blobs(shape: Shape, rng: np.random.Generator) -> np.ndarray:
    """There are twice as many as components, so that no fit is trivial."""
    centres = 2 * rng.standard_normal((2 * shape.count, shape.n_columns), np.float32)
    rows = rng.standard_normal((shape.n_rows, shape.n_columns), np.float32).astype(shape.dtype)
    rows += centres[rng.integers(len(centres), size=shape.n_rows)]
    if shape.dtype == "float64":
        rows *= np.pi / 3  # or float32 would hold them exactly, which real float64 rows seldom allow
    return rows


def estimators(shape: Shape) -> list[Any]:
    """Ours, then scikit-learn's."""
    if shape.family == "k-means":
        return [module.KMeans(shape.count, random_state=0) for module in (compat, cluster)]
    options = {"covariance_type": shape.family, "reg_covar": 1e-4, "random_state": 0}
    return [module.GaussianMixture(shape.count, **options) for module in (compat, mixture)]


def _best_of_three(work: Callable[[], object]) -> Timed:
    """A long call is timed once. No rest is needed between calls, since no other thread is started."""
    times: list[float] = []
    while len(times) < sized(3, 1) and sum(times) < _ENOUGH_SECONDS:
        start = perf_counter()
        result = work()
        times.append(perf_counter() - start)
    return Timed(min(times), result)


def calls_at(shape: Shape, rng: np.random.Generator) -> dict[str, Row]:
    rows, pair = blobs(shape, rng), estimators(shape)
    calls = {}
    for method in "fit", "predict", "transform" if shape.family == "k-means" else "predict_proba":
        ours, theirs = (_best_of_three(partial(getattr(model, method), rows)) for model in pair)
        calls[method] = Row(f"`{method}` of {shape}", ours.seconds, "scikit-learn", theirs.seconds)
    return calls


def compat_at_random_shapes() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    shapes = [random_shape(family, rng) for family in islice(cycle(_FAMILIES), sized(48, 6))]
    with threadpool_limits(1), bagmix.config_context(threads=1), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        measured = [calls_at(shape, rng) for shape in shapes]
    fits = [calls.pop("fit") for calls in measured]
    others = [call for calls in measured for call in calls.values()]
    long_fits = [fit for fit in fits if fit.seconds >= _SHORT_FIT_SECONDS]
    yield _ranked(
        f"The median of {len(fits + others)} calls at {len(shapes)} random shapes", median_low, fits + others, 5
    )
    yield _ranked("The median fit among them", median_low, fits, None)
    yield _ranked("The worst call, but for fits under 50 ms", min, long_fits + others, 1)


def _ranked(work: str, choose: Callable[[list[float]], float], calls: list[Row], target: float | None) -> Row:
    """The call whose speed-up is the chosen one."""
    ratios = [call.ratio for call in calls]
    call = calls[ratios.index(choose(ratios))]
    n_slower = sum(ratio < 1 for ratio in ratios)
    return Row(work, call.seconds, call.peer, call.peer_seconds, target, f"{call.work}; {n_slower} of them are slower")
