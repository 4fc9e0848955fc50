"""The steps of the methods built on word counts: the rows of the css-LDA paper's Table 1."""

from typing import TypedDict

from sklearn.base import BaseEstimator

from bagmix.classify.svm.histogram import HistogramSVM
from bagmix.classify.svm.topic_histogram import TopicHistogramSVM
from bagmix.classify.topics.class_lda import ClassLDA
from bagmix.classify.topics.class_specific import ClassSpecificLDA
from bagmix.classify.topics.flat import FlatClassifier, TopicSupervisedLDA
from bagmix.classify.topics.histogram import TopicHistogram
from bagmix.classify.topics.medlda import MedLDA
from bagmix.classify.topics.supervised import SupervisedLDA
from bagmix.encoding.bag_of_words import BagOfWords
from bagmix.mixture.kmeans import KMeans
from bagmix.topics.lda import LDA
from bagmix.workflows.recipes.settings import Settings, Steps

_PASSAGE_WORDS = 200
_FREE_TOPICS = 5  # at least, beside the seeded ones


class _Prior(TypedDict, total=False):
    alpha: float


class _TopicOptions(_Prior):
    n_topics: int
    random_state: int | None


class _SVMOptions(TypedDict):
    kernel: str
    class_weight: str
    calibrate: bool
    random_state: int | None


def _on_counts(
    settings: Settings, classifier: BaseEstimator | None = None, encoder: BaseEstimator | None = None
) -> Steps:
    steps = [(name, step) for name, step in (("encoder", encoder), ("classifier", classifier)) if step is not None]
    if settings.features == "counts":
        return steps
    if settings.features == "text":
        return [("words", settings.extractor()), *steps]
    codebook = KMeans(settings.n_components(1024, 256)) if settings.features == "dct" else settings.mixture(1024, 256)
    return [*settings.to_bags(), ("words", BagOfWords(codebook, random_state=settings.seed)), *steps]


def _topics(settings: Settings, usual: int) -> _TopicOptions:
    return {"n_topics": settings.topics or usual, "random_state": settings.seed, **_alpha(settings)}


def _alpha(settings: Settings) -> _Prior:
    return {} if settings.alpha is None else {"alpha": settings.alpha}


def _svm(settings: Settings) -> _SVMOptions:
    # The paper's linear SVM is on square-rooted histograms of unit sum, which is Hellinger's kernel.
    kernel = "intersection" if settings.kernel == "intersection" else "hellinger"
    return {"kernel": kernel, "class_weight": "balanced", "calibrate": True, "random_state": settings.seed}


def _lda(settings: Settings, usual: int) -> LDA:
    alpha = settings.alpha or (0.1 if settings.has_words else 1.0)
    return LDA(settings.topics or usual, alpha=alpha, sweep_tol=1e-5, random_state=settings.seed)


def flat(settings: Settings) -> Steps:
    return _on_counts(settings, FlatClassifier(calibrate=True))


def clda(settings: Settings) -> Steps:
    source = settings.topic_source or "joint"
    return _on_counts(
        settings, ClassLDA(settings.topics or 60, topics=source, calibrate=True, random_state=settings.seed)
    )


def slda(settings: Settings) -> Steps:
    return _on_counts(settings, SupervisedLDA(topics=settings.topic_source or "joint", **_topics(settings, 60)))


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
    n_seeded = len(settings.seeds or ())
    if n_seeded > (settings.topics or n_seeded):
        raise ValueError(f"`seed_words` names {n_seeded} topics, but `topics` is {settings.topics}; raise that")
    steps = _on_counts(settings, encoder=_lda(settings, max(30, n_seeded + _FREE_TOPICS)))
    if settings.features == "text":
        steps[0][1].set_params(passage_words=settings.passage_words or _PASSAGE_WORDS)
    return steps


def lda_svm(settings: Settings) -> Steps:
    svm = HistogramSVM(**_svm(settings)).set_params(kernel=settings.kernel or "hellinger")
    return _on_counts(settings, svm, _lda(settings, 60))


def bow_vec(settings: Settings) -> Steps:
    return _on_counts(settings, HistogramSVM(**_svm(settings)))


def lda_vec(settings: Settings) -> Steps:
    return _on_counts(settings, HistogramSVM(**_svm(settings)), TopicHistogram(_lda(settings, 30)))


def css_lda_vec(settings: Settings) -> Steps:
    return _on_counts(settings, TopicHistogramSVM(ClassSpecificLDA(**_topics(settings, 30)), **_svm(settings)))
