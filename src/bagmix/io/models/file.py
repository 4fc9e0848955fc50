"""Model files: one uncompressed zip of JSON and arrays, described in docs/model-format.md."""

import json
import math
import os
import zipfile
from importlib import import_module
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy

from bagmix.io.models.format_2 import with_notes_as_schema
from bagmix.io.models.tree import TOO_DEEP, Decoder, Encoder, plain_dtype
from bagmix.utils.atomic import atomic_write
from bagmix.utils.errors import UnreadableFile, one_line
from bagmix.utils.guard import Output
from bagmix.utils.typing import FilePath

FORMAT_NAME = "bagmix-model"
FORMAT_VERSION = 3
MAX_JSON_BYTES = 128 << 20
MAX_ARRAY_BYTES = 64 << 30
MAX_ARRAYS = 100_000

MANIFEST = "model.json"
_NOT_A_MODEL = "not a bagmix model file"


def save(model: object, path: FilePath) -> None:
    """Write a model or a whole pipeline to one file. If that fails, an older file at `path` stays whole.

    Parameters
    ----------
    model : estimator, Pipeline, Bag or MixtureStatistics
        What to save. docs/model-format.md lists the steps of scikit-learn's that a pipeline may have.
    path : str or path-like
        The file to write.

    Examples
    --------
    >>> bagmix.save(bagmix.KMeans(8), "unfitted.bagmix")
    >>> bagmix.load("unfitted.bagmix").n_clusters
    8
    """
    write_model(model, path)


def load(path: FilePath) -> Any:
    """Read what `save` wrote, without running code from the file. A bad file is a `ValueError`.

    Parameters
    ----------
    path : str or path-like
        The file to read.

    Returns
    -------
    object
        The model, as it was saved.

    Raises
    ------
    ValueError
        If the file is damaged, is not a model, or is of a newer format.

    Examples
    --------
    >>> bagmix.save(bagmix.KMeans.from_parameters([[0], [10]]), "codebook.bagmix")
    >>> bagmix.load("codebook.bagmix").predict([[9]]).tolist()
    [1]
    """
    with open(path, "rb") as file:
        try:
            return _read(file)
        except RecursionError:
            raise UnreadableFile(path, TOO_DEEP) from None
        except MemoryError as error:
            raise UnreadableFile(path, "the model does not fit in memory") from error
        except _Refusal as error:
            raise UnreadableFile(path, one_line(error)) from error
        except Exception as error:  # zipfile, json, NumPy and SciPy each have their own kinds.
            raise UnreadableFile(path, f"cannot load the model: {one_line(error)}") from error


def model_output(path: Path) -> Output:
    return Output(path, "a bagmix model", is_model_file)


def is_model_file(path: FilePath) -> bool:
    """A model's first member is its manifest, whose name ends the zip's first header."""
    with open(path, "rb") as file:
        head = file.read(128)
    return head.startswith(b"PK") and MANIFEST.encode() in head and FORMAT_NAME.encode() in head


class _Refusal(ValueError):
    """A cause that needs no preamble."""


def write_model(value: object, path: FilePath, *, is_checkpoint: bool = False) -> None:
    """A checkpoint need not wait for the disk, and is private."""
    encoder = Encoder()
    try:
        manifest = {
            "format": FORMAT_NAME,
            "format_version": FORMAT_VERSION,
            "bagmix_version": import_module("bagmix").__version__,
            "model": encoder.encode(value),
        }
        text = json.dumps(manifest, separators=(",", ":"), allow_nan=False).encode()
        _check_limits(len(text), len(encoder.arrays), sum(array.nbytes for array in encoder.arrays))
    except ValueError as error:
        raise ValueError(f"{os.fspath(path)}: {error}") from None
    # A bare ZipInfo has a fixed date, so the same model gives the same bytes.
    with (
        atomic_write(path, sync=not is_checkpoint, private=is_checkpoint) as file,
        zipfile.ZipFile(file, "w") as archive,
    ):
        archive.writestr(zipfile.ZipInfo(MANIFEST), text)
        for number, array in enumerate(encoder.arrays):
            with archive.open(zipfile.ZipInfo(f"{number}.npy"), "w", force_zip64=True) as member:
                npy.write_array(member, array, version=(1, 0), allow_pickle=False)


def _read(file: BinaryIO) -> object:
    try:
        archive = zipfile.ZipFile(file)
    except zipfile.BadZipFile:
        file.seek(0)
        began_as_model = MANIFEST.encode() in file.read(64)
        raise _Refusal("the model file is truncated or damaged" if began_as_model else _NOT_A_MODEL) from None
    with archive:
        unread = {member.filename: member for member in archive.infolist()}
        if MANIFEST not in unread:
            raise _Refusal(_NOT_A_MODEL)
        json_bytes = unread.pop(MANIFEST).file_size
        array_bytes = sum(member.file_size for member in unread.values())
        _check_limits(json_bytes, len(unread), array_bytes)
        if any(member.compress_type != zipfile.ZIP_STORED for member in archive.infolist()):
            raise _Refusal("has compressed members, which a model file never has")
        if json_bytes + array_bytes > file.seek(0, os.SEEK_END):
            raise _Refusal(f"claims {json_bytes + array_bytes:,} bytes, more than the file holds")
        with archive.open(MANIFEST) as member:
            manifest = json.loads(member.read(json_bytes))
        version, tree = _contents(manifest)

        def read_array(number: int) -> np.ndarray:
            # Each is read once at most, so the arrays take no more memory than the file's size.
            if f"{number}.npy" not in unread:
                raise ValueError(f"array {number} is missing or used twice")
            return _read_array(archive, unread.pop(f"{number}.npy"))

        model = Decoder(read_array, version).decode(tree)
        return model if version == FORMAT_VERSION else with_notes_as_schema(model, manifest)


def _contents(manifest: object) -> tuple[int, object]:
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT_NAME:
        raise _Refusal(_NOT_A_MODEL)
    match manifest:
        case {"format_version": int(version)} if version > FORMAT_VERSION:
            raise _Refusal(f"has the newer format {version}, and this bagmix reads {FORMAT_VERSION}; upgrade it")
        case {"format_version": int(version), "model": tree} if version >= 1:
            return version, tree
    raise ValueError(f"{MANIFEST} lacks a format version or a model")


def _read_array(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> np.ndarray:
    with archive.open(info) as member:
        if npy.read_magic(member) != (1, 0):
            raise ValueError(f"{info.filename} is not in version 1.0 of NumPy's format")
        shape, _, dtype = npy.read_array_header_1_0(member)
        claimed, held = math.prod(shape) * plain_dtype(dtype.str).itemsize, info.file_size - member.tell()
        if claimed != held or not dtype.itemsize:
            raise ValueError(f"{info.filename} claims an array of {claimed:,} bytes, and holds {held:,}")
        member.seek(0)
        return npy.read_array(member, allow_pickle=False)


def _check_limits(json_bytes: int, arrays: int, array_bytes: int) -> None:
    for amount, limit, what in (
        (json_bytes, MAX_JSON_BYTES, "bytes of JSON"),
        (arrays, MAX_ARRAYS, "arrays"),
        (array_bytes, MAX_ARRAY_BYTES, "bytes of arrays"),
    ):
        if amount > limit:
            raise _Refusal(f"the model has {amount:,} {what}, over the limit of {limit:,}")
