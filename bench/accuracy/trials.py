"""The trials behind the papers' tables and figures, and how each is measured."""

from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from bagmix.topics.divergence import divergences
from bagmix.topics.flat import flat_model
from bench.accuracy.splits import Split

SEEDS = (0, 1, 2)
TOPIC_COUNTS = (10, 30, 100)
CODEBOOK_SIZES = (128, 512, 1024)
TOPIC_METHODS = (
    *("css-lda", "flat", "ts-slda", "ts-clda", "ts-lda", "medlda", "slda", "clda"),
    *("css-lda-vec", "lda-vec", "bow-vec", "lda-svm"),
)
MIXTURE_METHODS = ("agmm", "gmm", "bow-svm", "agmm-sp", "ph-svm-sp", "plain-svm-sp", "ph-max", "plain-max")
# A method, its options, and parameters set on its pipeline.
VARIANTS: dict[str, tuple[str, dict[str, Any], dict[str, Any]]] = {
    "plain-svm-sp": (
        "bow-svm",
        {"levels": 3, "pooling": "count", "kernel": "hellinger"},
        {"encoder__assignment": "soft"},
    ),
    "ph-max": ("ph-svm-sp", {"pooling": "max", "kernel": "linear"}, {}),
    "plain-max": ("bow-svm", {"levels": 3, "pooling": "max", "kernel": "linear"}, {}),
    "clda-unsupervised": ("clda", {"topic_source": "unsupervised"}, {}),
    "slda-unsupervised": ("slda", {"topic_source": "unsupervised"}, {}),
}


class Trial(NamedTuple):
    data_set: str
    features: str
    seed: int
    method: str
    n_words: int = 1024
    n_topics: int | None = None  # the method's default

    def split(self) -> Split:
        if self.data_set == "C50":
            return Split.given("corel50", self.features)
        return Split.of_scenes(self.data_set, self.features, self.seed)


def all_trials() -> list[Trial]:
    """Those of one split come together."""
    return sorted(
        dict.fromkeys([*_tables(), *_figures()]), key=lambda trial: (trial.seed, trial.data_set, trial.features)
    )


def _tables() -> Iterator[Trial]:
    for seed in SEEDS:
        for data_set, features in (("N15", "sift"), ("N15", "sift-plain"), ("N8", "sift")):
            yield from (Trial(data_set, features, seed, method) for method in (*TOPIC_METHODS, *MIXTURE_METHODS))
        yield from (Trial("N13", "sift", seed, method) for method in (*TOPIC_METHODS, "mean-topic-divergence"))
    yield from (Trial("C50", "dct", 0, method) for method in TOPIC_METHODS)


def _figures() -> Iterator[Trial]:
    for method, n_topics in product(("clda-unsupervised", "slda-unsupervised"), TOPIC_COUNTS):
        yield Trial("N13", "sift", 0, method, n_topics=n_topics)
    for method in ("clda-topic-shift", "slda-topic-shift"):
        yield Trial("N13", "sift", 0, method, n_topics=30)
    for n_words in CODEBOOK_SIZES:
        yield from (Trial("N13", "sift", 0, method, n_words) for method in ("flat", "ts-lda", "ts-clda", "ts-slda"))
        yield from (Trial("N8", "sift", 0, method, n_words) for method in ("flat", "ts-slda"))
        for n_topics in TOPIC_COUNTS:
            yield from (Trial("N13", "sift", 0, method, n_words, n_topics) for method in ("clda", "slda", "css-lda"))
            yield Trial("N8", "sift", 0, "css-lda", n_words, n_topics)


def measure(trial: Trial, split: Split) -> Any:
    if trial.method == "mean-topic-divergence":
        return _mean_topic_divergences(split)
    if trial.method.endswith("-topic-shift"):
        return _topic_shifts(split, trial.method.removesuffix("-topic-shift"), trial.n_topics)
    method, options, parameters = VARIANTS.get(trial.method, (trial.method, {}, {}))
    pipeline, items = split.pipeline(method, trial.n_words, topics=trial.n_topics, **options)
    _uncalibrated(pipeline.set_params(**parameters)[-1])
    return 100 * split.outcome(pipeline, items).mean_class_accuracy()


def _uncalibrated(classifier: Any) -> Any:
    """Calibration changes no label, and takes time."""
    return classifier.set_params(calibrate=False) if "calibrate" in classifier.get_params() else classifier


def _fitted(split: Split, method: str, **options: Any) -> Any:
    pipeline, counts = split.pipeline(method, **options)
    return _uncalibrated(pipeline[-1]).fit(counts[split.train], split.labels[split.train])


def _mean_topic_divergences(split: Split) -> list[float]:
    """KL(mean of a class's ten topics || its flat model), for each class."""
    model = _fitted(split, "css-lda", topics=10)
    counts, labels = sparse.csr_array(split.counts()[split.train]), split.labels[split.train]
    flats = [flat_model(counts[np.flatnonzero(labels == label)], model.smoothing) for label in model.classes_]
    return divergences(model.components_.mean(axis=1), np.array(flats)).diagonal().tolist()


def _topic_shifts(split: Split, method: str, n_topics: int | None) -> dict[str, float]:
    """How far the labels move the topics, beside how far another seed does."""
    plain, joint, reseeded = (
        _fitted(split, method, topics=n_topics, topic_source=source, seed=seed).components_
        for source, seed in (("unsupervised", 0), ("joint", 0), ("unsupervised", 1))
    )
    return {"labels": _matched_distance(plain, joint), "seed": _matched_distance(plain, reseeded)}


def _matched_distance(first: np.ndarray, second: np.ndarray) -> float:
    """The mean total variation distance between topics, paired so that it is least."""
    distances = cdist(first, second, "cityblock") / 2
    return float(distances[linear_sum_assignment(distances)].mean())
