"""Find pictures, descriptor files and texts in folders as users keep them."""

import errno
import os
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from bagmix.features.base import DESCRIPTOR_SUFFIXES
from bagmix.features.images import RAW_SUFFIXES
from bagmix.io.texts import is_text_file
from bagmix.utils.errors import shell_word
from bagmix.utils.typing import FilePath

# Formats that cannot be decoded are here too, so that reading names them and none is silently left out.
IMAGE_SUFFIXES = RAW_SUFFIXES.union(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".apng", ".tif", ".tiff", ".webp", ".bmp", ".dib"},
    {".gif", ".pbm", ".pgm", ".ppm", ".pnm", ".pfm", ".jp2", ".j2k", ".jpx", ".tga", ".pcx", ".psd", ".qoi"},
    {".avif", ".heic", ".heif", ".hif", ".jxl", ".jxr", ".exr", ".dcm", ".svg"},
)
_IMAGE_SIGNATURE = re.compile(
    rb"\xff\xd8\xff|\x89PNG|GIF8[79]a|II[*+]\0|MM\0[*+]|RIFF....WEBP|BM....\0\0\0\0|P[1-6]\s+[#\d]"
    rb"|....ftyp(hei|hev|mif1|msf1|avi[fs])|\0\0\0\x0c(jP  |JXL )|\xff\x4f\xff\x51|8BPS|qoif",
    re.DOTALL,
)
_JUNK = frozenset({"__macosx", "__pycache__", "@eadir", "$recycle.bin", "system volume information"})
_SPLIT = re.compile(
    r"(.*[\W_])?(train(ing)?|test(ing)?|val(id(ation)?)?|dev|eval(uation)?|hold.?out|(fold|split)(?=.?\d))"
    r"[\W_]?(set|data|images|\d*)",
    re.IGNORECASE,
)


def is_usable(path: Path) -> bool:
    suffix = path.suffix.lower()
    if suffix in IMAGE_SUFFIXES or suffix in DESCRIPTOR_SUFFIXES:
        return path.is_file() or not path.exists()  # a broken link is kept, so that an error names it
    try:
        if path.stat().st_size == 0 or not path.is_file():
            return False
        with path.open("rb") as file:
            return _IMAGE_SIGNATURE.match(file.read(16)) is not None
    except OSError as error:
        # An unreadable entry with no suffix may be a picture or a class folder, so it is kept for an error to name.
        return not suffix and error.errno != errno.ELOOP


@dataclass(frozen=True)
class Wanted:
    accepts: Callable[[Path], bool]
    name: str


PICTURES = Wanted(is_usable, "pictures and descriptor files")
TEXTS = Wanted(lambda path: path.suffix.lower() == ".txt" or (not is_usable(path) and is_text_file(path)), "text files")


def holds_texts(folder: Path) -> bool:
    """Pictures often have a caption or two each, so texts must far outnumber them."""
    n_pictures, n_texts = (sum(len(files) for _, _, files in _walk(folder, folder, kind)) for kind in (PICTURES, TEXTS))
    return n_texts > 10 * n_pictures


def has_subfolders(folder: Path) -> bool:
    return folder.is_dir() and bool(_contents(folder, TEXTS)[0])


def find_files(paths: Iterable[FilePath], wanted: Wanted = PICTURES) -> list[Path]:
    """Files named outright, in the order given, with each folder replaced by the usable files below it."""
    found: list[Path] = []
    walked: set[Path] = set()
    for path in map(_existing, paths):
        if not path.is_dir():
            found.append(path)
            continue
        for real, _, files in _filled_folders(path, path, wanted):
            if real not in walked:
                walked.add(real)
                found += files
    return found


def labelled_files(
    folder: FilePath, wanted: Wanted = PICTURES, *, one_will_do: bool = False
) -> tuple[list[Path], list[str]]:
    """The files below a folder that holds one folder a class, and the class of each."""
    root = _existing(folder)
    classes, loose = _contents(root, wanted)
    classes = [path for path in classes if not root.resolve().is_relative_to(path.resolve())]
    _check_not_splits(root, classes)
    if wanted is TEXTS and classes:  # collections come with a README and a licence
        loose = [path for path in loose if not path.name.lower().startswith(("readme", "licen", "copying", "citation"))]
    if loose:
        raise ValueError(
            f"{_existing(loose[0])}: lies in no class folder; {root} must hold one folder a class, unless the method "
            f"needs no labels, as with --method {'lda' if wanted is TEXTS else 'fisher'}"
        )
    if len(classes) < 2 - one_will_do:
        raise ValueError(f"{root}: needs at least two class folders, and has {len(classes)}")

    paths: list[Path] = []
    labels: list[str] = []
    first_seen: dict[Path, Path] = {}
    for class_folder in classes:
        for real, path, files in _filled_folders(class_folder, root, wanted):
            if first_seen.setdefault(real, path) != path:
                raise ValueError(f"{first_seen[real]} and {path} are the same folder, under two classes")
            paths += files
            labels += [class_folder.name] * len(files)
    return paths, labels


def _check_not_splits(root: Path, folders: list[Path]) -> None:
    """Refuses a data set's training and test folders as classes. Names alone get a warning: a train can be a class."""
    splits = [path for path in folders if _SPLIT.fullmatch(path.name)]
    if len(splits) < 2:
        return
    splits.sort(key=lambda path: ("train" not in path.name.lower(), "test" not in path.name.lower()))
    train, test = map(shell_word, splits[:2])
    doubt = (
        f"{root}: {splits[0].name} and {splits[1].name} look like the parts of a split, and not classes; "
        f"use bagmix train {train} -o MODEL, or bagmix evaluate {train} --test {test}"
    )
    inner = [{path.name for path in _contents(split, PICTURES)[0]} for split in splits]
    if any(len(inner[0] & other) > 1 for other in inner[1:]):
        raise ValueError(doubt)
    warnings.warn(doubt, stacklevel=1)


def _existing(path: FilePath) -> Path:
    if not os.path.exists(path):
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), os.fspath(path))
    return Path(path)


def _filled_folders(top: Path, root: Path, wanted: Wanted) -> list[tuple[Path, Path, list[Path]]]:
    filled = [(real, path, files) for real, path, files in _walk(top, root, wanted) if files]
    if not filled:
        raise ValueError(f"{top}: the folder is empty of {wanted.name}")
    return filled


def _walk(top: Path, root: Path, wanted: Wanted) -> Iterator[tuple[Path, Path, list[Path]]]:
    """The real path, the path as reached and the usable files of each folder from `top` down, once."""
    # Links to `root` and its parents are not followed: they would bring in other classes' files, or unrelated ones.
    seen = {root.resolve(), *root.resolve().parents} - {top.resolve()}
    pending = [top]
    while pending:
        folder = pending.pop()
        real = folder.resolve()
        if real not in seen:
            seen.add(real)
            folders, files = _contents(folder, wanted)
            yield real, folder, files
            pending += [path for path in reversed(folders) if path.resolve() not in real.parents]


def _contents(folder: Path, wanted: Wanted) -> tuple[list[Path], list[Path]]:
    """A folder's own subfolders and usable files, sorted by name, without junk."""
    folders, files = [], []
    for name in sorted(os.listdir(folder)):
        if name.startswith(".") or name.endswith(".checkpoint") or name.lower() in _JUNK:
            continue
        path = folder / name
        if path.is_dir():
            folders.append(path)
        elif wanted.accepts(path):
            files.append(path)
    return folders, files
