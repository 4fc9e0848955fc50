import numpy as np
import pytest
from scipy import sparse
from sklearn.mixture import GaussianMixture

import bagmix
from bagmix.benchmark import quality
from bagmix.benchmark.generated import correlated_blobs
from bench import pages
from bench.comparisons.cores import serial_share
from bench.comparisons.measuring import Row
from bench.peers.topics import numpy_bounds


def test_log_likelihood_is_scikit_learns():
    rows = np.random.default_rng(0).normal(size=(200, 3))
    model = GaussianMixture(2, covariance_type="diag", random_state=0).fit(rows)
    assert quality.log_likelihood(rows, model.weights_, model.means_, model.covariances_) == pytest.approx(
        model.score(rows)
    )


def test_inertia():
    assert quality.inertia(np.array([[0.0, 1], [5, 0]]), np.array([[0, 0], [3, 0]])) == pytest.approx(2.5)


def test_completion_under_one_topic_is_that_topics_perplexity():
    assert quality.completion_perplexity(sparse.csr_matrix([[30, 10, 0]]), np.array([[1, 1, 2]]), 0.5) == pytest.approx(
        4
    )


def test_npmi_is_one_for_words_that_always_meet_and_minus_one_for_those_that_never_do():
    apart = sparse.csr_matrix(np.eye(20))
    together = sparse.csr_matrix(np.kron(np.eye(2), np.ones(10)))
    topics = together.toarray() + 0.01
    assert (quality.npmi(together, topics), quality.npmi(apart, topics)) == pytest.approx((1, -1))


def test_the_numpy_peer_reaches_our_bound():
    rng = np.random.default_rng(0)
    counts, topics = rng.poisson(2, (5, 20)).astype(np.float32), rng.dirichlet(np.ones(20), 3).astype(np.float32)
    expected = bagmix.LDA.from_parameters(topics, 0.5).score(counts)
    assert numpy_bounds(counts, topics, 0.5, 100, 1e-5).sum() == pytest.approx(expected, rel=1e-5)


def test_a_miss_is_reported_as_one():
    assert Row("fit", 1, "peer", 2, target=2).verdict == "met"
    assert Row("fit", 1, "peer", 1.9, target=2).verdict == "missed: speed"
    assert Row("fit", 1, "peer", 9, target=2, quality_holds=False).verdict == "missed: quality"


def test_only_the_table_is_rewritten(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("before\n<!-- table -->\nold\n<!-- /table -->\nafter\n")
    pages.rewrite(page, "table", "new")
    assert page.read_text() == "before\n<!-- table -->\n\nnew\n\n<!-- /table -->\nafter\n"
    page.write_text("no markers")
    with pytest.raises(ValueError, match="has no"):
        pages.rewrite(page, "table", "new")


@pytest.mark.parametrize("kind", ["full", "tied"])
def test_full_log_likelihood_is_scikit_learns(kind):
    rows = correlated_blobs(200, 3, 2).astype(np.float64)
    model = GaussianMixture(2, covariance_type=kind, random_state=0).fit(rows)
    found = quality.full_log_likelihood(rows, model.weights_, model.means_, model.covariances_)
    assert found == pytest.approx(model.score(rows))


def test_the_serial_share_runs_from_two_busy_cores_to_one():
    assert [serial_share(1, cpu_seconds) for cpu_seconds in (2, 1.6, 1)] == pytest.approx([0, 0.25, 1])
