"""Mixtures and k-means where most people use them: a few columns, a few hundred rows, or one row at a time."""

from functools import partial

import numpy as np
from sklearn import cluster, mixture

import bagmix
from bagmix.benchmark import quality
from bench import datasets
from bench.comparisons.measuring import Row, interleaved, repeated
from bench.peers.mixtures import as_sklearn

_SEEDS = range(datasets.sized(20, 1))


def _sklearn_mixture(count: int, seed: int) -> mixture.GaussianMixture:
    return mixture.GaussianMixture(count, covariance_type="diag", random_state=seed)


def narrow():
    for n_columns, count in (1, 4), (3, 8), (3, 16):
        (rows, held_out), model = datasets.pixels(n_columns), bagmix.GaussianMixture(count, random_state=0)
        ours, peer = interleaved(partial(model.fit, rows), partial(_sklearn_mixture(count, 0).fit, rows))
        score = quality.log_likelihood(held_out, model.weights_, model.means_, model.variances_)
        rival = quality.log_likelihood(held_out, peer.result.weights_, peer.result.means_, peer.result.covariances_)
        shape, scores = (
            f"{len(rows):,} x {n_columns}, {count} components",
            f"held-out log-likelihood {score:.3f} against {rival:.3f}",
        )
        yield Row(
            f"`GaussianMixture.fit`, {shape}", ours.seconds, "scikit-learn", peer.seconds, 30, scores, score >= rival
        )
        same = as_sklearn(model.weights_, model.means_, model.variances_)
        for method in "score_samples", "predict":
            ours, peer = repeated(*(partial(getattr(each, method), rows) for each in (model, same)), calls=10)
            yield Row(f"`{method}`, {shape}", ours.seconds, "scikit-learn", peer.seconds, 25)


def small():
    """Times and scores are means over the seeds. A fit to four fifths of the rows gives the held-out score."""
    cases = [
        ("GaussianMixture", _sklearn_mixture, 2, ["iris", "wine", "blobs"]),
        (
            "KMeans",
            lambda count, seed: cluster.KMeans(count, random_state=seed),
            1,
            ["iris", "wine", "blobs", "digits"],
        ),
    ]
    for name, make_peer, target, tables in cases:
        for table in tables:
            rows, count = datasets.small_table(table)
            sides = (
                [getattr(bagmix, name)(count, random_state=seed) for seed in _SEEDS],
                [make_peer(count, seed) for seed in _SEEDS],
            )
            ours, peer = (
                run.seconds / len(_SEEDS) for run in interleaved(*(partial(_fit_all, side, rows) for side in sides))
            )
            score, rival = (np.mean([_held_out_score(model, rows) for model in side]) for side in sides)
            work = f"`{name}.fit`, {table}, {len(rows):,} x {rows.shape[1]}"
            scores, holds = f"held-out score {score:.4g} against {rival:.4g}", score >= rival - 1e-3 * abs(rival)
            yield Row(work, ours, "scikit-learn", peer, target, scores, bool(holds))


def _fit_all(models: list, rows: np.ndarray) -> None:
    for model in models:
        model.fit(rows)


def _held_out_score(model, rows: np.ndarray) -> float:
    held_out, fitted = np.split(np.random.default_rng(model.random_state).permutation(rows), [len(rows) // 5])
    return model.fit(fitted).score(held_out)


def one_row():
    rows, count = datasets.rows("sift", 10_000), datasets.sized(4096, 8)
    centres = cluster.KMeans(count, init=rows[:count], max_iter=1).fit(rows)
    iris = datasets.small_table("iris")[0]
    gaussians = _sklearn_mixture(3, 0).fit(iris)
    cases = {
        "3 components of 4 columns": (bagmix.GaussianMixture.from_sklearn(gaussians), gaussians, iris[:1]),
        f"{count:,} centres of 128 columns": (
            bagmix.KMeans.from_parameters(centres.cluster_centers_),
            centres,
            rows[-1:],
        ),
    }
    for shape, (*models, row) in cases.items():
        ours, peer = repeated(*(partial(model.predict, row) for model in models), calls=200)
        yield Row(f"`predict` of one row, {shape}", ours.seconds, "scikit-learn", peer.seconds, 5)
