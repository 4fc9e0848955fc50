from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import topics as reference
from scipy.optimize import linear_sum_assignment
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from bagmix import (
    LDA,
    ClassLDA,
    ClassSpecificLDA,
    FlatClassifier,
    MedLDA,
    SupervisedLDA,
    TopicSupervisedLDA,
    read_corpus,
)

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X, Y = reference.labelled_corpus()
RNG = np.random.default_rng(0)
BETA, ALPHA = RNG.dirichlet(np.full(60, 0.1), 4), np.array([0.1, 0.2, 0.4, 0.8])
PLANTED = reference.draw(RNG, BETA, ALPHA, 800, 100)


@pytest.mark.parametrize("counts", [X, reference.labelled_corpus(length=2)[0], X / 400], ids=["long", "short", "tiny"])
@pytest.mark.parametrize(
    "model",
    [
        *(LDA(learn_alpha=learn) for learn in (False, True, "symmetric")),
        *(kind(topics=topics) for kind in (ClassLDA, SupervisedLDA) for topics in ("joint", "unsupervised", "classes")),
        ClassSpecificLDA(),
    ],
    ids=str,
)
def test_the_objective_never_falls(model, counts):
    model.set_params(n_topics=5, max_iter=12, tol=0, random_state=0).fit(counts, Y)
    for objectives in np.atleast_2d(model.objectives_):
        assert len(objectives) == 12 and objectives[0] <= objectives[-1] + 1e-5 < 0
        assert np.diff(objectives).min() >= -1e-6 * abs(objectives[-1])


@cache
def recovered(online):
    """Each planted topic's distance from its match, and that match's alpha. Short documents would bias it upwards."""
    counts = reference.draw(np.random.default_rng(1), BETA, ALPHA, 800, 500)
    model = LDA(4, 0.5, learn_alpha=True, random_state=0)
    if online:
        for batch in np.split(counts, 8) * 4:
            model.partial_fit(batch)
    else:
        model.fit(counts)
    distances = abs(BETA[:, None] - model.components_).sum(axis=2) / 2
    planted, found = linear_sum_assignment(distances)
    return distances[planted, found], model.alpha_[found]


@pytest.mark.parametrize("online", [False, True])
def test_planted_topics_and_the_common_ones_alphas_are_recovered(online):
    distances, alpha = recovered(online)
    assert distances.max() < 0.08
    assert (np.diff(alpha) > 0).all()
    assert_allclose(alpha[2:], ALPHA[2:], rtol=0.3)


@pytest.mark.parametrize("online", [False, True])
def test_the_alphas_of_rare_topics_are_recovered(online):
    assert_allclose(recovered(online)[1][:2], ALPHA[:2], rtol=0.3)


def test_scores_follow_the_equations():
    lda = LDA.from_parameters(BETA, ALPHA, max_sweeps=10, sweep_tol=0)
    bounds = reference.bounds(PLANTED[:5], lda.components_.clip(1e-25), ALPHA, 10)
    assert_allclose(lda.score_samples(PLANTED[:5]), bounds, rtol=1e-5)
    assert lda.perplexity(PLANTED[:5]) == pytest.approx(np.exp(-bounds.sum() / 500), rel=1e-4)
    sweeps = {"max_sweeps": 10, "sweep_tol": 0}
    css, clda = (kind(3, max_iter=5, random_state=0, **sweeps).fit(X, Y) for kind in (ClassSpecificLDA, ClassLDA))
    for model, parts in (
        (css, [(beta, css.alpha_) for beta in css.components_]),
        (clda, [(clda.components_, alpha) for alpha in clda.alpha_]),
    ):
        wanted = np.transpose([reference.bounds(X[::9], *part, 10) for part in parts]) - np.log(3)
        assert_allclose(model.decision_function(X[::9]), wanted, rtol=1e-5)
    ts = TopicSupervisedLDA(**sweeps).fit(X, Y)
    assert_allclose(ts.predict_proba(X[:1])[0], reference.infer(X[0], ts.components_, 1, 10)[0] / 43, rtol=1e-4)


def test_flat_is_naive_bayes_and_css_lda_with_one_topic():
    options = {"smoothing": 0.3, "class_prior": "empirical"}
    flat = FlatClassifier(**options).fit(X[7:], Y[7:])
    assert_allclose(
        flat.predict_log_proba(X), MultinomialNB(alpha=0.3).fit(X[7:], Y[7:]).predict_log_proba(X), atol=1e-9
    )
    css = ClassSpecificLDA(1, **options).fit(X[7:], Y[7:])
    assert_allclose(css.components_[:, 0], flat.components_, rtol=1e-5)
    assert_allclose(css.decision_function(X), flat.decision_function(X), rtol=1e-5)


def test_medlda_moves_its_topics_to_widen_the_margin():
    """Two strong topics ignore the label, which only a few words show."""
    rng, labels = np.random.default_rng(0), np.arange(90) % 3
    counts = np.hstack([reference.draw(rng, rng.dirichlet(np.full(20, 0.3), 4), np.ones(4), 90, 20), np.eye(3)[labels]])
    options = {"smoothing": 0.01, "max_iter": 30, "random_state": 0}
    shares = LDA(4, 1.0, **options).fit_transform(counts)
    svm = LinearSVC(multi_class="crammer_singer", C=30, random_state=0).fit(shares, labels)
    assert MedLDA(4, **options).fit(counts, labels).score(counts, labels) > svm.score(shares, labels) + 0.1


def test_restarts_keep_the_best():
    gains = [
        np.diff([LDA(6, max_iter=3, n_init=n_init, random_state=seed).fit(X).objectives_[-1] for n_init in (1, 4)])
        for seed in range(4)
    ]
    assert min(gains) >= 0 and max(gains) > 0


def test_warm_start_goes_on_and_refuses_another_size():
    model = LDA(4, 1.0, max_iter=2, warm_start=True, random_state=0).fit(X)
    reached = model.objectives_[-1]
    assert model.fit(X).objectives_[-1] > reached
    with pytest.raises(ValueError, match=r"4 topics.*5"):
        model.set_params(n_topics=5).fit(X)


def test_held_out_perplexity_falls_and_ignores_batching():
    model, held = LDA(4, max_iter=10, random_state=0).fit(PLANTED[:200]), PLANTED[-60:]
    assert (
        model.perplexity(held) < LDA.from_parameters(np.random.default_rng(0).random((4, 60)), 0.1).perplexity(held) / 2
    )
    assert np.log(model.perplexity(held)) == pytest.approx(np.log([*map(model.perplexity, np.split(held, 3))]).mean())


def test_text_pipelines_and_top_words():
    texts, labels = ["cat dog dog", "dog cat", "tax bank bank", "bank tax"] * 3, ["pet", "pet", "money", "money"] * 3
    words, lda = make_pipeline(CountVectorizer(), LDA(2, random_state=0)).fit(texts)
    assert sorted(lda.top_words(2, words.get_feature_names_out())) == [["bank", "tax"], ["dog", "cat"]]
    assert sorted(lda.top_words(1)) == [[0], [2]]
    with pytest.raises(ValueError, match="1 words, but the model has 4"):
        lda.top_words(1, ["cat"])
    for kind in (ClassLDA, ClassSpecificLDA, SupervisedLDA, MedLDA):
        pipeline = make_pipeline(CountVectorizer(), kind(2, max_iter=10, random_state=0)).fit(texts, labels)
        assert_array_equal(pipeline.predict(["my dog", "the bank tax"]), ["pet", "money"])


def test_slda_on_labelme(data):
    def read(part):
        folder = data / "labelme-counts"
        return read_corpus(folder / f"{part}-data.dat", n_words=158), np.loadtxt(folder / f"{part}-label.dat", int)

    assert SupervisedLDA(10, max_iter=10, random_state=0).fit(*read("train")).score(*read("test")) > 0.6
