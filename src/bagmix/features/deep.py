"""Patch tokens of a pretrained vision network. Only this module imports torch."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
from PIL import Image

from bagmix.data.bags import Bag, LazyBag, name_of
from bagmix.data.inputs import as_pictures
from bagmix.features.base import Features, grid_positions
from bagmix.features.cache import file_digest
from bagmix.features.images import read_image
from bagmix.features.spill import Spill
from bagmix.features.token_layout import measure_layout
from bagmix.runtime.machine import thread_count
from bagmix.utils.errors import import_extra, one_line
from bagmix.utils.typing import PicturesLike

_LARGEST_SIDE = 2048  # well above what the networks take, so that a huge photograph is never held as floats
_lock = threading.RLock()
_users_threads: list[int] = []  # torch's own setting, once for each picture that is going through a network


class DeepPatches(Features):
    """The last layer's patch tokens of a Hugging Face vision model, as bags with positions. It needs the extra `deep`.

    The model's own processor resizes and crops each image, and positions refer to its output. A bag's tokens are
    computed on first use, and then wait in a temporary file for as long as the bags of that `transform` live.
    Which token belongs to which patch is measured on a probe picture, and a network that fails the test is refused.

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
        return [(file.name, file_digest(file)) for file in _files(os.fspath(self.model))]

    def _describe(self, source: object) -> Bag:
        return run_network(os.fspath(self.model), source)[1]


def run_network(name: str, source: object) -> tuple[np.ndarray, Bag]:
    """The tokens that precede the patches, such as the class token, and the patches."""
    image = read_image(source, colour=True, max_side=_LARGEST_SIDE)
    picture = Image.fromarray(np.rint(np.clip(image, 0, 1) * 255).astype(np.uint8))
    with _torch_threads():
        with _lock:  # A network is loaded again if its files have changed.
            describe = _load(name, tuple((file, file.stat().st_mtime_ns) for file in _files(name)))
        with _naming(name):
            return describe(picture)


@contextmanager
def _torch_threads() -> Iterator[None]:
    """Gives torch this thread's share of the cores. Its setting also reaches new threads, so it is read only once."""
    torch = import_extra("torch", "deep")
    with _lock:
        found = torch.get_num_threads()
        _users_threads.append(_users_threads[0] if _users_threads else found)
        torch.set_num_threads(thread_count())
    try:
        yield
    finally:
        with _lock:
            torch.set_num_threads(_users_threads.pop())


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as fault:  # A network that takes or gives something else raises errors of many kinds.
        raise ValueError(f"cannot take patches from the model {name}: {one_line(fault)}") from fault


def _files(name: str) -> list[Path]:
    return sorted(file for file in _folder(name).iterdir() if file.is_file())


def _folder(name: str) -> Path:
    return Path(name) if os.path.isdir(name) else _download(name)


@cache
def _download(name: str) -> Path:
    """transformers is only ever given a folder. Given a name, it may ask an online service to convert the weights."""
    hub = import_extra("huggingface_hub", "deep")
    _quieten_unless_watched()
    try:
        return Path(hub.snapshot_download(name, allow_patterns=["*.json", "model*.safetensors"], ignore_patterns="*/*"))
    except (OSError, ValueError) as fault:
        raise OSError(f"cannot load the vision model {name}: {one_line(fault)}") from None


def _quieten_unless_watched() -> None:
    if not sys.stderr.isatty():
        import_extra("transformers", "deep").utils.logging.disable_progress_bar()


@lru_cache(maxsize=1)
def _load(name: str, files: tuple[tuple[Path, int], ...]) -> Callable[[Image.Image], tuple[np.ndarray, Bag]]:
    torch, transformers = import_extra("torch", "deep"), import_extra("transformers", "deep")
    _quieten_unless_watched()
    try:
        if not any(file.suffix == ".safetensors" for file, _ in files):
            raise ValueError("it has no safetensors weights. Convert it, and give the folder")
        folder, safely = str(_folder(name)), {"trust_remote_code": False, "local_files_only": True}
        # Pillow's resizing, under its old and new names, so that tokens do not depend on whether torchvision is there.
        pillow = {"backend": "pil"} if hasattr(transformers, "PilBackend") else {"use_fast": False}
        processor = transformers.AutoImageProcessor.from_pretrained(folder, **safely, **pillow)
        config = transformers.AutoConfig.from_pretrained(folder, **safely)
        # timm saves the size of the head, and transformers fails on it, since it passes a size of its own.
        (getattr(config, "model_args", None) or {}).pop("num_classes", None)
        model = transformers.AutoModel.from_pretrained(folder, config=config, use_safetensors=True, **safely)
    except Exception as fault:  # Damaged weights and missing packages have errors of their own.
        raise OSError(f"cannot load the vision model {name}: {one_line(fault)}") from None
    network = getattr(model, "vision_model", model).float().eval()

    def prepare(picture: Image.Image) -> np.ndarray:
        pixels = processor(images=picture, return_tensors="pt")["pixel_values"]
        if pixels.ndim != 4:
            raise ValueError("its processor cuts the picture up, and only networks that take it whole can be used")
        return pixels[0].float().numpy()

    def run(pixels: np.ndarray) -> np.ndarray:
        with torch.inference_mode():
            return network(pixel_values=torch.from_numpy(pixels)[None]).last_hidden_state[0].numpy()

    def describe(picture: Image.Image) -> tuple[np.ndarray, Bag]:
        output = run(pixels := prepare(picture))
        height, width = pixels.shape[1:]
        patches = layout.patches(output, (height, width))
        rows, columns = patches.shape[:2]
        xy = (grid_positions(columns, rows, 1, 0) + 0.5) * np.array([width / columns, height / rows], np.float32)
        return output[: layout.leading], Bag(np.ascontiguousarray(patches.reshape(len(xy), -1)), xy, (width, height))

    with _naming(name):
        # Dark noise with white lines: it spans the range, and its negative differs from it everywhere.
        probe = np.random.default_rng(0).integers(0, 96, (224, 224, 3), np.uint8)
        probe[::32] = 255
        layout = measure_layout(run, prepare(Image.fromarray(probe)))
    return describe
