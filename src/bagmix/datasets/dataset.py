"""Examples, with their ids, labels and groups."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from bagmix.data.schema import Content, Schema, schema_of, with_schema
from bagmix.data.slicing import Items, size_of, take
from bagmix.datasets.targets import as_numbers, as_tags, labels_and_headings, target_of_labels
from bagmix.utils.errors import UnreadableFile


@dataclass(repr=False, eq=False)
class Dataset:
    """Examples, and what is known of each. `load_dataset` makes one from files.

    It is a sequence of its items, so a model takes it wherever it takes them. Printing it says what was read.

    Parameters
    ----------
    items : list, or sparse matrix of shape (n_examples, n_words)
        What a model takes: paths of pictures or descriptor files, bags, texts, or word counts.
    ids : sequence of str, default=None
        A file's path, a bag's name, or a text's own id. By default, the examples are numbered from 1.
    labels : array-like of shape (n_examples,) or (n_examples, n_tags), default=None
        Classes, numbers or tags. Those that are read from files are text. Tags may be an indicator matrix, and a data
        frame's headings then name them.
    groups : array-like of shape (n_examples,), default=None
        `evaluate` keeps a group on one side of every split.

    Examples
    --------
    >>> dataset = bagmix.Dataset(["a good film", "a bad film"], labels=["good", "bad"])
    >>> dataset
    <Dataset of 2 examples in 2 classes>
    >>> dataset.ids
    ['1', '2']
    """

    items: Items
    ids: Any = None
    labels: Any = None
    groups: Any = None
    _: KW_ONLY
    _names: Any = None  # as the commands print them, such as FILE:BAG. By default, the ids
    _digests: list[bytes] | None = None  # of the files' contents, once they have been decoded
    _remarks: list[str] = field(default_factory=list)  # a sentence for each thing that the loader decided
    _skipped: list[UnreadableFile] = field(default_factory=list)
    _spare: dict[str, np.ndarray] = field(default_factory=dict)  # columns that labels may yet show to be groups
    _why_unlabelled: str = "the examples have no labels"
    _stated_target: str | None = None
    _headings: np.ndarray | None = None  # of an indicator matrix of tags

    def __post_init__(self) -> None:
        if not isinstance(self.items, list) and not hasattr(self.items, "tocsr"):
            self.items = list(self.items)
        self.ids = [str(each) for each in (range(1, len(self) + 1) if self.ids is None else self.ids)]
        self._names = self.ids if self._names is None else self._names
        if self.labels is not None:
            self.labels, headings = labels_and_headings(self.labels)
            self._headings = self._headings if headings is None else headings
        for name in "ids", "labels", "groups":
            if (values := getattr(self, name)) is not None and len(values) != len(self):
                raise ValueError(f"there are {len(self):,} items but {len(values):,} {name}")
        self.groups = None if self.groups is None else np.asarray(self.groups)

    def __len__(self) -> int:
        return size_of(self.items)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.items)

    def __getitem__(self, place: Any) -> Any:
        return self.items[place]

    def __repr__(self) -> str:
        return f"<Dataset of {self._headline()}>"

    def __str__(self) -> str:
        return "\n".join(self._lines())

    @property
    def schema(self) -> Schema:
        """How the items were read."""
        return schema_of(self.items) or Schema()

    @property
    def _target(self) -> str:
        return self._stated_target or ("classes" if self.labels is None else target_of_labels(self.labels))

    def _lines(self) -> list[str]:
        is_decoded = self.schema.content not in (Content.PICTURES, Content.DESCRIPTORS)
        encoding = f", as {self.schema.encoding}" * (is_decoded and self.schema.encoding != Schema.encoding)
        lines = [f"Read {self._headline()}{encoding}", *self._remarks]
        if self._stated_target is None and self._target == "number":
            lines.append("The labels are continuous values, so predicting them is a regression")
        return lines

    def _headline(self) -> str:
        words = _counted(len(self), "example", "examples")
        if self.schema.content is not None:
            words += f" ({self.schema.content})"
        if self.labels is not None:
            words += self._of_labels()
        if self.groups is not None:
            words += ", from " + _counted(len(np.unique(self.groups)), "group", "groups")
        return words

    def _of_labels(self) -> str:
        match self._target:
            case "number":
                return ", each with a number"
            case "tags":
                return " with " + _counted(len(self._tags()[1]), "tag", "tags")
        return " in " + _counted(len(np.unique(self.labels)), "class", "classes")

    def _numbers(self) -> np.ndarray:
        return as_numbers(self._required_labels(), self._names)

    def _tags(self, known: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        return as_tags(self._required_labels(), self._headings, self._names, known)

    def _required_labels(self) -> np.ndarray:
        if self.labels is None:
            raise ValueError(self._why_unlabelled)
        return self.labels

    def _subset(self, places: ArrayLike) -> Self:
        places = np.asarray(places, np.intp)
        columns = {name: getattr(self, name) for name in ("ids", "labels", "groups", "_names", "_digests")}
        kept = {name: take(values, places) for name, values in columns.items() if values is not None}
        return replace(self, items=with_schema(take(self.items, places), self.schema), _spare={}, **kept)


def _counted(count: int, one: str, several: str) -> str:
    return f"{count:,} {one if count == 1 else several}"
