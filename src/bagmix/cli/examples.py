"""The examples that a command is given."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from pathlib import Path

import numpy as np
from scipy import sparse

from bagmix.data.labels import warn_of_doubtful_labels
from bagmix.data.slicing import Items, take
from bagmix.features.base import seen_by_workers
from bagmix.features.cache import file_digest
from bagmix.io.notes import Notes
from bagmix.runtime.parallel import map_groups
from bagmix.utils.errors import UnreadableFile


class Kind(Enum):
    """Each value describes the kind in a message."""

    FILES = "pictures or descriptor files"
    COUNTS = "a corpus"
    TEXTS = "text"
    BAGS = "a table of bags"


@dataclass
class Examples:
    items: Items  # a list of files, images, texts or arrays; or the counts of a corpus
    names: list[str]
    labels: np.ndarray | None = None
    groups: list[str] | None = None
    kind: Kind = Kind.FILES
    declares_words: bool = False  # whether a corpus's header gives the size of its vocabulary
    notes: Notes = field(default_factory=Notes)

    def __post_init__(self) -> None:
        if self.labels is not None:
            warn_of_doubtful_labels(self.labels.tolist())

    @classmethod
    def of_files(
        cls, files: list[Path], labels: list[str] | None = None, groups: list[str] | None = None
    ) -> "Examples":
        paths, names = list(map(seen_by_workers, files)), list(map(str, files))
        return cls(paths, names, None if labels is None else np.array(labels), groups)

    @property
    def n_classes(self) -> int:
        return 0 if self.labels is None else len(np.unique(self.labels))

    def subset(self, numbers: list[int] | np.ndarray) -> "Examples":
        labels, groups = (
            None if self.labels is None else self.labels[numbers],
            self.groups and take(self.groups, numbers),
        )
        return replace(
            self, items=take(self.items, numbers), names=take(self.names, numbers), labels=labels, groups=groups
        )

    def followed_by(self, other: "Examples") -> "Examples":
        if self.kind is not other.kind:
            raise ValueError(f"{other.names[0]}: {other.kind.value} cannot go together with {self.kind.value}")
        items = self._counts_with(other) if self.kind is Kind.COUNTS else self.items + other.items
        labels = None if self.labels is None or other.labels is None else np.concatenate([self.labels, other.labels])
        groups = self.groups + other.groups if self.groups and other.groups else None
        return replace(self, items=items, names=self.names + other.names, labels=labels, groups=groups)

    def _counts_with(self, other: "Examples") -> sparse.csr_matrix:
        if self.declares_words or other.declares_words:
            path, n_words = other.names[0].rpartition(":")[0], self.items.shape[1]
            check_vocabulary(path, other.items, other.declares_words, n_words, "the training corpus")
        width, both = max(self.items.shape[1], other.items.shape[1]), (self.items, other.items)
        parts = [sparse.csr_matrix((m.data, m.indices, m.indptr), (m.shape[0], width)) for m in both]
        return sparse.vstack(parts, format="csr")

    def digests(self) -> list[str]:
        """A hash of each example's contents, for any kind but a corpus."""
        if self.kind is Kind.FILES and isinstance(self.items[0], Path):
            return list(map_groups(_digests, self.items, "Reading the files", most=64))
        contents = (item.encode() if isinstance(item, str) else item.tobytes() for item in self.items)
        return [hashlib.sha256(each).hexdigest() for each in contents]


def _digests(files: Sequence[Path]) -> list[str]:
    return list(map(file_digest, files))


def check_vocabulary(path: Path | str, counts: sparse.csr_matrix, declared: bool, n_words: int, whose: str) -> None:
    remedy = "give the corpus's full list of words with --vocabulary when training"
    if declared and counts.shape[1] != n_words:
        cause = f"it declares {counts.shape[1]:,} words, but {whose} has {n_words:,}"
        raise UnreadableFile(path, f"{cause}; if they number their words alike, {remedy}")
    if counts.nnz and counts.indices[place := (counts.indices >= n_words).argmax()] >= n_words:
        document = np.searchsorted(counts.indptr, place, side="right")
        cause = f"document {document} has the word id {counts.indices[place]}, but {whose} has {n_words:,} words"
        raise UnreadableFile(path, f"{cause}, numbered from 0; {remedy}")
