import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from cli.harness import cli, stripes
from matplotlib.figure import Figure
from scipy.stats import entropy, spearmanr
from sklearn.pipeline import make_pipeline

import bagmix
from bagmix.plots.patches import word_mosaics
from bagmix.topics.divergence import divergences

__all__ = ["cli"]

ODD = "<script>$x$ 猫"
PAGES = {
    "report": ["evaluate", "pictures", "--method", "flat", "--components", 1, "--splits", 2, "--report"],
    "topics": ["topics", "css", "pictures", "-o"],
    "shared topics": ["topics", "lda", "pictures", "-o"],
    "evidence": ["predict", "agmm", "pictures/b/0.png", f"pictures/{ODD}/0.png", "--evidence"],
}


@pytest.fixture
def models(cli):
    Path("pictures/a").rename(f"pictures/{ODD}")
    cli("train", "pictures", "-o", "css", "--method", "css-lda", "--topics", 4, "--components", 8)
    cli("train", "pictures", "-o", "lda", "--method", "lda", "--topics", 2, "--components", 8)
    cli("train", "pictures", "-o", "agmm", "--method", "agmm-sp", "--components", 4)
    return cli


@pytest.mark.parametrize("name", PAGES)
def test_a_page_is_one_file_whose_pictures_all_show(models, skip_unless, name):
    models(*PAGES[name], "page.html")
    page = Path("page.html").read_text()
    assert "<script" not in page and "&lt;script&gt;$x$ 猫" in page
    assert all(target.startswith(("data:", "#")) for target in re.findall(r'(?:src|href)="([^"]*)"', page))

    skip_unless(browser := shutil.which("chromium"), "Chromium is not installed")
    loaded = "[...document.images].filter(image => image.naturalWidth).length"
    count = f"<script>onload = () => document.title = `shown ${{{loaded}}}`</script>"
    Path("probe.html").write_text(page.replace("</body>", count + "</body>"))
    options = ["--headless", "--no-sandbox", "--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    command = [
        browser,
        *options,
        f"--user-data-dir={Path('profile').absolute()}",
        "--dump-dom",
        Path("probe.html").absolute().as_uri(),
    ]
    shown = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    assert page.count("<img") >= 2 and f"<title>shown {page.count('<img')}</title>" in shown


def test_pages_of_a_corpus_name_its_documents(cli):
    cli("train", "corpus.dat", "--labels", "labels.txt", "-o", "css", "--topics", 2)
    cli("topics", "css", "corpus.dat", "--labels", "labels.txt", "-o", "page.html")
    assert "<small>corpus.dat:" in Path("page.html").read_text()
    assert "takes a corpus" in cli.refusal("topics", "css", "pictures", "-o", "page.html")


def test_models_that_cannot_be_drawn_are_refused(models):
    assert "css-lda" in models.refusal("topics", "agmm", "pictures", "-o", "page.html")
    assert "agmm" in models.refusal("predict", "css", "pictures", "--evidence", "page.html")
    assert "missing" in models.refusal("evaluate", "pictures", "--report", "missing/page.html")


def test_evidence_lies_where_the_class_is():
    rng = np.random.default_rng(0)
    images = [np.asarray(stripes(kind, rng)) for kind in (0, 1) * 6]
    model = bagmix.recipe("agmm", components=2).fit(images, ["across", "upright"] * 6)
    mixed = np.hstack([images[1], images[3], images[0]])
    ax = Figure().subplots()
    assert bagmix.plot_evidence(model, mixed, ax) is ax
    evidence, sign = ax.images[1].get_array(), 1 if model.predict([mixed])[0] == "upright" else -1
    assert sign * evidence[20:44, 20:100].mean() > 0 > sign * evidence[20:44, 148:172].mean()
    bag = model[:-1].transform([mixed])[0]
    for exact in False, True:
        lead = np.diff(model[-1].set_params(exact=exact).row_log_likelihoods(bag).sum(axis=0))[0]
        assert lead == pytest.approx(model[-1].decision_function([bag])[0], rel=0.05)


def test_a_mixture_draws_and_scores_what_it_has_not_seen():
    rng = np.random.default_rng(0)
    usual = [np.asarray(stripes(1, rng)) for _ in range(9)]
    model = make_pipeline(bagmix.DenseSIFT(step=4), bagmix.GaussianMixture(4, random_state=0)).fit(usual[:6])
    flawed = np.hstack([usual[6], usual[7], usual[8].T])
    scores = model[-1].score_bags(model[:-1].transform([flawed, *usual[6:]]))
    assert scores.argmin() == 0
    surprise = bagmix.plot_evidence(model, flawed, Figure().subplots()).images[1].get_array()
    assert surprise[:, 140:].min() > surprise[:, :100].max()


def test_predict_scores_pictures_under_a_saved_mixture(cli):
    model = make_pipeline(bagmix.DenseSIFT(), bagmix.GaussianMixture(2)).fit(sorted(Path("pictures/a").iterdir()))
    bagmix.save(model, "m")
    usual, odd = cli("predict", "m", "pictures/a/0.png", "pictures/b/0.png", "--evidence", "page.html").rows
    assert float(usual["score"]) > float(odd["score"]) and Path("page.html").read_text().count("map of") == 2
    assert "bagmix predict" in cli.refusal("encode", "m", "pictures", "-o", "v.npy")


def test_a_visual_word_is_shown_by_its_own_patches():
    pictures = [np.asarray(stripes(kind, np.random.default_rng(kind))) for kind in (0, 1) * 4]
    features = bagmix.DenseSIFT(cell_sizes=(4, 6), unsigned=True)
    to_words = make_pipeline(features, bagmix.BagOfWords(bagmix.KMeans(2), random_state=0)).fit(pictures)
    level, upright = to_words.transform(pictures[:2]).argmax(axis=1).tolist()
    mosaics = word_mosaics(to_words, pictures, [0, 1])
    for word, axis in (level, 0), (upright, 1):
        patch = np.asarray(mosaics[word].convert("L"), float)[:24, :24]
        assert patch.std(axis=axis).mean() > 3 * patch.std(axis=1 - axis).mean()


def test_the_plots_of_results_hold_the_right_numbers():
    truth, predicted = list("aaaabb"), list("aaabbc")
    matrix = bagmix.plot_confusion(truth, predicted, Figure().subplots()).images[0].get_array()
    assert matrix.tolist() == [[75, 25, 0], [0, 50, 50], [0, 0, 0]]
    bars = bagmix.plot_class_accuracy(truth, predicted, Figure().subplots()).patches
    assert [bar.get_width() for bar in bars] == [50, 75]


def test_the_topic_map_keeps_the_order_of_the_divergences():
    rng = np.random.default_rng(0)
    counts = rng.poisson(3, (20, 30))
    model = bagmix.ClassSpecificLDA(6, max_iter=2, tol=1, random_state=0).fit(counts, [0, 1] * 10)
    logits = rng.normal(size=(6, 2)) @ rng.normal(size=(2, 30)) / 3
    model.components_[1] = topics = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
    expected = entropy(topics[:, None], topics[None], axis=2)
    np.testing.assert_allclose(divergences(topics, topics), expected, atol=1e-12)
    places = np.array(bagmix.plot_topic_map(model, 1, counts[1::2], Figure().subplots()).collections[0].get_offsets())
    pairs = np.triu_indices(6, 1)
    assert spearmanr(np.linalg.norm(places[:, None] - places, axis=2)[pairs], (expected + expected.T)[pairs])[0] > 0.9


def test_what_cannot_be_compared_is_refused():
    image, features = np.random.default_rng(0).random((40, 40)), bagmix.DenseSIFT()
    one_class = bagmix.AdaptedGMMClassifier(1, random_state=0).partial_fit(features.transform([image]), ["a"])
    with pytest.raises(ValueError, match="only one"):
        bagmix.plot_evidence(make_pipeline(features, one_class), image)
    with pytest.raises(ValueError, match="2 true labels and 1 predicted"):
        bagmix.plot_class_accuracy(["a", "b"], ["a"])
