"""Subclasses of scikit-learn's estimators that run on bagmix's kernels. Change the import, or call `patch_sklearn`.

docs/migrating.md lists what differs.
"""

from bagmix.compat.kmeans import KMeans
from bagmix.compat.lda import LatentDirichletAllocation
from bagmix.compat.mixtures import BayesianGaussianMixture, GaussianMixture
from bagmix.compat.patching import patch_sklearn, unpatch_sklearn

__all__ = [
    "BayesianGaussianMixture",
    "GaussianMixture",
    "KMeans",
    "LatentDirichletAllocation",
    "patch_sklearn",
    "unpatch_sklearn",
]
