"""Where in a picture or a slide a model found its answer, or a mixture something unusual."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.pipeline import Pipeline

from bagmix.data.bags import Bag
from bagmix.data.inputs import as_pictures
from bagmix.evidence.explainer import Evidence, Explainer
from bagmix.plots.axes import axes_or_new, literal
from bagmix.plots.overlays import seen_picture, spread_over
from bagmix.plots.tiles import TileGrid
from bagmix.utils.typing import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes

EVIDENCE_SIZE = (6.4, 5)
_SATURATED_SHARE = 0.01  # the colours end at the mean size of this share of the values, the largest


def check_has_evidence(model: object, items: Sequence[object] = (), names: Sequence[str] | None = None) -> None:
    Explainer(model).check_positions(items, names)


def plot_evidence(model: Pipeline, image: object, ax: "Axes | None" = None) -> "Axes":
    """Draw which patches of a picture, or tiles of a slide, spoke for the model's answer.

    Red speaks for the predicted class or the likeliest tag, or raises a predicted number. Blue does the opposite.
    Under a plain mixture, red rows are less likely than the bag's median row.

    Parameters
    ----------
    model : Pipeline
        Fitted. It ends in an encoder and a linear model, as `best` does, or in a Bayes classifier or a mixture.
    image : path-like, bytes, binary file, PIL.Image.Image, array-like or Bag
        One example, as the model takes it. A bag or a descriptor file needs positions.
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
    explainer = Explainer(model)
    item = as_pictures([image])[0] if explainer.takes_pictures else image
    explainer.check_positions([item])
    bags = explainer.bags_of(item)
    if not any(map(len, bags)):
        raise ValueError("there is nothing to draw: the bag is empty, or the picture is flat or smaller than one patch")
    evidence = next(explainer.evidence(bags))
    ax = axes_or_new(ax, EVIDENCE_SIZE)
    if explainer.takes_pictures:
        draw_on_picture(explainer, seen_picture(explainer.views[0].features, item), bags, evidence, ax)
    else:
        draw_on_tiles(TileGrid.of(bags[0]), evidence, ax)
    ax.set_title(literal(title_of(evidence), 44))
    return ax


def title_of(evidence: Evidence) -> str:
    return "What is unusual" if evidence.answer is None else f"Evidence for {evidence.answer}"


def draw_on_picture(explainer: Explainer, pixels: Floats, bags: list[Bag], evidence: Evidence, ax: "Axes") -> "Axes":
    grey = pixels.mean(axis=2)
    layers = zip(explainer.views, bags, evidence.rows, strict=True)
    values = sum(spread_over(grey.shape, view.features, bag, rows) for view, bag, rows in layers if len(bag))
    ax.imshow(grey, cmap="gray", vmin=-0.2, vmax=1)
    _draw_values(np.asarray(values) / sum(map(len, bags)), evidence.unit, ax, alpha=0.62)
    ax.set_axis_off()
    return ax


def draw_on_tiles(grid: TileGrid, evidence: Evidence, ax: "Axes") -> "Axes":
    rows = evidence.of_each_row
    _draw_values(grid.painted(rows, priority=np.abs(rows)), evidence.unit, ax, **grid.placement)
    ax.set_facecolor("#c8c8c8")
    return ax


def _draw_values(values: Floats, unit: str, ax: "Axes", **options: Any) -> None:
    sizes = np.sort(np.abs(values[np.isfinite(values)]))
    limit = float(sizes[int((1 - _SATURATED_SHARE) * len(sizes)) :].mean()) or 1.0
    drawn = ax.imshow(values, cmap="RdBu_r", vmin=-limit, vmax=limit, **options)
    ax.figure.colorbar(drawn, cax=ax.inset_axes((1.03, 0, 0.035, 1)), label=unit, format="%.3g")
