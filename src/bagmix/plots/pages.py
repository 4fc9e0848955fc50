"""HTML pages. Each is one file, with its pictures inside it."""

import base64
import io
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np
from PIL import Image
from sklearn.pipeline import Pipeline

from bagmix.data.counts import checked_counts
from bagmix.data.slicing import Items, take
from bagmix.features.base import DESCRIPTOR_SUFFIXES
from bagmix.features.images import read_image
from bagmix.generative.class_specific import ClassSpecificLDA
from bagmix.plots.axes import offscreen_axes
from bagmix.plots.evidence import EVIDENCE_SIZE, plot_evidence
from bagmix.plots.results import accuracy_size, confusion_size, plot_class_accuracy, plot_confusion
from bagmix.plots.topic_map import TOPIC_MAP_SIZE, class_topics, plot_topic_map
from bagmix.runtime.progress import progress
from bagmix.topics.divergence import divergences
from bagmix.topics.flat import flat_model
from bagmix.utils.atomic import atomic_write, check_writable
from bagmix.utils.errors import import_extra

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from bagmix.cli.evaluation import Outcome

_MISTAKES = 36
_NEAREST = 2


def check_page(path: Path) -> None:
    """Raises now what writing the page would raise after the long work."""
    import_extra("matplotlib", "plot")
    import_extra("jinja2", "plot")
    check_writable(path)


def write_report(
    path: Path, summary: Mapping[str, object], outcomes: Sequence["Outcome"], items: Items, names: list[str]
) -> None:
    tested, truth, predicted, confidence = (
        np.concatenate([getattr(outcome, field) for outcome in outcomes])
        for field in ("tested", "truth", "predicted", "confidence")
    )
    mistakes: dict[int, dict[str, object]] = {}
    for place in np.argsort(-np.nan_to_num(confidence), kind="stable"):
        if truth[place] != predicted[place] and len(mistakes) < _MISTAKES and tested[place] not in mistakes:
            found = {"truth": truth[place], "predicted": predicted[place], "confidence": confidence[place]}
            mistakes[tested[place]] = {**_example(items, names, tested[place], 180), **found}
    n_classes = len(np.union1d(truth, predicted))
    _write(
        path,
        "report.html",
        summary=summary,
        n_tested=len(truth),
        n_wrong=int((truth != predicted).sum()),
        confusion=_drawing(plot_confusion(truth, predicted, offscreen_axes(confusion_size(n_classes)))),
        accuracy=_drawing(plot_class_accuracy(truth, predicted, offscreen_axes(accuracy_size(n_classes)))),
        mistakes=list(mistakes.values()),
    )


def write_topics(
    path: Path, model: ClassSpecificLDA, counts: Items, labels: np.ndarray, items: Items, names: list[str]
) -> None:
    sections = []
    shown = [label for label in model.classes_.tolist() if str(label) in labels]
    with progress("Drawing the classes", len(shown)) as advance:
        for label in shown:
            members = np.flatnonzero(labels == str(label))
            own = checked_counts(take(counts, members))
            topics, shares = class_topics(model, label, own)
            nearest = members[np.argsort(divergences(own, topics), axis=0, kind="stable")[:_NEAREST].T]
            examples = {place: _example(items, names, place, 110) for place in np.unique(nearest)}
            sections.append(
                {
                    "label": label,
                    "map": _drawing(plot_topic_map(model, label, own, offscreen_axes(TOPIC_MAP_SIZE))),
                    "divergence": max(
                        0, divergences(topics.mean(axis=0)[None], flat_model(own, model.smoothing)[None])[0, 0]
                    ),
                    "topics": [
                        {
                            "number": number + 1,
                            "share": shares[number],
                            "examples": [examples[place] for place in nearest[number]],
                        }
                        for number in np.argsort(-shares, kind="stable")
                    ],
                }
            )
            advance(1)
    _write(path, "topics.html", sections=sections)


def write_evidence(path: Path, model: Pipeline, items: Sequence[object], names: list[str]) -> None:
    maps = []
    with progress("Drawing the evidence", len(names)) as advance:
        for item, name in zip(items, names, strict=True):
            maps.append(
                {"name": name, "picture": _drawing(plot_evidence(model, item, offscreen_axes(EVIDENCE_SIZE)), "jpeg")}
            )
            advance(1)
    _write(path, "evidence.html", maps=maps)


def _example(items: Items, names: list[str], place: int, side: int) -> dict[str, object]:
    """Documents and descriptor files have a name, but no picture."""
    picture = None
    if isinstance(items, list) and Path(names[place]).suffix.lower() not in DESCRIPTOR_SUFFIXES:
        pixels = read_image(items[place], colour=True, max_side=side)
        Image.fromarray(np.rint(255 * pixels.clip(0, 1)).astype(np.uint8)).save(
            buffer := io.BytesIO(), "jpeg", quality=80
        )
        picture = _embedded(buffer, "jpeg")
    return {"name": names[place], "picture": picture}


def _drawing(ax: "Axes", kind: str = "svg") -> str:
    """In SVG the labels stay text, so the browser finds a font for any script."""
    settings = {"svg.fonttype": "none", "svg.hashsalt": "bagmix"}
    with import_extra("matplotlib", "plot").rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        metadata = {"Date": None} if kind == "svg" else None
        cast("Figure", ax.figure).savefig(buffer := io.BytesIO(), format=kind, metadata=metadata)
    return _embedded(buffer, "svg+xml" if kind == "svg" else kind)


def _embedded(buffer: io.BytesIO, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(buffer.getvalue()).decode()}"


def _write(path: Path, template: str, **values: object) -> None:
    jinja = import_extra("jinja2", "plot")
    loader = jinja.FileSystemLoader(Path(__file__).with_name("templates"))
    page = jinja.Environment(loader=loader, autoescape=True, undefined=jinja.StrictUndefined).get_template(template)
    with atomic_write(path) as file:
        file.write(page.render(values).encode(errors="replace"))
