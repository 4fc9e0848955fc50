"""How the classifiers' times grow with the columns, the rows and the classes."""

from functools import partial

import numpy as np
from scipy import sparse

import bagmix
from bench import datasets
from bench.comparisons.measuring import at_most
from bench.datasets import sized


def sparse_svm():
    counts, labels = datasets.counts("news")[0][::4], datasets.posts("train")[1][::4]
    wide = sparse.csr_matrix((counts.data, 30 * counts.indices, counts.indptr), (len(labels), 30 * counts.shape[1]))
    for kernel in "hellinger", "intersection":
        work = f"`HistogramSVM.fit`, {kernel}, {len(labels):,} posts spread over {wide.shape[1]:,} columns"
        fits = [partial(bagmix.HistogramSVM(kernel).fit, each, labels) for each in (wide, counts)]
        yield at_most(1.5, work, f"{counts.shape[1]:,} columns", *fits)


def svm_solvers():
    """Across the change from the dual solver to the primal one."""
    cases = {"posts": (datasets.counts("news")[0], datasets.posts("train")[1]), "histograms": datasets.histograms()}
    for name, (rows, labels) in cases.items():
        order = np.random.default_rng(0).permutation(len(labels))
        for kernel, size in ("hellinger", 3000), ("hellinger", 10_000), ("intersection", 10_000):
            model, n_rows = bagmix.HistogramSVM(kernel), sized(size, 60)
            fits = [partial(model.fit, rows[order[:n]], np.array(labels)[order[:n]]) for n in (n_rows, n_rows + 1)]
            yield at_most(
                1.5,
                f"`HistogramSVM.fit`, {kernel}, {size:,} {name}",
                "one row more, where the solver may change",
                *fits,
            )


def many_classes(method: str):
    """Each of four times the bags meets each of four times the classes, so the job is up to 16 times as large."""
    jobs = [datasets.job_on_bags(method, sized(count, 3), 15, 100) for count in (1000, 250)]
    yield at_most(16, f"`{method}`, 1,000 classes of 15 bags of 100 x 60", "250 classes", *jobs)


def many_bags():
    jobs = [datasets.job_on_bags("agmm", 10, sized(count, 5), 5) for count in (10_000, 1000)]
    yield at_most(11, "`agmm`, 100,000 bags of 5 x 60", "10,000 bags", *jobs)
