"""How much of a bag each component has, and whether it has any."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from bagmix.mixture.kmeans import KMeans
from bagmix.runtime.pairwise import inner_products
from bagmix.utils import fields
from bagmix.utils.fitting import draw_seed
from bagmix.utils.typing import Floats, Integers

# A mixture's own responsibilities are all but 0 or 1 in many dimensions. A new row then often misses the component
# that its like had in training, so they are tempered until a row's best component has this much of it.
_USUAL_RESPONSIBILITY = 0.8
_LIFT = 2.0  # deviations
_PROBED_ROWS = 2000
_FEWEST_ROWS = 3


def hides_its_rows(sizes: Floats | Integers) -> NDArray[np.bool_]:
    """Which components a model may keep. The mean of one row is that row, and a mean and variances give away two."""
    return np.rint(sizes) >= min(_FEWEST_ROWS, np.rint(sizes.max()))


@dataclass
class Words:
    """Centres that are compared with a row by their angle, which does not favour the broad ones as distance does.

    The angles are seen from a point above the origin, so that in few dimensions the distance from it counts too.
    """

    directions: Floats
    offsets: Floats

    _fields: ClassVar = {
        "directions": fields.floats("words", "features").at("directions"),
        "offsets": fields.floats("words").at("offsets"),
    }

    @classmethod
    def of(cls, rows: Floats, count: int, rng: np.random.Generator) -> Self:
        count = min(count, len(np.unique(rows[:_PROBED_ROWS], axis=0)))
        kmeans = KMeans(count, random_state=draw_seed(rng))
        sizes = np.bincount(kmeans.fit_predict(rows), minlength=count)
        centres = kmeans.cluster_centers_[hides_its_rows(sizes)]
        lengths = np.sqrt((centres**2).sum(axis=1) + _LIFT**2)
        directions, offsets = centres / lengths[:, None], _LIFT**2 / lengths
        for sharpness in np.geomspace(0.03, 300, 33):
            words = cls((sharpness * directions).astype(np.float32), (sharpness * offsets).astype(np.float32))
            if words.responsibilities(rows[:_PROBED_ROWS]).max(axis=1).mean() > _USUAL_RESPONSIBILITY:
                break
        return words

    def responsibilities(self, rows: Floats) -> Floats:
        logits = inner_products(rows, self.directions) + self.offsets
        logits -= logits.max(axis=1, keepdims=True)
        odds = np.exp(np.maximum(logits, -50, out=logits), out=logits)
        return odds / odds.sum(axis=1, keepdims=True)
