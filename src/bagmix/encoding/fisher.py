"""Fisher vectors."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from sklearn.frozen import FrozenEstimator

from bagmix.data.bag_lists import CheckedBag, each_bag, whole_bag
from bagmix.data.bags import Bag, LazyBag
from bagmix.data.pyramid import all_levels, cells_at, level_of
from bagmix.data.slicing import take
from bagmix.encoding.base import BagEncoder, Encode, names_by_column, root_shares, with_positions
from bagmix.encoding.diagonals import check_diagonal, diagonal_scorer
from bagmix.mixture.families.diagonal import DiagonalGaussians
from bagmix.mixture.gaussian import GaussianMixture
from bagmix.mixture.kernels import Scorer, fisher_vector, fisher_vectors_of_small_bags
from bagmix.mixture.noise import accumulate_bags
from bagmix.runtime.config import current_config
from bagmix.runtime.machine import thread_count
from bagmix.utils import fields
from bagmix.utils.typing import Floats, Seed

_HELD_TOGETHER = 32  # bags for each thread


class FisherVector(BagEncoder):
    """Encodes a bag as the gradient of its mean log-likelihood under a mixture.

    With r the responsibilities, z = (x - mean) / sigma and N rows, the output is VLFeat's: sum r z / (N sqrt w) for
    every component and column, then sum r (z^2 - 1) / (N sqrt(2 w)) likewise. Weight terms come last.

    Parameters
    ----------
    mixture : GaussianMixture
        A clone is fitted to a sample of the rows. Wrap a fitted one in `FrozenEstimator` to use it as it is.
    improved : bool, default=True
        Take signed square roots, and scale to unit length.
    weight_terms : bool, default=False
        Append (sum r / N - w) / sqrt w for each component.
    shares : bool, default=False
        Append the square root of each component's share of the rows. A classifier needs it to see a class that has a
        component to itself, since the residuals from that component's mean average zero.
    positions : bool, default=False
        Append x and y, from -0.5 to 0.5 across the image, to each descriptor. The mixture has two more columns.
    levels : int, default=1
        The levels of a spatial pyramid, whose cells' vectors come end to end. When improved, each level has an equal
        part of the length.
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
    >>> encoder = bagmix.FisherVector(bagmix.GaussianMixture(2), random_state=0)
    >>> encoder.fit_transform(bags).shape
    (4, 12)
    """

    _wraps = "mixture", (GaussianMixture,)
    _fields: ClassVar = {"mixture": fields.estimator(*_wraps[1])}

    def __init__(
        self,
        mixture: GaussianMixture | FrozenEstimator,
        *,
        improved: bool = True,
        weight_terms: bool = False,
        shares: bool = False,
        positions: bool = False,
        levels: int = 1,
        max_rows: int | str = "auto",
        random_state: Seed = None,
    ) -> None:
        self.mixture = mixture
        self.improved = improved
        self.weight_terms = weight_terms
        self.shares = shares
        self.positions = positions
        self.levels = levels
        self.max_rows = max_rows
        self.random_state = random_state

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_diagonal(self)

    def _encoder(self, model: GaussianMixture) -> Encode:
        rows_of, length = with_positions if self.positions else whole_bag, self._cell_length(*model.means_.shape)
        return each_bag(
            _Gradient(diagonal_scorer(self, model), rows_of, self.levels, self.improved, self.shares, length)
        )

    def _cell_length(self, n_components: int, n_features: int) -> int:
        return n_components * (2 * n_features + bool(self.weight_terms) + bool(self.shares))

    def _cell_names(self, components: list[str], columns: list[str]) -> list[str]:
        names = names_by_column("fisher_mean", components, columns)
        names += names_by_column("fisher_variance", components, columns)
        for summary in ["fisher_weight"] * bool(self.weight_terms) + ["share"] * bool(self.shares):
            names += [f"{summary}_{component}" for component in components]
        return names

    def _encode_into(self, result: Floats, bags: list[CheckedBag]) -> None:
        """Small bags in memory go to the kernels many at a time, since Python's overhead would double their cost."""
        done = np.zeros(len(bags), bool)
        is_plain = self.levels == 1 and not self.positions and not self.shares
        if is_plain and len(bags) >= thread_count() and current_config().client is None:
            scorer, size = diagonal_scorer(self, self._model()), _HELD_TOGETHER * thread_count()
            for span in (slice(first, first + size) for first in range(0, len(bags), size)):
                held = [
                    None if isinstance(bag.item, LazyBag) else replace(bag, finite=False).load().descriptors
                    for bag in bags[span]
                ]
                done[span] = fisher_vectors_of_small_bags(scorer, held, bool(self.improved), result[span])
        super()._encode_into(result, take(bags, np.flatnonzero(~done).tolist()))


@dataclass
class _Gradient:
    scorer: Scorer[DiagonalGaussians]
    rows_of: Callable[[Bag], Floats]
    levels: int
    improved: bool
    shares: bool
    cell_length: int

    def __call__(self, bag: Bag) -> Floats:
        model, finest = self.scorer.model, 4 ** (self.levels - 1)
        total = model.zero_statistics(finest)
        accumulate_bags(self.scorer, self.rows_of(bag), total, cells_at(bag, self.levels - 1))
        counts = all_levels(total.counts.reshape(finest, -1))
        sums = all_levels(total.centred_sums.reshape(finest, *model.means.shape))
        squares = all_levels(total.centred_squares.reshape(finest, *model.means.shape))
        vectors = np.empty((len(counts), self.cell_length), np.float32)
        end = self.cell_length - len(model.means) * bool(self.shares)
        for cell, vector in enumerate(vectors):
            length = (self.levels * 4 ** level_of(cell)) ** -0.5
            gradient, shares = vector[:end], vector[end:]
            fisher_vector(model, counts[cell], sums[cell], squares[cell], length * bool(self.improved), gradient)
            if self.shares:
                shares[:] = length * root_shares(counts[cell])
        return vectors.ravel()
