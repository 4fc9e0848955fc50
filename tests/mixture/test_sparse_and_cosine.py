"""K-means on sparse rows, and by the cosine."""

import tracemalloc

import dask.array as da
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import cluster
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.pairwise import cosine_distances, euclidean_distances
from sklearn.preprocessing import normalize

import bagmix
from bagmix import KMeans, compat

METRICS = {"euclidean": euclidean_distances, "cosine": cosine_distances}
each_metric = pytest.mark.parametrize("metric", METRICS)
each_width = pytest.mark.parametrize("width", [43, 1501])


def documents(width, n_rows=400, n_topics=4, seed=0):
    """Each has twenty words, most of them its topic's own."""
    rng = np.random.default_rng(seed)
    topics = rng.permutation(n_rows) % n_topics
    words = np.column_stack(
        [8 * topics[:, None] + rng.integers(0, 8, (n_rows, 14)), rng.integers(0, width, (n_rows, 6))]
    )
    places = np.arange(n_rows).repeat(20), words.ravel()
    return sparse.csr_array((rng.uniform(0.5, 1.5, words.size), places), (n_rows, width)), topics


@each_metric
@each_width
@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array, sparse.lil_array])
def test_sparse_rows_give_the_fit_of_dense_ones(metric, width, form):
    (X, topics), weights = documents(width), np.arange(400) % 3
    ours, dense = (
        KMeans(4, metric=metric, random_state=0).fit(rows, sample_weight=weights) for rows in (form(X), X.toarray())
    )
    assert adjusted_rand_score(topics, ours.labels_) == 1
    assert_allclose(ours.cluster_centers_, dense.cluster_centers_, atol=1e-6)
    distances = METRICS[metric](X, ours.cluster_centers_)
    inertia = weights @ distances.min(axis=1) ** (1 if metric == "cosine" else 2)
    assert ours.inertia_ == pytest.approx(inertia, 1e-5)
    for rows in form(X), X.toarray():
        assert_allclose(ours.transform(rows), distances, atol=1e-6)
        assert_array_equal(ours.predict(rows), distances.argmin(axis=1))
        assert ours.score(rows, sample_weight=weights) == pytest.approx(-inertia, 1e-5)


@each_width
@settings(max_examples=8, derandomize=True, deadline=None)
@given(seed=st.integers(0, 999), count=st.integers(1, 7))
def test_a_pass_by_the_cosine_gives_the_direction_of_each_sum(width, seed, count):
    rng, X = np.random.default_rng(seed), documents(width, 90, seed=seed)[0]
    start, weights = X[:count].toarray() + 0.01 * rng.random((count, width)), rng.random(90)
    labels = cosine_distances(X, start).argmin(axis=1)
    expected = normalize((np.eye(count)[labels].T * weights) @ normalize(X))
    lengths = 10.0 ** rng.uniform(-30, 30, (90, 1))
    with pytest.warns(match="converge"):
        model = KMeans(count, 1, metric="cosine", init=start).fit(X * lengths, sample_weight=weights)
    assert_allclose(model.cluster_centers_, expected, atol=1e-5)


def test_lloyd_on_wide_rows_tracks_scikit_learns():
    X = documents(1501)[0]
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    ours, theirs = (module.KMeans(7, init=X[:7].toarray()).fit(X) for module in (compat, cluster))
    assert ours.n_iter_ == theirs.n_iter_
    assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, atol=1e-9)


@each_width
def test_rows_of_zeros_have_no_direction(width):
    X = documents(width)[0]
    padded = sparse.vstack([X, sparse.csr_array((300, width))])
    plain, model = (KMeans(4, metric="cosine", random_state=0).fit(rows) for rows in (X, padded))
    assert adjusted_rand_score(plain.labels_, model.labels_[:400]) == 1
    assert model.inertia_ == pytest.approx(plain.inertia_) == -model.score(padded)
    assert not model.labels_[400:].any() and not model.predict(padded)[400:].any()
    assert (model.transform(padded)[400:] == 1).all()
    with pytest.raises(ValueError, match="no direction"):
        model.fit(np.zeros((9, width)))


@each_metric
@each_width
@pytest.mark.parametrize("picked", [[0, 1, 2, 3, 4], [0, 1] * 20])
@pytest.mark.filterwarnings("error")
def test_a_fit_ends_once_every_row_lies_on_a_centre(metric, width, picked):
    model = KMeans(5, metric=metric, random_state=0).fit(documents(width)[0][picked])
    assert model.n_iter_ < 9 and model.inertia_ < 1e-10


def test_opposite_rows_leave_a_centre_of_unit_length():
    model = KMeans(1, metric="cosine", random_state=0).fit([[1.0, 0], [-1, 0]])
    assert np.linalg.norm(model.cluster_centers_) == pytest.approx(1) and model.inertia_ == pytest.approx(2)


@each_metric
@each_width
def test_batches_blocks_and_dask_find_the_clusters(metric, width):
    X, topics = documents(width)
    whole, online = (KMeans(4, metric=metric, random_state=0) for _ in range(2))
    whole.fit(X)
    for first in range(0, 400, 100):
        online.partial_fit(X[first : first + 100])
    assert adjusted_rand_score(topics, online.predict(X)) == 1
    assert online.score(X) == pytest.approx(-whole.inertia_, 0.02)
    for rows in np.split(X.toarray(), 4), da.from_array(X.toarray(), (150, -1)):
        model = KMeans(4, metric=metric, random_state=0).fit(rows)
        assert model.labels_ is None
        assert_allclose(model.cluster_centers_, whole.cluster_centers_, atol=1e-5)
        assert_array_equal(model.predict(rows), whole.labels_)


def test_the_repair_finds_a_rare_cluster_of_sparse_rows():
    X = documents(1501, 20_000)[0]
    rare = sparse.csr_array(([900.0], ([0], [1500])), (1, 1501))
    for seed in range(5):  # the sample misses the rare row in some
        labels = KMeans(5, random_state=seed).fit(sparse.vstack([X, X, rare])).labels_
        assert sorted(np.bincount(labels)) == [1] + 4 * [10_000]


@each_metric
def test_wide_rows_are_never_made_dense(metric):
    X, topics = documents(50_000, 3000)
    tracemalloc.start()
    labels = KMeans(4, metric=metric, random_state=0).partial_fit(X).partial_fit(X).fit(X).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6 and adjusted_rand_score(topics, labels) == 1


def test_a_column_far_from_zero_costs_no_precision():
    X, topics = documents(1501)
    X = sparse.hstack([X, np.full((400, 1), 1e10)])
    assert adjusted_rand_score(topics, KMeans(4, random_state=0).fit_predict(X)) == 1


@each_metric
@each_width
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_bad_value_is_reported_with_its_row(metric, width, value):
    X = documents(width)[0]
    model = KMeans(4, metric=metric, random_state=0).fit(X)
    X.data[X.indptr[37]] = value
    for method in model.fit, model.partial_fit, model.predict, model.transform, model.score:
        with pytest.raises(ValueError, match="row 37 holds NaN"):
            method(X)


@each_metric
def test_the_thread_count_changes_nothing(metric):
    X, centres = documents(1501, 5000)[0], []
    for count in 1, 3:
        with bagmix.config_context(threads=count):
            centres.append(KMeans(30, metric=metric, random_state=0).fit(X).cluster_centers_)
    assert_array_equal(*centres)


def test_the_metric_is_saved(tmp_path):
    X = documents(1501)[0]
    model = KMeans(4, metric="cosine", random_state=0).fit(X)
    bagmix.save(model, tmp_path / "model.bagmix")
    assert_array_equal(bagmix.load(tmp_path / "model.bagmix").transform(X), model.transform(X))


def test_what_cannot_be_done_is_refused():
    X = documents(43)[0].toarray()
    with pytest.raises(ValueError, match="codebook cannot"):
        bagmix.VLAD(KMeans(2, metric="cosine")).fit_transform([X])
    with pytest.raises(ValueError, match="no direction"):
        KMeans.from_parameters([[0, 0], [1, 0]], metric="cosine")
    with pytest.raises(ValueError, match="chunks are sparse"):
        KMeans(2).fit(da.from_array(sparse.csr_array(X), asarray=False))
    with pytest.raises(ValueError, match="metric"):
        KMeans(metric="manhattan").fit(X)
