"""The one table of methods, which the command line, the benchmarks and the docs all read."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from sklearn.pipeline import Pipeline

from bagmix.encoding.pooling import POOLINGS
from bagmix.encoding.vectors import KERNELS
from bagmix.pyramid import check_levels
from bagmix.recipes import mixture_methods as mixtures
from bagmix.recipes import topic_methods as topics
from bagmix.recipes.settings import Settings, Steps
from bagmix.validation import check_amount, check_choice, check_count

DEFAULT_METHOD = "agmm-sp"
_SHARED_OPTIONS = ("features", "components", "max_side", "cache", "seed", "data")


@dataclass(frozen=True)
class Method:
    steps: Callable[[Settings], Steps]
    options: tuple[str, ...]
    summary: str
    classifies: bool = True

    @property
    def takes_corpus(self) -> bool:
        return self.steps.__module__ == topics.__name__


METHODS = {
    "gmm": Method(mixtures.gmm, (), "A mixture for each class"),
    "agmm": Method(mixtures.agmm, (), "Class mixtures adapted from a background"),
    "agmm-sp": Method(mixtures.agmm_sp, ("levels",), "Adapted mixtures in each cell of a pyramid"),
    "bow-svm": Method(mixtures.bow_svm, ("levels", "pooling", "kernel"), "Word histograms and an SVM"),
    "ph-svm-sp": Method(
        mixtures.ph_svm_sp,
        ("levels", "pooling", "kernel"),
        "Predictive histograms over a pyramid, and an SVM",
    ),
    "fisher-svm": Method(mixtures.fisher_svm, ("levels", "kernel"), "Improved Fisher vectors and an SVM"),
    "vlad-svm": Method(mixtures.vlad_svm, ("kernel",), "VLAD and an SVM"),
    "flat": Method(topics.flat, (), "A distribution of words for each class"),
    "clda": Method(topics.clda, ("topics", "topic_source"), "Shared topics, and a prior for each class"),
    "slda": Method(topics.slda, ("topics", "alpha", "topic_source"), "Shared topics and a softmax"),
    "medlda": Method(topics.medlda, ("topics", "alpha"), "Shared topics learned with an SVM"),
    "ts-lda": Method(topics.ts_lda, ("alpha",), "LDA whose topics are the classes"),
    "ts-clda": Method(topics.ts_clda, (), "cLDA whose topics are the classes"),
    "ts-slda": Method(topics.ts_slda, ("alpha",), "sLDA whose topics are the classes"),
    "lda-svm": Method(topics.lda_svm, ("topics", "alpha", "kernel"), "Topic proportions and an SVM"),
    "css-lda": Method(topics.css_lda, ("topics", "alpha"), "A set of topics for each class"),
    "bow-vec": Method(topics.bow_vec, ("kernel",), "Word counts and an SVM"),
    "lda-vec": Method(topics.lda_vec, ("topics", "alpha", "kernel"), "Word counts by topic, and an SVM"),
    "css-lda-vec": Method(
        topics.css_lda_vec, ("topics", "alpha", "kernel"), "Word counts by class and topic, and an SVM"
    ),
    "lda": Method(topics.lda, ("topics", "alpha"), "Topic proportions", classifies=False),
    "bow": Method(mixtures.bow, ("levels", "pooling"), "Word histograms", classifies=False),
    "fisher": Method(mixtures.fisher, ("levels",), "Improved Fisher vectors", classifies=False),
    "vlad": Method(mixtures.vlad, (), "VLAD", classifies=False),
    "supervector": Method(mixtures.supervector, (), "Each bag's adapted means", classifies=False),
}


def checked_method(name: str, options: dict[str, Any], spell: Callable[[str], str] = str) -> Method:
    """Refuses an option that the method does not use. `spell` writes an option as the user did."""
    check_choice(spell("method"), name, METHODS)
    method = METHODS[name]
    for option, value in options.items():
        if value is None:
            continue
        if option not in (*_SHARED_OPTIONS, *method.options):
            raise ValueError(f"the method {name} does not use {spell(option)}")
        if option in ("components", "topics", "max_side"):
            check_count(spell(option), value)
        elif option == "alpha":
            check_amount(spell(option), value, positive=True)
        elif option == "topic_source":
            check_choice(spell(option), value, ("joint", "unsupervised"))
        elif option == "levels":
            check_levels(value)
        elif option in ("pooling", "kernel"):
            check_choice(spell(option), value, POOLINGS if option == "pooling" else KERNELS)
    return method


def recipe(method: str = DEFAULT_METHOD, **options: Any) -> Pipeline:
    """The unfitted pipeline of a named method, from paths or image arrays to labels or vectors.

    Parameters
    ----------
    method : str
    features : str
        "sift" (the default), "sift-plain", "dct", a Hugging Face model, "descriptors" for descriptor files or bags,
        or "counts" for a matrix of word counts.
    components : int
        Mixture components or visual words.
    topics, alpha : int, float
        For the topic models.
    topic_source : "joint" or "unsupervised"
        Whether the labels shape the topics of cLDA and sLDA.
    levels, pooling, kernel
        For the methods that have a pyramid, histograms or an SVM.
    max_side : int
        Larger pictures are shrunk to this; 512 by default.
    cache : path
        A folder in which to keep each picture's descriptors for later runs.
    seed : int
        0 by default. `random_state` means the same.
    data : sequence
        The training inputs. A few are looked at, so that the defaults suit their width, number and positions.
    """
    if "random_state" in options:
        options["seed"] = options.pop("random_state")
    steps = checked_method(method, options).steps
    return Pipeline(
        steps(Settings(**{name: value for name, value in options.items() if value is not None or name == "seed"}))
    )
