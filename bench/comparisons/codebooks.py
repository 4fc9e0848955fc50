"""Thousands of centres and components."""

from functools import partial

import bagmix
from bagmix.benchmark import quality
from bench import datasets
from bench.comparisons.measuring import Row, at_most, interleaved
from bench.datasets import sized
from bench.peers.mixtures import hierarchical_centres


def centres(shape: str, n_rows: int, count: int):
    rows, held_out, count = datasets.rows(shape, n_rows), datasets.held_out_rows(shape), sized(count, 300)
    default, quickest = (
        bagmix.KMeans(count, compute_labels=False, random_state=0, **more) for more in ({}, {"max_iter": 0})
    )
    peer, *runs = interleaved(
        partial(hierarchical_centres, rows, count), partial(default.fit, rows), partial(quickest.fit, rows)
    )
    rival = quality.inertia(held_out, peer.result)
    for run, setting, target in zip(runs, ("", ", `max_iter=0`"), (1 / 1.5 if count > 1024 else None, 1), strict=True):
        inertia = quality.inertia(held_out, run.result.cluster_centers_)
        work = f"`KMeans.fit` without labels, {len(rows):,} x {rows.shape[1]:,}, {count:,} centres{setting}"
        scores = f"held-out inertia a row {inertia:.4f} against {rival:.4f}"
        yield Row(work, run.seconds, "hierarchical SuperKMeans", peer.seconds, target, scores, inertia <= rival)


def components():
    rows, counts = datasets.rows("sift"), (sized(8192, 300), sized(1024, 40))
    models = [bagmix.GaussianMixture(count, variance_floor=datasets.VARIANCE_FLOOR, random_state=0) for count in counts]
    work = f"`GaussianMixture.fit`, {len(rows):,} x 128, 8,192 components"
    yield at_most(3, work, "1,024 components", *(partial(model.fit, rows) for model in models))
