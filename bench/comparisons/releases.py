"""This tree against the last release, at the defaults of each. Both sides run once."""

from collections.abc import Callable, Iterator
from typing import Any

from sklearn.metrics import balanced_accuracy_score

from bagmix.benchmark import quality
from bagmix.benchmark.timing import Timed, once
from bench import datasets, jobs
from bench.comparisons.measuring import Row
from bench.comparisons.topic_fits import alpha_for
from bench.datasets import sized
from bench.peers import release
from bench.peers.topics import SMOOTHING

# About what another seed changes.
_LIKELIHOOD_MARGIN = 0.02
_PERPLEXITY_MARGIN = 0.01
_ACCURACY_MARGIN = 0.005


def _ours_and_released(prepare: Callable[..., Callable[[], Any]], *arguments: Any) -> tuple[Timed, Timed]:
    released = Timed(*release.timed(prepare, *arguments))  # first, since it may be absent
    return once(prepare(*arguments)), released


def speech_mixture(kind: str, count: int, n_columns: int, target: float | None) -> Iterator[Row]:
    rows, held_out = datasets.speech_with_deltas(n_columns)
    count = sized(count, 2)
    ours, peer = _ours_and_released(jobs.mixture_fit, rows, count, kind)
    score, rival = (quality.full_log_likelihood(held_out, *run.result) for run in (ours, peer))
    work = f"`GaussianMixture.fit`, speech, {len(rows):,} x {n_columns}, {count} {kind} components"
    scores = f"held-out log-likelihood {score:.3f} against {rival:.3f}"
    yield Row(work, ours.seconds, release.NAME, peer.seconds, target, scores, score >= rival - _LIKELIHOOD_MARGIN)


def online_lda(corpus: str) -> Iterator[Row]:
    training, held_out = datasets.counts(corpus)
    n_topics = sized(100, 3)
    alpha = alpha_for(corpus, n_topics)
    ours, peer = _ours_and_released(jobs.online_lda, training, n_topics, alpha, SMOOTHING)
    score, rival = (quality.completion_perplexity(held_out, run.result, alpha) for run in (ours, peer))
    work = f"One pass of `LDA.partial_fit` in batches of {jobs.BATCH}, {corpus}, {n_topics} topics"
    scores = f"perplexity {score:.0f} against {rival:.0f}"
    yield Row(work, ours.seconds, release.NAME, peer.seconds, 2.5, scores, score <= rival * (1 + _PERPLEXITY_MARGIN))


def files_to_labels(method: str) -> Iterator[Row]:
    training, labels = datasets.scenes("train", sized(100, 2))
    test, truth = datasets.scenes("test")
    ours, peer = _ours_and_released(jobs.files_to_labels, method, training, labels, test)
    score, rival = (float(balanced_accuracy_score(truth, run.result)) for run in (ours, peer))
    work = f"`{method}` on 15 Scenes, from {len(training):,} + {len(test):,} files to labels"
    scores = f"mean class accuracy {score:.1%} against {rival:.1%}"
    yield Row(work, ours.seconds, release.NAME, peer.seconds, 1.5, scores, score >= rival - _ACCURACY_MARGIN)
