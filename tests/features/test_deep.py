import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

import numpy as np
import pytest
from PIL import Image

import bagmix

NAME = "facebook/dinov2-small"
IMAGES = [np.random.default_rng(0).integers(0, 256, shape, np.uint8) for shape in [(90, 120, 3), (70, 60)]]


@pytest.fixture(scope="module")
def folder(skip_unless):
    skip_unless(find_spec("torch") and find_spec("transformers"), "the extra deep is not installed")
    from huggingface_hub import snapshot_download

    try:
        return snapshot_download(NAME, allow_patterns=["*.json", "*.safetensors"])
    except OSError as fault:
        skip_unless(False, f"{NAME} cannot be fetched: {fault}")


@pytest.fixture(scope="module")
def bag(folder):
    return bagmix.DeepPatches(NAME).transform(IMAGES)[0].load()


def test_tokens_are_those_of_transformers(folder, bag):
    import transformers

    processor = transformers.AutoImageProcessor.from_pretrained(folder, backend="pil")
    inputs = processor(images=Image.fromarray(IMAGES[0]), return_tensors="pt")
    tokens = transformers.AutoModel.from_pretrained(folder)(**inputs).last_hidden_state[0].detach().numpy()
    np.testing.assert_allclose(bag.descriptors, tokens[1:], atol=1e-3)
    assert bag.image_size == (224, 224)
    assert bag.xy[[0, 1, 16, 255]].tolist() == [[7, 7], [21, 7], [7, 21], [217, 217]]


def test_best_has_the_class_token_and_runs_the_network_once_an_image(folder, bag, monkeypatch):
    leading, _ = bagmix.DeepPatches(NAME)._tokens(IMAGES[0])
    runs, describe = [], bagmix.DeepPatches._describe
    monkeypatch.setattr(bagmix.DeepPatches, "_describe", lambda *arguments: runs.append(1) or describe(*arguments))
    model = bagmix.recipe("best", features=NAME).fit(IMAGES, ["one", "other"])
    assert len(runs) == 2 and "class token" in model[0].shares_
    rows = model[0].views_[0][1][0].transform(IMAGES[:1])[0].descriptors
    np.testing.assert_array_equal(rows, np.vstack([leading, bag.descriptors]))


def test_the_network_runs_once_an_image(folder, monkeypatch, tmp_path):
    runs, describe = [], bagmix.DeepPatches._describe
    monkeypatch.setattr(bagmix.DeepPatches, "_describe", lambda *arguments: runs.append(1) or describe(*arguments))
    pipeline = bagmix.recipe("fisher", features=NAME, components=2)
    vectors = pipeline.fit_transform(IMAGES)
    assert len(runs) == 2

    (lazy,) = pipeline[0].transform(IMAGES[:1])
    with ThreadPoolExecutor(3) as pool:
        loaded = list(pool.map(lambda each: each.load(), [lazy, lazy, pickle.loads(pickle.dumps(lazy))], timeout=180))
    assert len(runs) == 3
    np.testing.assert_array_equal(pipeline[1:].transform(loaded), vectors[[0, 0, 0]])

    bagmix.save(pipeline, tmp_path / "model")
    np.testing.assert_array_equal(bagmix.load(tmp_path / "model").transform(IMAGES[1:]), vectors[1:])


def test_a_local_folder_with_no_torchvision_gives_the_same_tokens(folder, bag, tmp_path):
    Image.fromarray(IMAGES[0]).save(tmp_path / "a.png")
    script = f"""
import sys, pathlib, numpy
sys.modules["torchvision"] = None
import bagmix
numpy.save(sys.argv[2], bagmix.DeepPatches(pathlib.Path({folder!r})).transform(sys.argv[1:2])[0].descriptors)
"""
    subprocess.run([sys.executable, "-c", script, tmp_path / "a.png", tmp_path / "a.npy"], check=True, timeout=180)
    np.testing.assert_allclose(np.load(tmp_path / "a.npy"), bag.descriptors, atol=1e-3)


def test_a_saved_model_names_the_hubs_commit(folder, bag, tmp_path):
    bagmix.save(bagmix.DeepPatches(NAME).fit(), tmp_path / "model")
    loaded = bagmix.load(tmp_path / "model")
    assert len(loaded.revision_) == 40 and folder.endswith(loaded.revision_)
    np.testing.assert_array_equal(loaded.transform(IMAGES)[0].descriptors, bag.descriptors)
    np.testing.assert_array_equal(loaded.set_params(model=folder).transform(IMAGES)[0].descriptors, bag.descriptors)


def test_a_folder_with_no_model_is_named(folder, tmp_path):
    with pytest.raises(OSError, match=f"cannot load the vision model .*{tmp_path.name}"):
        bagmix.DeepPatches(tmp_path).transform(IMAGES)[0].load()


def test_looking_at_a_network_or_making_lazy_bags_loads_nothing():
    script = """
import sys, bagmix.cli
from bagmix import *
import inspect, sklearn.utils
features = bagmix.DeepPatches(cache="unused")
repr(features), sklearn.utils.estimator_html_repr(features), inspect.getmembers(features)
bagmix.DeepPatches().transform(["a.png"])
assert not {"torch", "transformers", "huggingface_hub"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=180)
