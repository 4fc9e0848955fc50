"""A data set with one file for each example: which of a folder's files are the examples, and their labels."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from bagmix.data.schema import Content, Schema, with_schema
from bagmix.datasets.contents import FOREIGN_ARRAYS, content_of, holds_numbers
from bagmix.datasets.dataset import Dataset
from bagmix.datasets.folders import Walk, doubt_of_splits, is_paperwork
from bagmix.datasets.labels import listed_files
from bagmix.datasets.reading import Reading
from bagmix.utils.errors import UnreadableFile
from bagmix.utils.unpacking import unpacked_suffix

Contents = Mapping[Path, Content | None]

_COMPANIONS_AN_EXAMPLE = 10  # pictures often have a caption or two each, so texts must far outnumber them
_PROBED_TEXTS = 16
_STRAY_SHARE = 0.1  # so many files of another format, among files of bags, are bags too


def files_in(paths: Sequence[Path], accepted: Collection[Content], reading: Reading) -> Dataset:
    """Its items are paths, and no file has been read yet. A file that is named outright is never passed over."""
    walk = Walk()
    found = [each for path in paths for each in (walk.below(path) if path.is_dir() else [path])]
    if walk.faults and not reading.skip_unreadable:
        raise walk.faults[0]
    named = {path: content_of(path) for path in paths if not path.is_dir()}
    if reading.labels is not None:
        dataset = listed_files(paths[0], found, reading)
        contents: Contents = {path: walk.files.get(path) or content_of(path) for path in dataset.items}
        content = _main_content(paths[0], contents, accepted)
        reason = "that the labels do not list"
    else:
        contents = walk.files | named
        content = _main_content(paths[0], contents, accepted)
        examples = [path for path in found if path in named or _is_example(path, contents[path], content, paths)]
        if not reading.skip_unreadable:
            _refuse_strays(examples, walk.files, content)
        dataset = _in_classes(Dataset(examples, examples), paths, walk, content)
        reason = f"that are not {content}"
    if left_out := set(walk.files).difference(dataset.items, [reading.labels]):
        dataset._remarks.append(f"Left out files {reason}: {_by_suffix(left_out)}")
    dataset._skipped += walk.faults
    return replace(dataset, items=with_schema(dataset.items, Schema(content, reading.encoding)))


def _main_content(root: Path, contents: Contents, accepted: Collection[Content]) -> Content:
    """If nothing is of an accepted kind, the result is the kind that is there, which the caller refuses."""
    counts = Counter(contents.values())
    texts = [path for path, content in contents.items() if content is Content.TEXTS]
    probed = texts[:: len(texts) // _PROBED_TEXTS + 1]
    if Content.BAGS in accepted and 2 * sum(map(holds_numbers, probed)) > len(probed):
        counts[Content.BAGS] += counts.pop(Content.TEXTS)
    present = [content for content in Content if counts[content]]
    if not present or (present == [Content.TEXTS] and all(map(is_paperwork, texts))):
        _refuse_strays([], contents, Content.DESCRIPTORS)
        raise ValueError(f"{root}: the folder is empty of pictures, descriptor files, tables and texts")
    present = [content for content in present if content in accepted] or present
    if Content.PICTURES in present and Content.DESCRIPTORS in present:
        first = {content: path for path, content in reversed(list(contents.items()))}
        raise ValueError(
            f"there are both pictures ({first[Content.PICTURES]}) and descriptor files ({first[Content.DESCRIPTORS]}); "
            'choose one kind with `features="sift"` or `features="descriptors"`'
        )
    weights = {Content.PICTURES: _COMPANIONS_AN_EXAMPLE, Content.DESCRIPTORS: _COMPANIONS_AN_EXAMPLE}
    return max(present, key=lambda content: counts[content] * weights.get(content, 1))


def _is_example(path: Path, own: Content | None, content: Content, roots: Sequence[Path]) -> bool:
    if own is Content.TEXTS and is_paperwork(path) and path.parent in roots:
        return False
    return own is content or ((own, content) == (Content.TEXTS, Content.BAGS) and holds_numbers(path))


def _refuse_strays(examples: list[Path], files: Contents, content: Content) -> None:
    """Bags in a format that is not being read. A file that has an example's name only goes with that example."""
    if content not in (Content.DESCRIPTORS, Content.BAGS):
        return
    stems = {path.with_suffix("") for path in examples}
    strays: dict[str, list[Path]] = {}
    for path, own in files.items():
        if path.with_suffix("") not in stems and own not in (Content.PICTURES, Content.TEXTS):
            strays.setdefault(unpacked_suffix(path), []).append(path)
    folders = {path.parent for path in examples}
    for suffix, paths in strays.items():
        n_beside = sum(path.parent in folders for path in paths)
        if suffix in FOREIGN_ARRAYS or n_beside > max(1, _STRAY_SHARE * len(examples)):
            raise UnreadableFile(
                paths[0],
                f"{len(paths):,} of the files end in {suffix or 'no suffix'}, and would be left out. Save all the bags "
                "as .npy, .npz or .h5 files, or all as tables; or go on without these by `skip_unreadable=True`",
            )


def _in_classes(dataset: Dataset, paths: Sequence[Path], walk: Walk, content: Content) -> Dataset:
    root = paths[0]
    if len(paths) > 1 or not root.is_dir():
        reason = f"{root}: a single file has no class; give a folder that holds one folder for each class"
        return replace(dataset, _why_unlabelled=reason)
    try:
        labels = walk.classes(root, dataset.items, content)
    except ValueError as fault:
        return replace(dataset, _why_unlabelled=str(fault))
    if len(splits := walk.splits(root)) > 1:  # names alone are no proof, since a train can be a class
        dataset._remarks.append(doubt_of_splits(root, splits))
    return replace(dataset, labels=labels)


def _by_suffix(paths: Collection[Path]) -> str:
    counts = Counter(path.suffix.lower() or "with no suffix" for path in sorted(paths))
    listed = [f"{count:,} {suffix}" for suffix, count in counts.most_common(8)]
    return ", ".join(listed) + ", and others" * (len(counts) > len(listed))
