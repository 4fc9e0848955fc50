"""Tiny networks with random weights, one for each way of laying out the output."""

import json
import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from PIL import Image
from sklearn.frozen import FrozenEstimator

import bagmix
from bagmix.cli import app
from bagmix.features.token_layout import measure_layout

PICTURE = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
PROBE = (np.moveaxis(PICTURE, 2, 0) / 255) ** 8
SMALL = {"hidden_size": 24, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32, "patch_size": 8}
VIT = {**SMALL, "image_size": 64}
SWIN = {"patch_size": 4, "embed_dim": 4, "depths": [2, 2], "num_heads": [1, 2], "window_size": 4}


@pytest.fixture(scope="module")
def transformers(skip_unless):
    skip_unless(find_spec("torch") and find_spec("transformers"), "the extra deep is not installed")
    import transformers

    return transformers


@pytest.fixture
def build(transformers, tmp_path):
    def build(kind, options, seed=0):
        transformers.set_seed(seed)
        model = transformers.AutoModel.from_config(transformers.AutoConfig.for_model(kind, **options)).eval()
        model.save_pretrained(tmp_path)
        (tmp_path / "preprocessor_config.json").write_text(
            '{"image_processor_type": "ViTImageProcessor", "size": {"height": 64, "width": 64}}'
        )
        return model

    return build


def output_of(model, picture=PICTURE):
    import torch

    pixels = torch.tensor(picture / 127.5 - 1).float().permute(2, 0, 1)[None]
    return model(pixel_values=pixels).last_hidden_state[0].detach().numpy()


def patches_of(folder, picture=PICTURE, **options):
    return bagmix.DeepPatches(folder, **options).transform([picture])[0].load()


@pytest.mark.parametrize(
    ("kind", "options", "patches"),
    [
        ("vit", VIT, lambda output: output[1:]),
        ("deit", VIT, lambda output: output[2:]),
        ("dinov2_with_registers", VIT, lambda output: output[5:]),
        ("siglip_vision_model", VIT, lambda output: output),
        ("yolos", {**SMALL, "image_size": [64, 64], "num_detection_tokens": 17}, lambda output: output[1:65]),
        ("swin", {**SWIN, "image_size": 64}, lambda output: output),
        (
            "convnext",
            {"num_stages": 2, "hidden_sizes": [4, 8], "depths": [1, 1]},
            lambda output: output.reshape(8, 64).T,
        ),
        (
            "resnet",
            {"embedding_size": 8, "hidden_sizes": [8, 16], "depths": [1, 1]},
            lambda output: output.reshape(16, 64).T,
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_patches_are_found(build, tmp_path, kind, options, patches):
    expected = patches(output_of(build(kind, options)))
    bag = patches_of(tmp_path)
    assert_allclose(bag.descriptors, expected, atol=1e-4)
    assert bag.xy[[0, 1, 8, 63]].tolist() == [[4, 4], [12, 4], [4, 12], [60, 60]]


@pytest.mark.parametrize(
    ("architecture", "patches"),
    [
        ("vit_tiny_patch16_224", lambda output: output[1:]),
        ("swin_tiny_patch4_window7_224", lambda output: output.reshape(49, 768)),
    ],
    ids=["vit", "swin"],
)
# timm is in no dependency group: it brings torchvision, whose usual build cannot be imported beside a CPU-only torch.
@pytest.mark.skipif(not find_spec("timm"), reason="timm is not installed")
def test_the_patches_of_timms_networks_are_found(transformers, tmp_path, architecture, patches):
    import timm
    import torch

    torch.manual_seed(0)
    model = timm.create_model(architecture).eval()
    timm.models.save_for_hf(model, tmp_path, safe_serialization=True)
    pixels = timm.data.create_transform(**timm.data.resolve_model_data_config(model))(Image.fromarray(PICTURE))
    expected = patches(model.forward_features(pixels[None])[0].detach().numpy())
    assert_allclose(patches_of(tmp_path).descriptors, expected, atol=1e-4)


def means_of_patches(pixels):
    return pixels.reshape(3, 8, 8, 8, 8).mean(axis=(2, 4)).transpose(1, 2, 0)


@pytest.mark.parametrize("axes", [(0, 1, 2), (2, 0, 1)], ids=["last, as in timm's Swin", "first"])
def test_channels_are_found_where_the_shape_cannot_tell(axes):
    def cube(pixels):
        return means_of_patches(pixels) @ np.arange(24).reshape(3, 8)

    layout = measure_layout(lambda pixels: cube(pixels).transpose(axes), PROBE)
    assert_allclose(layout.patches(cube(PROBE).transpose(axes), (64, 64)), cube(PROBE))


def test_a_layout_holds_for_pictures_of_other_shapes(build, tmp_path):
    model = build("yolos", {**SMALL, "image_size": [64, 64], "num_detection_tokens": 5})
    (tmp_path / "preprocessor_config.json").write_text('{"image_processor_type":"ViTImageProcessor","do_resize":false}')
    bag = patches_of(tmp_path, PICTURE[:35])
    assert_allclose(bag.descriptors, output_of(model, PICTURE[:35])[1:33], atol=1e-4)
    assert bag.xy[8, 0] == 4


@pytest.mark.parametrize("mask_ratio", [0.0, 0.75])
def test_shuffled_patches_are_refused(build, tmp_path, mask_ratio):
    build("vit_mae", {**VIT, "mask_ratio": mask_ratio})
    with pytest.raises(ValueError, match=f"{tmp_path.name}: it masks or shuffles"):
        patches_of(tmp_path)


@pytest.mark.parametrize(
    "order",
    [
        np.arange(64).reshape(8, 8).T,
        np.arange(64).reshape(2, 4, 2, 4).swapaxes(1, 2),
        np.arange(64).reshape(4, 2, 4, 2).swapaxes(1, 2),
        np.random.default_rng(0).permutation(64),
    ],
    ids=["columns", "windows", "small windows", "shuffled"],
)
def test_patches_in_another_order_are_refused(order):
    with pytest.raises(ValueError, match="row by row"):
        measure_layout(lambda pixels: means_of_patches(pixels).reshape(64, 3)[order.ravel()], PROBE)


def test_naflex_is_refused_in_one_line(build, tmp_path):
    build("siglip2_vision_model", SMALL)
    (tmp_path / "preprocessor_config.json").write_text('{"image_processor_type": "Siglip2ImageProcessor"}')
    with pytest.raises(ValueError, match=r"^cannot take patches .*cuts the picture up.*$"):
        patches_of(tmp_path)


def test_floats_to_255_are_the_same_picture(build, tmp_path):
    build("vit", VIT)
    assert_allclose(patches_of(tmp_path, PICTURE.astype(float)).descriptors, patches_of(tmp_path).descriptors)


@pytest.fixture
def on_the_hub(monkeypatch, tmp_path):
    """A name under which the hub gives the test's folder."""
    monkeypatch.setattr("huggingface_hub.snapshot_download", lambda *_, **__: str(tmp_path))
    return f"someone/{tmp_path.name}"


def test_the_cache_follows_the_weights(build, on_the_hub, tmp_path_factory):
    work = tmp_path_factory.mktemp("work")
    Image.fromarray(PICTURE).save(work / "a.png")
    for seed in (0, 1, 0):
        expected = output_of(build("vit", VIT, seed))[1:]
        assert_allclose(patches_of(on_the_hub, work / "a.png", cache=work).descriptors, expected, atol=1e-4)
    assert len(list(work.glob("*/*.bag"))) == 2


def test_without_safetensors_transformers_is_never_asked(build, transformers, on_the_hub, tmp_path, monkeypatch):
    build("vit", VIT)
    (tmp_path / "model.safetensors").rename(tmp_path / "pytorch_model.bin")
    asked = []
    monkeypatch.setattr(transformers.AutoModel, "from_pretrained", lambda name, **_: asked.append(name))
    with pytest.raises(OSError, match="no safetensors weights"):
        patches_of(on_the_hub)
    assert not asked


def rewrite_weights(folder, change):
    from safetensors.torch import load, save

    file = folder / "model.safetensors"
    file.write_bytes(save(change(load(file.read_bytes())), {"format": "pt"}))


RESNET = {"embedding_size": 8, "hidden_sizes": [8, 16], "depths": [1, 1]}


@pytest.mark.parametrize(("kind", "options"), [("vit", VIT), ("dinov2", VIT), ("resnet", RESNET)])
@pytest.mark.parametrize("prefix", ["module.", "_orig_mod."])
def test_weights_under_other_names_are_refused(build, tmp_path, kind, options, prefix):
    build(kind, options)
    rewrite_weights(tmp_path, lambda tensors: {prefix + name: tensor for name, tensor in tensors.items()})
    with pytest.raises(ValueError, match=f"{tmp_path.name}: its weights lack"):
        patches_of(tmp_path)


@pytest.mark.parametrize(
    ("kind", "options", "lost"),
    [
        ("vit", VIT, "cls_token"),
        ("vit", VIT, "layernorm.bias"),
        ("resnet", RESNET, "embedder.embedder.convolution.weight"),
        ("resnet", RESNET, "running_var"),
    ],
)
def test_a_missing_tensor_is_refused(build, tmp_path, kind, options, lost):
    build(kind, options)
    rewrite_weights(tmp_path, lambda tensors: {name: tensors[name] for name in tensors if not name.endswith(lost)})
    with pytest.raises(ValueError, match=f"its weights lack .*{lost}"):
        patches_of(tmp_path)


def test_a_classifier_with_a_head_and_no_pooler_gives_its_patches(build, transformers, tmp_path):
    classifier = transformers.ViTForImageClassification(build("vit", VIT).config).eval()
    classifier.save_pretrained(tmp_path)
    assert_allclose(patches_of(tmp_path).descriptors, output_of(classifier.vit)[1:], atol=1e-4)


@pytest.mark.parametrize("processor", ["DINOv3ViTImageProcessorFast", "DINOv3ViTImageProcessor"])
def test_dinov3_needs_no_torchvision(build, tmp_path, processor):
    import torch

    model = build("dinov3_vit", {**VIT, "num_register_tokens": 4})
    settings = {"image_processor_type": processor, "size": {"height": 32, "width": 32}, "do_center_crop": None}
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(settings))
    pixels = torch.tensor((PICTURE / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).permute(2, 0, 1)[None]
    pixels = torch.nn.functional.interpolate(pixels.float(), (32, 32), mode="bilinear", antialias=True)
    expected = model(pixel_values=pixels).last_hidden_state[0, 5:].detach().numpy()
    # Pillow rounds the resized picture to 8 bits.
    assert_allclose(patches_of(tmp_path).descriptors, expected, atol=0.1)


@pytest.mark.parametrize("cached", [False, True])
@pytest.mark.parametrize("changed", ["weights", "processor"])
def test_a_saved_model_refuses_another_network(build, tmp_path, cached, changed):
    build("vit", VIT)
    Image.fromarray(PICTURE).save(picture := tmp_path / "a.png")
    fitted = bagmix.recipe("vlad", features=tmp_path, components=2).fit([picture])
    bagmix.save(fitted, tmp_path / "saved")
    loaded = bagmix.load(tmp_path / "saved").set_params(features__cache=tmp_path / "cache" if cached else None)
    expected = loaded.transform([picture])

    if changed == "weights":
        before = (tmp_path / "model.safetensors").stat()
        rewrite_weights(tmp_path, lambda tensors: {name: -tensor for name, tensor in tensors.items()})
        os.utime(tmp_path / "model.safetensors", ns=(before.st_atime_ns, before.st_mtime_ns + (os.name == "nt") * 100))
    else:
        processor = tmp_path / "preprocessor_config.json"
        processor.write_text(json.dumps(json.loads(processor.read_text()) | {"do_normalize": False}))
    for model in (fitted, loaded):
        with pytest.raises(ValueError, match="not the one that this model was trained with"):
            model.transform([picture])
    assert fitted.fit_transform([picture]).shape == expected.shape

    build("vit", VIT)
    assert_allclose(loaded.transform([picture]), expected)


def test_a_saved_model_keeps_its_revision_when_the_hub_moves_on(build, tmp_path, tmp_path_factory, monkeypatch):
    hub, name = tmp_path_factory.mktemp("hub"), f"someone/{tmp_path.name}"
    monkeypatch.setattr("huggingface_hub.snapshot_download", lambda _, revision, **__: str(hub / (revision or latest)))
    expected = output_of(build("vit", VIT, seed=0))[1:]
    shutil.copytree(tmp_path, hub / (latest := "a" * 40))
    bagmix.save(bagmix.DeepPatches(name).fit(), hub / "saved")
    build("vit", VIT, seed=1)
    shutil.copytree(tmp_path, hub / (latest := "b" * 40))
    assert_allclose(bagmix.load(hub / "saved").transform([PICTURE])[0].descriptors, expected, atol=1e-4)


@pytest.fixture
def asked_of_the_hub(transformers, monkeypatch):
    names = []
    monkeypatch.setattr("huggingface_hub.snapshot_download", lambda name, **_: names.append(name))
    return names


def test_a_relative_folder_is_missed_elsewhere(build, tmp_path, asked_of_the_hub, monkeypatch):
    expected = output_of(build("vit", VIT))[1:]
    monkeypatch.chdir(tmp_path.parents[1])
    bagmix.save(bagmix.DeepPatches(f"{tmp_path.parent.name}/{tmp_path.name}").fit(), tmp_path / "saved")
    monkeypatch.chdir(tmp_path)
    loaded = bagmix.load("saved")
    with pytest.raises(FileNotFoundError, match=f"folder is missing.*{tmp_path.name}"):
        loaded.transform([PICTURE])[0].load()
    assert not asked_of_the_hub
    assert_allclose(loaded.set_params(model=".").transform([PICTURE])[0].descriptors, expected, atol=1e-4)


@pytest.mark.parametrize("folder", ["mine", "./mine", "../networks/mine", Path("networks/mine")])
def test_the_hub_is_not_asked_for_what_can_only_be_a_folder(folder, asked_of_the_hub):
    with pytest.raises(FileNotFoundError, match=r"folder is missing.*mine"):
        patches_of(folder)
    assert not asked_of_the_hub


@pytest.mark.parametrize(("threads", "n_pictures", "each"), [(1, 4, 1), (2, 1, 2), (2, 8, 1)])
def test_torch_keeps_to_the_threads_and_gets_its_setting_back(build, tmp_path, threads, n_pictures, each):
    build("vit", VIT)
    torch, seen = sys.modules["torch"], set()
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    hook = torch.nn.modules.module.register_module_forward_hook(lambda *_: seen.add(torch.get_num_threads()))
    codebook = bagmix.KMeans(2).fit(np.eye(24))
    try:
        with bagmix.config_context(threads=threads):
            bagmix.VLAD(FrozenEstimator(codebook)).transform(
                bagmix.DeepPatches(tmp_path).transform([PICTURE] * n_pictures)
            )
        with ThreadPoolExecutor(1) as new_thread:
            assert torch.get_num_threads() == new_thread.submit(torch.get_num_threads).result(timeout=180) == 3
    finally:
        hook.remove()
        torch.set_num_threads(before)
    assert seen == {each}


def test_a_series_of_pictures_keeps_its_index(build, tmp_path):
    build("vit", VIT)
    pipeline = bagmix.recipe("vlad", features=tmp_path, components=2).set_output(transform="pandas")
    assert pipeline.fit_transform(pd.Series([PICTURE, 255 - PICTURE], [7, 3])).index.tolist() == [7, 3]


def test_the_command_line_pins_the_network(build, tmp_path):
    build("vit", VIT)
    (pictures := tmp_path / "pictures").mkdir()
    Image.fromarray(PICTURE).save(pictures / "a.png")
    arguments = "train", pictures, "--features", tmp_path, "--method", "vlad", "-o", tmp_path / "saved"
    assert not app(list(map(str, arguments)), standalone_mode=False)
    build("vit", VIT, seed=1)
    with pytest.raises(ValueError, match="not the one that this model was trained with"):
        bagmix.load(tmp_path / "saved").transform([PICTURE])
