"""Time contenders in turn, and record the outcome."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from bagmix.benchmark.timing import Timed, once
from bench.datasets import sized

_SLOW_SECONDS = 3


@dataclass
class Row:
    work: str
    seconds: float
    peer: str
    peer_seconds: float
    target: float | None = None  # the least ratio of the peer's time to ours
    quality: str = ""
    quality_holds: bool = True

    @property
    def ratio(self) -> float:
        return self.peer_seconds / self.seconds

    @property
    def verdict(self) -> str:
        faults = ["speed"] * (self.ratio < (self.target or 0)) + ["quality"] * (not self.quality_holds)
        return f"missed: {' and '.join(faults)}" if faults else "met" if self.target else ""


def interleaved(*contenders: Callable[[], Any], rounds: int = 5) -> list[Timed]:
    """Each one's best time. One that has used three seconds in all sits out the later rounds."""
    runs: list[list[float]] = [[] for _ in contenders]
    results = [None] * len(contenders)
    for _ in range(sized(rounds, 1)):
        for place, work in enumerate(contenders):
            if sum(runs[place]) < _SLOW_SECONDS:
                seconds, results[place] = once(work)
                runs[place].append(seconds)
    return [Timed(min(times), result) for times, result in zip(runs, results, strict=True)]


def repeated(*contenders: Callable[[], Any], calls: int) -> list[Timed]:
    """The same for calls too short to time alone."""

    def many(work: Callable[[], Any]) -> None:
        for _ in range(sized(calls, 1)):
            work()

    return [Timed(run.seconds / calls, None) for run in interleaved(*(partial(many, work) for work in contenders))]


def at_most(times: float, work: str, base: str, job: Callable[[], object], base_job: Callable[[], object]) -> Row:
    """For one of our own jobs, which may take at most this many times as long as another."""
    ours, theirs = interleaved(job, base_job, rounds=3)
    return Row(work, ours.seconds, base, theirs.seconds, 1 / times)
