"""The examples that a command is given, found and checked before any long work starts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bagmix._errors import UnreadableFile
from bagmix.bag_lists import map_groups
from bagmix.evaluation import take
from bagmix.features.base import DESCRIPTOR_SUFFIXES, Features
from bagmix.io.folders import find_files, labelled_files


@dataclass
class Examples:
    items: Any  # files or images
    names: list[str]
    labels: np.ndarray | None = None
    groups: list[str] | None = None

    def subset(self, numbers: Any) -> "Examples":
        labels = None if self.labels is None else self.labels[numbers]
        return Examples(
            take(self.items, numbers),
            take(self.names, numbers),
            labels,
            self.groups and take(self.groups, numbers),
        )

    def followed_by(self, other: "Examples") -> "Examples":
        assert self.labels is not None and other.labels is not None
        return Examples(self.items + other.items, self.names + other.names, np.concatenate([self.labels, other.labels]))


def unlabelled_examples(paths: Sequence[Path]) -> Examples:
    files = find_files(paths)
    return Examples(files, list(map(str, files)))


def labelled_examples(folder: Path) -> Examples:
    files, labels = labelled_files(folder)
    return Examples(files, list(map(str, files)), np.array(labels))


def features_for(examples: Examples, asked: str | None) -> str:
    """The kind of the files decides, unless the user has."""
    own = [Path(name).suffix.lower() in DESCRIPTOR_SUFFIXES for name in examples.names]
    if all(own) and asked not in (None, "descriptors"):
        raise ValueError(f"{examples.names[0]} holds descriptors already, so the features {asked} do not apply")
    if asked is None and any(own) and not all(own):
        raise ValueError(
            f"there are both pictures ({examples.names[own.index(False)]}) and descriptor files "
            f"({examples.names[own.index(True)]}); choose one kind with --features sift or --features descriptors"
        )
    return asked or ("descriptors" if all(own) else "sift")


def usable(
    examples: Examples, reader: Any, skipped: list[UnreadableFile] | None, named: Sequence[Path] = ()
) -> Examples:
    """Reads every file once. A bad one is an error, or else goes to `skipped`.

    Files of the other kind (pictures or descriptors) are passed over, unless they were `named` outright or are all.
    """
    if not isinstance(reader, Features):
        return examples
    asked_for = set(map(str, named))
    kept = [number for number, name in enumerate(examples.names) if name in asked_for or reader._reads(name)]
    examples = examples.subset(kept) if kept else examples
    faults = []
    for fault in map_groups(partial(_faults, reader), examples.items, "Checking the files", most=32):
        if fault is not None and skipped is None:
            raise fault
        faults.append(fault)
    if skipped is not None:
        skipped += [fault for fault in faults if fault is not None]
    if all(faults):
        raise ValueError("none of the files can be used")
    return examples.subset([number for number, fault in enumerate(faults) if fault is None])


def _faults(reader: Features, sources: Sequence[Any]) -> list[UnreadableFile | None]:
    faults: list[UnreadableFile | None] = []
    for source in sources:
        try:
            reader._check(source)
            faults.append(None)
        except UnreadableFile as fault:
            faults.append(fault)
    return faults
