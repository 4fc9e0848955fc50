"""The evidence lies on the rows that decide the answer, under every method."""

import re
from functools import cache
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler
from sklearn.svm import SVC, LinearSVC

import bagmix
from bagmix.classify.svm.heads import SVMRegressor, SVMTagger
from bagmix.data.bags import rows_of_bag
from bagmix.encoding.summaries.encoder import BagSummaries
from bagmix.evidence.explainer import Explainer
from bagmix.plots.evidence import check_has_evidence
from bagmix.plots.pages import write_evidence
from bagmix.plots.tiles import TileGrid

KINDS = np.random.default_rng(0).normal(0, 2, (5, 12))
SIDE = 25


def slide(rng, n_planted, kind=3, side=SIDE):
    """Three usual kinds of tile. The first rows are of another."""
    kinds = rng.choice(3, side * side, p=rng.dirichlet([20] * 3))
    kinds[:n_planted] = kind
    xy = 256 * np.indices((side, side)).reshape(2, -1).T[:, ::-1] + (1000, 5000)
    return bagmix.Bag((KINDS[kinds] + rng.normal(size=(len(kinds), 12))).astype(np.float32), xy)


def training_slides(count=40):
    rng = np.random.default_rng(1)
    return [slide(rng, 12 * (number % 2)) for number in range(count)], ["normal", "tumour"] * (count // 2)


def mixture():
    return bagmix.GaussianMixture(8, random_state=0)


def method(name, components=8, **options):
    return lambda: bagmix.recipe(name, features="descriptors", components=components, **options)


def own(encoder, *steps):
    return lambda: make_pipeline(encoder, *steps)


LINEAR = {
    "best": method("best"),
    "fisher-svm": method("fisher-svm"),
    "vlad-svm": method("vlad-svm", 4),
    "bow-svm": method("bow-svm"),
    "bow-svm, hellinger": method("bow-svm", kernel="hellinger", levels=2),
    "ph-svm-sp": method("ph-svm-sp", levels=2),
    "supervector": own(bagmix.Supervector(mixture().set_params(n_components=3)), bagmix.HistogramSVM()),
    "adapted weights": own(bagmix.Supervector(mixture(), parameters="w"), StandardScaler(), LogisticRegression()),
    "pyramid": own(bagmix.FisherVector(mixture(), levels=2, shares=True, positions=True), LinearSVC()),
    "words": own(
        bagmix.BagOfWords(mixture(), "soft", levels=2, weight_levels=True), Normalizer(), RidgeClassifier(0.01)
    ),
}
METHODS = {
    **LINEAR,
    "maxima": method("bow-svm", pooling="max", kernel="linear"),
    "gmm": method("gmm"),
    "agmm": method("agmm"),
    "agmm-sp": method("agmm-sp", levels=2),
}


@cache
def fitted(name):
    return METHODS[name]().fit(*training_slides(120))


def evidence_of(model, bag):
    explainer = Explainer(model)
    return list(explainer.evidence(explainer.bags_of(bag)))


def drawn(model, item):
    return bagmix.plot_evidence(model, item, Figure().subplots()).images[-1].get_array()


def agreement_with_removal(model, score, bag):
    """The correlation with what the score loses without a row, and the ratio of their sizes."""
    bag = rows_of_bag(bag, everything := np.arange(len(bag)))
    places = np.arange(0, 120, 2)
    scores = score([bag, *(rows_of_bag(bag, np.delete(everything, place)) for place in places)])
    losses, evidence = scores[0] - scores[1:], evidence_of(model, bag)[0].of_each_row[places]
    return np.corrcoef(losses, evidence)[0, 1], evidence.std() / losses.std()


@pytest.mark.parametrize("name", METHODS)
def test_the_planted_tiles_have_the_most_evidence(name):
    (evidence,) = evidence_of(fitted(name), slide(np.random.default_rng(2), 12))
    assert evidence.answer == "tumour"
    assert roc_auc_score(np.arange(SIDE**2) < 12, evidence.of_each_row) > 0.9
    assert evidence.of_each_row.argmax() < 12


@pytest.mark.parametrize("name", LINEAR)
def test_removing_the_strongest_rows_costs_the_most(name):
    model, bag = fitted(name), slide(np.random.default_rng(3), 12)
    order = np.argsort(evidence_of(model, bag)[0].of_each_row)
    whole, without_strongest, without_weakest = model.decision_function(
        [rows_of_bag(bag, kept) for kept in (order, order[:-12], order[12:])]
    )
    assert whole - without_strongest > 3 * max(whole - without_weakest, 0)


@pytest.mark.parametrize(
    "encoder",
    [
        bagmix.FisherVector(mixture(), improved=False, weight_terms=True),
        bagmix.FisherVector(mixture(), levels=2, positions=True, shares=True),
        bagmix.VLAD(bagmix.KMeans(4), intra_norm=True, shares=True),
        bagmix.VLAD(mixture(), "soft", root=True, norm="l1"),
        bagmix.Supervector(mixture(), parameters="wmv"),
        bagmix.Supervector(mixture(), parameters="v", raw=True),
        bagmix.BagOfWords(mixture(), "soft", "average", 2, weight_levels=True, root=True, norm="l2"),
    ],
    ids=lambda encoder: type(encoder).__name__,
)
def test_a_rows_evidence_is_what_a_number_loses_without_it(encoder):
    bags, _ = training_slides()
    model = make_pipeline(encoder.set_params(random_state=0), Ridge()).fit(bags, np.arange(40) % 5)
    correlation, ratio = agreement_with_removal(model, model.predict, slide(np.random.default_rng(4), 100, side=40))
    has_roots = getattr(encoder, "improved", False) or getattr(encoder, "root", False)
    assert correlation > (0.7 if has_roots else 0.99)
    assert ratio == pytest.approx(1, rel=0.5 if has_roots else 0.1)


@pytest.mark.parametrize("part", ["shares", "mean", "kernel on rows", "Fisher vectors under 1"])
def test_each_smooth_summary_agrees_with_removal(part):
    bags, _ = training_slides()
    model = make_pipeline(BagSummaries(n_words=4, random_state=0), Ridge())
    model.fit(bags[:10], np.arange(10))
    model[-1].coef_ *= np.concatenate([np.full(each.length, each.name == part) for each in model[0]._parts()])
    correlation, _ = agreement_with_removal(model, model.predict, slide(np.random.default_rng(4), 30, side=11))
    assert correlation > 0.7


@pytest.mark.parametrize("part", ["presence", "extremes", "kernel on extremes"])
def test_a_maximum_is_credited_to_all_the_rows_near_it(part):
    bags, labels = training_slides()
    model = make_pipeline(BagSummaries(n_words=24, random_state=0), RidgeClassifier())
    model.fit(bags, labels)
    model[-1].coef_ *= np.concatenate([np.full(each.length, each.name == part) for each in model[0]._parts()])
    model[-1].intercept_ += 100
    rows = evidence_of(model, slide(np.random.default_rng(2), 12))[0].of_each_row
    assert np.median(rows[:12]) > np.quantile(rows[12:], 0.95)


def with_head(name, head, bags, targets):
    """A method's encoder, which has learnt that the largest targets differ from the rest, under another head."""
    model = METHODS[name]()
    kinds = np.unique(targets > np.mean(targets), axis=0, return_inverse=True)[1]
    vectors = model[:-1].fit_transform(bags, kinds)
    return make_pipeline(model[:-1], head(model[-1].kernel, normalize=model[-1].normalize).fit(vectors, targets))


@pytest.mark.parametrize("name", ["best", "fisher-svm", "vlad-svm", "bow-svm, hellinger"])
@pytest.mark.parametrize("sign", [1, -1])
def test_the_tiles_that_a_number_counts_raise_or_lower_it(name, sign):
    rng, counts = np.random.default_rng(0), np.arange(120) % 5 * 6
    model = with_head(name, SVMRegressor, [slide(rng, count) for count in counts], sign * counts)
    (evidence,) = evidence_of(model, bag := slide(rng, 12))
    assert evidence.answer == f"a value of {model.predict([bag])[0]:.4g}"
    assert roc_auc_score(np.arange(SIDE**2) < 12, sign * evidence.of_each_row) > 0.9


@pytest.mark.parametrize("name", ["best", "fisher-svm", "vlad-svm", "bow-svm, hellinger"])
def test_each_tag_has_its_own_evidence(name):
    rng = np.random.default_rng(0)
    tags = np.indices((2, 2, 24)).reshape(3, -1).T[:, :2]

    def tagged(first, second):
        one, other = slide(rng, 30 * first, 3), slide(rng, 30 * second, 4)
        return bagmix.Bag(np.vstack([one.descriptors[:300], other.descriptors[:325]]), one.xy)

    model = with_head(name, SVMTagger, [tagged(*row) for row in tags], tags)
    found = {each.answer: each.of_each_row.argmax() for each in evidence_of(model, tagged(1, 1))}
    assert found["tag 0"] < 30 and 300 <= found["tag 1"] < 330
    assert [each.answer for each in evidence_of(model, tagged(0, 1))] == ["tag 1"]


def picture(rng, upright, left, width=96):
    """Noise, with a striped square that starts at `left`."""
    pixels = 0.4 + 0.2 * rng.random((64, width, 3))
    stripes = np.tile(np.arange(32) % 8 < 4, (32, 1))
    pixels[16:48, left : left + 32] += 0.6 * (stripes if upright else stripes.T)[..., None] - 0.3
    return pixels


def check_peak_is_on_the_square(model, rng):
    for left in 4, 60:
        values = drawn(model, picture(rng, True, left))
        row, column = np.unravel_index(values.argmax(), values.shape)
        assert 12 <= row < 52 and left - 4 <= column < left + 36
        square, mirrored = values[16:48, left : left + 32].mean(), values[16:48, ::-1][:, left : left + 32].mean()
        assert square > 0.1 * values.max() and mirrored < square / 5


@pytest.mark.parametrize("name", ["best", "fisher-svm", "vlad-svm", "bow-svm", "ph-svm-sp", "agmm"])
def test_the_evidence_lies_on_a_pictures_object_and_not_on_its_mirror_image(name):
    rng = np.random.default_rng(0)
    pictures = [picture(rng, number % 2, rng.integers(64)) for number in range(24)]
    check_peak_is_on_the_square(bagmix.recipe(name, components=4).fit(pictures, [0, 1] * 12), rng)


def test_keypoints_have_evidence(skip_unless):
    skip_unless(find_spec("cv2"), "OpenCV is not installed")
    rng = np.random.default_rng(0)
    pictures = [picture(rng, number % 2, 30) for number in range(8)]
    model = make_pipeline(bagmix.KeypointFeatures(), bagmix.AdaptedGMMClassifier(1)).fit(pictures, [0, 1] * 4)
    values = drawn(model, picture(rng, True, 20, width=300))
    assert np.abs(values[:, :60]).max() > 10 * np.abs(values[:, 200:]).max()


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(1, 30), st.integers(1, 30), st.floats(0.01, 1000), st.floats(-1e5, 1e5))
def test_each_tile_of_a_grid_has_a_cell_of_its_own(height, width, step, origin):
    xy = origin + step * np.indices((height + 3, width + 3)).reshape(2, -1).T[:, ::-1]
    values = np.arange(len(xy))
    raster = TileGrid.of(bagmix.Bag(xy, xy)).painted(values, values)
    assert raster.tolist() == values.reshape(height + 3, width + 3).tolist()


@pytest.mark.parametrize("name", ["best", "bow-svm", "ph-svm-sp", "gmm", "agmm", "pyramid"])
def test_the_page_of_slides_lists_rows_at_their_coordinates(name, tmp_path):
    bag = slide(np.random.default_rng(2), 12)
    one_row = bagmix.Bag(bag.descriptors[:1], bag.xy[:1])
    write_evidence(tmp_path / "page.html", fitted(name), [bag, one_row], ["<script>$x$ 猫", "tiny"])
    page = (tmp_path / "page.html").read_text()
    assert "<script" not in page and "&lt;script&gt;$x$ 猫, row" in page and page.count("<img") == 4
    listed = np.array(re.findall(r"row (\d+),? at \((\d+), (\d+)\)", page), int)
    assert len(listed) > 6 and (bag.xy[listed[:, 0]] == listed[:, 1:]).all() and listed[0, 0] < 12


def test_a_mixture_marks_a_slides_unusual_tiles(tmp_path):
    bags, _ = training_slides()
    model = make_pipeline(bagmix.DescriptorFiles(), bagmix.GaussianMixture(3, random_state=0)).fit(bags[::2])
    np.savez(tmp_path / "slide.npz", features=bags[1].descriptors, coords=bags[1].xy)
    values = drawn(model, tmp_path / "slide.npz")
    assert values[0, :12].min() > values[1:].max()


def test_a_tables_columns_give_the_positions():
    frames, labels = training_slides()
    frames = [pd.DataFrame(bag.descriptors).add_prefix("f").assign(Y=bag.xy[:, 1], X=bag.xy[:, 0]) for bag in frames]
    values = drawn(METHODS["best"]().fit(frames[2:], labels[2:]), frames[1].iloc[::-1, ::-1]).filled()
    assert values.shape == (SIDE, SIDE) and np.median(values[0, :12]) > np.quantile(values[1:], 0.99)


def test_what_has_no_evidence_is_refused(tmp_path):
    bags, _ = training_slides()
    np.save(tmp_path / "plain.npy", bags[0].descriptors)
    with pytest.raises(ValueError, match=r"plain\.npy has no positions"):
        check_has_evidence(fitted("fisher-svm"), [bags[0], tmp_path / "plain.npy"])
    with pytest.raises(ValueError, match="the bag has no positions"):
        bagmix.plot_evidence(fitted("fisher-svm"), bags[0].descriptors)
    for head in KNeighborsClassifier(), SVC(), SVC(kernel="linear"), bagmix.SupervisedLDA(2):
        model = make_pipeline(bagmix.BagOfWords(bagmix.KMeans(2)), head).fit(bags[:6], [0, 1, 2] * 2)
        with pytest.raises(ValueError, match="gives no evidence"):
            check_has_evidence(model)


def test_a_networks_evidence_lies_on_the_object_in_the_frame_that_it_saw(skip_unless, tmp_path):
    skip_unless(find_spec("torch") and find_spec("transformers"), "the extra deep is not installed")
    import transformers

    transformers.set_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1, "image_size": 64, "patch_size": 8}
    transformers.Dinov2Model(transformers.Dinov2Config(**sizes)).save_pretrained(tmp_path)
    crop = {"size": {"shortest_edge": 64}, "crop_size": {"height": 64, "width": 64}}
    transformers.BitImageProcessorPil(**crop).save_pretrained(tmp_path)
    rng = np.random.default_rng(0)
    pictures = [picture(rng, number % 2, 16 + 8 * rng.integers(5)) for number in range(24)]
    model = bagmix.recipe("best", features=str(tmp_path), components=2).fit(pictures, [0, 1] * 12)
    seen, values = bagmix.plot_evidence(model, given := picture(rng, True, 16), Figure().subplots()).images
    np.testing.assert_allclose(seen.get_array(), given[:, 16:80].mean(axis=2), atol=0.01)
    assert values.get_array()[16:48, :32].mean() > 5 * max(values.get_array()[:, 40:].mean(), 0)
