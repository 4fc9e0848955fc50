"""Checking that examples suit a method, before any long work starts."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from sklearn.base import BaseEstimator

from bagmix.cli.examples import Examples, Kind
from bagmix.encoding.views import file_readers
from bagmix.features.base import DESCRIPTOR_SUFFIXES, Features
from bagmix.runtime.parallel import map_groups
from bagmix.utils.errors import UnreadableFile

_FEATURES_OF = {Kind.COUNTS: "counts", Kind.TEXTS: "text", Kind.BAGS: "descriptors"}


def features_for(examples: Examples, asked: str | None) -> str:
    """The features that the user asked for, if they suit the files, or else the default for that kind of file."""
    only = _FEATURES_OF.get(examples.kind)
    if asked not in (None, only) and (only or asked in ("counts", "text")):
        raise ValueError(f"{examples.names[0]}: the features {asked} do not apply to {examples.kind.value}")
    if only:
        return only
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
    examples: Examples,
    first_step: BaseEstimator,
    skipped: list[UnreadableFile] | None,
    named: Sequence[Path | str] = (),
) -> Examples:
    """Reads every file once. A bad one is an error, or else goes to `skipped`.

    A model of pictures passes over descriptor files, and the reverse. Such files are errors instead if the user
    `named` them, or if there are no others.
    """
    if examples.kind is not Kind.FILES or not file_readers(first_step):
        return examples
    reader = file_readers(first_step)[0]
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


def _faults(reader: Features, sources: Sequence[Path]) -> list[UnreadableFile | None]:
    faults: list[UnreadableFile | None] = []
    for source in sources:
        try:
            reader._check(source)
            faults.append(None)
        except UnreadableFile as fault:
            faults.append(fault)
    return faults
