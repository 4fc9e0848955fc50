from functools import partial

import bagmix

from bench import datasets
from bench.datasets import sized

from ._job import _Measured, _Timed


class Narrow(_Timed):
    params, param_names = ([1, 3], ["fit", "score_samples", "predict"]), ["columns", "method"]

    def prepare(self, n_columns, method):
        rows = datasets.pixels(n_columns)[0]
        return partial(getattr(bagmix.GaussianMixture(16, random_state=0).fit(rows), method), rows)


class SmallFit(_Timed):
    params, param_names = (["GaussianMixture", "KMeans"], ["iris", "wine", "blobs", "digits"]), ["estimator", "table"]

    def prepare(self, name, table):
        rows, count = datasets.small_table(table)
        return partial(getattr(bagmix, name)(count, random_state=0).fit, rows)


class OneRow(_Timed):
    params, param_names = [8, sized(4096, 16)], ["centres"]

    def prepare(self, count):
        rows = datasets.rows("sift", count + 1)
        work = partial(bagmix.KMeans.from_parameters(rows[1:]).predict, rows[:1])
        work()  # Packs the model.
        return work


class Codebook(_Measured):
    params, param_names = (["1,024", "8,192", "1,024 wide"], [300, 0]), ["centres", "max_iter"]

    def prepare(self, case, max_iter):
        rows = datasets.rows("pathology", 80_000) if "wide" in case else datasets.rows("sift")
        count = sized(8192 if case == "8,192" else 1024, 300)
        return partial(bagmix.KMeans(count, max_iter, compute_labels=False, random_state=0).fit, rows)


class ManyComponents(_Measured):
    params, param_names, timeout = [1024, 8192], ["components"], 300

    def prepare(self, count):
        model = bagmix.GaussianMixture(sized(count, 300), variance_floor=datasets.VARIANCE_FLOOR, random_state=0)
        return partial(model.fit, datasets.rows("sift"))
