"""Where in a picture a Bayes classifier found its class, or a mixture something unusual."""

from typing import TYPE_CHECKING

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.special import logsumexp
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from bagmix.classify.bayes.base import BagBayesClassifier
from bagmix.data.bags import Bag, unit_positions
from bagmix.data.inputs import as_pictures
from bagmix.features.dct import ColorDCT
from bagmix.features.sift import DenseSIFT
from bagmix.mixture.gaussian import GaussianMixture
from bagmix.plots.axes import axes_or_new, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes

EVIDENCE_SIZE = (6.4, 5)
_SHOWN_SIDE = 512


def check_has_evidence(model: object) -> None:
    if not (
        isinstance(model, Pipeline)
        and isinstance(model[0], DenseSIFT | ColorDCT)
        and isinstance(model[-1], BagBayesClassifier | GaussianMixture)
    ):
        raise ValueError(
            "an evidence map needs a pipeline from dense SIFT or DCT features to a gmm, agmm or agmm-sp classifier, "
            "or to a GaussianMixture"
        )
    check_is_fitted(model[-1])
    if isinstance(model[-1], BagBayesClassifier) and len(model[-1].classes_) < 2:
        raise ValueError("an evidence map compares classes, but the model has only one")


def plot_evidence(model: Pipeline, image: object, ax: "Axes | None" = None) -> "Axes":
    """Draw a picture under each patch's evidence for the predicted class, or under how unusual the patch is.

    A classifier's evidence is the log-likelihood ratio against the mean of the other classes. Red speaks for the
    class, and blue against it. Under a mixture, red patches are less likely than the picture's median patch.

    Parameters
    ----------
    model : Pipeline
        A fitted `gmm`, `agmm` or `agmm-sp`, or a pipeline from pictures to a `GaussianMixture`.
    image : path-like, bytes, binary file, PIL.Image.Image or array-like
    ax : matplotlib.axes.Axes, default=None
        Where to draw. By default a new figure is made.

    Returns
    -------
    ax : matplotlib.axes.Axes

    Examples
    --------
    >>> stripes = np.tile(np.arange(48) % 8 / 8, (48, 1))
    >>> model = bagmix.recipe("agmm", features="sift-plain", components=2).set_params(classifier__calibrate=False)
    >>> noise = np.random.default_rng(0).random((2, 48, 48)) / 10
    >>> model = model.fit([stripes + noise[0], stripes.T + noise[1]], ["upright", "level"])
    >>> bagmix.plot_evidence(model, stripes).get_title()
    'Evidence for upright'
    """
    check_has_evidence(model)
    (picture,) = as_pictures([image])
    bag, last = model[:-1].transform([picture])[0].load(), model[-1]
    if not len(bag):
        raise ValueError("the picture is smaller than one patch, so there is nothing to draw")
    ratios, title, scale = _surprise(last, bag) if isinstance(last, GaussianMixture) else _class_evidence(last, bag)
    pixels = model[0]._read(picture, colour=False, max_side=_SHOWN_SIDE)
    evidence = _smoothed(unit_positions(bag), ratios, pixels.shape)
    limit = float(np.quantile(np.abs(evidence), 0.99)) or 1.0
    ax = axes_or_new(ax, EVIDENCE_SIZE)
    ax.imshow(pixels, cmap="gray", vmin=0, vmax=1)
    overlay = ax.imshow(evidence, cmap="RdBu_r", vmin=-limit, vmax=limit, alpha=0.55)
    ax.figure.colorbar(overlay, ax=ax, shrink=0.8, label=scale)
    ax.set_title(title)
    ax.set_axis_off()
    return ax


def _class_evidence(classifier: BagBayesClassifier, bag: Bag) -> tuple[np.ndarray, str, str]:
    label = classifier.predict([bag])[0]
    code, scores = classifier.classes_.tolist().index(label), classifier.row_log_likelihoods(bag)
    ratios = scores[:, code] - logsumexp(np.delete(scores, code, axis=1), axis=1) + np.log(scores.shape[1] - 1)
    return ratios, f"Evidence for {literal(label)}", "Log-likelihood ratio of a patch (nats)"


def _surprise(mixture: GaussianMixture, bag: Bag) -> tuple[np.ndarray, str, str]:
    scores = mixture.score_samples(bag.descriptors)
    return np.median(scores) - scores, "Unusual patches", "Log-likelihood below the median patch's (nats)"


def _smoothed(positions: np.ndarray, values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """A Gaussian-weighted mean of the patches' values at each pixel, which also fills the border, where none lies."""
    rows, columns = np.minimum((positions[:, ::-1] * shape).astype(int), np.array(shape) - 1).T
    sums, counts = np.zeros(shape), np.zeros(shape)
    np.add.at(sums, (rows, columns), values)
    np.add.at(counts, (rows, columns), 1)
    spacing = np.sqrt(sums.size / max(len(values), 1))
    return gaussian_filter(sums, spacing) / np.maximum(gaussian_filter(counts, spacing), 1e-12)
