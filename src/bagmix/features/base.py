"""What the transformers from images to bags share."""

import copy
from collections.abc import Callable
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Self, TypeVar, cast

import numpy as np
import PIL
from sklearn.base import BaseEstimator
from sklearn.utils import Tags

from bagmix.data.bags import Bag, LazyBag, name_of
from bagmix.data.inputs import as_pictures
from bagmix.features.cache import cached_bag
from bagmix.features.images import read_image
from bagmix.runtime.config import current_config
from bagmix.utils.errors import UnreadableFile
from bagmix.utils.outputs import MakesBags
from bagmix.utils.typing import FilePath, PicturesLike
from bagmix.utils.validation import check_count

DESCRIPTOR_SUFFIXES = frozenset({".npy", ".npz", ".h5", ".hdf5"})
Picture = TypeVar("Picture")


class Features(MakesBags, BaseEstimator):
    """Turns each file or image into a lazy bag. There is nothing to fit."""

    cache: FilePath | None = None

    def fit(self, X: PicturesLike | None = None, y: object = None) -> Self:
        """Check the parameters. Nothing is learnt, so `transform` also works without this.

        Parameters
        ----------
        X, y : object, default=None
            Ignored.

        Returns
        -------
        self
        """
        self._check_parameters()
        return self

    def transform(self, X: PicturesLike) -> list[Bag]:
        """Make a lazy bag for each picture: it is read and described whenever it is used, and not kept.

        Parameters
        ----------
        X : sequence of path-like, PIL.Image.Image or array-like
            An array has shape (height, width) or (height, width, 1, 3 or 4 channels).

        Returns
        -------
        bags : list of Bag
            Each has descriptors of shape (n_patches, n_features), and the patches' centres in pixels.
        """
        self._check_parameters()
        snapshot = copy.copy(self)  # later changes of the parameters must not reach these bags
        snapshot.__dict__.update({name: value.copy() for name, value in vars(self).items() if isinstance(value, list)})
        return [LazyBag(name_of(source), snapshot._load, seen_by_workers(source)) for source in as_pictures(X)]

    def _load(self, source: object) -> Bag:
        if self.cache is None:
            return self._describe(source)
        return cached_bag(Path(self.cache), self._cache_key, self._describe, source)

    @cached_property
    def _cache_key(self) -> str:
        """All that the descriptors depend on, besides the file."""
        options = {name: np.asarray(value).tolist() for name, value in self.get_params().items() if name != "cache"}
        return repr((type(self).__name__, options, version("bagmix"), PIL.__version__, self._outside_state()))

    def _outside_state(self) -> object:
        """What the descriptors depend on that is not a parameter, such as a network's weights."""
        return None

    def _check_parameters(self) -> None:
        pass

    def _describe(self, source: object) -> Bag:
        raise NotImplementedError

    def _read(self, source: object, *, colour: bool, max_side: int | None) -> np.ndarray:
        """The picture on this model's scale, as `read_image` gives it."""
        return read_image(source, colour=colour, max_side=max_side)

    def _reads(self, name: str) -> bool:
        """Whether a file found in a folder is of this transformer's kind."""
        return Path(name).suffix.lower() not in DESCRIPTOR_SUFFIXES

    def _check(self, source: FilePath) -> None:
        """Raises UnreadableFile if the file would give an error or no descriptors, at less cost than describing it."""
        if not self._reads(str(source)):
            raise UnreadableFile(source, "this model takes pictures, and not descriptor files")
        height, width = self._read(source, colour=False, max_side=getattr(self, "max_side", 1024)).shape
        if min(height, width) < self._patch_side():
            raise UnreadableFile(
                source, f"at {width} x {height} pixels it is smaller than one patch, of {self._patch_side()}"
            )

    def _patch_side(self) -> int:
        return 1

    def _patch_sides(self, bag: Bag) -> np.ndarray:
        """The side in pixels of each row's patch, for a bag that this transformer made."""
        return np.full(len(bag), self._patch_side())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags


def check_max_side(max_side: object) -> None:
    if max_side is not None:
        check_count("max_side", max_side)


def with_mirror_image(describe: Callable[[np.ndarray], Bag], image: np.ndarray) -> Bag:
    """The picture's descriptors, then its mirror image's. The latter have their positions in the mirror image."""
    plain, mirrored = describe(image), describe(np.ascontiguousarray(image[:, ::-1]))
    assert plain.xy is not None and mirrored.xy is not None
    rows, xy = np.vstack([plain.descriptors, mirrored.descriptors]), np.vstack([plain.xy, mirrored.xy])
    return Bag(rows, xy, plain.image_size)


def grid_positions(width: int, height: int, step: int, span: int) -> np.ndarray:
    """The centres, row by row, of the patches that start every `step` pixels and end `span` pixels on."""
    xs, ys = np.arange(0, width - span, step), np.arange(0, height - span, step)
    xy = np.empty((len(ys), len(xs), 2), np.float32)
    xy[..., 0], xy[..., 1] = xs + span / 2, ys[:, None] + span / 2
    return xy.reshape(-1, 2)


def seen_by_workers(source: Picture) -> Picture:
    """A cluster's workers have a current folder of their own, so they need a path to be absolute."""
    name = name_of(source)
    return source if name is None or current_config().client is None else cast(Picture, Path(name).absolute())
