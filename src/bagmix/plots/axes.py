"""Matplotlib, imported only when something is drawn."""

from typing import Any

from bagmix.utils.errors import import_extra


def axes_or_new(ax: Any, size: tuple[float, float]) -> Any:
    if ax is not None:
        return ax
    return import_extra("matplotlib.pyplot", "plot").subplots(figsize=size, layout="constrained")[1]


def offscreen_axes(size: tuple[float, float]) -> Any:
    """Outside pyplot, so it needs no display and is freed like any object."""
    return import_extra("matplotlib.figure", "plot").Figure(size, layout="constrained").subplots()


def literal(label: Any, most: int = 28) -> str:
    """The user's label as it is, and not as mathematics."""
    text = str(label).encode(errors="replace").decode()
    return (text if len(text) <= most else text[: most - 1] + "…").replace("$", r"\$")
