"""Matplotlib, imported only when something is drawn."""

from typing import TYPE_CHECKING

from bagmix.utils.errors import import_extra
from bagmix.utils.printable import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def axes_or_new(ax: "Axes | None", size: tuple[float, float]) -> "Axes":
    if ax is not None:
        return ax
    return import_extra("matplotlib.pyplot", "plot").subplots(figsize=size, layout="constrained")[1]


def offscreen_axes(size: tuple[float, float]) -> "Axes":
    """Outside pyplot, so it needs no display and is freed like any object."""
    return import_extra("matplotlib.figure", "plot").Figure(size, layout="constrained").subplots()


def literal(label: object, most: int = 28) -> str:
    """A label cut to `most` characters, with dollar signs escaped so that matplotlib does not read it as TeX."""
    text = printable(label).encode(errors="replace").decode()
    return (text if len(text) <= most else text[: most - 1] + "…").replace("$", r"\$")
