"""Vectors of locally aggregated descriptors."""

from functools import partial
from typing import ClassVar

import numpy as np
from sklearn.frozen import FrozenEstimator

from bagmix.data.bag_lists import each_bag
from bagmix.data.bags import Bag
from bagmix.encoding.assignment import assigner
from bagmix.encoding.base import BagEncoder, Encode, names_by_column, root_shares
from bagmix.encoding.normalising import normalise
from bagmix.mixture.families.base import Mixture
from bagmix.mixture.families.centres import Centres
from bagmix.mixture.gaussian import GaussianMixture
from bagmix.mixture.kernels import Scorer
from bagmix.mixture.kmeans import KMeans
from bagmix.mixture.noise import accumulate_bags
from bagmix.utils import fields
from bagmix.utils.typing import Floats, Seed


class VLAD(BagEncoder):
    """Encodes a bag as the sum of its rows' offsets from each centre, centre by centre. The defaults are VLFeat's.

    Parameters
    ----------
    codebook : KMeans or GaussianMixture
        A clone is fitted to a sample of the rows. Wrap a fitted one in `FrozenEstimator` to use it as it is.
    assignment : {"hard", "soft"}, default="hard"
        Give a row to its nearest centre or most probable component, or else divide it by the responsibilities.
    root : bool, default=False
        Take signed square roots first.
    intra_norm : bool, default=False
        Then scale each centre's part to unit length.
    norm : {"l1", "l2"} or None, default="l2"
        Last, scale the whole vector to 1 in this norm.
    shares : bool, default=False
        Append the square root of each component's share of the rows. A classifier needs it to see a class that has a
        component to itself, since the residuals from that component's mean average zero.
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
    >>> rng = np.random.default_rng(0)
    >>> bags = [rng.normal(centre, 1, (50, 3)) for centre in (0, 0, 4, 4)]
    >>> encoder = bagmix.VLAD(bagmix.KMeans(2), random_state=0)
    >>> encoder.fit_transform(bags).shape
    (4, 6)
    """

    _wraps = "codebook", (KMeans, GaussianMixture)
    _fields: ClassVar = {"codebook": fields.estimator(*_wraps[1])}

    def __init__(
        self,
        codebook: KMeans | GaussianMixture | FrozenEstimator,
        assignment: str = "hard",
        *,
        root: bool = False,
        intra_norm: bool = False,
        norm: str | None = "l2",
        shares: bool = False,
        max_rows: int | str = "auto",
        random_state: Seed = None,
    ) -> None:
        self.codebook = codebook
        self.assignment = assignment
        self.root = root
        self.intra_norm = intra_norm
        self.norm = norm
        self.shares = shares
        self.max_rows = max_rows
        self.random_state = random_state

    def _cell_length(self, n_components: int, n_features: int) -> int:
        return n_components * (n_features + bool(self.shares))

    def _cell_names(self, components: list[str], columns: list[str]) -> list[str]:
        shares = [f"share_{component}" for component in components if self.shares]
        return names_by_column("vlad", components, columns) + shares

    def _encoder(self, model: KMeans | GaussianMixture) -> Encode:
        return each_bag(partial(_offsets, *assigner(self, model), self.root, self.intra_norm, self.norm, self.shares))


def _offsets(
    scorer: Scorer[Mixture],
    cutoff: float | None,
    root: bool,
    intra_norm: bool,
    norm: str | None,
    shares: bool,
    bag: Bag,
) -> Floats:
    total = Centres(scorer.model.weights, scorer.model.means).zero_statistics()  # no products of columns are needed
    accumulate_bags(scorer, bag.descriptors, total, cutoff=cutoff)
    offsets = total.centred_sums
    normalise(offsets, "l2" if intra_norm else None, root)
    vector = normalise(offsets.ravel(), norm)
    return np.append(vector, root_shares(total.counts) if shares else []).astype(np.float32)
