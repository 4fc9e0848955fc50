"""The component that each of a bag's rows belongs to, as a kind of row for people to look at."""

import numpy as np

from bagmix.classify.bayes.adapted import AdaptedGMMClassifier
from bagmix.classify.bayes.per_class import GMMClassifier
from bagmix.data.bags import Bag
from bagmix.data.blocks import Block
from bagmix.encoding.base import BagEncoder, with_positions
from bagmix.encoding.summaries.encoder import BagSummaries
from bagmix.mixture.gaussian import GaussianMixture
from bagmix.mixture.kmeans import KMeans
from bagmix.utils.typing import Floats, Integers

Model = BagSummaries | BagEncoder | AdaptedGMMClassifier | GMMClassifier | GaussianMixture | KMeans


def components_of(model: Model, bag: Bag) -> tuple[Integers, Floats]:
    """Each row's best component, and a score that is highest for that one's typical rows."""
    if isinstance(model, BagSummaries):  # its largest mixture, since its words have no scores to rank rows by
        return components_of(model.encoders_[-1], Bag(model._scale.standardised(bag.descriptors)))
    if isinstance(model, BagEncoder):
        return components_of(model._model(), Bag(with_positions(bag)) if model.positions else bag)
    if isinstance(model, AdaptedGMMClassifier):
        return components_of(model.background_, bag)
    if isinstance(model, GMMClassifier):  # the classes' components are numbered one after another
        best, scores = np.zeros(len(bag), np.intp), np.full(len(bag), -np.inf)
        first = 0
        for mixture in model.mixtures_:
            own, own_scores = components_of(mixture, bag)
            best, scores = np.where(own_scores > scores, first + own, best), np.maximum(own_scores, scores)
            first += len(mixture.weights_)
        return best, scores
    return model._scorer().best_and_scores(Block(bag.descriptors))
