"""Patch tokens of a pretrained vision network. Only this module imports torch."""

import os
import sys
import threading
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from bagmix.data.bags import Bag, LazyBag, name_of
from bagmix.data.inputs import as_pictures
from bagmix.features.base import Features, grid_positions
from bagmix.features.cache import file_digest
from bagmix.features.images import read_image
from bagmix.features.spill import Spill
from bagmix.utils.errors import import_extra, one_line
from bagmix.utils.typing import PicturesLike

_LARGEST_SIDE = 2048  # well above what the networks take, so that a huge photograph is never held as floats
_network_lock = threading.Lock()  # torch has threads of its own, so images go through one at a time


class DeepPatches(Features):
    """The last layer's patch tokens of a Hugging Face vision model, as bags with positions. It needs the extra `deep`.

    The model's own processor resizes and crops each image, and positions refer to its output. A bag's tokens are
    computed on first use, and then wait in a temporary file for as long as the bags of that `transform` live.

    Parameters
    ----------
    model : str or path-like, default="facebook/dinov2-small"
        A name on the hub, or a local folder. It must have safetensors weights; its own code is never run.
    cache : path-like, default=None
        A folder in which to keep each file's descriptors for later runs. It is not saved with the model.

    Examples
    --------
    The network is loaded when a bag is first used. This one then gives 256 descriptors of 384 columns.

    >>> bagmix.DeepPatches("facebook/dinov2-small").transform(["coast.jpg"])
    [<lazy Bag of coast.jpg>]
    """

    def __init__(
        self, model: str | os.PathLike[str] = "facebook/dinov2-small", *, cache: str | os.PathLike[str] | None = None
    ) -> None:
        self.model = model
        self.cache = cache

    def transform(self, X: PicturesLike) -> list[Bag]:
        """Make a lazy bag for each picture. The network runs on it once, when the bag is first used.

        Parameters
        ----------
        X : sequence of path-like, PIL.Image.Image or array-like
            An array has shape (height, width) or (height, width, 1, 3 or 4 channels).

        Returns
        -------
        bags : list of Bag
            Each has tokens of shape (n_patches, n_features), and the patches' centres in the processor's output.
        """
        if self.cache is not None:
            sources = as_pictures(X)
            if all(map(name_of, sources)):
                return super().transform(sources)
            X = sources
        spill = Spill()
        return [LazyBag(bag.name, spill.load, number, bag) for number, bag in enumerate(super().transform(X))]

    def _outside_state(self) -> object:
        """The weights may change under the same name."""
        if os.path.isdir(self.model):
            return sorted((file.name, file_digest(file)) for file in Path(self.model).iterdir() if file.is_file())
        with _network_lock:
            return _load(os.fspath(self.model))[1].config._commit_hash

    def _describe(self, source: object) -> Bag:
        return run_network(os.fspath(self.model), source)[1]


def run_network(name: str, source: object) -> tuple[np.ndarray, Bag]:
    """The tokens that precede the patches, such as the class token, and the patches."""
    image = read_image(source, colour=True, max_side=_LARGEST_SIDE)
    picture = Image.fromarray(np.rint(np.clip(image, 0, 1) * 255).astype(np.uint8))
    with _network_lock, import_extra("torch", "deep").inference_mode():
        processor, network = _load(name)
        pixels = processor(images=picture, return_tensors="pt")["pixel_values"]
        tokens = network(pixel_values=pixels).last_hidden_state[0].float().numpy()
    height, width = pixels.shape[2:]
    if tokens.ndim == 3:  # a convolutional network's [channels, rows, columns]
        rows, columns = tokens.shape[1:]
        tokens = tokens.reshape(len(tokens), -1).T
    else:
        rows, columns = np.floor_divide((height, width), network.config.patch_size)
    if len(tokens) < rows * columns:
        raise ValueError(f"the model {name} does not give one token for each patch")
    xy = (grid_positions(columns, rows, 1, 0) + 0.5) * np.array([width / columns, height / rows], np.float32)
    return tokens[: -len(xy)], Bag(np.ascontiguousarray(tokens[-len(xy) :]), xy, (width, height))


@lru_cache(maxsize=1)
def _load(name: str) -> tuple[Any, Any]:
    transformers = import_extra("transformers", "deep")
    if not sys.stderr.isatty():
        transformers.utils.logging.disable_progress_bar()
    try:
        # Pillow's resizing, under its old and new names, so that tokens do not depend on whether torchvision is there.
        pillow = {"backend": "pil"} if hasattr(transformers, "PilBackend") else {"use_fast": False}
        processor = transformers.AutoImageProcessor.from_pretrained(name, trust_remote_code=False, **pillow)
        network = transformers.AutoModel.from_pretrained(name, trust_remote_code=False, use_safetensors=True)
    except (OSError, ValueError) as fault:
        raise OSError(f"cannot load the vision model {name}: {one_line(fault)}") from None
    return processor, getattr(network, "vision_model", network).float().eval()
