"""The patches of pictures that visual words stand for."""

from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np
from PIL import Image
from sklearn.pipeline import Pipeline

from bagmix.data.blocks import Block
from bagmix.data.inputs import as_pictures
from bagmix.encoding.bag_of_words import BagOfWords
from bagmix.features.dct import ColorDCT
from bagmix.features.images import read_image
from bagmix.features.keypoints import KeypointFeatures
from bagmix.features.profiles import to_8_bits
from bagmix.features.sift import DenseSIFT
from bagmix.runtime.progress import progress

_SEARCHED_PICTURES = 200
_ACROSS = 2  # a word is shown as this many patches each way
_SIDE = 24


def word_mosaics(to_words: Pipeline, pictures: Sequence[object], words: Collection[int]) -> dict[int, Image.Image]:
    """For each word that the pictures have, the patches that score best under it, each from another picture."""
    features, encoder = to_words[0], to_words[-1]
    if not (isinstance(features, DenseSIFT | ColorDCT | KeypointFeatures) and isinstance(encoder, BagOfWords)):
        return {}
    scorer = encoder._model()._scorer()
    found: dict[int, list[tuple[float, Image.Image]]] = defaultdict(list)
    searched = [pictures[place] for place in np.random.default_rng(0).permutation(len(pictures))[:_SEARCHED_PICTURES]]
    with progress("Finding the words' patches", len(searched)) as advance:
        for picture in as_pictures(searched):
            bag = to_words[:-1].transform([picture])[0].load()
            n_rows = len(bag) // (1 + getattr(features, "mirror", False))
            if n_rows:
                pixels = Image.fromarray(to_8_bits(features._read(picture, colour=True, max_side=features.max_side)))
                sides = features._patch_sides(bag)
                best, scores = scorer.best_and_scores(Block(bag.descriptors[:n_rows]))
                order = np.argsort(-scores, kind="stable")
                for row in order[np.unique(best[order], return_index=True)[1]]:
                    kept = found[int(best[row])]
                    if len(kept) < _ACROSS**2 or scores[row] > kept[-1][0]:
                        kept.append((scores[row], _patch(pixels, bag.xy[row], sides[row])))
                        kept[:] = sorted(kept, key=lambda each: -each[0])[: _ACROSS**2]
            advance(1)
    # In a pyramid, each cell has a column for each word.
    shown = {word: found[word % scorer.n_components] for word in words}
    return {word: _mosaic([patch for _, patch in kept]) for word, kept in shown.items() if kept}


def picture_of(source: object, max_side: int | None) -> Image.Image:
    pixels = read_image(source, colour=True, max_side=max_side)
    return Image.fromarray(to_8_bits(pixels))


def _patch(picture: Image.Image, centre: np.ndarray, side: int) -> Image.Image:
    side = min(side, *picture.size)
    left, top = np.clip(np.rint(centre + 0.5 - side / 2), 0, np.subtract(picture.size, side)).astype(int).tolist()
    return picture.crop((left, top, left + side, top + side)).resize((_SIDE, _SIDE))


def _mosaic(patches: list[Image.Image]) -> Image.Image:
    mosaic = Image.new("RGB", (_ACROSS * (_SIDE + 1) - 1,) * 2, "white")
    for number, patch in enumerate(patches):
        mosaic.paste(patch, (number % _ACROSS * (_SIDE + 1), number // _ACROSS * (_SIDE + 1)))
    return mosaic
