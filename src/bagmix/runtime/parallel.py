"""Independent jobs, such as images or classes, on all threads."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from typing import TypeVar

from bagmix.runtime.machine import limited_threads, thread_count
from bagmix.runtime.progress import progress

Job = TypeVar("Job")
Result = TypeVar("Result")

_worker = threading.local()


def stop_if_abandoned() -> None:
    """Called between batches, so that Ctrl-C, which only the main thread sees, ends the workers too."""
    if hasattr(_worker, "abandoned") and _worker.abandoned.is_set():
        raise CancelledError


def ordered_map(
    work: Callable[[Job], Result], jobs: Sequence[Job], label: str, steps: Sequence[int] | None = None
) -> Iterator[Result]:
    """Yields `work(job)` for each job, holding only a few results at a time.

    `steps` is what each job counts for in the progress shown.
    """
    steps = steps or [1] * len(jobs)
    with progress(label, sum(steps)) as advance:
        for result, done in zip(on_threads(work, jobs), steps, strict=True):
            advance(done)
            yield result


def on_threads(work: Callable[[Job], Result], jobs: Sequence[Job]) -> Iterator[Result]:
    workers = min(thread_count(), len(jobs))
    if workers <= 1:
        yield from map(work, jobs)
        return
    threads_each = thread_count() // workers
    abandoned = threading.Event()

    def run(job: Job) -> Result:
        _worker.abandoned = abandoned
        with limited_threads(threads_each):
            return work(job)

    pool = ThreadPoolExecutor(workers)
    pending: deque[Future[Result]] = deque()
    try:
        for job in jobs:
            pending.append(pool.submit(run, job))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        abandoned.set()
        pool.shutdown(wait=False, cancel_futures=True)
