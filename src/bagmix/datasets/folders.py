"""One walk through folders as users keep them, and the classes that their layout gives."""

import errno
import os
import re
import unicodedata
from dataclasses import dataclass, field
from pathlib import Path

from bagmix.data.schema import Content
from bagmix.datasets.contents import content_of
from bagmix.utils.errors import UnreadableFile, one_line, shell_word
from bagmix.utils.guard import is_claimed

_JUNK = {"__macosx", "__pycache__", "@eadir", "$recycle.bin", "system volume information", "thumbs.db", "desktop.ini"}
_PAPERWORK = ("readme", "licen", "copying", "citation")
_SPLIT = re.compile(
    r"(.*[\W_])?(train(ing)?|test(ing)?|val(id(ation)?)?|dev|eval(uation)?|hold.?out|(fold|split)(?=.?\d))"
    r"[\W_]?(set|data|images|\d*)",
    re.IGNORECASE,
)


@dataclass
class Walk:
    """The files below some folders, sorted by name and without junk. No folder is listed twice, whatever the links."""

    files: dict[Path, Content | None] = field(default_factory=dict)
    faults: list[UnreadableFile] = field(default_factory=list)
    subfolders: dict[Path, list[Path]] = field(default_factory=dict)
    _first_seen: dict[Path, Path] = field(default_factory=dict)  # each real folder, and the path that reached it
    _seen_again: list[tuple[Path, Path]] = field(default_factory=list)

    def below(self, root: Path) -> list[Path]:
        """Walks one more folder, and returns the files that are new."""
        n_earlier = len(self.files)
        outside = {root.resolve(), *root.resolve().parents}  # links to these would bring in unrelated files
        pending = [root]
        while pending:
            folder = pending.pop()
            real = folder.resolve()
            if (first := self._first_seen.setdefault(real, folder)) is not folder:
                self._seen_again.append((first, folder))
                continue
            upward = outside.union(real.parents)
            self.subfolders[folder] = [inner for inner in self._list(folder) if inner.resolve() not in upward]
            pending += reversed(self.subfolders[folder])
        return list(self.files)[n_earlier:]

    def _list(self, folder: Path) -> list[Path]:
        """Notes the folder's files, and returns its folders."""
        folders = []
        for name in sorted(os.listdir(folder)):
            path = folder / name
            if name.startswith(".") or name.endswith(".checkpoint") or name.lower() in _JUNK or is_claimed(path):
                continue
            try:
                if path.is_file() or not path.exists():  # a broken link is kept, so that an error names it
                    self.files[path] = content_of(path)
                elif path.is_dir():
                    folders.append(path)
            except OSError as fault:
                if fault.errno != errno.ELOOP and not path.suffix:  # it may be an example, or a whole class
                    self.faults.append(UnreadableFile(path, one_line(fault)))
        return folders

    def classes(self, root: Path, examples: list[Path], content: Content) -> list[str]:
        """The folder just below `root` that holds each example. Raises ValueError if those are no classes."""
        depth = len(root.parts)
        if loose := [path for path in examples if len(path.parts) == depth + 1]:
            raise ValueError(f"{loose[0]}: lies in no class folder; {root} must hold one folder for each class")
        for first, again in self._seen_again:
            if first.parts[depth] != again.parts[depth]:
                raise ValueError(f"{first} and {again} are the same folder, under two classes")
        names = [path.parts[depth] for path in examples]
        if empty := set(self.subfolders[root]).difference(root / name for name in set(names)):
            raise ValueError(f"{min(empty)}: the folder is empty of {content}")
        if len(splits := self.splits(root)) > 1:
            inner = [{path.name for path in self.subfolders[split]} for split in splits]
            if any(len(inner[0] & other) > 1 for other in inner[1:]):
                raise ValueError(doubt_of_splits(root, splits))
        return [unicodedata.normalize("NFC", name) for name in names]

    def splits(self, root: Path) -> list[Path]:
        """The folders that are named like a training or a test set, in that order."""
        named = [path for path in self.subfolders[root] if _SPLIT.fullmatch(path.name)]
        return sorted(named, key=lambda path: ("train" not in path.name.lower(), "test" not in path.name.lower()))


def doubt_of_splits(root: Path, splits: list[Path]) -> str:
    train, test = map(shell_word, splits[:2])
    return (
        f"{root}: {splits[0].name} and {splits[1].name} look like the parts of a split, and not classes; "
        f"use bagmix train {train} -o MODEL, or bagmix evaluate {train} --test {test}"
    )


def is_paperwork(path: Path) -> bool:
    """Collections come with a README and a licence."""
    return path.name.lower().startswith(_PAPERWORK)
