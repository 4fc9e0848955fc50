"""A slide's tiles as the cells of a raster, whose size does not grow with their number."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.spatial import KDTree

from bagmix.data.bags import Bag
from bagmix.utils.typing import Floats, Integers

_MOST_CELLS_ACROSS = 400
_PROBED_TILES = 1000


@dataclass
class TileGrid:
    cells: Integers  # each tile's, numbered row by row
    shape: tuple[int, int]
    placement: dict[str, Any]  # the keywords that make `imshow` put a raster at the tiles' coordinates

    @classmethod
    def of(cls, bag: Bag) -> Self:
        xy = np.asarray(bag.xy, np.float64)
        origin = xy.min(axis=0)
        side = max(_spacing(xy), np.ptp(xy, axis=0).max() / _MOST_CELLS_ACROSS) or 1.0
        columns, rows = np.floor((xy - origin) / side + 0.5).astype(np.intp).T
        width, height = int(columns.max()) + 1, int(rows.max()) + 1
        left, top = origin - side / 2
        extent = left, left + width * side, top + height * side, top
        return cls(rows * width + columns, (height, width), {"extent": extent, "interpolation": "none"})

    def painted(self, values: np.ndarray, priority: np.ndarray) -> Floats:
        """A cell shows its tile of highest priority, and is NaN if it has none."""
        order = np.argsort(-priority, kind="stable")
        cells, firsts = np.unique(self.cells[order], return_index=True)
        raster = np.full(self.shape, np.nan, np.float32)
        raster.flat[cells] = values[order[firsts]]
        return raster


def _spacing(xy: Floats) -> float:
    """The usual distance to the second nearest tile: a grid's step, and wide enough for scattered tiles to touch."""
    places = np.unique(xy, axis=0)
    distances, _ = KDTree(places).query(places[:: 1 + len(places) // _PROBED_TILES], [min(3, len(places))])
    return float(np.median(distances))
