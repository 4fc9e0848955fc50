"""The chain rule through normalisations, means and maxima."""

import numpy as np

from bagmix.encoding.normalising import signed_root
from bagmix.utils.typing import Floats

_ROOT_GUARD = 0.25  # of the entries' mean size
_NEARNESS_POWER = 4  # a row half way from the mean to the maximum gets a sixteenth of the highest row's credit


def before_normalising(slopes: Floats, values: Floats, norm: str | None, root: bool = False) -> Floats:
    """The slopes with respect to the `values` that `normalise` was given."""
    rooted = signed_root(np.array(values, np.float64)) if root else values
    if norm is not None:
        sizes = np.linalg.norm(rooted, 1 if norm == "l1" else 2, axis=-1, keepdims=True)
        sizes = np.where(sizes > 0, sizes, np.inf)
        size_slopes = np.sign(rooted) if norm == "l1" else rooted / sizes
        slopes = (slopes - size_slopes * (slopes * rooted).sum(axis=-1, keepdims=True) / sizes) / sizes
    if root:
        # The root is infinitely steep at 0, but a whole row moves an entry well past that.
        guarded = np.abs(values) + _ROOT_GUARD * np.abs(values).mean()
        slopes = slopes / (2 * np.sqrt(np.where(guarded > 0, guarded, np.inf)))
    return slopes


def before_root_shares(slopes: Floats, counts: Floats) -> Floats:
    total = counts.sum() or 1
    share_slopes = before_normalising(slopes, counts / total, None, root=True)
    return (share_slopes - (share_slopes * counts).sum() / total) / total


def credit_for_mean(terms: Floats, weights: Floats) -> Floats:
    """For `terms.sum() / weights.sum()`. A row adds its term, and dilutes the others."""
    total = weights.sum() or 1
    return (terms - weights * terms.sum() / total) / total


def credit_for_maxima(slopes: Floats, values: Floats) -> Floats:
    """Each column's rise from its mean to its maximum, shared among the rows that come near that.

    The true slope would give it all to one row, though its equals would take its place. Every bag has maxima, so
    the credit is measured from the average row's, as that for a mean is.
    """
    means = values.mean(axis=0)
    rises = values.max(axis=0) - means
    nearness = values - means
    nearness /= np.where(rises > 0, rises, np.inf)
    np.maximum(nearness, 0, out=nearness)
    nearness **= _NEARNESS_POWER
    credit = np.einsum("nd,d->n", nearness, slopes * rises / np.maximum(nearness.sum(axis=0), 1))
    return credit - credit.mean()
