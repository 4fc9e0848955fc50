"""Refusing a pipeline that cannot fit in memory before its first step is fitted.

Each estimator checks its own needs, but a late one is reached only after the long work of those before it.
"""

from typing import Any

from sklearn.pipeline import Pipeline

from bagmix.data.items import size_of
from bagmix.data.pyramid import cell_count
from bagmix.encoding.bag_of_words import BagOfWords
from bagmix.encoding.base import BagEncoder
from bagmix.encoding.fisher import FisherVector
from bagmix.encoding.predictive import PredictiveHistogram
from bagmix.encoding.supervector import Supervector
from bagmix.encoding.topic_histogram import TopicHistogram
from bagmix.encoding.views import ViewUnion
from bagmix.encoding.vlad import VLAD
from bagmix.features.base import Features
from bagmix.features.pca import DescriptorPCA
from bagmix.generative.adapted import AdaptedGMMClassifier
from bagmix.generative.class_specific import ClassSpecificLDA
from bagmix.generative.per_class import GMMClassifier
from bagmix.runtime.memory import require_memory
from bagmix.svm.topic_histogram import TopicHistogramSVM


def require_room(pipeline: Pipeline, items: Any, n_classes: int) -> None:
    """For an unfitted recipe and its training inputs."""
    _output_width(pipeline, items, n_classes)


def _output_width(pipeline: Pipeline, items: Any, n_classes: int) -> int:
    first = pipeline[0]
    if isinstance(first, ViewUnion):
        width = sum(_output_width(view, items, n_classes) for _, view in first.views)
    elif isinstance(first, Features):
        width = first.transform(items[:1])[0].load().descriptors.shape[1]
    else:
        width = items.shape[1]
    for number, (_, step) in enumerate(pipeline.steps, 1):
        n_held = size_of(items) if number < len(pipeline) else 1  # the last step's output is written in parts
        width = _checked_width(step, width, n_classes)
        if isinstance(step, BagEncoder | ViewUnion):
            require_memory(4 * n_held * width, f"{n_held:,} vector{'s' * (n_held > 1)} of length {width:,}")
    return width


def _checked_width(step: Any, width: int, n_classes: int) -> int:
    """The width of the step's output, if its model fits."""
    match step:
        case DescriptorPCA():
            return step.n_components + step.passthrough
        case GMMClassifier():
            what = f"{n_classes} mixtures of {step.n_components:,} components"
            require_memory(52 * n_classes * step.n_components * width, what)
        case AdaptedGMMClassifier():
            step._require_memory(n_classes, step.n_components, width)
        case PredictiveHistogram():
            _checked_width(step.classifier, width, n_classes)
            return cell_count(step.levels) * step.classifier.n_components
        case BagOfWords():
            return cell_count(step.levels) * _components(step.codebook, width)
        case FisherVector():
            return cell_count(step.levels) * _components(step.mixture, width) * 2 * width
        case VLAD():
            return _components(step.codebook, width) * width
        case Supervector():
            return _components(step.mixture, width) * width
        case TopicHistogram() | TopicHistogramSVM():
            _checked_width(step.model, width, n_classes)
        case _ if hasattr(step, "n_topics"):
            n_topics = n_classes if getattr(step, "topics", None) == "classes" else step.n_topics
            step._check_fitting(n_topics, width, n_classes if isinstance(step, ClassSpecificLDA) else 1)
    return width


def _components(model: Any, width: int) -> int:
    model._require_memory(width)
    return model._size()[1]
