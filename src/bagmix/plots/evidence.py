"""Where in a picture a Bayes classifier found its class."""

from typing import TYPE_CHECKING

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.special import logsumexp
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from bagmix.data.bags import unit_positions
from bagmix.features.dct import ColorDCT
from bagmix.features.images import read_image
from bagmix.features.sift import DenseSIFT
from bagmix.generative.bayes import BagBayesClassifier
from bagmix.plots.axes import axes_or_new, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes

EVIDENCE_SIZE = (6.4, 5)
_SHOWN_SIDE = 512


def check_has_evidence(model: object) -> None:
    if not (
        isinstance(model, Pipeline)
        and isinstance(model[0], DenseSIFT | ColorDCT)
        and isinstance(model[-1], BagBayesClassifier)
    ):
        raise ValueError("an evidence map needs a gmm, agmm or agmm-sp pipeline on SIFT or DCT features")
    check_is_fitted(model[-1])
    if len(model[-1].classes_) < 2:
        raise ValueError("an evidence map compares classes, but the model has only one")


def plot_evidence(model: Pipeline, image: object, ax: "Axes | None" = None) -> "Axes":
    """Draw a picture under each patch's log-likelihood ratio for the predicted class.

    The ratio is against the mean likelihood of the other classes. Red speaks for the class, and blue against it.

    Parameters
    ----------
    model : Pipeline
        A fitted `gmm`, `agmm` or `agmm-sp`.
    image : path-like, PIL.Image.Image or array-like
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
    bag, classifier = model[:-1].transform([image])[0].load(), model[-1]
    label = classifier.predict([bag])[0]
    code, scores = classifier.classes_.tolist().index(label), classifier.row_log_likelihoods(bag)
    ratios = scores[:, code] - logsumexp(np.delete(scores, code, axis=1), axis=1) + np.log(scores.shape[1] - 1)

    pixels = read_image(image, colour=False, max_side=_SHOWN_SIDE)
    evidence = _smoothed(unit_positions(bag), ratios, pixels.shape)
    limit = float(np.quantile(np.abs(evidence), 0.99)) or 1.0
    ax = axes_or_new(ax, EVIDENCE_SIZE)
    ax.imshow(pixels, cmap="gray", vmin=0, vmax=1)
    overlay = ax.imshow(evidence, cmap="RdBu_r", vmin=-limit, vmax=limit, alpha=0.55)
    ax.figure.colorbar(overlay, ax=ax, shrink=0.8, label="Log-likelihood ratio of a patch (nats)")
    ax.set_title(f"Evidence for {literal(label)}")
    ax.set_axis_off()
    return ax


def _smoothed(positions: np.ndarray, values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """A Gaussian-weighted mean of the patches' values at each pixel, which also fills the border, where none lies."""
    rows, columns = np.minimum((positions[:, ::-1] * shape).astype(int), np.array(shape) - 1).T
    sums, counts = np.zeros(shape), np.zeros(shape)
    np.add.at(sums, (rows, columns), values)
    np.add.at(counts, (rows, columns), 1)
    spacing = np.sqrt(sums.size / max(len(values), 1))
    return gaussian_filter(sums, spacing) / np.maximum(gaussian_filter(counts, spacing), 1e-12)
