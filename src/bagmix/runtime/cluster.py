"""Handing work to Dask, which does all the scheduling and the retries. Nothing here imports it until it is needed."""

import pickle
import sys
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from operator import add
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from bagmix.runtime.config import as_worker, current_config
from bagmix.utils.errors import import_extra

if TYPE_CHECKING:
    from distributed import Client

_FAN_IN = 8
Result = TypeVar("Result")
Delayed: TypeAlias = Any  # a task in Dask's graph


def worker_threads(client: "Client") -> int:
    return max(1, sum(client.nthreads().values()))


def on_workers(client: "Client", work: Callable[..., Result], jobs: Sequence[object]) -> Iterator[Result]:
    """`work` travels once. It is a task, not scattered data, so that it outlives any worker."""
    with _large_graphs_allowed():
        shared = client.submit(pickle.loads, _pickled(work), pure=False)
    window = 4 * worker_threads(client)
    pending: deque[Delayed] = deque()
    for job in jobs:
        with _large_graphs_allowed():
            pending.append(client.submit(_run_pickled, shared, _pickled(job), pure=False))
        if len(pending) > window:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


def _pickled(value: object) -> bytes:
    """The workers cannot import a class that a script or a notebook defines, so its code must travel too."""
    return import_extra("cloudpickle", "dask").dumps(value)


def _run_pickled(work: Callable[..., Result], job: bytes) -> Result:
    return on_one_thread(work, pickle.loads(job))


def on_one_thread(work: Callable[..., Result], *arguments: object) -> Result:
    """Dask runs a task on each core, so a task must not start threads of its own."""
    with as_worker(threads=1):
        return work(*arguments)


def row_blocks(array: Delayed) -> tuple[list[Delayed], list[int], int]:
    """A 2-D Dask array's blocks of whole rows, delayed; the number of rows in each; and the number of columns."""
    if array.ndim != 2:
        raise ValueError(f"expected a 2-D Dask array, but it has {array.ndim} dimensions")
    if any(size != size for sizes in array.chunks for size in sizes):  # NaN, after a filter
        array = array.copy().compute_chunk_sizes()
    array = array.rechunk({1: -1})
    return list(array.to_delayed().ravel()), list(array.chunks[0]), array.shape[1]


def delayed_calls(work: Callable[..., object], arguments: Sequence[tuple[object, ...]]) -> list[Delayed]:
    """`work`, with the model in it, is one node of the graph, so each worker gets it once."""
    dask = import_extra("dask", "dask")
    shared = dask.delayed(pickle.loads)(_pickled(work))
    return [dask.delayed(on_one_thread)(shared, *each) for each in arguments]


def tree_sum(parts: list[Delayed], keep: Sequence[Delayed] = ()) -> tuple[Any, list[Delayed]]:
    """The delayed parts' sum, added in a fixed order. `keep` is computed on the way, and stays on the workers."""
    dask = import_extra("dask", "dask")
    while len(parts) > 1:
        parts = [dask.delayed(_sum)(*parts[first : first + _FAN_IN]) for first in range(0, len(parts), _FAN_IN)]
    with _large_graphs_allowed():
        total, *kept = dask.persist(parts[0], *keep, scheduler=current_config().client) if keep else parts
        return computed(total), kept


def _sum(*parts: Result) -> Result:
    return reduce(add, parts)


@contextmanager
def _large_graphs_allowed() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        yield


def is_dask_array(X: object) -> bool:
    return "dask.array" in sys.modules and isinstance(X, sys.modules["dask.array"].Array)


def computed(task: Delayed) -> Any:
    """On the configured client if there is one, and otherwise wherever Dask would."""
    return task.compute(scheduler=current_config().client)
