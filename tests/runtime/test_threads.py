import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from bagmix import AdaptedGMMClassifier, Bag, DescriptorPCA, GaussianMixture, GMMClassifier, KMeans, config_context
from bagmix.runtime import machine
from bagmix.runtime.parallel import on_threads

# A mixture of a few thousand rows would run on one thread, however many it was given.
X = np.random.default_rng(0).normal(size=(48_000, 13)).astype(np.float32) ** 3
BAGS, LABELS = [Bag(rows, rows[:, :2]) for rows in np.split(X[:4800], 24)], np.arange(24) % 3

RESULTS = {
    "k-means": lambda: KMeans(50, random_state=0).fit(X).cluster_centers_,
    "mixture": lambda: GaussianMixture(50, tol=0.1, random_state=0).fit(X).score_samples(X),
    "exact mixture": lambda: GaussianMixture(20, tol=0.1, exact=True, random_state=0).fit(X).variances_,
    "gmm": lambda: GMMClassifier(3, random_state=0).fit(BAGS, LABELS).decision_function(BAGS),
    "agmm-sp": lambda: AdaptedGMMClassifier(48, 2, random_state=0).fit(BAGS, LABELS).decision_function(BAGS),
    "pca": lambda: DescriptorPCA(5, random_state=0).fit_transform(BAGS)[0].descriptors,
}


@pytest.mark.parametrize("name", RESULTS)
def test_the_same_bits_on_any_number_of_threads(name):
    results = set()
    for count in (1, 2, 7):
        with config_context(threads=count):
            results.add(RESULTS[name]().tobytes())
    assert len(results) == 1


def test_four_threads_can_share_a_model_from_its_first_call():
    shared, alone = (AdaptedGMMClassifier(48, 2, random_state=0).fit(BAGS, LABELS) for _ in range(2))
    parts = [BAGS[first::4] for first in range(4)] * 3
    with ThreadPoolExecutor(4) as pool:
        for part, found in zip(parts, pool.map(shared.decision_function, parts, timeout=300), strict=True):
            assert_array_equal(found, alone.decision_function(part))


def test_workers_divide_the_threads_and_keep_the_order():
    with config_context(threads=6):
        results = list(on_threads(lambda job: (job, machine.thread_count(), threading.get_ident()), range(3)))
    assert [result[:2] for result in results] == [(0, 2), (1, 2), (2, 2)]
    assert threading.get_ident() not in [result[2] for result in results]


@pytest.mark.parametrize(
    ("group", "files", "cores"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/", {"cpu.max": "max 100000"}, np.inf),
        ("0::/a/b", {"a/b/cpu.max": "800000 100000", "a/cpu.max": "50000 100000"}, 1),
        ("3:cpu:/unmounted", {"cpu/cpu.cfs_quota_us": "300000", "cpu/cpu.cfs_period_us": "100000"}, 3),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, np.inf),
        ("3:cpuacct,cpu:/", {"cpu,cpuacct/cpu.cfs_quota_us": "200", "cpu,cpuacct/cpu.cfs_period_us": "100"}, 2),
        ("3:cpu,cpuacct:/", {"cpuacct,cpu/cpu.cfs_quota_us": "200", "cpuacct,cpu/cpu.cfs_period_us": "100"}, 2),
        ("3:cpu,cpuacct:/a", {"cpu,cpuacct/a/cpu.cfs_quota_us": "400", "cpu,cpuacct/a/cpu.cfs_period_us": "100"}, 4),
        (None, {}, np.inf),
    ],
)
def test_threads_follow_a_containers_quota(tmp_path, monkeypatch, group, files, cores):
    texts = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (texts | ({"proc/self/cgroup": group} if group else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    quota = machine.cpu_quota(tmp_path)
    monkeypatch.setattr(machine, "cpu_quota", lambda: quota)
    monkeypatch.setattr(machine.openmp, "usable_threads", lambda: 64)
    assert machine.thread_count() == min(cores, 64)
