"""What the transformers from images to bags share."""

import copy
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, ClassVar, Self, TypeVar, cast

import numpy as np
import PIL
from sklearn.base import BaseEstimator
from sklearn.utils import Tags

from bagmix.data.bags import Bag, LazyBag, name_of
from bagmix.data.inputs import as_pictures, rereadable
from bagmix.features.cache import cached_bag
from bagmix.features.images import deep_extent, may_be_deep, read_image
from bagmix.features.sample_range import Range, Scale, scale_holding
from bagmix.runtime.config import current_config
from bagmix.runtime.parallel import map_groups
from bagmix.utils import fields
from bagmix.utils.errors import UnreadableFile
from bagmix.utils.outputs import MakesBags
from bagmix.utils.typing import FilePath, PicturesLike
from bagmix.utils.validation import COUNT, NONE, Rule, check_parameters, whole_number

DESCRIPTOR_SUFFIXES = frozenset({".npy", ".npz", ".h5", ".hdf5"})
Picture = TypeVar("Picture")
_PROBED_HEADERS = 200
PATH = Rule("a path", lambda value: isinstance(value, str | os.PathLike))


class Features(MakesBags, BaseEstimator):
    """Turns each file or image into a lazy bag. All that it learns is the scale of 16-bit pictures."""

    cache: FilePath | None = None
    _scale: Scale | None = None
    _parameters: ClassVar = {"step": whole_number(1, 2**20), "max_side": COUNT | NONE, "cache": PATH | NONE}
    _fields: ClassVar = {"sample_range": fields.record(Scale).at("_scale").optional()}

    def fit(self, X: PicturesLike | None = None, y: object = None) -> Self:
        """Fix the scale of 16-bit pictures. `transform` also works without this, and then scales each by itself.

        Parameters
        ----------
        X : sequence of pictures, default=None
            The training pictures, as for `transform`. Of 8-bit files, only a few headers are read.
        y : object, default=None
            Ignored.

        Returns
        -------
        self
        """
        check_parameters(self)
        self.__dict__.pop("_scale", None)
        if X is not None and self._takes_pictures():
            self._scale = _measured_scale([seen_by_workers(source) for source in as_pictures(X)])
        return self

    def fit_transform(self, X: Any, y: object = None) -> list[Bag]:
        """`fit`, then `transform`.

        Parameters
        ----------
        X : sequence
            As for `transform`.
        y : object, default=None
            Ignored.

        Returns
        -------
        bags : list of Bag
        """
        if self._takes_pictures():
            X = as_pictures(X)  # an iterator or a stream can be read only once
        return self.fit(X := rereadable(X), y).transform(X)

    def transform(self, X: PicturesLike) -> list[Bag]:
        """Make a lazy bag for each picture: it is read and described whenever it is used, and not kept.

        Parameters
        ----------
        X : sequence of path-like, bytes, binary file, PIL.Image.Image or array-like
            An array has shape (height, width) or (height, width, 1, 3 or 4 channels).

        Returns
        -------
        bags : list of Bag
            Each has descriptors of shape (n_patches, n_features), and the patches' centres in pixels.
        """
        check_parameters(self)
        snapshot = copy.copy(self)  # later changes of the parameters must not reach these bags
        for name, value in vars(self).items():
            if isinstance(value, list | np.ndarray):
                setattr(snapshot, name, value.copy())
        return [LazyBag(name_of(source), snapshot._load, seen_by_workers(source)) for source in as_pictures(X)]

    def _load(self, source: object) -> Bag:
        if self.cache is None or name_of(source) is None:
            return self._describe(source)
        return cached_bag(Path(self.cache), self._cache_key(source), self._describe, source)

    def _cache_key(self, source: object) -> str:
        """All that the descriptors depend on, besides the file's contents. Models share the entries of 8-bit files."""
        options = {name: np.asarray(value).tolist() for name, value in self.get_params().items() if name != "cache"}
        scale = (self._scale,) if may_be_deep(source) else ()
        return repr((type(self).__name__, options, scale, _versions(), self._outside_state()))

    def _outside_state(self) -> object:
        """What the descriptors depend on that is not a parameter, such as a network's weights."""
        return None

    def _describe(self, source: object) -> Bag:
        raise NotImplementedError

    def _read(self, source: object, *, colour: bool | None, max_side: int | None) -> np.ndarray:
        """The picture on this model's scale. A strip is shrunk no further than leaves room for a patch."""
        return read_image(source, colour=colour, max_side=max_side, min_side=self._patch_side(), scale=self._scale)

    def _listed(self, X: Any) -> list[Any]:
        """The inputs, as a list that can be read again."""
        return as_pictures(X)

    def _takes_pictures(self) -> bool:
        return True

    def _checked_contents(self, source: FilePath) -> np.ndarray:
        """Raises UnreadableFile if the file would give an error or no descriptors, at less cost than describing it."""
        if Path(source).suffix.lower() in DESCRIPTOR_SUFFIXES:
            raise UnreadableFile(source, "this model takes pictures, and not descriptor files")
        pixels = self._read(source, colour=None, max_side=getattr(self, "max_side", 1024))
        height, width = pixels.shape[:2]
        if min(height, width) < self._patch_side():
            raise UnreadableFile(
                source,
                f"at {width} x {height} pixels it is smaller than one patch, of {self._patch_side()}; enlarge it",
            )
        return np.atleast_3d(pixels)  # so that a grey picture is not taken for a bag of rows

    def _patch_side(self) -> int:
        return 1

    def _patch_sides(self, bag: Bag) -> np.ndarray:
        """The side in pixels of each row's patch, for a bag that this transformer made."""
        return np.full(len(bag), self._patch_side())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags


@cache
def _versions() -> tuple[str, str]:
    return version("bagmix"), PIL.__version__


def _measured_scale(sources: list[object]) -> Scale:
    """If a sample has any deep picture then all are measured, since the few bright ones may be a class of their own."""
    places = np.random.default_rng(0).permutation(len(sources))[:_PROBED_HEADERS]
    if not any(_extents([sources[place]]) != [None] for place in places):
        return Scale()
    extents = map_groups(_extents, sources, "Measuring the pictures' range", most=32)
    return scale_holding([extent for extent in extents if extent is not None])


def _extents(sources: Sequence[object]) -> list[Range | None]:
    extents: list[Range | None] = [None] * len(sources)
    for number, source in enumerate(sources):
        with suppress(ValueError):  # a bad picture is reported when its bag is used
            extents[number] = deep_extent(source)
    return extents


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
