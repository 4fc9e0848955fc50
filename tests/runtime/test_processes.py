"""Each case runs in a fresh interpreter, with a limit that only a hang would reach."""

import os
import re
import subprocess
import sys
from importlib.util import find_spec

import pytest

import bagmix
from bagmix.runtime.machine import cpu_quota

# With only a few thousand rows, a fit would start no threads, and so could not hang.
FIT = """
import numpy as np, bagmix
X = np.random.default_rng(0).normal(size=(50_000, 13)).astype(np.float32)
def fit(rows=X):
    return bagmix.GaussianMixture(8, random_state=0).fit(rows).score(rows)
"""


def run(script, threads="2"):
    environment = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    if threads:
        environment["OMP_NUM_THREADS"] = threads
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=180, env=environment)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


@pytest.mark.posix
def test_a_forked_child_fits_after_its_parent():
    script = """
import multiprocessing
print(fit())
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.apply_async(fit).get(120))
"""
    parent, child = run(FIT + script)
    assert parent == child


@pytest.mark.parametrize("others_first", [True, False])
def test_other_threaded_libraries_in_either_order(others_first):
    pytest.importorskip("cv2")
    others = """
import cv2, numpy as np, sklearn.cluster
sklearn.cluster.KMeans(2).fit(cv2.blur(np.eye(600), (3, 3)))
"""
    if find_spec("torch"):
        others += "import torch; torch.ones(600, 600).exp().sum()\n"
    ours = FIT + "print(fit())\n"
    last = "print(fit(torch.tensor(X, requires_grad=True)))" if find_spec("torch") else "print(fit())"
    first, second = run((others + ours if others_first else ours + others) + last)
    assert first == second


def test_grid_search_workers_share_the_cores():
    script = """
import joblib
from sklearn.model_selection import GridSearchCV
threads = lambda model, rows: bagmix.info()["threads"]
search = GridSearchCV(bagmix.KMeans(), {"n_clusters": [2, 3]}, scoring=threads, cv=2, n_jobs=2).fit(X)
print(search.best_score_, joblib.cpu_count())
"""
    threads, cores = map(float, run(FIT + script, threads=None))
    assert 1 <= threads <= max(1, cores // 2)


def test_ctrl_c_ends_a_long_call_and_its_workers():
    script = """
import signal, threading
X = X[:3000]
signal.signal(signal.SIGINT, signal.default_int_handler)
mixture = bagmix.GaussianMixture.from_parameters(np.full(3000, 1 / 3000), X, np.ones_like(X))
classifier = bagmix.AdaptedGMMClassifier(8, exact=True).fit(np.split(X, 2), [0, 1])
endless = np.broadcast_to(X[0], (10**11, 13))
for call in (lambda: mixture.statistics(endless), lambda: classifier.predict([endless] * 8)):
    try:
        threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
        call()
    except KeyboardInterrupt:
        print("interrupted")
"""
    assert run(FIT + script) == ["interrupted"] * 2


@pytest.mark.posix
def test_a_first_fit_in_a_child_that_was_forked_after_torch_used_its_threads():
    pytest.importorskip("torch")
    script = """
import multiprocessing, torch
torch.ones(2000, 2000).exp().sum()
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.apply_async(fit).get(60))
print(fit())
"""
    child, parent = run(FIT + script)
    assert parent == child


THREADED_PARENTS = {
    "torch": "import torch; torch.set_num_threads(2); torch.ones(2000, 2000).exp().sum()",
    "libgomp": """
import ctypes
gomp = ctypes.CDLL("libgomp.so.1", ctypes.RTLD_GLOBAL)
gomp.GOMP_parallel(gomp.omp_get_thread_num, None, 2, 0)
""",
}


@pytest.mark.skipif(sys.platform != "linux", reason="only GNU's OpenMP hangs after a fork")
@pytest.mark.parametrize("library", THREADED_PARENTS)
def test_a_first_import_in_a_child_that_was_forked_after_another_library_used_its_threads(library):
    if library == "torch":
        pytest.importorskip("torch")
    script = f"""
import os, signal
child = os.fork()
if child == 0:
    signal.alarm(120)
else:
    assert os.waitpid(child, 0)[1] == 0, "the child's fit did not end"
{FIT}
print(fit(), flush=True)
os._exit(0)  # as multiprocessing does. In a child, torch's own exit waits for threads that only the parent has
"""
    child, parent = run(THREADED_PARENTS[library] + script)
    assert parent == child


@pytest.mark.skipif(sys.platform != "linux", reason="only on Linux is a fork looked for at the import")
def test_a_process_that_inherited_no_openmp_keeps_its_threads(tmp_path):
    program = tmp_path / "program.py"
    program.write_text(f"""
import multiprocessing, os, subprocess, sys

def use_openmp():
    exec({THREADED_PARENTS["libgomp"]!r})

def show_threads(after_openmp):
    if after_openmp:
        use_openmp()
    from bagmix.runtime.openmp import is_forked, usable_threads
    print(1 if is_forked() else usable_threads(), flush=True)

def in_child(method, after_openmp):
    child = multiprocessing.get_context(method).Process(target=show_threads, args=[after_openmp], daemon=True)
    child.start()
    child.join(120)

if __name__ == "__main__":
    in_child("fork", after_openmp=False)
    use_openmp()
    in_child("forkserver", after_openmp=False)
    in_child("spawn", after_openmp=True)
    command = f"({{sys.executable}} -c 'import program; program.show_threads(True)') & wait"
    subprocess.run(command, shell=True, cwd=os.path.dirname(__file__), timeout=120)
    show_threads(after_openmp=True)
""")
    assert run(f"import runpy; runpy.run_path({str(program)!r}, run_name='__main__')") == ["2"] * 5


def test_the_first_limit_after_the_import_holds():
    script = """
import bagmix, threadpoolctl
with threadpoolctl.threadpool_limits(1):
    print(bagmix.info()["threads"])
"""
    assert run(script) == ["1"]


def test_a_program_can_set_the_threads_before_the_import():
    assert run("import os; os.environ['OMP_NUM_THREADS'] = '5'; import bagmix; print(bagmix.info()['threads'])") == [
        str(int(min(5, cpu_quota())))
    ]


def test_a_closed_cluster_leaves_the_threads_as_they_were():
    pytest.importorskip("distributed")
    script = """
import bagmix, distributed
with distributed.LocalCluster(n_workers=1, dashboard_address=None):
    pass
print(bagmix.info()["threads"])
"""
    assert run(script, threads=None) == run("import bagmix; print(bagmix.info()['threads'])", threads=None)


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="threads cannot be bound here")
def test_bound_threads_leave_the_workers_every_core(monkeypatch):
    monkeypatch.setenv("OMP_PROC_BIND", "true")
    script = """
import os, bagmix
from bagmix.runtime.parallel import on_threads
print(*on_threads(lambda _: len(os.sched_getaffinity(0)), [0, 1]))
"""
    assert run(script) == [str(len(os.sched_getaffinity(0)))] * 2


@pytest.mark.posix
@pytest.mark.parametrize(
    ("chosen", "gnu", "llvm"),
    [
        ({}, "1000", "0"),
        ({"GOMP_SPINCOUNT": "7"}, "7", "0"),
        ({"KMP_BLOCKTIME": "7"}, "1000", "7"),
        ({"OMP_WAIT_POLICY": "active"}, "30000000000", "2147483647"),
    ],
)
def test_idle_threads_soon_stop_spinning_unless_the_user_chose(chosen, gnu, llvm):
    if not bagmix.info()["openmp"]:
        pytest.skip("this build has no OpenMP")
    settings = {"GOMP_SPINCOUNT", "KMP_BLOCKTIME", "OMP_WAIT_POLICY"}
    environment = {name: value for name, value in os.environ.items() if name not in settings}
    environment |= chosen | {"OMP_DISPLAY_ENV": "verbose"}
    script = "import os, bagmix.runtime.openmp as openmp; openmp.usable_threads(); print(*os.environ)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=180, env=environment)
    shown = set(re.findall(r"(GOMP_SPINCOUNT|KMP_BLOCKTIME) ?= ?'(\d+)", done.stderr))
    assert shown and shown <= {("GOMP_SPINCOUNT", gnu), ("KMP_BLOCKTIME", llvm)}, done.stderr
    assert settings & set(done.stdout.split()) == chosen.keys()
