import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

import bagmix
from bagmix import ColorDCT, DenseSIFT, FisherVector, GaussianMixture, ViewUnion

RNG = np.random.default_rng(0)
COLOURED = list(RNG.random((30, 48, 56, 3)))
GREY = [image[..., 0] for image in COLOURED]


def union(**weights):
    views = {"shape": DenseSIFT(), "tint": ColorDCT(n_frequencies=3, skip_gray=True)}
    encoder = FisherVector(GaussianMixture(2), random_state=0)
    return ViewUnion([(name, make_pipeline(features, clone(encoder))) for name, features in views.items()], weights)


def test_the_vectors_are_each_view_s_own_weighted_and_joined(monkeypatch):
    monkeypatch.setattr("bagmix.encoding.views._ENCODED_TOGETHER", 7)
    model = union(tint=0.5)
    shape, tint = (clone(view).fit_transform(COLOURED) for _, view in model.views)
    assert_array_equal(model.fit_transform(iter(COLOURED)), np.hstack([shape, tint / 2]))
    assert model.get_feature_names_out()[[0, -1]].tolist() == [
        "shape__fisher_mean_component0_x0",
        "tint__fisher_variance_component1_x8",
    ]
    assert model.transform([]).shape == (0, shape.shape[1] + tint.shape[1])


@pytest.mark.parametrize(("n_coloured", "kept"), [(0, 1), (2, 1), (10, 2)])
def test_a_view_with_too_little_to_learn_from_is_left_out(n_coloured, kept):
    model = union().fit(COLOURED[:n_coloured] + GREY[n_coloured:])
    assert len(model.views_) == kept
    vectors = model.transform([GREY[0], COLOURED[0]])
    assert_allclose((vectors**2).sum(axis=1), [1, kept], rtol=1e-5)


def test_the_order_of_the_pictures_does_not_hide_a_view(monkeypatch):
    monkeypatch.setattr("bagmix.encoding.views._PROBED_PICTURES", 10)
    assert len(union().fit([GREY[0], COLOURED[0]] * 10).views_) == 2


def test_rounding_errors_are_not_colour():
    image = np.repeat(GREY[0][..., None], 3, axis=2)
    for difference, has_rows in ((1 / 255, False), (0.1, True)):
        image[0, 0, 2] = image[0, 0, 0] + difference
        assert bool(len(ColorDCT(skip_gray=True).transform([image])[0])) == has_rows


def test_parameters_are_reached_as_in_a_pipeline():
    model = union()
    with pytest.raises(NotFittedError):
        model.transform(GREY)
    changed = clone(model).set_params(shape__fishervector__mixture__n_components=3, tint=model.views[0][1])
    assert changed.fit_transform(GREY * 2).shape == (60, 2 * 128 * (3 + 2))
    assert model.get_params()["shape__fishervector__mixture__n_components"] == 2


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (ViewUnion([]), "list of"),
        (ViewUnion([("a", DenseSIFT())]), "list of"),
        (ViewUnion(union().views[:1] * 2), "different names"),
        (ViewUnion(None), "list of"),
        (union().set_params(tint="drop"), "list of"),
        (union().set_params(weights=[1, 1]), "dictionary"),
        (union(colour=1), "weight for 'colour'"),
        (union(tint=-1), "weight of tint"),
    ],
)
def test_bad_parameters_are_named(model, cause):
    assert "views" in model.get_params()
    with pytest.raises(ValueError, match=cause):
        model.fit(GREY)


@pytest.mark.parametrize("kind", [DenseSIFT, ColorDCT])
def test_mirror_appends_the_rows_of_the_mirror_image(kind):
    both, plain, mirrored = (
        *kind(mirror=True).transform(COLOURED[:1]),
        *kind().transform([COLOURED[0], COLOURED[0][:, ::-1]]),
    )
    assert_array_equal(both.descriptors, np.vstack([plain.descriptors, mirrored.descriptors]))
    assert_array_equal(both.xy, np.vstack([plain.xy, mirrored.xy]))
    assert both.image_size == (56, 48)


@pytest.mark.parametrize("root", [False, True])
def test_unsigned_sift_adds_opposite_orientations(root):
    image, blank, tiny = GREY[0], np.zeros((20, 20)), np.zeros((5, 5))
    sift = DenseSIFT(root=root, extra_columns=True, unsigned=True)
    found, negative, of_blank, of_tiny = (bag.descriptors for bag in sift.transform([image, 1 - image, blank, tiny]))
    signed = DenseSIFT(extra_columns=True).transform([image])[0].descriptors.astype(float)
    sums = signed[:, :128].reshape(-1, 16, 2, 4).sum(axis=2).reshape(-1, 64) ** (0.5 if root else 1)
    assert_allclose(found, np.hstack([sums / np.linalg.norm(sums, axis=1, keepdims=True), signed[:, 128:]]), atol=1e-4)
    assert_allclose(negative, found, atol=1e-3)
    assert not of_blank[:, :64].any() and of_tiny.shape == (0, 66)


def test_rooted_coefficients():
    plain, rooted = (ColorDCT(root=root).transform(COLOURED[:1])[0].descriptors for root in (False, True))
    assert_allclose(rooted, plain / np.sqrt(np.abs(plain) + 0.01), rtol=1e-6)


def test_best_tells_colours_apart_and_survives_a_file(tmp_path):
    labels = np.arange(30) % 2
    tints = np.array([[0.2, -0.299 * 0.2 / 0.587, 0], [0, -0.114 * 0.3 / 0.587, 0.3]])  # neither changes the luma
    images = [
        grey[..., None] / 2 + 0.2 + tints[label] * grey[::-1, :, None] for grey, label in zip(GREY, labels, strict=True)
    ]
    model = bagmix.recipe("best", components=2).fit(images[:16], labels[:16])
    assert model.score(images[16:], labels[16:]) == 1
    bagmix.save(model, tmp_path / "best.bagmix")
    assert_array_equal(bagmix.load(tmp_path / "best.bagmix").predict_proba(images), model.predict_proba(images))
    mirrored, color = [image[:, ::-1] for image in images], dict(model[0].views_)["color"]
    assert_allclose(color.transform(mirrored), color.transform(images), atol=1e-3)
