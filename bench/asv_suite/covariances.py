from functools import partial

import bagmix

from bench import datasets, jobs
from bench.datasets import sized

from ._job import _Measured, _Timed

_COMPONENTS = {"speech": 32, "patches": 64, "colours": 8, "few blobs": 25}


class CovarianceFit(_Measured):
    params, param_names, timeout = (list(_COMPONENTS), ["full", "tied", "spherical"]), ["rows", "covariance_type"], 300

    def prepare(self, name, kind):
        model = bagmix.GaussianMixture(sized(_COMPONENTS[name], 2), covariance_type=kind, random_state=0)
        return partial(model.fit, datasets.correlated(name)[0])


class CovarianceStatistics(_Timed):
    params, param_names = (list(_COMPONENTS), ["full", "tied"]), ["rows", "covariance_type"]

    def prepare(self, name, kind):
        rows, held_out = datasets.correlated(name)
        model = bagmix.GaussianMixture(sized(_COMPONENTS[name], 2), tol=0.1, covariance_type=kind, random_state=0)
        return partial(model.fit(held_out).statistics, rows)


class BayesianFit(_Timed):
    params, param_names = ["loudness", "few blobs"], ["rows"]

    def prepare(self, name):
        return partial(bagmix.BayesianGaussianMixture(10, random_state=0).fit, datasets.correlated(name)[0])


class SpeechFit(_Measured):
    params, param_names = ([(64, 60), (256, 40)], ["full", "tied"]), ["components and columns", "covariance_type"]
    repeat, rounds, warmup_time = 1, 1, 0

    def prepare(self, shape, kind):
        count, n_columns = shape
        return jobs.mixture_fit(datasets.speech_with_deltas(n_columns)[0], sized(count, 2), kind)
