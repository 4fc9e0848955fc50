"""The kernels against a matrix product, on each instruction set and on data that does not suit the screen."""

from functools import partial

import numpy as np

import bagmix
from bagmix.benchmark import quality
from bagmix.runtime.machine import kernels, thread_count
from bagmix.runtime.pairwise import add_pairwise
from bench import datasets
from bench.comparisons.measuring import Row, interleaved
from bench.peers import vlfeat
from bench.peers.mixtures import bare_product

N_ROWS = 100_000
_CHECKED_ROWS = 20_000


def _agreement(model: bagmix.GaussianMixture, rows: np.ndarray) -> tuple[str, bool]:
    rows = rows[:_CHECKED_ROWS]
    scores, expected = quality.scores_and_statistics(rows, model.weights_, model.means_, model.variances_)
    close = np.mean(np.abs(model.score_samples(rows) - scores) <= 0.01)
    found = model.statistics(rows)
    pairs = zip((found.counts, found.sums, found.squares), expected, strict=True)
    error = max(np.linalg.norm(ours - exact) / np.linalg.norm(exact) for ours, exact in pairs)
    return f"{close:.2%} of rows within 0.01 nat, error {error:.0e}", bool(close >= 0.999 and error <= 1e-3)


def _against_the_product(note: str, target: float | None):
    rows, models = datasets.rows("sift", N_ROWS), [datasets.mixture("sift", exact=exact) for exact in (False, True)]
    count, width = models[0].means_.shape
    product, *runs = interleaved(
        bare_product(len(rows), 2 * width, count), *(partial(model.statistics, rows) for model in models)
    )
    for model, run in zip(models, runs, strict=True):
        work = f"`statistics`, {len(rows):,} x {width}, {count:,} components{', exact' * model.exact}{note}"
        aim = None if model.exact else target
        yield Row(work, run.seconds, "NumPy's matrix product", product.seconds, aim, *_agreement(model, rows))


def statistics():
    yield from _against_the_product("", 1 / 0.7)


def avx2():
    before = kernels.instruction_set()
    if "avx2" in kernels.instruction_sets():
        kernels.use_instruction_set("avx2")
        try:
            yield from _against_the_product(", held to AVX2 (NumPy is not)", None)
        finally:
            kernels.use_instruction_set(before)


def unsuited():
    rng = np.random.default_rng(0)
    rows, (weights, means, variances) = datasets.rows("sift", _CHECKED_ROWS), datasets.parameters("sift")
    scales = np.logspace(-3, 3, rows.shape[1], dtype=np.float32)
    cases = {
        "overlapping components": (
            rng.standard_normal(rows.shape, np.float32),
            (weights, 0.1 * rng.standard_normal(means.shape), np.ones_like(variances)),
        ),
        "columns scaled from 0.001 to 1,000": (rows * scales, (weights, means * scales, variances * scales**2)),
    }
    for name, (rows, parameters) in cases.items():
        default, exact = (
            bagmix.GaussianMixture.from_parameters(*parameters).set_params(exact=e) for e in (False, True)
        )
        ours, dense = interleaved(partial(default.statistics, rows), partial(exact.statistics, rows), rounds=3)
        work = f"`statistics`, {len(rows):,} rows, {name}"
        yield Row(work, ours.seconds, "`exact=True`", dense.seconds, None, *_agreement(default, rows))


def pairwise():
    left = datasets.rows("pathology", datasets.sized(4000, 100))
    count, width = left.shape
    product, *runs = interleaved(
        bare_product(count, width, count),
        lambda: add_pairwise(np.zeros((count, count), np.float32), left, left),
        lambda: add_pairwise(np.zeros((count, count)), left, left, minimum=True),
    )
    for name, run, target in zip(("Inner products", "Intersections"), runs, (1, None), strict=True):
        work = f"{name} of {count:,} x {width:,} rows"
        yield Row(work, run.seconds, "NumPy's matrix product", product.seconds, target)


def em_step():
    vlfeat.set_thread_count(thread_count())
    rows, start = datasets.rows("sift", N_ROWS // 2), datasets.parameters("sift")
    given = dict(zip(("weights_init", "means_init", "variances_init"), start, strict=True))
    model = bagmix.GaussianMixture(len(start[0]), max_iter=1, variance_floor=datasets.VARIANCE_FLOOR, **given)
    floor = datasets.VARIANCE_FLOOR * float(rows.var(axis=0).mean())
    ours, peer = interleaved(lambda: model.fit(rows), lambda: vlfeat.gmm(rows, *start, 1, floor))
    cosine = quality.least_cosine(model.means_.reshape(1, -1), peer.result[1].reshape(1, -1))
    work, name = f"One EM iteration, {len(rows):,} rows", "VLFeat, which adds a last E step"
    yield Row(work, ours.seconds, name, peer.seconds, None, f"cosine of the means {cosine:.4f}", cosine >= 0.999)
