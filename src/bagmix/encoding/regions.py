"""Two ways to divide a picture. Rows are summed in the finest regions, and the others follow from those."""

from dataclasses import dataclass

import numpy as np

from bagmix.bags import Bag, unit_positions
from bagmix.pyramid import all_levels, cell_count, cells_at, level_of


@dataclass(frozen=True)
class Pyramid:
    levels: int

    @property
    def count(self) -> int:
        return cell_count(self.levels)

    @property
    def finest(self) -> int:
        return 4 ** (self.levels - 1)

    def finest_of(self, bag: Bag) -> np.ndarray:
        return cells_at(bag, self.levels - 1)

    def totals(self, finest: np.ndarray) -> np.ndarray:
        return all_levels(finest)

    def share(self, region: int) -> float:
        """Each level has an equal say."""
        return 1 / (self.levels * 4 ** level_of(region))


@dataclass(frozen=True)
class Stripes:
    """The whole picture, and then its horizontal bands."""

    finest: int

    @property
    def count(self) -> int:
        return 1 + self.finest

    def finest_of(self, bag: Bag) -> np.ndarray:
        return np.minimum((unit_positions(bag)[:, 1] * self.finest).astype(np.int32), self.finest - 1)

    def totals(self, finest: np.ndarray) -> np.ndarray:
        return np.concatenate([finest.sum(axis=0, keepdims=True), finest])

    def share(self, region: int) -> float:
        return 0.5 / self.finest if region else 0.5
