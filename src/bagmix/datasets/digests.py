"""A digest for each example, which two examples share if a model cannot tell them apart, however they are stored."""

import hashlib
import os
import unicodedata
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from scipy import sparse

from bagmix.data.bags import Bag
from bagmix.data.schema import Content
from bagmix.datasets.contents import content_of
from bagmix.datasets.dataset import Dataset
from bagmix.features.base import Features
from bagmix.features.images import read_image
from bagmix.features.named import named_features
from bagmix.runtime.parallel import map_groups

_ROWS_TOGETHER = 4096


def digests_of(dataset: Dataset) -> list[bytes]:
    if dataset._digests is not None:
        return dataset._digests
    if sparse.issparse(dataset.items):
        counts = sparse.csr_array(dataset.items, dtype=np.float64, copy=True)
        counts.sum_duplicates()
        counts.eliminate_zeros()
        words = counts.indices.astype(np.int64)
        return [_digest(words[start:end], counts.data[start:end]) for start, end in pairwise(counts.indptr)]
    if dataset.schema.content is Content.TEXTS:
        return list(map(_digest_of_text, dataset.items))
    return list(map_groups(_digests_of_items, dataset.items, "Comparing the examples", 32))


def digest_of_file(reader: Features, path: Path) -> bytes:
    """Raises UnreadableFile if the reader could not use the file."""
    return _digest_of_array(reader._checked_contents(path))


def _digests_of_items(items: Any) -> list[bytes]:
    return list(map(_digest_of_item, items))


def _digest_of_item(item: Any) -> bytes:
    """For a data set that was made in Python, whose items may be of any kind."""
    if isinstance(item, str) and not os.path.isfile(item):
        return _digest_of_text(item)
    if isinstance(item, str | os.PathLike):
        is_picture = content_of(Path(item)) is not Content.DESCRIPTORS
        return digest_of_file(named_features("sift" if is_picture else "descriptors"), Path(item))
    if isinstance(item, bytes | Image.Image):
        return _digest_of_array(np.atleast_3d(read_image(item, colour=None, max_side=None)))
    return _digest_of_array(item.descriptors if isinstance(item, Bag) else np.asarray(() if item is None else item))


def _digest_of_text(text: str) -> bytes:
    words = unicodedata.normalize("NFC", text).casefold().split()
    return _digest(" ".join(words).encode(errors="replace"))


def _digest_of_array(array: np.ndarray) -> bytes:
    """The order of a bag's rows means nothing. Each row is hashed in integers, which no rounding can disturb."""
    if array.ndim != 2:
        return _digest(np.array(array.shape), np.ascontiguousarray(array, np.float32))
    multipliers = np.random.default_rng(0).integers(2**63, size=array.shape[1], dtype=np.uint64)
    of_rows = np.empty(len(array), np.uint64)
    for first in range(0, len(array), _ROWS_TOGETHER):
        rows = np.ascontiguousarray(array[first : first + _ROWS_TOGETHER], np.float32)
        of_rows[first : first + _ROWS_TOGETHER] = rows.view(np.uint32) @ multipliers
    return _digest(np.sort(of_rows))


def _digest(*parts: Any) -> bytes:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return digest.digest()
