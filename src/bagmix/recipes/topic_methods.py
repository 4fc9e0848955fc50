"""The steps of the methods built on word counts: the rows of the css-LDA paper's Table 1."""

from typing import Any

from sklearn.base import BaseEstimator

from bagmix.encoding.bag_of_words import BagOfWords
from bagmix.encoding.topic_histogram import TopicHistogram
from bagmix.generative.class_lda import ClassLDA
from bagmix.generative.class_specific import ClassSpecificLDA
from bagmix.generative.flat import FlatClassifier, TopicSupervisedLDA
from bagmix.generative.medlda import MedLDA
from bagmix.generative.supervised import SupervisedLDA
from bagmix.mixture.kmeans import KMeans
from bagmix.recipes.settings import Settings, Steps
from bagmix.svm.histogram import HistogramSVM
from bagmix.svm.topic_histogram import TopicHistogramSVM
from bagmix.topics.lda import LDA


def _on_counts(
    settings: Settings, classifier: BaseEstimator | None = None, encoder: BaseEstimator | None = None
) -> Steps:
    steps = [(name, step) for name, step in (("encoder", encoder), ("classifier", classifier)) if step is not None]
    if settings.features == "counts":
        return steps
    codebook = KMeans(settings.n_components(1024, 256)) if settings.features == "dct" else settings.mixture(1024, 256)
    return [*settings.to_bags(), ("words", BagOfWords(codebook, random_state=settings.seed)), *steps]


def _topics(settings: Settings, usual: int, **fixed: str) -> dict[str, Any]:
    return {"n_topics": settings.topics or usual, "random_state": settings.seed, **_alpha(settings), **fixed}


def _alpha(settings: Settings) -> dict[str, Any]:
    return {} if settings.alpha is None else {"alpha": settings.alpha}


def _svm(settings: Settings) -> dict[str, Any]:
    # The paper's linear SVM is on square-rooted histograms of unit sum, which is Hellinger's kernel.
    kernel = "intersection" if settings.kernel == "intersection" else "hellinger"
    return {"kernel": kernel, "calibrate": True, "random_state": settings.seed}


def _lda(settings: Settings, usual: int) -> LDA:
    return LDA(**{"alpha": 0.1 if settings.features == "counts" else 1.0, **_topics(settings, usual)}, sweep_tol=1e-5)


def flat(settings: Settings) -> Steps:
    return _on_counts(settings, FlatClassifier(calibrate=True))


def clda(settings: Settings) -> Steps:
    return _on_counts(
        settings, ClassLDA(calibrate=True, **_topics(settings, 60, topics=settings.topic_source or "joint"))
    )


def slda(settings: Settings) -> Steps:
    return _on_counts(settings, SupervisedLDA(**_topics(settings, 60, topics=settings.topic_source or "joint")))


def medlda(settings: Settings) -> Steps:
    return _on_counts(settings, MedLDA(**_topics(settings, 60)))


def ts_lda(settings: Settings) -> Steps:
    return _on_counts(settings, TopicSupervisedLDA(**_alpha(settings)))


def ts_clda(settings: Settings) -> Steps:
    return _on_counts(
        settings, ClassLDA(topics="classes", concentration=1000, calibrate=True, random_state=settings.seed)
    )


def ts_slda(settings: Settings) -> Steps:
    return _on_counts(settings, SupervisedLDA(topics="classes", random_state=settings.seed, **_alpha(settings)))


def css_lda(settings: Settings) -> Steps:
    return _on_counts(settings, ClassSpecificLDA(calibrate=True, **_topics(settings, 30)))


def lda(settings: Settings) -> Steps:
    return _on_counts(settings, encoder=_lda(settings, 30))


def lda_svm(settings: Settings) -> Steps:
    svm = HistogramSVM(**{**_svm(settings), "kernel": settings.kernel or "hellinger"})
    return _on_counts(settings, svm, _lda(settings, 60))


def bow_vec(settings: Settings) -> Steps:
    return _on_counts(settings, HistogramSVM(**_svm(settings)))


def lda_vec(settings: Settings) -> Steps:
    return _on_counts(settings, HistogramSVM(**_svm(settings)), TopicHistogram(_lda(settings, 30)))


def css_lda_vec(settings: Settings) -> Steps:
    return _on_counts(settings, TopicHistogramSVM(ClassSpecificLDA(**_topics(settings, 30)), **_svm(settings)))
