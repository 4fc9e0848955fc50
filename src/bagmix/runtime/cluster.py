"""Handing work to Dask, which does all the scheduling and the retries. Nothing here imports it until it is needed."""

import pickle
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import reduce
from operator import add
from typing import Any

from bagmix.runtime.machine import limited_threads
from bagmix.utils.errors import import_extra, one_line

_FAN_IN = 8
_SECONDS_TO_CONNECT = 10

active_client: ContextVar[Any] = ContextVar("client", default=None)


def is_dask_array(X: Any) -> bool:
    return hasattr(X, "__dask_graph__") and hasattr(X, "chunks")


@contextmanager
def connected(address: str | None) -> Iterator[None]:
    """Sends `ordered_map`'s jobs to the scheduler's workers."""
    if address is None:
        yield
        return
    distributed = import_extra("distributed", "dask")
    try:
        client = distributed.Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as fault:
        raise OSError(f"cannot reach the Dask scheduler at {address}: {one_line(fault)}") from None
    token = active_client.set(client)
    try:
        yield
    except distributed.KilledWorker as fault:
        raise OSError(f"a task kept killing its Dask workers, which may lack memory: {one_line(fault)}") from None
    finally:
        active_client.reset(token)
        client.close()


def worker_threads(client: Any) -> int:
    return max(1, sum(client.nthreads().values()))


def on_workers(client: Any, work: Callable[[Any], Any], jobs: Sequence[Any]) -> Iterator[Any]:
    """`work` travels once. It is a task, not scattered data, so that it outlives any worker."""
    with _large_graphs_allowed():
        shared = client.submit(pickle.loads, pickle.dumps(work), pure=False)
    window = 4 * worker_threads(client)
    pending: deque[Any] = deque()
    for job in jobs:
        with _large_graphs_allowed():
            pending.append(client.submit(_run_pickled, shared, pickle.dumps(job), pure=False))
        if len(pending) > window:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


def _run_pickled(work: Callable[[Any], Any], job: bytes) -> Any:
    return on_one_thread(work, pickle.loads(job))


def on_one_thread(work: Callable[..., Any], *arguments: Any) -> Any:
    """Dask runs a task on each core, so a task must not start threads of its own."""
    with limited_threads(1):
        return work(*arguments)


def row_blocks(array: Any) -> tuple[list[Any], list[int]]:
    """A 2-D Dask array's blocks of whole rows, delayed, and the number of rows in each."""
    if array.ndim != 2:
        raise ValueError(f"expected a 2-D Dask array, but it has {array.ndim} dimensions")
    if any(size != size for sizes in array.chunks for size in sizes):  # NaN, after a filter
        array = array.copy().compute_chunk_sizes()
    array = array.rechunk({1: -1})
    return list(array.to_delayed().ravel()), list(array.chunks[0])


def delayed_calls(work: Callable[..., Any], arguments: Sequence[tuple[Any, ...]]) -> list[Any]:
    """`work`, with the model in it, is one node of the graph, so each worker gets it once."""
    dask = import_extra("dask", "dask")
    shared = dask.delayed(pickle.loads)(pickle.dumps(work))
    return [dask.delayed(on_one_thread)(shared, *each) for each in arguments]


def tree_sum(parts: list[Any], keep: Sequence[Any] = ()) -> tuple[Any, list[Any]]:
    """The delayed parts' sum, in an order fixed by their places, and `keep` as computed on the way and left there."""
    dask = import_extra("dask", "dask")
    while len(parts) > 1:
        parts = [dask.delayed(_sum)(*parts[first : first + _FAN_IN]) for first in range(0, len(parts), _FAN_IN)]
    with _large_graphs_allowed():
        total, *kept = dask.persist(parts[0], *keep) if keep else parts
        return total.compute(), kept


def _sum(*parts: Any) -> Any:
    return reduce(add, parts)


@contextmanager
def _large_graphs_allowed() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        yield
