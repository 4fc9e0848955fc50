from functools import partial

import bagmix
import numpy as np
from bagmix.runtime.pairwise import add_pairwise

from bench import datasets
from bench.datasets import sized
from bench.peers.mixtures import bare_product

from ._job import _Measured, _Timed


class _Long(_Timed):
    timeout, repeat, rounds, warmup_time = 900, 1, 1, 0


class SVMSizes(_Measured):
    params, param_names = (["posts", "histograms"], [3000, 3001, 10_000, 10_001]), ["rows", "count"]

    def prepare(self, name, count):
        is_text = name == "posts"
        rows, labels = (datasets.counts("news")[0], datasets.posts("train")[1]) if is_text else datasets.histograms()
        chosen = np.random.default_rng(0).permutation(len(labels))[:count]
        return partial(bagmix.HistogramSVM("hellinger").fit, rows[chosen], np.array(labels)[chosen])


class FilesToLabels(_Long):
    params, param_names = ["fisher-svm", "agmm-sp", "css-lda", "gmm"], ["method"]

    def prepare(self, method):
        (training, labels), test = datasets.scenes("train"), datasets.scenes("test")[0]
        return lambda: bagmix.recipe(method, data=training).fit(training, labels).predict_proba(test)


class ManyBags(_Long):
    params, param_names = ["fisher-svm", "agmm-sp", "agmm"], ["method"]

    def prepare(self, method):
        shape = (10, sized(10_000, 5), 5) if method == "agmm" else (sized(1000, 3), 15, 100)
        return datasets.job_on_bags(method, *shape)


class InnerProducts(_Timed):
    params, param_names = ["bagmix", "NumPy"], ["library"]

    def prepare(self, library):
        rows = datasets.rows("pathology", sized(4000, 100))
        if library == "NumPy":
            return bare_product(*rows.shape, len(rows))
        return partial(add_pairwise, np.zeros((len(rows), len(rows)), np.float32), rows, rows)
