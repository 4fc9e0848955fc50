"""Full covariances and variational mixtures. Both of our interfaces meet scikit-learn's default fit, in float32."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from sklearn import mixture
from sklearn.base import BaseEstimator

import bagmix
from bagmix import compat
from bench import datasets
from bench.comparisons.measuring import Row, interleaved
from bench.datasets import sized

_OURS = {"`{}`": bagmix, "`compat.{}`": compat}


def _compared(work: str, estimator: str, name: str, counts: range, target: float, **options: str) -> Iterator[Row]:
    """Of several sizes, the one of least BIC is scored."""
    rows, held_out = datasets.correlated(name)

    def fit(cls: type) -> BaseEstimator:
        models = [cls(n_components=count, random_state=0, **options).fit(rows) for count in counts]
        return models[0] if len(models) == 1 else min(models, key=lambda model: model.bic(rows))

    peer, *runs = interleaved(*(partial(fit, getattr(each, estimator)) for each in (mixture, *_OURS.values())))
    rival = peer.result.score(held_out.astype(np.float64))
    for label, run in zip(_OURS, runs, strict=True):
        score, shape = run.result.score(held_out), f"{name}, {len(rows):,} x {rows.shape[1]}"
        scores = f"held-out log-likelihood {score:.3f} against {rival:.3f}"
        title = f"{label.format(estimator)}, {shape}, {work}"
        yield Row(title, run.seconds, "scikit-learn", peer.seconds, target, scores, round(score, 3) >= round(rival, 3))


def full(name: str, count: int, target: float) -> Iterator[Row]:
    counts = range(sized(count, 2), sized(count, 2) + 1)
    return _compared(f"{count} full components", "GaussianMixture", name, counts, target, covariance_type="full")


def choice_by_bic() -> Iterator[Row]:
    work, counts = "1 to 50 full components, by BIC", range(1, sized(50, 2) + 1)
    return _compared(work, "GaussianMixture", "few blobs", counts, 10, covariance_type="full")


def bayesian() -> Iterator[Row]:
    return _compared("10 components", "BayesianGaussianMixture", "loudness", range(10, 11), 30)
