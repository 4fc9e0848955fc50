"""Reading each example's file once, before any long work: a bad one is an error, or else is left out."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from bagmix.data.schema import Content, with_schema
from bagmix.datasets.contents import FORMATTED_TEXTS, content_of
from bagmix.datasets.dataset import Dataset
from bagmix.datasets.digests import digest_of_file
from bagmix.datasets.reading import Reading
from bagmix.features.base import Features, seen_by_workers
from bagmix.io.text import read_text
from bagmix.runtime.parallel import map_groups
from bagmix.runtime.progress import progress
from bagmix.utils.errors import UnreadableFile, one_line

Result = TypeVar("Result")


def checked_files(files: Dataset, reader: Features, reading: Reading) -> Dataset:
    """Pictures and descriptor files stay on disk, and only their digests are kept."""
    files = replace(files, items=with_schema(list(map(seen_by_workers, files.items)), files.schema))
    results = map_groups(partial(_attempts, partial(digest_of_file, reader)), files.items, "Checking the files", 32)
    usable, digests = _without_faults(files, results, reading)
    return replace(usable, _digests=digests)


def texts_in_files(files: Dataset, reading: Reading) -> Dataset:
    results = []
    with progress("Reading the texts", len(files)) as advance:
        for path in files.items:
            results += _attempts(partial(_text, reading.encoding), [path])
            advance(1)
    usable, texts = _without_faults(files, results, reading)
    return replace(usable, items=with_schema(texts, files.schema))


def _text(encoding: str, path: Path) -> str:
    if path.suffix.lower() in FORMATTED_TEXTS:
        raise UnreadableFile(path, "this is not plain text; convert it to a .txt file")
    if path.suffix != ".txt" and content_of(path) in (Content.PICTURES, Content.DESCRIPTORS):
        raise UnreadableFile(path, "the examples are texts, and not pictures or arrays")
    return read_text(path, encoding)


def _attempts(read: Callable[[Path], Result], paths: Sequence[Path]) -> list[Result | UnreadableFile]:
    results: list[Result | UnreadableFile] = []
    for path in paths:
        try:
            results.append(read(path))
        except UnreadableFile as fault:
            results.append(fault)
        except OSError as fault:
            results.append(UnreadableFile(path, one_line(fault)))
    return results


def _without_faults(
    files: Dataset, results: Iterable[Result | UnreadableFile], reading: Reading
) -> tuple[Dataset, list[Result]]:
    kept: dict[int, Result] = {}
    faults = []
    for place, result in enumerate(results):
        if not isinstance(result, UnreadableFile):
            kept[place] = result
        elif reading.skip_unreadable:
            faults.append(result)
        else:
            raise result
    if not kept:
        raise ValueError(f"none of the files can be used. The first is {faults[0]}")
    return replace(files._subset(list(kept)), _skipped=files._skipped + faults), list(kept.values())
