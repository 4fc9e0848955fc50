"""Normalisations of vectors. They work in place, along the last axis, and leave zeros alone."""

import numpy as np

from bagmix.utils.typing import Floats

NORMS = (None, "l1", "l2")


def signed_root(values: Floats) -> Floats:
    magnitudes = np.abs(values)
    return np.copysign(np.sqrt(magnitudes, out=magnitudes), values, out=values)


def normalise(values: Floats, norm: str | None, root: bool = False) -> Floats:
    if root:
        signed_root(values)
    if norm is not None:
        sizes = np.abs(values).sum(axis=-1) if norm == "l1" else np.sqrt(np.einsum("...d,...d->...", values, values))
        values /= np.where(sizes > 0, sizes, 1)[..., None]
    return values
