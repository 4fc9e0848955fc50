"""Gaussian mixtures, topic models and encoders for bags of descriptors.

The names in `__all__` are the whole public interface. Each is imported on first use, so that the command line
starts at once. Type checkers read the same names from `__init__.pyi`.
"""

from importlib import import_module

import_module("bagmix.runtime.openmp")

_MODULES = {
    "Bag": "data.bags",
    "bags_from_table": "data.tables",
    "Dataset": "datasets.dataset",
    "load_dataset": "datasets.load",
    "evaluate": "workflows.evaluation",
    "BagOfWords": "encoding.bag_of_words",
    "FisherVector": "encoding.fisher",
    "PredictiveHistogram": "classify.bayes.predictive",
    "Supervector": "encoding.supervector",
    "TopicHistogram": "classify.topics.histogram",
    "ViewUnion": "encoding.views",
    "VLAD": "encoding.vlad",
    "ColorDCT": "features.dct",
    "DeepPatches": "features.deep",
    "DescriptorFiles": "features.descriptor_files",
    "KeypointFeatures": "features.keypoints",
    "DescriptorPCA": "features.pca",
    "DenseSIFT": "features.sift",
    "AdaptedGMMClassifier": "classify.bayes.adapted",
    "ClassLDA": "classify.topics.class_lda",
    "ClassSpecificLDA": "classify.topics.class_specific",
    "FlatClassifier": "classify.topics.flat",
    "TopicSupervisedLDA": "classify.topics.flat",
    "MedLDA": "classify.topics.medlda",
    "GMMClassifier": "classify.bayes.per_class",
    "SupervisedLDA": "classify.topics.supervised",
    "TextVectorizer": "text.vectorizer",
    "read_corpus": "io.corpora.files",
    "load": "io.models.file",
    "save": "io.models.file",
    "AutoGaussianMixture": "mixture.auto",
    "BayesianGaussianMixture": "mixture.bayesian",
    "GaussianMixture": "mixture.gaussian",
    "KMeans": "mixture.kmeans",
    "MixtureStatistics": "mixture.families.statistics",
    "plot_clusters": "plots.clusters",
    "plot_evidence": "plots.evidence",
    "plot_class_accuracy": "plots.results",
    "plot_confusion": "plots.results",
    "plot_topic_map": "plots.topic_map",
    "recipe": "workflows.recipes.table",
    "config_context": "runtime.config",
    "info": "runtime.machine",
    "HistogramSVM": "classify.svm.histogram",
    "TopicHistogramSVM": "classify.svm.topic_histogram",
    "LDA": "topics.lda",
}

__all__ = sorted(_MODULES)


def __getattr__(name: str) -> object:
    if name == "__version__":
        return import_module("importlib.metadata").version("bagmix")
    if name == "compat":
        return import_module("bagmix.compat")
    if name in _MODULES:
        return getattr(import_module(f"bagmix.{_MODULES[name]}"), name)
    raise AttributeError(f"module 'bagmix' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
