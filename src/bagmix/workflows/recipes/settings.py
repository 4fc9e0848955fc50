"""The options of a method, and the defaults that depend on its input."""

import math
import os
import statistics
import sys
from collections.abc import Sequence
from dataclasses import dataclass

from sklearn.base import BaseEstimator

from bagmix.data.bag_lists import CheckedBag
from bagmix.data.inputs import as_bags
from bagmix.data.slicing import size_of
from bagmix.encoding.whitening import WhitenedPCA, check_dimensions
from bagmix.features.named import FEATURES, OF_PICTURES, WORKING_SIZE, named_features
from bagmix.features.pca import DescriptorPCA
from bagmix.mixture.gaussian import GaussianMixture
from bagmix.workflows.recipes.text import SeedWords, named_seeds, text_vectorizer

Steps = list[tuple[str, BaseEstimator]]

_WIDE = 192  # columns from which descriptors count as embeddings, which need few components
ROWS_A_COMPONENT = 40
_FOR_TEXTS = "min_df", "max_df", "stop_words", "language", "passage_words", "seed_words"
_PROBED_BAGS = 16
_PROBED_ARRAYS = 256


@dataclass
class Settings:
    features: str | os.PathLike[str] = "sift"
    target: str = "classes"
    components: int | None = None
    topics: int | None = None
    alpha: float | None = None
    topic_source: str | None = None
    levels: int | None = None
    pooling: str | None = None
    kernel: str | None = None
    dimensions: int | None = None
    max_side: int | None = None
    min_df: float | None = None
    max_df: float | None = None
    stop_words: str | Sequence[str] | None = None
    language: str | None = None
    passage_words: int | None = None
    seed_words: SeedWords | None = None
    cache: str | os.PathLike[str] | None = None
    seed: int | None = 0
    data: Sequence[object] | None = None
    encoding: str = "utf-8"  # of the files of stop words and seeds

    def __post_init__(self) -> None:
        self.features = os.fspath(self.features)
        self.is_network = self.features not in FEATURES
        if not hasattr(self.extractor(), "max_side") and self.max_side is not None:
            raise ValueError(f"the features {self.features} do not use `max_side`")
        self.has_words = self.features in ("counts", "text")
        if self.cache is not None and (self.has_words or self.features == "descriptors"):
            raise ValueError(f"there is nothing to cache: no descriptors are computed from {self.features}")
        for name in () if self.features == "text" else _FOR_TEXTS:
            if getattr(self, name) is not None and (name, self.features) != ("seed_words", "counts"):
                raise ValueError(f"`{name}` is for text, and the features are {self.features}")
        self.seeds = None if self.seed_words is None else named_seeds(self.seed_words, self.encoding)
        self.wide = self.is_network or self.features == "descriptors"
        self.has_positions = self.features != "descriptors"
        self.n_rows = self.bag_size = math.inf
        self.n_supported = sys.maxsize  # Gaussians that would have a training row for each parameter
        if self.has_words and self.components is not None:
            raise ValueError("a corpus has its words already, so `components` does not apply")
        if self.data is not None and not self.has_words and len(self.data):
            self._probe(self.data)

    def _probe(self, data: Sequence[object]) -> None:
        """Describes a few inputs, to learn the descriptors' width, their number, and whether they have positions."""
        items = list(data)
        are_arrays = self.features == "descriptors" and hasattr(items[0], "shape")  # which cost nothing to look at
        count = _PROBED_ARRAYS if are_arrays else 1 if self.is_network else _PROBED_BAGS
        probed = items[:: math.ceil(len(items) / count)]
        bags = [bag for bag in map(CheckedBag.load, as_bags(self.extractor().transform(probed))) if len(bag)]
        if bags:
            self.wide = self.features not in OF_PICTURES and bags[0].descriptors.shape[1] >= _WIDE
            self.has_positions = all(bag.xy is not None for bag in bags)
            self.n_rows = sum(map(len, bags)) * len(data) / len(probed)
            self.bag_size = statistics.median(map(len, bags))
            # Every bag counts as one of the typical size, so that a few long bags do not raise the number.
            self.n_supported = int(len(data) * self.bag_size / (2 * bags[0].descriptors.shape[1]))

    @property
    def working_size(self) -> int:
        return WORKING_SIZE if self.max_side is None else self.max_side

    def extractor(self) -> BaseEstimator:
        if self.features == "counts":
            return None
        if self.features == "text":
            return text_vectorizer(self.language, self.stop_words, self.min_df, self.max_df, self.encoding)
        return named_features(os.fspath(self.features), self.working_size, self.cache)

    def to_bags(self) -> Steps:
        if self.has_words:
            raise ValueError(
                "this method takes pictures or descriptors; a corpus or text needs a method of counts, such as css-lda"
            )
        steps = [("features", self.extractor())]
        if self.features == "sift":
            steps.append(("pca", DescriptorPCA(78, passthrough=2, random_state=self.seed)))
        elif self.features in ("sift-keypoints", "orb"):
            steps.append(("pca", DescriptorPCA(64, random_state=self.seed)))
        return steps

    def shortening(self) -> Steps:
        if self.dimensions is None:
            return []
        if self.data is not None:
            check_dimensions(self.dimensions, size_of(self.data))
        return [("whitening", WhitenedPCA(self.dimensions, random_state=self.seed))]

    def n_components(self, usual: int, wide: int, shared_by: int = 1) -> int:
        """The user's number, or `usual` (`wide` for embeddings) cut to what `shared_by` mixtures have rows for."""
        if self.components is not None:
            return self.components
        return int(max(1, min(wide if self.wide else usual, self.n_rows / (ROWS_A_COMPONENT * shared_by))))

    def n_levels(self, usual: int) -> int:
        return self.levels if self.levels is not None else usual if self.has_positions else 1

    def mixture(self, usual: int, wide: int) -> GaussianMixture:
        return GaussianMixture(self.n_components(usual, wide), variance_floor=0.01)
