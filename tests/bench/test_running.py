"""Runs of the comparisons, with made-up rows in place of the timed ones."""

import re
from functools import partial

import numpy as np
import pytest

from bench import compare, datasets, jobs, publishing, table
from bench.absence import Unavailable
from bench.asv_suite.encoding import FeaturesPeers
from bench.asv_suite.mixtures import Fit
from bench.comparisons import catalogue
from bench.comparisons.measuring import Row
from bench.peers import release, vlfeat

PEERS = [
    *("scikit-learn's default", "faiss", "hierarchical SuperKMeans", "WarpLDA", "tomotopy, 200 sweeps"),
    *("VLFeat", "scikit-image", "OpenCV"),
]


def made_up(name, seconds):
    return [Row(f"job {name}", seconds, peer, 4 * seconds, target=777, quality="the same") for peer in PEERS]


def without_data():
    raise Unavailable("no data")


@pytest.fixture
def root(tmp_path, monkeypatch):
    """Holds copies of the pages, for runs in which each of our jobs takes 1.25 s."""
    monkeypatch.setattr(datasets, "ROOT", publishing.copy_of_pages(tmp_path))
    monkeypatch.setattr(datasets, "CACHE", tmp_path / "cache")
    monkeypatch.setattr(table, "libraries", lambda: "made up")
    for name in catalogue.COMPARISONS:
        monkeypatch.setitem(catalogue.COMPARISONS, name, partial(made_up, name, 1.25))
    return tmp_path


@pytest.fixture
def no_data(tmp_path, monkeypatch):
    monkeypatch.setenv("BAGMIX_DATA", str(tmp_path))
    monkeypatch.setattr(datasets, "DATA", tmp_path)
    monkeypatch.setattr(datasets, "CACHE", tmp_path)


def texts(root):
    return [(root / page).read_text("utf-8") for page in (publishing.PAGE, publishing.README)]


def test_a_run_writes_every_figure_and_no_target(root):
    compare.run_page(resume=False)
    page, readme = texts(root)
    assert set(re.findall(r"\| job (\S+) \|", page)) == catalogue.PUBLISHED.keys()
    assert all(
        line.startswith(("| job ", "| Work ", "| Default fit ")) for line in re.findall(r"(?m)^\| [^`V].*", page)
    )
    assert "| job kmeans | 1.25 | faiss | 5 | 4.0 | the same |\n" in page
    assert page.count("Measured on") == 1
    assert "777" not in page
    assert "takes 1.25 s, where scikit-learn takes 5 s" in readme
    assert (root / publishing.CHART).exists()


def test_a_skip_leaves_the_pages_until_the_run_is_finished(root, capsys):
    before = texts(root)
    catalogue.COMPARISONS["kmeans"] = without_data
    compare.run_page(resume=False)
    assert "kmeans: skipped: no data\n" in capsys.readouterr().out
    assert texts(root) == before

    catalogue.COMPARISONS.update({name: partial(made_up, name, 2.5) for name in catalogue.PUBLISHED})
    compare.run_page(resume=True)
    assert set(re.findall(r"\| job (\S+) \| 2.5 \|", texts(root)[0])) == {"kmeans"}
    compare.run_page(resume=False)
    assert "| 1.25 |" not in texts(root)[0]


def test_the_page_names_only_comparisons_that_exist():
    prose = re.sub(r"(?s)<!-- (\S+) -->.*?<!-- /\1 -->", "", texts(datasets.ROOT)[0])
    named = re.findall(r"`((?:lda|centres|fisher)-[\w-]+)`", prose)
    assert named
    assert set(named) <= catalogue.UNPUBLISHED.keys()


def test_absent_data_is_the_reason_for_a_skip(no_data, capsys):
    assert compare.measure("lda-ap-500") is None
    assert re.search("skipped: .* has no ap; set BAGMIX_DATA", capsys.readouterr().out)
    with pytest.raises(NotImplementedError, match="has no scene15; set BAGMIX_DATA"):
        Fit().setup("KMeans")


def test_an_absent_peer_is_the_reason_for_a_skip(monkeypatch):
    monkeypatch.setattr(vlfeat, "available", lambda: False)
    vlfeat.load.cache_clear()
    with pytest.raises(NotImplementedError, match="libvlfeat-dev"):
        FeaturesPeers().setup("VLFeat")


def test_the_release_runs_from_its_own_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("BAGMIX_BENCH_RELEASE", str(tmp_path))
    job = jobs.mixture_fit, np.zeros((5, 2)), 3, "full"
    with pytest.raises(Unavailable, match="make bench-release"):
        release.timed(*job)
    (tmp_path / "bagmix").mkdir()
    (tmp_path / "bagmix" / "__init__.py").write_text(
        "class GaussianMixture:\n"
        "    def __init__(self, count, covariance_type, random_state):\n"
        "        self.weights_, self.covariances_ = count, covariance_type\n"
        "    def fit(self, rows):\n"
        "        self.means_ = rows.shape\n"
    )
    assert release.timed(*job)[1] == (3, (5, 2), "full")
