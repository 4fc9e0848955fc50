"""Supervectors: a bag's own adapted mixture."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from sklearn.frozen import FrozenEstimator

from bagmix.data.bag_lists import each_bag
from bagmix.data.bags import Bag
from bagmix.encoding.base import BagEncoder, Encode, names_by_column
from bagmix.encoding.diagonals import check_diagonal, diagonal_scorer
from bagmix.mixture.families.diagonal import DiagonalGaussians
from bagmix.mixture.families.gaussians import MapPrior
from bagmix.mixture.gaussian import GaussianMixture
from bagmix.mixture.kernels import Scorer
from bagmix.mixture.noise import accumulate_bags
from bagmix.utils import fields
from bagmix.utils.typing import Floats, Seed


class Supervector(BagEncoder):
    """Encodes a bag as the parameters of the mixture after MAP adaptation to that bag.

    The blocks come in the order weights, means, variances. With w, m and v the mixture's, and primes for the adapted
    ones, they are (w' - w) / sqrt w, sqrt w (m' - m) / sqrt v, and sqrt(w / 2) (v' - v) / v.

    Parameters
    ----------
    mixture : GaussianMixture
        A clone is fitted to a sample of the rows. Wrap a fitted one in `FrozenEstimator` to use it as it is.
    parameters : str, default="m"
        Which of the weights, means and variances to adapt and give.
    raw : bool, default=False
        Give w', m' and v' themselves.
    relevance : float, default=16
        The rows that a component's old mean and variance count for in adaptation.
    weight_prior : float, default=1000
        The rows that the old weights count for in adaptation.
    max_rows : int or "auto", default="auto"
        The most rows to fit the mixture on, drawn evenly from the bags.
        "auto" is 450,000, or as many as fill 256 MiB if that is fewer.
    random_state : int, Generator or RandomState, default=None
        Seeds every random choice. Give an int for the same result each time.

    Attributes
    ----------
    mixture_ : GaussianMixture
        The fitted mixture.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they have any. Later bags are matched to them.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> bags = [rng.normal(centre, 1, (50, 3)) for centre in (0, 0, 4, 4)]
    >>> encoder = bagmix.Supervector(bagmix.GaussianMixture(2), random_state=0)
    >>> encoder.fit_transform(bags).shape
    (4, 6)
    """

    _wraps = "mixture", (GaussianMixture,)
    _fields: ClassVar = {"mixture": fields.estimator(*_wraps[1])}

    def __init__(
        self,
        mixture: GaussianMixture | FrozenEstimator,
        *,
        parameters: str = "m",
        raw: bool = False,
        relevance: float = 16,
        weight_prior: float = 1000,
        max_rows: int | str = "auto",
        random_state: Seed = None,
    ) -> None:
        self.mixture = mixture
        self.parameters = parameters
        self.raw = raw
        self.relevance = relevance
        self.weight_prior = weight_prior
        self.max_rows = max_rows
        self.random_state = random_state

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_diagonal(self)
        MapPrior(self.relevance, self.weight_prior, self.parameters)
        if not self.parameters:
            raise ValueError("parameters must name at least one of w, m and v")

    def _encoder(self, model: GaussianMixture) -> Encode:
        return each_bag(
            _Adapter(
                diagonal_scorer(self, model), MapPrior(self.relevance, self.weight_prior, self.parameters), self.raw
            )
        )

    def _cell_length(self, n_components: int, n_features: int) -> int:
        return n_components * sum(1 if letter == "w" else n_features for letter in set(self.parameters))

    def _cell_names(self, components: list[str], columns: list[str]) -> list[str]:
        blocks = {
            "w": [f"weight_{component}" for component in components],
            "m": names_by_column("mean", components, columns),
            "v": names_by_column("variance", components, columns),
        }
        return [name for letter, names in blocks.items() if letter in self.parameters for name in names]


@dataclass
class _Adapter:
    scorer: Scorer[DiagonalGaussians]
    prior: MapPrior
    raw: bool

    def __call__(self, bag: Bag) -> Floats:
        old = self.scorer.model
        statistics = old.zero_statistics()
        accumulate_bags(self.scorer, bag.descriptors, statistics)
        new = old.adapted(statistics, self.prior)
        roots = np.sqrt(old.weights)
        blocks = []
        if "w" in self.prior.parameters:
            blocks.append(new.weights if self.raw else (new.weights - old.weights) / np.where(roots > 0, roots, 1))
        if "m" in self.prior.parameters:
            blocks.append(new.means if self.raw else roots[:, None] * (new.means - old.means) * old.inverse_deviations)
        if "v" in self.prior.parameters:
            blocks.append(
                new.variances if self.raw else roots[:, None] / np.sqrt(2) * (new.variances / old.variances - 1)
            )
        vector = np.concatenate([block.ravel() for block in blocks], dtype=np.float32)
        return vector if len(bag) else np.zeros_like(vector)
