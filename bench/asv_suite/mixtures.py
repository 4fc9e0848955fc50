from functools import partial

import bagmix

from bench import datasets
from bench.peers import mixtures as peers
from bench.peers import vlfeat

from ._job import _Measured, _Timed

_COUNT = datasets.sized(256, 8)


class Statistics(_Measured):
    params, param_names = [False, True], ["exact"]

    def prepare(self, exact):
        return partial(datasets.mixture("sift", exact=exact).statistics, datasets.rows("sift", 100_000))


class StatisticsPeers(_Timed):
    params, param_names = ["bare product", "scikit-learn"], ["peer"]

    def prepare(self, peer):
        rows = datasets.rows("sift", 100_000)
        if peer == "bare product":
            return peers.bare_product(len(rows), 256, datasets.COMPONENTS["sift"])
        return partial(peers.as_sklearn(*datasets.parameters("sift")).predict_proba, rows)


class ScoreOneBag(_Timed):
    def prepare(self):
        work = partial(datasets.mixture("sift").score_samples, datasets.rows("sift", 100))
        work()  # Packs the model.
        return work


class Fit(_Measured):
    params, param_names = ["GaussianMixture", "KMeans"], ["estimator"]

    def prepare(self, name):
        return partial(getattr(bagmix, name)(_COUNT, random_state=0).fit, datasets.rows("sift", 20_000))


class PartialFit(_Measured):
    params, param_names = ["GaussianMixture", "KMeans"], ["estimator"]

    def prepare(self, name):
        rows = datasets.rows("sift", 40_000)
        return partial(getattr(bagmix, name)(_COUNT, random_state=0).partial_fit(rows).partial_fit, rows)


class Adapt(_Measured):
    def prepare(self):
        return partial(datasets.mixture("sift").adapt, datasets.rows("sift", 20_000))


class FitPeers(_Timed):
    params, param_names = ["scikit-learn mixture", "scikit-learn k-means", "VLFeat"], ["peer"]

    def prepare(self, peer):
        rows = datasets.rows("sift", 20_000)
        if peer == "VLFeat":  # One iteration only: it is several times slower than scikit-learn.
            vlfeat.load()
            return partial(vlfeat.gmm, rows, *datasets.parameters("sift", datasets.FISHER_COMPONENTS["sift"]))
        if peer == "scikit-learn k-means":
            return partial(peers.sklearn_centres, rows, _COUNT)
        return partial(peers.sklearn_mixture, rows, _COUNT, datasets.VARIANCE_FLOOR)


class Classify(_Measured):
    """A fit and a prediction, which is what runs the kernel that scores classes."""

    params, param_names = ["GMMClassifier", "AdaptedGMMClassifier"], ["estimator"]

    def prepare(self, name):
        bags, model = datasets.bags("speech", 40), getattr(bagmix, name)(_COUNT // 4, random_state=0)
        return lambda: model.fit(bags, [0, 1, 2, 3] * 10).predict(bags)
