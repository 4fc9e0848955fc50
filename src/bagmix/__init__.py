"""Gaussian mixtures, topic models and encoders for bags of descriptors.

The names in `__all__` are the whole public interface. Each is imported on first use, so that the command line
starts at once.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bagmix._public import *  # noqa: F403

__all__ = [  # noqa: F405
    "LDA",
    "VLAD",
    "AdaptedGMMClassifier",
    "Bag",
    "BagOfWords",
    "ClassLDA",
    "ClassSpecificLDA",
    "ColorDCT",
    "DeepPatches",
    "DenseSIFT",
    "DescriptorFiles",
    "DescriptorPCA",
    "FisherVector",
    "FlatClassifier",
    "GMMClassifier",
    "GaussianMixture",
    "HistogramSVM",
    "KMeans",
    "MedLDA",
    "MixtureStatistics",
    "PredictiveHistogram",
    "Supervector",
    "SupervisedLDA",
    "TopicHistogram",
    "TopicHistogramSVM",
    "TopicSupervisedLDA",
    "ViewUnion",
    "info",
    "load",
    "plot_class_accuracy",
    "plot_confusion",
    "plot_evidence",
    "plot_topic_map",
    "read_corpus",
    "recipe",
    "save",
]


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("bagmix")
    if name in __all__:
        return getattr(import_module("bagmix._public"), name)
    raise AttributeError(f"module 'bagmix' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
