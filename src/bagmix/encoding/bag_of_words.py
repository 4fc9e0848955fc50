"""Histograms of visual words."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from sklearn.frozen import FrozenEstimator

from bagmix.data.bag_lists import each_bag
from bagmix.data.bags import Bag
from bagmix.data.pyramid import cell_count, level_of
from bagmix.encoding.assignment import assigner
from bagmix.encoding.base import BagEncoder, Encode
from bagmix.encoding.normalising import normalise
from bagmix.encoding.pooling import histograms_of
from bagmix.mixture.families.base import Mixture
from bagmix.mixture.gaussian import GaussianMixture
from bagmix.mixture.kernels import Scorer
from bagmix.mixture.kmeans import KMeans
from bagmix.utils import fields
from bagmix.utils.typing import Floats, Seed


class BagOfWords(BagEncoder):
    """Encodes a bag as its histogram over a codebook, in each cell of a pyramid.

    The output lists the cells, coarsest level first and row by row, each with one entry for each word.

    Parameters
    ----------
    codebook : KMeans or GaussianMixture
        A clone is fitted to a sample of the rows. Wrap a fitted one in `FrozenEstimator` to use it as it is.
    assignment : {"hard", "soft"}, default="hard"
        The nearest centre or most probable component, or else the responsibilities.
    pooling : {"count", "average", "max"}, default="count"
        The sum, mean or maximum over a cell's rows.
    levels : int, default=1
        The levels of the spatial pyramid. Above 1, bags need positions.
    weight_levels : bool, default=False
        Weight the levels as spatial pyramid matching does: 1/4, 1/4 and 1/2 for three.
    root : bool, default=False
        Take square roots before `norm`.
    norm : {"l1", "l2"} or None, default=None
        Last, scale the whole vector to 1 in this norm.
    max_rows : int or "auto", default="auto"
        The most rows to fit the codebook on, drawn evenly from the bags.
        "auto" is 450,000, or as many as fill 256 MiB if that is fewer.
    random_state : int, Generator or RandomState, default=None
        Seeds every random choice. Give an int for the same result each time.

    Attributes
    ----------
    codebook_ : KMeans or GaussianMixture
        The fitted codebook.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they have any. Later bags are matched to them.

    Examples
    --------
    >>> from sklearn.frozen import FrozenEstimator
    >>> codebook = FrozenEstimator(bagmix.KMeans.from_parameters([[0], [10]]))
    >>> bagmix.BagOfWords(codebook).transform([np.array([[1.0], [2], [9]])]).tolist()
    [[2.0, 1.0]]
    """

    _wraps = "codebook", (KMeans, GaussianMixture)
    _fields: ClassVar = {"codebook": fields.estimator(*_wraps[1])}

    def __init__(
        self,
        codebook: KMeans | GaussianMixture | FrozenEstimator,
        assignment: str = "hard",
        pooling: str = "count",
        levels: int = 1,
        *,
        weight_levels: bool = False,
        root: bool = False,
        norm: str | None = None,
        max_rows: int | str = "auto",
        random_state: Seed = None,
    ) -> None:
        self.codebook = codebook
        self.assignment = assignment
        self.pooling = pooling
        self.levels = levels
        self.weight_levels = weight_levels
        self.root = root
        self.norm = norm
        self.max_rows = max_rows
        self.random_state = random_state

    def _cell_length(self, n_components: int, n_features: int) -> int:
        return n_components

    def _encoder(self, model: KMeans | GaussianMixture) -> Encode:
        weights = np.ones(cell_count(self.levels))
        if self.weight_levels:
            weights = np.array([2.0 ** (max(level_of(cell), 1) - self.levels) for cell in range(len(weights))])
        return each_bag(_Histogram(*assigner(self, model), self.pooling, self.levels, weights, self.root, self.norm))


@dataclass
class _Histogram:
    scorer: Scorer[Mixture]
    cutoff: float | None
    pooling: str
    levels: int
    cell_weights: Floats
    root: bool
    norm: str | None

    def __call__(self, bag: Bag) -> Floats:
        histograms = histograms_of(self.scorer, bag, self.pooling, self.levels, self.cutoff)
        histograms *= self.cell_weights[:, None]
        return normalise(histograms.ravel(), self.norm, self.root).astype(np.float32)
