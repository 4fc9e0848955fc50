"""Random Fourier features (Rahimi and Recht, 2007), which give a Gaussian kernel without keeping a training example.

For frequencies w drawn from N(0, 2 r I), the mean of cos(w.x - w.y) is exp(-r |x - y|^2). That cosine is the inner
product of (cos w.x, sin w.x) and (cos w.y, sin w.y).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from scipy.spatial.distance import pdist

from bagmix.runtime.pairwise import inner_products
from bagmix.utils import fields
from bagmix.utils.typing import Floats

N_FREQUENCIES = 1024
_STEPS_A_DEVIATION = 24  # the frequencies are kept in 8 bits
_PROBED_POINTS = 256


@dataclass
class FourierFeatures:
    frequencies: np.ndarray
    unit: float

    _fields: ClassVar = {
        "frequencies": fields.array("frequencies", "features", kinds="i").at("frequencies"),
        "unit": fields.number(above=0).at("unit"),
    }

    @classmethod
    def of(cls, points: Floats, decay: float, rng: np.random.Generator) -> Self:
        """Points at the median distance have a kernel of exp(-decay)."""
        distances = pdist(points[:_PROBED_POINTS], "sqeuclidean")
        apart = distances[distances > 1e-4 * distances.sum() / max(len(distances), 1)]
        rate = decay / np.median(apart) if len(apart) else decay
        steps = np.rint(_STEPS_A_DEVIATION * rng.normal(size=(N_FREQUENCIES, points.shape[1])))
        return cls(steps.clip(-127, 127).astype(np.int8), float(np.sqrt(2 * rate) / _STEPS_A_DEVIATION))

    def __call__(self, points: Floats) -> Floats:
        phases = inner_products(points, self._matrix)
        return np.hstack([np.cos(phases), np.sin(phases)]) / np.float32(np.sqrt(len(self.frequencies)))

    @cached_property
    def _matrix(self) -> Floats:
        return self.frequencies * np.float32(self.unit)
