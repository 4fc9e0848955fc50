"""scikit-learn's estimators of these names, on bagmix's kernels. Change the import, and keep the rest of a program.

They take scikit-learn's arguments, with its defaults and meanings, and have its fitted attributes.
docs/migrating.md lists what differs.
"""

from bagmix.compat.kmeans import KMeans
from bagmix.compat.lda import LatentDirichletAllocation
from bagmix.compat.mixtures import BayesianGaussianMixture, GaussianMixture

__all__ = ["BayesianGaussianMixture", "GaussianMixture", "KMeans", "LatentDirichletAllocation"]
