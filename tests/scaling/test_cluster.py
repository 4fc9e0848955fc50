import json
import operator
import os
import socket
import subprocess
import sys
from contextlib import contextmanager
from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier

import bagmix
from bagmix.cli import main
from bagmix.data.source import Source
from bagmix.mixture.kernels import Scorer
from bagmix.runtime.cluster import delayed_calls
from bagmix.runtime.machine import thread_count
from bagmix.runtime.parallel import ordered_map

distributed = pytest.importorskip("distributed")
dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
SECONDS = 120  # the longest that a wait may take


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    # Dask would otherwise hold OpenMP to one thread itself.
    with (
        dask.config.set({"distributed.nanny.pre-spawn-environ.OMP_NUM_THREADS": 2}),
        mock.patch.dict(os.environ),
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        distributed.Client(cluster, timeout=SECONDS) as client,
    ):
        client.wait_for_workers(2, timeout=SECONDS)
        yield client


@pytest.fixture
def spare_worker(client):
    """A third worker's address and process. Nothing starts it again, so no test waits for it to come back."""
    others = set(client.nthreads())
    command = [sys.executable, "-m", "dask", "worker", client.scheduler.address, "--host", "127.0.0.1"]
    options = ["--nthreads", "1", "--no-nanny", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    process = subprocess.Popen(command + options)
    try:
        client.wait_for_workers(3, timeout=SECONDS)
        (address,) = set(client.nthreads()) - others
        yield address, process
    finally:
        process.kill()
        process.wait(SECONDS)


@contextmanager
def tasks_run(client):
    """Gives a list that then holds the name of each task that the workers finished."""
    names, scheduler = [], client.cluster.scheduler

    class Watch(distributed.SchedulerPlugin):
        def transition(self, key, start, finish, *_, **__):
            if (start, finish) == ("processing", "memory"):
                names.append(str(key))

    scheduler.add_plugin(Watch(), name="watch")
    try:
        yield names
    finally:
        scheduler.remove_plugin("watch")


@pytest.mark.parametrize("kill", [False, True])
@pytest.mark.parametrize("name", ["mixture", "lda"])
def test_the_fit_equals_the_local_one(name, kill, client, rows, documents, monkeypatch, request):
    if name == "mixture":
        matrix, method, attributes = rows, "sum", ("weights_", "means_", "variances_")
        start = {"weights_init": np.full(4, 0.25), "means_init": rows[:4], "variances_init": np.ones((4, 6))}
        local, spread = (bagmix.GaussianMixture(4, max_iter=4, tol=0, exact=True, **start) for _ in range(2))
    else:
        matrix, method, attributes = documents[0], "sum_with_states", ("components_",)
        options = {"max_iter": 4, "tol": 0, "warm_start": True}
        local, spread = (bagmix.LDA.from_parameters(matrix[:3] + 1, 0.1, **options) for _ in range(2))
    address, process = request.getfixturevalue("spare_worker") if kill else (None, None)
    passes, total = [], getattr(Source, method)

    def total_after_a_kill(self, work, *states):
        passes.append(work)
        if kill and len(passes) == 3:
            assert client.has_what()[address]
            process.kill()
            process.wait(SECONDS)
        return total(self, work, *states)

    monkeypatch.setattr(Source, method, total_after_a_kill)
    array = da.from_array(matrix, (len(matrix) // 9, -1)).map_blocks(np.copy)
    array = client.persist(array, workers=address, allow_other_workers=kill)
    spread.fit(array)
    assert len(passes) == 4 + (name == "mixture")  # which also samples the rows, for its floors
    local.fit(matrix)
    for attribute in attributes:
        assert_allclose(getattr(spread, attribute), getattr(local, attribute), rtol=1e-5, atol=1e-6)
    assert address not in client.nthreads()


@pytest.mark.parametrize(
    ("model", "methods"),
    [
        (bagmix.GaussianMixture(4, max_iter=2), ("predict", "predict_proba", "score_samples", "score", "bic")),
        (bagmix.KMeans(4, max_iter=2), ("predict", "transform", "score")),
    ],
)
def test_row_estimators_take_a_dask_array(model, methods, client, rows):
    array = da.from_array(rows, ((1000, 0, 1, 1999), (2, 4)))
    weights = np.arange(len(rows)) % 3
    local, spread = (clone(model).set_params(random_state=0).fit(X, sample_weight=weights) for X in (rows, array))
    for method in methods:
        assert_allclose(getattr(spread, method)(array), getattr(local, method)(rows), rtol=1e-4, atol=1e-4)


def test_pca_takes_a_dask_array_of_unknown_length(client, rows):
    array = da.from_array(rows, (1000, -1))
    spread = bagmix.DescriptorPCA(3).fit(array[array[:, 0] > -2])
    assert_allclose(spread.components_, bagmix.DescriptorPCA(3).fit([rows[rows[:, 0] > -2]]).components_, atol=1e-4)


@pytest.mark.parametrize(
    "name", ["LDA", "FlatClassifier", "TopicSupervisedLDA", "ClassLDA", "SupervisedLDA", "MedLDA", "ClassSpecificLDA"]
)
def test_count_estimators_take_a_dask_array(name, client, documents):
    model, (counts, labels) = getattr(bagmix, name)(), documents
    options = {"n_topics": 3, "max_iter": 2, "random_state": 0}
    model.set_params(**{key: value for key, value in options.items() if key in model.get_params()})
    array, method = da.from_array(counts, (35, -1)), "transform" if name == "LDA" else "decision_function"
    local, spread = (getattr(clone(model).fit(X, labels), method)(X) for X in (counts, array))
    assert_allclose(spread, local, rtol=1e-3, atol=1e-3)


def test_the_model_travels_once_a_pass_and_the_rows_stay(client, monkeypatch):
    array = da.random.default_rng(0).normal(size=(120_000, 8), chunks=(10_000, 8)).persist()
    distributed.wait(array, timeout=SECONDS)
    sent, received, reduce, gather = [], [], Scorer.__reduce__, client.gather

    def measured(*arguments, **options):
        result = gather(*arguments, **options)
        received.append(len(distributed.protocol.pickle.dumps(result)))
        return result

    monkeypatch.setattr(Scorer, "__reduce__", lambda self: sent.append(self) or reduce(self))
    monkeypatch.setattr(client, "gather", measured)
    start = {"means_init": np.eye(2, 8), "variances_init": np.ones((2, 8))}
    with tasks_run(client) as names:
        bagmix.GaussianMixture(2, max_iter=3, tol=0, **start).fit(array)
    assert len(sent) == 3
    # One more pass draws the sample that the floors come from, and only that comes back.
    assert sum(name.startswith("loads") for name in names) == 4
    assert sum(name.startswith("on_one_thread") for name in names) == 4 * 12
    assert 0 < sum(received[1:]) < 10_000 and received[0] < array.nbytes / 6


def test_tasks_use_one_thread(client):
    if max(client.run(thread_count).values()) == 1:
        pytest.skip("the workers have only one core")
    assert list(dask.compute(*delayed_calls(thread_count, [(), ()]))) == [1, 1]
    with bagmix.config_context(client=client.scheduler.address):
        assert list(ordered_map(operator.call, [thread_count] * 2, "")) == [1, 1]


@pytest.mark.parametrize("method", ["agmm-sp", "fisher-svm", "css-lda"])
def test_commands_give_the_local_results(method, client, command, pictures, tmp_path, monkeypatch):
    monkeypatch.chdir(pictures.parent)  # which is not where the workers were started
    folder, options = pictures.name, ("--method", method, "--components", 4)
    options += ("--topics", 2) if method == "css-lda" else ()
    model, vectors = tmp_path / "model", tmp_path / "vectors.npy"
    described, describe = [], bagmix.DenseSIFT._describe
    monkeypatch.setattr(bagmix.DenseSIFT, "_describe", lambda *call: described.append(call) or describe(*call))
    commands = [
        (("train", folder, "-o", model, *options), lambda _: model.read_bytes()),
        (("evaluate", folder, "--splits", 1, "--json", *options), accuracies),
        (("predict", model, folder), str),
        (("encode", model, folder, "-o", vectors), lambda _: vectors.read_bytes()),
    ]
    for arguments, result_of in commands if method == "fisher-svm" else commands[:3]:
        described.clear()
        local, n_local = result_of(command(*arguments)), len(described)
        described.clear()
        with tasks_run(client) as names:
            assert result_of(command(*arguments, "--scheduler", client.scheduler.address)) == local
        assert names
        assert len(described) <= n_local - 12  # a few pictures are looked at here, to set the defaults


def accuracies(output):
    figures = {key: value for key, value in json.loads(output).items() if "accuracy" in key}
    assert figures
    return figures


def test_an_unreachable_scheduler_gives_one_line(pictures, tmp_path, monkeypatch, capsys):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
    monkeypatch.setattr("bagmix.runtime.config._SECONDS_TO_CONNECT", 0.3)
    monkeypatch.setattr(
        "sys.argv", ["bagmix", "train", str(pictures), "-o", str(tmp_path / "m"), "--scheduler", address]
    )
    with pytest.raises(SystemExit, match="1"):
        main()
    [line] = capsys.readouterr().err.splitlines()
    assert line.startswith(f"bagmix: cannot reach the Dask scheduler at {address}")


def test_a_configured_client_takes_the_bags(client, rows):
    bags, labels = np.split(rows, 12), np.arange(12) % 2
    for model in (bagmix.AdaptedGMMClassifier(4, random_state=0), bagmix.FisherVector(bagmix.GaussianMixture(4))):
        model.set_params(random_state=0)
        method = "decision_function" if is_classifier(model) else "transform"
        local = getattr(model.fit(bags, labels), method)(bags)
        with bagmix.config_context(client=client):
            model.fit(bags, labels)
            with tasks_run(client) as names:
                assert_array_equal(getattr(model, method)(bags), local)
        assert names


@pytest.mark.parametrize("parent", [bagmix.DescriptorFiles, bagmix.VLAD, bagmix.GaussianMixture, bagmix.LDA])
def test_a_subclass_that_a_script_defines_reaches_the_workers(parent, client, documents, monkeypatch):
    child = type("Child", (parent,), {"__module__": "__main__"})
    monkeypatch.setattr(sys.modules["__main__"], "Child", child, raising=False)
    counts, bags = documents[0], np.split(documents[0], 6)

    def result(cls):
        if parent in (bagmix.GaussianMixture, bagmix.LDA):
            return cls(2, max_iter=2, random_state=0).fit(da.from_array(counts, (30, -1))).score(counts)
        if parent is bagmix.VLAD:
            return cls(bagmix.KMeans(2), random_state=0).fit_transform(bags)
        return bagmix.VLAD(bagmix.KMeans(2), random_state=0).fit_transform(cls().transform(bags))

    with bagmix.config_context(client=client), tasks_run(client) as names:
        assert_array_equal(result(child), result(parent))
    assert names
