"""Our classes in scikit-learn's place."""

import sys

from bagmix.compat.base import original_of
from bagmix.compat.kmeans import KMeans
from bagmix.compat.lda import LatentDirichletAllocation
from bagmix.compat.mixtures import BayesianGaussianMixture, GaussianMixture

_CLASSES = BayesianGaussianMixture, GaussianMixture, KMeans, LatentDirichletAllocation
_PACKAGES = "sklearn.cluster", "sklearn.decomposition", "sklearn.mixture"
_INSTALLED = "site-packages", "dist-packages"


def patch_sklearn() -> None:
    """Puts the classes of `bagmix.compat` in the place of scikit-learn's, for the whole process.

    Installed libraries get them even if they were imported earlier. Your own modules keep what they have imported, so
    call this first.

    Examples
    --------
    >>> from bagmix import compat
    >>> compat.patch_sklearn()
    >>> from sklearn.cluster import KMeans
    >>> KMeans is compat.KMeans
    True
    >>> compat.unpatch_sklearn()
    """
    for ours in _CLASSES:
        _rebind(original_of(ours), ours)


def unpatch_sklearn() -> None:
    """Undoes `patch_sklearn`. Estimators that were made meanwhile go on working.

    Examples
    --------
    >>> from bagmix import compat
    >>> compat.unpatch_sklearn()
    >>> from sklearn.cluster import KMeans
    >>> KMeans is compat.KMeans
    False
    """
    for ours in _CLASSES:
        _rebind(ours, original_of(ours))


def _rebind(old: type, new: type) -> None:
    """scikit-learn's inner modules keep their own classes, which is where pickles look for them."""
    for name, module in sys.modules.copy().items():
        members = getattr(module, "__dict__", {})
        if members.get(old.__name__) is not old:
            continue
        is_installed = any(folder in str(members.get("__file__")) for folder in _INSTALLED)
        if name in _PACKAGES or (is_installed and name.partition(".")[0] not in ("sklearn", "bagmix")):
            members[old.__name__] = new
