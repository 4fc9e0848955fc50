"""Independent jobs, such as images or classes, on all threads or on a cluster's workers."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from typing import TypeVar

from bagmix.runtime.cluster import on_workers, worker_threads
from bagmix.runtime.config import as_worker, current_config
from bagmix.runtime.machine import thread_count
from bagmix.runtime.openmp import free_thread
from bagmix.runtime.progress import progress

Job = TypeVar("Job")
Result = TypeVar("Result")

_SPAN_VALUES = 2**18
_FEWEST_THREADED_SPANS = 8  # or starting the threads would take longer than it saves

_worker = threading.local()


def stop_if_abandoned() -> None:
    """Called between batches, so that Ctrl-C, which only the main thread sees, ends the workers too."""
    if hasattr(_worker, "abandoned") and _worker.abandoned.is_set():
        raise CancelledError


def workers() -> int:
    """How many jobs `ordered_map` runs at once."""
    return thread_count() if (client := current_config().client) is None else worker_threads(client)


def machines() -> int:
    """The cluster's size, in machines of 16 threads. That many times more work must be handed out to keep it busy."""
    return 1 if current_config().client is None else max(1, workers() // 16)


def ordered_map(
    work: Callable[[Job], Result], jobs: Sequence[Job], label: str, steps: Sequence[int] | None = None
) -> Iterator[Result]:
    """Yields `work(job)` for each job, holding only a few results at a time. On a cluster, both must pickle.

    `steps` is what each job counts for in the progress shown.
    """
    steps = steps or [1] * len(jobs)
    with progress(label, sum(steps)) as advance:
        for result, done in zip(spread(work, jobs), steps, strict=True):
            advance(done)
            yield result


def map_groups(
    work: Callable[[Sequence[Job]], Iterable[Result]], items: Sequence[Job], label: str, most: int
) -> Iterator[Result]:
    """Yields a result for each item. `work` takes up to `most` items at a time, and must treat each by itself."""
    size = max(1, min(most, len(items) // (4 * workers())))
    groups = [items[first : first + size] for first in range(0, len(items), size)]
    for results in ordered_map(work, groups, label, [len(group) for group in groups]):
        yield from results


def spread(work: Callable[[Job], Result], jobs: Sequence[Job]) -> Iterator[Result]:
    client = current_config().client
    return on_threads(work, jobs) if client is None else on_workers(client, work, jobs)


def on_threads(work: Callable[[Job], Result], jobs: Sequence[Job]) -> Iterator[Result]:
    count = min(thread_count(), len(jobs))
    if count <= 1:
        yield from map(work, jobs)
        return
    threads_each = thread_count() // count
    abandoned = threading.Event()

    def run(job: Job) -> Result:
        _worker.abandoned = abandoned
        with as_worker(threads_each):
            return work(job)

    pool = ThreadPoolExecutor(count, initializer=free_thread)
    pending: deque[Future[Result]] = deque()
    try:
        for job in jobs:
            pending.append(pool.submit(run, job))
            if len(pending) > 2 * count:
                yield _result(pending.popleft())
        while pending:
            yield _result(pending.popleft())
    finally:
        abandoned.set()
        pool.shutdown(wait=False, cancel_futures=True)


def on_spans(work: Callable[[slice], Result], shape: tuple[int, ...]) -> list[Result]:
    """For NumPy's work on the rows of a large matrix, in spans that fit the cache."""
    size = _SPAN_VALUES // max(shape[1], 1) + 1
    spans = [slice(first, first + size) for first in range(0, shape[0], size)]
    return list(on_threads(work, spans) if len(spans) >= _FEWEST_THREADED_SPANS else map(work, spans))


def _result(future: Future[Result]) -> Result:
    """Waits a little at a time, since on Windows Ctrl-C does not end a wait."""
    while not future.done():
        wait([future], timeout=0.2)
    return future.result()
