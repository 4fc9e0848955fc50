"""Plots of a classifier's results."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics import confusion_matrix
from sklearn.utils.multiclass import unique_labels

from bagmix.plots.axes import axes_or_new, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_ANNOTATED = 20
_MOST_POINTS = 2000  # more are drawn as pixels, so that a page stays small


def confusion_size(n_classes: int) -> tuple[float, float]:
    side = min(3.5 + 0.28 * n_classes, 24)
    return side + 1, side


def accuracy_size(n_classes: int) -> tuple[float, float]:
    return 6, min(1.2 + 0.28 * n_classes, 40)


def draw_estimates(truth: np.ndarray, predicted: np.ndarray, ax: "Axes") -> "Axes":
    """Predicted against true values, with the line on which they are equal."""
    ax.scatter(truth, predicted, s=14, alpha=0.6, color="#3182bd", linewidths=0, rasterized=len(truth) > _MOST_POINTS)
    ends = [min(truth.min(), predicted.min()), max(truth.max(), predicted.max())]
    ax.plot(ends, ends, color="#444", linestyle="--", linewidth=1)
    ax.set(xlabel="True", ylabel="Predicted", aspect="equal")
    return ax


def plot_confusion(truth: ArrayLike, predicted: ArrayLike, ax: "Axes | None" = None) -> "Axes":
    """Draw the confusion matrix, as the percentage of each true class that went to each label.

    Parameters
    ----------
    truth, predicted : array-like of shape (n_examples,)
        The true labels and the predicted ones.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. By default a new figure is made.

    Returns
    -------
    ax : matplotlib.axes.Axes

    Examples
    --------
    >>> ax = bagmix.plot_confusion(["coast", "coast", "forest"], ["coast", "forest", "forest"])
    >>> [cell.get_text() for cell in ax.texts]
    ['50', '50', '100']
    """
    labels = unique_labels(truth, predicted)
    percent = 100 * confusion_matrix(truth, predicted, labels=labels, normalize="true")
    ax = axes_or_new(ax, confusion_size(len(labels)))
    picture = ax.imshow(percent, cmap="Blues", vmin=0, vmax=100)
    ax.figure.colorbar(picture, ax=ax, shrink=0.7, label="% of the true class")
    names = [literal(label) for label in labels]
    ax.set_xticks(range(len(names)), names, rotation=60, ha="right", rotation_mode="anchor")
    ax.set_yticks(range(len(names)), names)
    ax.set(xlabel="Predicted", ylabel="True")
    for row, column in np.argwhere(percent >= 0.5) if len(labels) <= _MOST_ANNOTATED else ():
        value = percent[row, column]
        ax.text(column, row, f"{value:.0f}", ha="center", va="center", size=8, color="white" if value > 55 else "black")
    return ax


def plot_class_accuracy(truth: ArrayLike, predicted: ArrayLike, ax: "Axes | None" = None) -> "Axes":
    """Draw each true class's accuracy, best first, with their mean.

    Parameters
    ----------
    truth, predicted : array-like of shape (n_examples,)
        The true labels and the predicted ones.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. By default a new figure is made.

    Returns
    -------
    ax : matplotlib.axes.Axes

    Examples
    --------
    >>> ax = bagmix.plot_class_accuracy(["coast", "coast", "forest"], ["coast", "forest", "forest"])
    >>> ax.get_xlabel()
    'Accuracy (%); the mean is 75.0'
    """
    truth, predicted = np.asarray(truth), np.asarray(predicted)
    if not 0 < len(truth) == len(predicted):
        raise ValueError(f"there are {len(truth)} true labels and {len(predicted)} predicted ones to draw")
    labels, codes = np.unique(truth, return_inverse=True)
    percent = 100 * np.bincount(codes, truth == predicted) / np.bincount(codes)
    order = np.argsort(percent, kind="stable")
    ax = axes_or_new(ax, accuracy_size(len(labels)))
    bars = ax.barh(range(len(labels)), percent[order], color="#9ecae1")
    ax.bar_label(bars, fmt="%.1f", label_type="center", size=8)
    ax.axvline(percent.mean(), color="#444", linestyle="--", linewidth=1)
    ax.set_yticks(range(len(labels)), [literal(label) for label in labels[order]])
    ax.set(xlim=(0, 100), ylim=(-0.6, len(labels) - 0.4), xlabel=f"Accuracy (%); the mean is {percent.mean():.1f}")
    return ax
