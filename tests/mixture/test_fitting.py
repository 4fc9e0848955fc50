"""What k-means and the mixture share: seeding, restarts, recovery, and the input that they take."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import mixture as reference
from sklearn import cluster
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

from bagmix import GaussianMixture, KMeans

X = np.random.default_rng(0).integers(0, 200, (300, 4)).astype(np.float32)

both_estimators = pytest.mark.parametrize("Estimator", [KMeans, GaussianMixture])


def centres_of(model):
    return model.cluster_centers_ if isinstance(model, KMeans) else model.means_


def planted(sizes, width, seed=0):
    rng = np.random.default_rng(seed)
    labels = np.repeat(np.arange(len(sizes)), sizes)
    centres = 10 * rng.normal(size=(len(sizes), width))
    return rng.normal(centres[labels]).astype(np.float32), labels, centres


@both_estimators
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "sizes",
    [[50] * 8, [40] * 64, [5000, 2000, 500, 100, 20, 10], [30_000, 3000, 300, 30]],
    ids=["few", "many", "unequal", "very unequal"],
)
def test_seeding_finds_planted_clusters(Estimator, sizes, seed):
    rows, _, centres = planted(sizes, 16, seed)
    model = Estimator(len(sizes), random_state=seed).fit(rows)
    assert reference.squared_distances(centres, centres_of(model)).min(axis=1).max() < 8


@both_estimators
def test_restarts_keep_the_best_fit(Estimator):
    rng = np.random.default_rng(0)
    singles = [Estimator(12, random_state=rng).fit(X).score(X) for _ in range(5)]
    best = Estimator(12, n_init=5, random_state=np.random.default_rng(0)).fit(X).score(X)
    assert best == max(singles) > min(singles)


@pytest.mark.parametrize(("Estimator", "start"), [(KMeans, "init"), (GaussianMixture, "means_init")])
def test_an_empty_component_is_put_to_use(Estimator, start):
    rows, labels, centres = planted([100] * 3, 5)
    centres[2] = 1e4
    assert adjusted_rand_score(labels, Estimator(3, **{start: centres}).fit_predict(rows)) == 1


def test_k_means_follows_scikit_learn_from_the_same_start():
    weights = np.arange(len(X)) % 3
    ours = KMeans(6, tol=0, init=X[:6]).fit(X, sample_weight=weights)
    theirs = cluster.KMeans(6, tol=0, init=X[:6]).fit(X.astype(float), sample_weight=weights)
    assert_array_equal(ours.labels_, theirs.labels_)
    assert_allclose(ours.transform(X), theirs.transform(X.astype(float)), rtol=1e-5)
    assert_allclose(ours.inertia_, theirs.inertia_, rtol=1e-6)


@both_estimators
def test_a_fit_cut_short_warns_at_the_users_line(Estimator):
    with pytest.warns(ConvergenceWarning, match="max_iter") as caught:
        assert not Estimator(5, max_iter=1, random_state=0).fit(X).converged_
    assert caught[0].filename == __file__


@both_estimators
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("count", [3, 50])
@pytest.mark.parametrize(
    "rows",
    [
        np.tile(X, 3) * np.logspace(-3, 3, 12),
        np.column_stack([X, X, X, np.full(300, 0.1), np.zeros(300)]),
        np.ones((60, 13)),
        np.zeros((60, 13)),
        np.tile(X[:2], (40, 4)),
        np.tile(X[:50], 4),
        np.vstack([np.tile(X, 4), np.full(16, 1e8)]),
    ],
    ids=["unscaled", "constant columns", "ones", "zeros", "two distinct rows", "few rows", "a far row"],
)
def test_awkward_rows_give_a_finite_fit(Estimator, rows, count):
    model = Estimator(count, random_state=0).fit(rows)
    assert model.converged_
    assert np.isfinite(centres_of(model)).all()
    assert np.isfinite(model.score(rows + 1))


@both_estimators
@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_rows_whose_squares_leave_float64_are_refused(Estimator, scale):
    with pytest.raises(ValueError, match="rescale"):
        Estimator(3, random_state=0).fit(X.astype(float) * scale)


@both_estimators
def test_one_row_whose_square_overflows_is_refused(Estimator):
    start = {"init" if Estimator is KMeans else "means_init": X[:3]}
    with pytest.raises(ValueError, match="rescale"):
        Estimator(3, exact=True, **start).fit(np.vstack([X, np.full(4, 1e30)]))


@both_estimators
def test_a_weight_of_zero_removes_the_row(Estimator):
    weights = np.r_[np.zeros(5), np.ones(len(X))]
    with_outliers = Estimator(4, random_state=0).fit(np.vstack([1e6 * X[:5], X]), sample_weight=weights)
    assert_allclose(centres_of(with_outliers), centres_of(Estimator(4, random_state=0).fit(X)), rtol=1e-5)


@both_estimators
@pytest.mark.parametrize("scale", [1e-60, 1e60])
def test_the_scale_of_the_weights_does_not_matter(Estimator, scale):
    weights = 1 + np.arange(len(X)) % 3
    plain, scaled = (Estimator(4, random_state=0).fit(X, sample_weight=weights * factor) for factor in (1, scale))
    assert_allclose(centres_of(scaled), centres_of(plain), rtol=1e-5)


@both_estimators
@pytest.mark.parametrize(
    ("weights", "message"),
    [([1, -1, 1], "negative at row 1"), ([1, 1, np.nan], "NaN.* row 2"), ([0, 0, 0], "all zero"), ([1, 1], "3 rows")],
)
def test_wrong_weights(Estimator, weights, message):
    with pytest.raises(ValueError, match=message):
        Estimator(1).fit(X[:3], sample_weight=weights)


@both_estimators
def test_more_components_than_rows(Estimator):
    with pytest.raises(ValueError, match=r"=301 .*=300"):
        Estimator(301).fit(X)


@both_estimators
def test_a_refused_fit_leaves_the_last_one_working(Estimator):
    model = Estimator(3, random_state=0).fit(X)
    before = model.predict(X)
    with pytest.raises(ValueError, match="number of rows"):
        model.fit(X[:2, :2])
    assert_array_equal(model.predict(X), before)


@both_estimators
@pytest.mark.parametrize("kind", ["uint8", "float16", "float64", "lists", "frame"])
def test_any_kind_of_array_gives_the_float32_result(Estimator, kind):
    if kind == "frame":
        rows = pytest.importorskip("pandas").DataFrame(X, columns=list("abcd"))
    else:
        rows = X.tolist() if kind == "lists" else X.astype(kind)
    found, expected = (Estimator(4, random_state=0).fit(each) for each in (rows, X))
    assert_array_equal(centres_of(found), centres_of(expected))
    assert found.score(rows) == expected.score(X)


@both_estimators
@pytest.mark.parametrize("dtype", ["uint8", "float64"])
def test_a_read_only_memory_map_is_read_block_by_block(Estimator, dtype, tmp_path, monkeypatch):
    monkeypatch.setattr("bagmix.data.blocks.BATCH_VALUES", 2**16)
    np.save(tmp_path / "rows.npy", np.tile(X.astype(dtype), (600, 16)))
    rows = np.load(tmp_path / "rows.npy", mmap_mode="r")
    tracemalloc.start()
    try:
        Estimator(2, random_state=0).fit(rows)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 4 * rows.size / 2
