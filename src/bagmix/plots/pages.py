"""HTML pages. Each is one file, with its pictures inside it."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from bagmix.classify.topics.class_specific import ClassSpecificLDA
from bagmix.data.counts import checked_counts
from bagmix.data.labels import as_classes
from bagmix.data.slicing import Items
from bagmix.features.base import DESCRIPTOR_SUFFIXES
from bagmix.plots.axes import offscreen_axes
from bagmix.plots.embedded import drawing, embedded_jpeg
from bagmix.plots.evidence_page import evidence_page
from bagmix.plots.patches import picture_of, word_mosaics
from bagmix.plots.topic_map import MOST_MAPPED, TOPIC_MAP_SIZE, draw_topic_map
from bagmix.plots.topic_sets import TopicSet, topic_step, topic_titles, words_before
from bagmix.runtime.progress import progress
from bagmix.topics.divergence import divergences
from bagmix.utils.atomic import atomic_write
from bagmix.utils.errors import import_extra
from bagmix.utils.guard import Output
from bagmix.utils.printable import printable

_EXCERPT = 200  # characters
_STYLE_OPENING = b"<style>\nbody { font: 15px/1.45 system-ui, sans-serif; color: #222;"  # of templates/page.html


def page_output(path: Path) -> Output:
    """Raises now for a missing extra, which writing the page would do only after the long work."""
    import_extra("matplotlib", "plot")
    import_extra("jinja2", "plot")
    return Output(path, "a page that bagmix wrote", _is_page)


def _is_page(path: Path) -> bool:
    with path.open("rb") as file:
        return _STYLE_OPENING in file.read(4096)


def write_topics(path: Path, pipeline: Pipeline, items: Items, names: list[str], labels: np.ndarray | None) -> None:
    """css-LDA has a section for each class, whose examples are those of its label, or else of its prediction."""
    place = topic_step(pipeline)
    assert place is not None
    model = pipeline[place]._topic_model()
    counts = checked_counts(pipeline[:place].transform(items) if place else items)
    if isinstance(model, ClassSpecificLDA):
        given = pipeline[place:].predict(counts) if labels is None else as_classes(labels, model.classes_, names)
        parts = {str(label): np.flatnonzero(given == label) for label in model.classes_}
    else:
        parts = {"": np.arange(len(names))}
    sections, titles = [], topic_titles(model)
    with progress("Drawing the topics", len(parts)) as advance:
        for number, (label, members) in enumerate(parts.items()):
            if len(members):
                found = TopicSet.of(model, counts[members], number)
                own = [f"Topic {k + 1}" for k in range(len(found.topics))] if label else titles
                sections.append(
                    _section(found, label, own, lambda row, of=members: example_card(items, names, of[row], 110))
                )
            advance(1)
    used = sorted({word for section in sections for topic in section["topics"] for word in topic["words"]})
    known = words_before(pipeline, place)
    mosaics = word_mosaics(pipeline[:place], items, used) if place else {}
    words = {word: str(word if known is None else known[word]) for word in used}
    pictures = {word: embedded_jpeg(mosaic, 90) for word, mosaic in mosaics.items()}
    write_page(path, "topics.html", sections=sections, words=words, patches=pictures, most_mapped=MOST_MAPPED)


def _section(found: TopicSet, label: str, titles: list[str], example: Callable[..., object]) -> dict[str, Any]:
    examples = {row: example(row) for row in np.unique(found.typical)}
    topics = [
        {
            "title": titles[k],
            "share": found.shares[k],
            "coherence": found.coherence[k],
            "words": found.tops[k].tolist(),
            "examples": [examples[row] for row in found.typical[k]],
        }
        for k in np.argsort(-found.shares, kind="stable")
    ]
    return {
        "label": label,
        "map": drawing(draw_topic_map(found, label, offscreen_axes(TOPIC_MAP_SIZE))),
        "divergence": max(0, divergences(found.topics.mean(axis=0)[None], found.flat[None])[0, 0]),
        "topics": topics,
    }


def write_evidence(path: Path, model: Pipeline, items: Sequence[object], names: list[str]) -> None:
    template, values = evidence_page(model, items, names)
    write_page(path, template, **values)


def example_card(items: Items, names: list[str], place: int, side: int) -> dict[str, object]:
    """Its name, and a picture's thumbnail or a text's beginning."""
    item = items[place] if isinstance(items, list) else None
    is_picture = isinstance(item, Path) and item.suffix.lower() not in DESCRIPTOR_SUFFIXES
    text = " ".join(item[: 8 * _EXCERPT].split()) if isinstance(item, str) else ""
    excerpt = text[:_EXCERPT] + "…" * (len(text) > _EXCERPT)
    return {
        "name": names[place],
        "picture": embedded_jpeg(picture_of(item, side), 80) if is_picture else None,
        "text": excerpt,
    }


def write_page(path: Path, template: str, **values: object) -> None:
    jinja = import_extra("jinja2", "plot")
    loader = jinja.FileSystemLoader(Path(__file__).with_name("templates"))
    page = jinja.Environment(loader=loader, autoescape=True, undefined=jinja.StrictUndefined).get_template(template)
    with atomic_write(path) as file:
        file.write(printable(page.render(values)).encode(errors="replace"))
