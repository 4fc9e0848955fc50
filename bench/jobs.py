"""Jobs that both this tree and the release can do, so they use only bagmix's public names.

Each function prepares a job and returns it, so that only the work is timed. The results are plain arrays.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy import sparse

import bagmix

BATCH = 256


def mixture_fit(rows: np.ndarray, count: int, kind: str) -> Callable[[], tuple[np.ndarray, ...]]:
    model = bagmix.GaussianMixture(count, covariance_type=kind, random_state=0)

    def fit() -> tuple[np.ndarray, ...]:
        model.fit(rows)
        return model.weights_, model.means_, model.covariances_

    return fit


def online_lda(counts: sparse.csr_matrix, n_topics: int, alpha: float, smoothing: float) -> Callable[[], np.ndarray]:
    shuffled = counts[np.random.default_rng(0).permutation(counts.shape[0])]
    lda = bagmix.LDA

    def one_pass() -> np.ndarray:
        model = lda(n_topics, alpha, smoothing=smoothing, random_state=0)
        for first in range(0, shuffled.shape[0], BATCH):
            model.partial_fit(shuffled[first : first + BATCH])
        return model.components_

    return one_pass


def files_to_labels(
    method: str, training: list[Path], labels: np.ndarray, test: list[Path]
) -> Callable[[], np.ndarray]:
    recipe = bagmix.recipe
    return lambda: recipe(method, data=training).fit(training, labels).predict(test)
