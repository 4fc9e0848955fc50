"""Patch tokens of a pretrained vision network. Only this module imports torch."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from PIL import Image

from bagmix.data.bags import Bag, LazyBag, name_of
from bagmix.data.inputs import as_pictures
from bagmix.features.base import PATH, Features, grid_positions
from bagmix.features.network_files import NetworkFiles, find_network, quieten_unless_watched
from bagmix.features.spill import Spill
from bagmix.features.token_layout import measure_layout
from bagmix.runtime.machine import thread_count
from bagmix.utils import fields
from bagmix.utils.errors import import_extra, one_line
from bagmix.utils.typing import PicturesLike
from bagmix.utils.validation import check_parameters

_LARGEST_SIDE = 2048  # well above what the networks take, so that a huge photograph is never held as floats
_SAFELY = {"trust_remote_code": False, "local_files_only": True}
_DINOV3_PROCESSING = {
    "do_resize": True,
    "size": {"height": 224, "width": 224},
    "resample": Image.Resampling.BILINEAR,
    "do_rescale": True,
    "do_normalize": True,
    "image_mean": [0.485, 0.456, 0.406],
    "image_std": [0.229, 0.224, 0.225],
}
_TEXT = fields.satisfying(lambda value: isinstance(value, str) and value.isalnum(), "letters and digits")
_lock = threading.RLock()
_users_threads: list[int] = []  # torch's own setting, once for each picture that is going through a network


class DeepPatches(Features):
    """The last layer's patch tokens of a Hugging Face vision model, as bags with positions. It needs the extra `deep`.

    The model's own processor resizes and crops each image, and positions refer to its output. A bag's tokens are
    computed on first use, and then wait in a temporary file for as long as the bags of that `transform` live.
    Which token belongs to which patch is measured on a probe picture, and a network that fails the test is refused.
    `fit` pins the network: from then on, any other under the same name is refused.

    Parameters
    ----------
    model : str or path-like, default="facebook/dinov2-small"
        A name on the hub, or a local folder. It must have safetensors weights; its own code is never run.
    class_token : bool, default=False
        Begin each bag with the network's class token, at the picture's centre. For a network that has none, it is the
        mean of the patches.
    cache : path-like, default=None
        A folder in which to keep each file's descriptors for later runs. It is not saved with the model.

    Attributes
    ----------
    digest_ : str or None
        A SHA-256 digest of the network's weights and settings, as `fit` found them.
    revision_ : str or None
        The hub's commit, which is fetched even after the name has moved on. It is None for a folder.

    Examples
    --------
    The network is loaded when a bag is first used. This one then gives 256 descriptors of 384 columns.

    >>> bagmix.DeepPatches("facebook/dinov2-small").transform(["coast.jpg"])
    [<lazy Bag of coast.jpg>]
    """

    digest_: str | None = None
    revision_: str | None = None
    _parameters: ClassVar = {"model": PATH}
    _fields: ClassVar = {"digest": _TEXT.optional(), "revision": _TEXT.optional()}

    def __init__(
        self,
        model: str | os.PathLike[str] = "facebook/dinov2-small",
        *,
        class_token: bool = False,
        cache: str | os.PathLike[str] | None = None,
    ) -> None:
        self.model = model
        self.class_token = class_token
        self.cache = cache

    def fit(self, X: PicturesLike | None = None, y: object = None) -> Self:
        """Pin the network that `model` now names, and download it if need be. `transform` also works without this.

        Parameters
        ----------
        X : sequence of path-like, PIL.Image.Image or array-like, default=None
            The training pictures.
        y : None, default=None
            Ignored.

        Returns
        -------
        self
        """
        check_parameters(self)
        network = find_network(self.model)
        super().fit(X, y)
        self.digest_ = network.digest
        self.revision_ = network.revision
        return self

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
        return self._network().digest

    def _network(self) -> NetworkFiles:
        is_pinned = self.digest_ is not None
        network = find_network(self.model, self.revision_, is_folder=is_pinned and self.revision_ is None)
        if is_pinned and network.digest != self.digest_:
            raise ValueError(
                f"the network in {network.folder.absolute()} is not the one that this model was trained with: "
                "its weights or settings differ. Put the old files back, or train again"
            )
        return network

    def _describe(self, source: object) -> Bag:
        leading, patches = self._tokens(source)
        if not self.class_token:
            return patches
        token = leading[:1] if len(leading) else patches.descriptors.mean(axis=0, keepdims=True)
        centre = np.array([patches.image_size], np.float32) / 2
        return Bag(
            np.vstack([token, patches.descriptors]), np.vstack([centre, np.asarray(patches.xy)]), patches.image_size
        )

    def _tokens(self, source: object) -> tuple[np.ndarray, Bag]:
        """The tokens that precede the patches, such as the class token, and the patches."""
        image = self._read(source, colour=True, max_side=_LARGEST_SIDE)
        picture = Image.fromarray(np.rint(np.clip(image, 0, 1) * 255).astype(np.uint8))
        network = self._network()
        with _torch_threads():
            with _lock:
                describe = _load(network)
            with _naming(network.name):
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


def _load_processor(folder: Path) -> Any:
    """It resizes with Pillow, so that tokens do not depend on whether torchvision is there."""
    transformers = import_extra("transformers", "deep")
    settings, _ = transformers.PilBackend.get_image_processor_dict(folder, local_files_only=True)
    if settings.get("image_processor_type", "").startswith("DINOv3ViT"):
        # transformers has this one for torchvision alone, but its steps are the standard ones.
        return transformers.PilBackend.from_dict(_DINOV3_PROCESSING | settings)
    return transformers.AutoImageProcessor.from_pretrained(folder, backend="pil", **_SAFELY)


def _load_model(folder: Path) -> tuple[Any, list[str]]:
    """The model, and the names of the tensors that its files lack.

    Those are filled with NaN in place of random numbers, so the output shows whether it depends on them. Many good
    files lack a part that the patches never pass through, such as a pooler.
    """
    transformers = import_extra("transformers", "deep")
    config = transformers.AutoConfig.from_pretrained(folder, **_SAFELY)
    # timm saves the size of the head, and transformers fails on it, since it passes a size of its own.
    (getattr(config, "model_args", None) or {}).pop("num_classes", None)
    model, report = transformers.AutoModel.from_pretrained(
        folder, config=config, use_safetensors=True, output_loading_info=True, **_SAFELY
    )
    missing = []
    for name, tensor in model.state_dict().items():
        if name in report["missing_keys"] and tensor.is_floating_point():
            tensor.fill_(np.nan)
            missing.append(name)
    return model, missing


@lru_cache(maxsize=1)
def _load(files: NetworkFiles) -> Callable[[Image.Image], tuple[np.ndarray, Bag]]:
    torch = import_extra("torch", "deep")
    import_extra("transformers", "deep")
    quieten_unless_watched()
    try:
        processor = _load_processor(files.folder)
        model, missing = _load_model(files.folder)
    except Exception as fault:  # Damaged weights and missing packages have errors of their own.
        raise OSError(f"cannot load the vision model {files.name}: {one_line(fault)}") from None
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

    with _naming(files.name):
        # Dark noise with white lines: it spans the range, and its negative differs from it everywhere.
        probe = np.random.default_rng(0).integers(0, 96, (224, 224, 3), np.uint8)
        probe[::32] = 255
        probe_pixels = prepare(Image.fromarray(probe))
        if missing and np.isnan(run(probe_pixels)).any():
            raise ValueError(
                f"its weights lack {len(missing)} of the network's tensors, such as {missing[0]}. "
                "Save it with save_pretrained, and without a wrapper that adds a prefix such as 'module.'"
            )
        layout = measure_layout(run, probe_pixels)
    return describe
