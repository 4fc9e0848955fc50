"""Mixtures, k-means and Fisher vectors in other libraries, at the fastest settings found, and the bare product."""

from collections.abc import Callable

import numpy as np
from sklearn.cluster import KMeans
from sklearn.mixture import GaussianMixture

from bagmix.runtime.machine import thread_count

MAX_ITER = 20


def bare_product(n_rows: int, width: int, count: int) -> Callable[[], np.ndarray]:
    """NumPy's float32 product, into memory that is already there."""
    rng = np.random.default_rng(0)
    left, right = rng.random((n_rows, width), np.float32), rng.random((width, count), np.float32)
    out = np.ones((n_rows, count), np.float32)
    return lambda: np.matmul(left, right, out=out)


def sklearn_mixture(rows: np.ndarray, count: int, variance_floor: float, max_iter: int = MAX_ITER) -> GaussianMixture:
    """Its start from random rows is two to three times as fast in all as its default, k-means."""
    return GaussianMixture(
        count,
        covariance_type="diag",
        reg_covar=variance_floor * float(rows[::10].var(axis=0).mean()),
        max_iter=max_iter,
        init_params="random_from_data",
        random_state=0,
    ).fit(rows)


def as_sklearn(weights: np.ndarray, means: np.ndarray, variances: np.ndarray) -> GaussianMixture:
    model = GaussianMixture(len(weights), covariance_type="diag")
    model.weights_, model.means_, model.covariances_ = (part.astype(np.float32) for part in (weights, means, variances))
    model.precisions_cholesky_ = model.covariances_**-0.5
    return model


def sklearn_centres(rows: np.ndarray, count: int) -> np.ndarray:
    return KMeans(count, init="random", n_init=1, max_iter=MAX_ITER, random_state=0).fit(rows).cluster_centers_


def faiss_centres(rows: np.ndarray, count: int) -> np.ndarray:
    import faiss

    faiss.omp_set_num_threads(thread_count())
    model = faiss.Kmeans(rows.shape[1], count, niter=MAX_ITER, seed=0, min_points_per_centroid=1)
    model.train(rows)
    return model.centroids


def skimage_fisher(rows: np.ndarray, model: GaussianMixture) -> np.ndarray:
    """In VLFeat's layout, which has no weight terms and the opposite sign on the variances."""
    from skimage.feature import fisher_vector

    means, variances = np.split(fisher_vector(rows, model, improved=True)[model.n_components :], 2)
    return np.concatenate([means, -variances])


def hierarchical_centres(rows: np.ndarray, count: int) -> np.ndarray:
    from superkmeans import SuperKMeans

    return SuperKMeans(count, rows.shape[1], hierarchical=True, n_threads=thread_count()).train(rows)
