from functools import partial

import bagmix

from bench import datasets, jobs
from bench.comparisons.topic_fits import alpha_for, our_lda
from bench.peers.topics import SMOOTHING

from ._job import _Measured

_N_TOPICS = datasets.sized(10, 3)


class LDA(_Measured):
    params, param_names = ["scenes", "ap"], ["corpus"]

    def prepare(self, corpus):
        model = bagmix.LDA(*datasets.TOPICS_AND_ALPHA[corpus], max_iter=10, random_state=0)
        return partial(model.fit, datasets.counts(corpus)[0])


class DefaultLDA(_Measured):
    params, param_names = [["ap", "news"], [20, 100, 1000]], ["corpus", "topics"]

    def prepare(self, corpus, n_topics):
        return partial(our_lda(corpus, datasets.sized(n_topics, 3)).fit, datasets.counts(corpus)[0])


class OneDocument(_Measured):
    def prepare(self):
        training, held_out = datasets.counts("news")
        return partial(our_lda("news", datasets.sized(100, 3)).fit(training[::10]).transform, held_out[:1])


class Classify(_Measured):
    """A fit and a prediction on every fifth training scene."""

    params = ["FlatClassifier", "TopicSupervisedLDA", "ClassSpecificLDA", "ClassLDA", "SupervisedLDA", "MedLDA"]
    param_names = ["estimator"]

    def prepare(self, name):
        every = slice(None, None, datasets.sized(5, 1))
        counts, labels = datasets.counts("scenes")[0][every], datasets.scenes("train")[1][every]
        model = getattr(bagmix, name)()
        wanted = {"n_topics": _N_TOPICS, "max_iter": 10, "random_state": 0}
        model.set_params(**{key: value for key, value in wanted.items() if key in model.get_params()})
        return lambda: model.fit(counts, labels).predict(counts)


class TopicHistogram(_Measured):
    def prepare(self):
        training, held_out = datasets.counts("scenes")
        encoder = bagmix.TopicHistogram(bagmix.LDA(_N_TOPICS, 1.0, max_iter=3, random_state=0)).fit(training)
        return partial(encoder.transform, held_out)


class OnlineLDA(_Measured):
    def prepare(self):
        training = datasets.counts("scenes")[0]
        return partial(bagmix.LDA(_N_TOPICS, 1.0, max_iter=3, random_state=0).fit(training).partial_fit, training)


class TopicHistogramSVM(_Measured):
    def prepare(self):
        every = slice(None, None, datasets.sized(5, 1))
        model = bagmix.TopicHistogramSVM(bagmix.ClassSpecificLDA(_N_TOPICS, max_iter=10), C=10)
        return partial(model.fit, datasets.counts("scenes")[0][every], datasets.scenes("train")[1][every])


class OnePass(_Measured):
    params, param_names = ["ap", "news"], ["corpus"]

    def prepare(self, corpus):
        n_topics = datasets.sized(100, 3)
        return jobs.online_lda(datasets.counts(corpus)[0], n_topics, alpha_for(corpus, n_topics), SMOOTHING)
