"""The page of evidence maps. For slides, it also maps the components and lists their typical rows."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
from PIL import Image
from scipy.cluster.hierarchy import cophenet, leaves_list, linkage
from scipy.spatial.distance import squareform
from sklearn.pipeline import Pipeline

from bagmix.data.bags import Bag
from bagmix.evidence.components import components_of
from bagmix.evidence.explainer import Explainer
from bagmix.features.profiles import to_8_bits
from bagmix.plots.axes import offscreen_axes
from bagmix.plots.embedded import drawing, embedded_jpeg
from bagmix.plots.evidence import draw_on_picture, draw_on_tiles, title_of
from bagmix.plots.overlays import seen_picture
from bagmix.plots.tiles import TileGrid
from bagmix.runtime.progress import progress
from bagmix.utils.errors import import_extra
from bagmix.utils.typing import Floats, Integers

_LISTED_COMPONENTS = 10
_LISTED_ROWS = 3


class Row(NamedTuple):
    rank: float  # the lowest comes first
    name: str
    number: int
    xy: str


@dataclass
class Component:
    """What the slides hold of it."""

    n_rows: int = 0
    row_sum: Floats | float = 0
    strength: float = 0  # the sum over the slides of its evidence's size
    typical: list[Row] = field(default_factory=list)


def evidence_page(model: Pipeline, items: Sequence[object], names: list[str]) -> tuple[str, dict[str, Any]]:
    """The name of its template, and the values to fill that with."""
    explainer = Explainer(model)
    explainer.check_positions(items, names)
    components: dict[int, Component] = defaultdict(Component)
    examples: list[dict[str, Any]] = []
    with progress("Drawing the evidence", len(names)) as advance:
        for item, name in zip(items, names, strict=True):
            bags = explainer.bags_of(item)
            if not any(map(len, bags)):
                examples.append({"name": name, "maps": []})
            elif explainer.takes_pictures:
                examples.append(_picture(explainer, item, name, bags))
            else:
                examples.append(_slide(explainer, name, bags, components))
            advance(1)

    # A component has the same colour on every slide, so the colours are given out last.
    ranked = sorted(components, key=lambda number: -components[number].strength)
    colours = _colours(components)
    for example in examples:
        if "raster" in example:
            example["component_map"] = _component_map(example.pop("raster"), example.pop("placement"), colours)
    return "evidence.html" if explainer.takes_pictures else "slides.html", {
        "examples": examples,
        "components": {number: components[number] for number in ranked},
        "n_rows": sum(component.n_rows for component in components.values()),
        "colours": colours,
    }


def _picture(explainer: Explainer, item: object, name: str, bags: list[Bag]) -> dict[str, Any]:
    pixels = seen_picture(explainer.views[0].features, item)
    maps = []
    for evidence in explainer.evidence(bags):
        ax = draw_on_picture(explainer, pixels, bags, evidence, offscreen_axes(_figure_size(pixels.shape)))
        maps.append({"title": title_of(evidence), "picture": drawing(ax, "jpeg")})
    thumbnail = Image.fromarray(to_8_bits(pixels))
    thumbnail.thumbnail((160, 160))
    return {"name": name, "maps": maps, "thumbnail": embedded_jpeg(thumbnail, 80)}


def _slide(explainer: Explainer, name: str, bags: list[Bag], components: dict[int, Component]) -> dict[str, Any]:
    """Also adds the slide's rows to `components`."""
    grid, xy = TileGrid.of(bags[0]), np.asarray(bags[0].xy)
    best, typicality = components_of(explainer.views[0].model, bags[0])
    counts = np.bincount(best)
    present = np.flatnonzero(counts)
    maps: list[dict[str, Any]] = []
    for evidence in explainer.evidence(bags):
        rows = evidence.of_each_row
        totals = np.bincount(best, rows)
        listed, others = np.split(present[np.argsort(-np.abs(totals[present]), kind="stable")], [_LISTED_COMPONENTS])
        ax = draw_on_tiles(grid, evidence, offscreen_axes(_figure_size(grid.shape)))
        maps.append(
            {
                "title": title_of(evidence),
                "picture": drawing(ax),
                "totals": totals,
                "listed": sorted(listed.tolist(), key=lambda number: -totals[number]),
                "others": others,
                "strongest": _first_rows(-rows, np.arange(len(rows)), name, xy),
            }
        )
    for number in present.tolist():
        component = components[number]
        component.n_rows += counts[number]
        component.row_sum += bags[0].descriptors[best == number].sum(axis=0, dtype=np.float64)
        component.strength += sum(abs(each["totals"][number]) for each in maps)
        found = _first_rows(-typicality, np.flatnonzero(best == number), name, xy)
        component.typical = sorted(component.typical + found)[:_LISTED_ROWS]
    return {
        "name": name,
        "maps": maps,
        "n_rows": len(best),
        "shares": counts / len(best),
        "raster": grid.painted(best, priority=-counts[best]),
        "placement": grid.placement,
    }


def _first_rows(ranks: Floats, places: Integers, name: str, xy: Floats) -> list[Row]:
    firsts = places[np.argsort(ranks[places], kind="stable")[:_LISTED_ROWS]].tolist()
    return [Row(float(ranks[place]), name, place, _coordinates(xy[place])) for place in firsts]


def _coordinates(xy: Iterable[float]) -> str:
    return ", ".join(f"{value:.7g}" for value in xy)


def _colours(components: dict[int, Component]) -> dict[int, str]:
    """There may be hundreds, so components that are alike get hues that are alike, in the order of their tree."""
    colors = import_extra("matplotlib.colors", "plot")
    if len(components) < 2:
        return dict.fromkeys(components, "#4363d8")
    centres = np.array([component.row_sum / component.n_rows for component in components.values()])
    tree = linkage(centres / np.maximum(centres.std(axis=0), 1e-30), "average")
    order = leaves_list(tree)
    gaps = squareform(cophenet(tree))[order, np.roll(order, 1)] ** 2 + 1e-30
    hues, numbers = np.cumsum(gaps) / gaps.sum(), np.array(list(components))[order].tolist()
    shades = cycle([(0.8, 0.9), (0.6, 0.95), (0.85, 0.75)])
    return {n: colors.to_hex(colors.hsv_to_rgb((hue % 1, *next(shades)))) for n, hue in zip(numbers, hues, strict=True)}


def _component_map(raster: Floats, placement: dict[str, Any], colours: dict[int, str]) -> str:
    to_rgb = import_extra("matplotlib.colors", "plot").to_rgb
    pixels = np.ones((*raster.shape, 3))
    for number, colour in colours.items():
        pixels[raster == number] = to_rgb(colour)
    width, height = _figure_size(raster.shape)
    ax = offscreen_axes((width - 1, height))
    ax.imshow(pixels, **placement)
    return drawing(ax)


def _figure_size(shape: tuple[int, ...]) -> tuple[float, float]:
    return 5.6, float(np.clip(4 * shape[0] / shape[1] + 0.3, 2.8, 5))
