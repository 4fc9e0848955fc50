"""Libraries built on scikit-learn, with and without `patch_sklearn`, and float64 scores. It writes docs/migrating.md.

It needs `pip install --group dependants`: python -m bench.dependants
"""

import time
import timeit
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np
import pandas as pd
from sklearn import decomposition, mixture
from sklearn.metrics import roc_auc_score

from bagmix import compat
from bagmix.io.corpora.files import read_corpus
from bench import pages
from bench.datasets import data_set, sized

Result = tuple[float, str]  # seconds, and the quality


def speech(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Frames to fit, and 10,000 frames of other speakers."""
    frames = np.load(data_set("librispeech-mfcc.npz"))["frames"].astype(np.float64)
    return np.random.default_rng(0).permutation(frames[:250_000])[: sized(count, 1000)], frames[-10_000:]


def scikit_image() -> Result:
    from skimage.feature import fisher_vector, learn_gmm

    rows, held_out = speech(50_000)
    start = time.perf_counter()
    model = learn_gmm(rows, n_modes=64, gm_args={"covariance_type": "diag", "random_state": 0})
    for bag in np.split(held_out, 10):
        fisher_vector(bag, model, improved=True)
    return time.perf_counter() - start, f"{model.score(held_out):.3f}"


def rdt() -> Result:
    from rdt.transformers import ClusterBasedNormalizer

    table, held_out = (pd.DataFrame({"energy": each[:, 0]}) for each in speech(50_000))
    normaliser, start = ClusterBasedNormalizer(), time.perf_counter()
    normaliser.fit(table, "energy")
    seconds = time.perf_counter() - start
    restored = normaliser.reverse_transform(normaliser.transform(held_out))
    return seconds, f"{np.isclose(restored['energy'], held_out['energy']).mean():.2%}"


def pyod() -> Result:
    from pyod.models.gmm import GMM

    rows, held_out = speech(50_000)
    shuffled = np.random.default_rng(0).permuted(held_out, axis=0)  # each column alone looks as it did
    start = time.perf_counter()
    scores = GMM(n_components=16, random_state=0).fit(rows).decision_function(np.vstack([held_out, shuffled]))
    return time.perf_counter() - start, f"{roc_auc_score(np.repeat([0, 1], len(held_out)), scores):.3f}"


def pyldavis() -> Result:
    from pyLDAvis.lda_model import prepare
    from sklearn.feature_extraction.text import CountVectorizer

    counts = read_corpus(data_set("ap") / "ap.dat")
    fitted, held_out = counts[: sized(2000, 100)], counts[2000:]
    vectoriser = CountVectorizer(vocabulary=(data_set("ap") / "vocab.txt").read_text("utf-8").split())
    start = time.perf_counter()
    model = decomposition.LatentDirichletAllocation(20, random_state=0).fit(fitted)
    prepare(model, fitted, vectoriser, n_jobs=1).to_json()
    seconds = time.perf_counter() - start
    topics = model.components_ / model.components_.sum(axis=1, keepdims=True)
    seen = np.random.default_rng(0).binomial(held_out.toarray().astype(int), 0.5)
    unseen = held_out.toarray() - seen
    return seconds, f"{np.exp(-(unseen * np.log(model.transform(seen) @ topics)).sum() / unseen.sum()):,.0f}"


JOBS = {
    scikit_image: ("scikit-image: `learn_gmm` of 64 modes, and `fisher_vector`", "Log-likelihood"),
    rdt: ("RDT: `ClusterBasedNormalizer.fit` of one column", "Values restored"),
    pyod: ("PyOD: `GMM` of 16 components", "AUC against shuffled columns"),
    pyldavis: ("pyLDAvis: a fit of 20 topics, and `prepare`", "Perplexity of half of each article (less is better)"),
}


def run(job: Callable[[], Result], is_patched: bool) -> Result:
    warnings.simplefilter("ignore")
    if is_patched:
        compat.patch_sklearn()
    return job()


def dependants() -> str:
    lines = []
    for job, (name, measure) in JOBS.items():
        with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
            (slow, before), (fast, after) = pool.map(partial(run, job), (False, True))
        lines.append([name, f"{slow:.2f}", f"{fast:.2f}", f"{slow / fast:.1f}", measure, before, after])
    return pages.table(["Job", "Seconds", "Patched", "Speed-up", "Held-out quality", "Unpatched", "Patched"], lines)


def float64_scores() -> str:
    lines, rng = [], np.random.default_rng(0)
    for n_rows, width, count, kind in (sized(100_000, 6000), 128, 256, "diag"), (sized(50_000, 6000), 32, 32, "full"):
        rows = rng.normal(size=(n_rows, width)) + 0.3 * rng.normal(size=(count, width))[np.arange(n_rows) % count]
        ours = compat.GaussianMixture(count, covariance_type=kind, max_iter=3, random_state=0).fit(rows)
        theirs = mixture.GaussianMixture(**ours.get_params())
        vars(theirs).update((name, getattr(ours, name)) for name in ("weights_", "means_", "precisions_cholesky_"))
        for method in "score_samples", "predict_proba":
            calls = [partial(getattr(model, method), rows) for model in (theirs, ours)]
            slow, fast = (min(timeit.repeat(call, number=1, repeat=3)) for call in calls)
            difference = np.abs(calls[0]() - calls[1]()).max()
            figures = f"{slow:.3f}", f"{fast:.3f}", f"{slow / fast:.1f}", f"{difference:.0e}"
            lines.append([f"{n_rows:,} x {width}, {count} {kind}", f"`{method}`", *figures])
    header = ["float64 rows, components", "Method", "scikit-learn's seconds", "Ours", "Speed-up", "Largest difference"]
    return pages.table(header, lines)


def main() -> None:
    warnings.simplefilter("ignore")
    text = f"{dependants()}\n\n{float64_scores()}\n\nMeasured on: {pages.processor()}."
    print(text)
    pages.rewrite(pages.DOCS / "migrating.md", "dependants", text)


if __name__ == "__main__":
    main()
