"""Runs a case at the largest size that this machine can finish in the time allowed."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter

from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from bagmix.benchmark.cases import Case, Contest
from bagmix.benchmark.timing import once
from bagmix.runtime.machine import thread_count

# Five cases, which mostly stop well short of this, make about a minute.
SECONDS_A_CASE = 15.0
# Twice the rows often take more passes too.
_GROWTH_OF_A_ROUND = 2.5


@dataclass(frozen=True)
class Side:
    seconds: float
    quality: float


@dataclass(frozen=True)
class Result:
    name: str
    work: str
    measure: str
    higher_is_better: bool
    bagmix: Side
    scikit_learn: Side | None
    times_as_fast: float | None


def largest_round(case: Case, announce: Callable[[str], None]) -> Result:
    """Doubles the size while the next round should still end in time. The smaller rounds warm both libraries up."""
    deadline = perf_counter() + SECONDS_A_CASE
    size = case.least_size
    with threadpool_limits(thread_count()), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        while True:
            start = perf_counter()
            contest = case.contest(size)
            announce(f"{case.name}: {contest.work}")
            result = _run_round(case, contest)
            end = perf_counter()
            size *= 2
            if size > case.most_size or end + _GROWTH_OF_A_ROUND * (end - start) > deadline:
                return result


def _run_round(case: Case, contest: Contest) -> Result:
    def run(work: Callable[[], object]) -> Side:
        seconds, outcome = once(work)
        return Side(seconds, contest.judge(outcome))

    ours = run(contest.ours)
    peer = run(contest.peer) if contest.peer else None
    ratio = peer.seconds / ours.seconds if peer else None
    return Result(case.name, contest.work, case.measure, case.higher_is_better, ours, peer, ratio)
