"""The weight, mean and covariance of each of some groups of rows. Every M step starts from these."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from scipy import sparse

from bagmix.utils import fields
from bagmix.utils.typing import Floats, Integers


def by_component(values: Floats, like: Floats) -> Floats:
    """A number for each component, shaped to multiply an array of any rank whose first axis is the components."""
    return values.reshape((-1,) + (1,) * (like.ndim - 1))


def products(left: Floats, right: Floats, like: Floats) -> Floats:
    """Of two vectors for each component: the products of their entries that second moments `like` these hold."""
    return left * right if like.ndim == 2 else left[:, :, None] * right[:, None, :]


def diagonals_of(covariances: Floats) -> Floats:
    """[components, columns], as a view."""
    return covariances if covariances.ndim == 2 else np.einsum("kdd->kd", covariances)


@dataclass(eq=False)
class Moments:
    counts: Floats  # the weight of each group's rows
    means: Floats
    covariances: Floats  # [groups, columns, columns], or only their diagonals

    _fields: ClassVar = {
        "counts": fields.array("groups", lowest=0).at("counts"),
        "means": fields.array("groups", "features").at("means"),
        "covariances": fields.either(
            fields.array("groups", "features"), fields.array("groups", "features", "features")
        ).at("covariances"),
    }

    @property
    def weights(self) -> Floats:
        return self.counts / self.counts.sum()

    @property
    def variances(self) -> Floats:
        return diagonals_of(self.covariances)

    def __getitem__(self, places: Integers) -> Self:
        return type(self)(self.counts[places], self.means[places], self.covariances[places])

    def followed_by(self, other: Self) -> Self:
        return type(self)(*map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True)))

    def pooled_covariance(self) -> Floats:
        return np.einsum("k,k...->...", self.weights, self.covariances)

    def pooled(self, labels: Integers) -> Self:
        """The moments of the groups that share a label, in the order of the labels."""
        _, firsts, labels = np.unique(labels, return_index=True, return_inverse=True)
        weights = self.counts + 1e-300  # groups with no rows weigh alike
        counts = np.bincount(labels, weights).astype(np.float64)
        shares = sparse.csc_array((weights / counts[labels], labels, np.arange(len(labels) + 1)))
        origins = self.means[firsts]  # so that equal means give exactly their own value
        means = origins + shares @ (self.means - origins[labels])
        offsets = self.means - means[labels]
        about_means = self.covariances + products(offsets, offsets, self.covariances)
        covariances = shares @ about_means.reshape(len(labels), -1)
        return type(self)(counts, means, covariances.reshape(-1, *self.covariances.shape[1:]))
