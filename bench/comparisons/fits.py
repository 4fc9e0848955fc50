"""Whole fits of mixtures and k-means, seeding included."""

import bagmix
from bagmix.benchmark import quality
from bench import datasets
from bench.comparisons.measuring import Row, interleaved
from bench.peers import mixtures as peers

# We raise a variance to the floor, and scikit-learn adds it. That difference vanishes where it is small.
_NEGLIGIBLE_FLOOR = 1e-5


def mixture(shape: str, target: float, n_rows: int = datasets.N_FITTED, count: int | None = None):
    rows, held_out = datasets.rows(shape, n_rows), datasets.held_out_rows(shape)
    count, floor = count or datasets.COMPONENTS[shape], _NEGLIGIBLE_FLOOR
    model = bagmix.GaussianMixture(count, variance_floor=floor, random_state=0)
    ours, peer = interleaved(lambda: model.fit(rows), lambda: peers.sklearn_mixture(rows, count, floor), rounds=3)
    score = quality.log_likelihood(held_out, model.weights_, model.means_, model.variances_)
    rival = quality.log_likelihood(held_out, peer.result.weights_, peer.result.means_, peer.result.covariances_)
    kind = {"sift": "SIFT", "speech": "speech", "pathology": "stand-in for pathology"}[shape]
    work = f"`GaussianMixture.fit`, {len(rows):,} x {rows.shape[1]:,}, {count:,} components ({kind})"
    scores = f"held-out log-likelihood {score:.2f} against {rival:.2f}"
    yield Row(work, ours.seconds, "scikit-learn", peer.seconds, target, scores, score >= rival)


def kmeans():
    rows, count = datasets.rows("sift"), datasets.COMPONENTS["sift"]
    ours, *rivals = interleaved(
        lambda: bagmix.KMeans(count, random_state=0).fit(rows).cluster_centers_,
        lambda: peers.sklearn_centres(rows, count),
        lambda: peers.faiss_centres(rows, count),
        rounds=3,
    )
    inertia = quality.inertia(rows, ours.result)
    for name, peer in zip(("scikit-learn", "faiss"), rivals, strict=True):
        rival = quality.inertia(rows, peer.result)
        work, scores = (
            f"`KMeans.fit`, {len(rows):,} x 128, {count:,} centres",
            f"inertia a row {inertia:.4f} against {rival:.4f}",
        )
        yield Row(work, ours.seconds, name, peer.seconds, 2, scores, inertia <= rival)
