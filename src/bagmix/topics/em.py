"""The one variational EM. A model supplies its E step, and the M step of whatever it has besides topics."""

from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from bagmix.runtime.checkpoints import LoopCheckpoint
from bagmix.runtime.machine import kernels, thread_count
from bagmix.runtime.progress import progress
from bagmix.topics.corpus import Batch, Corpus, Step
from bagmix.topics.dirichlet import expected_log_proportions, fit_alpha
from bagmix.topics.inference import Sweeps, Topics, infer

# Each document goes on from where the last pass left it, so a few sweeps a pass are enough.
SWEEPS_A_PASS = Sweeps(3)
_SETTLED_ALPHA = 2e-3
FIRST_SWEEPS = Sweeps(20, 1e-4)


@dataclass
class Totals:
    bound: float
    n_tokens: float
    expected: Any = 0  # [words, padded topics]
    sums: Any = 0  # whatever else the model's M step needs summed over the documents
    rows: list[np.ndarray] = field(default_factory=list)  # and whatever it needs of each

    def __add__(self, other: "Totals") -> "Totals":
        return Totals(*(mine + theirs for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True)))


class Model(Protocol):
    is_moving: bool = False  # in a way that the objective no longer shows

    def expectation(self, topics: Topics, count_words: bool) -> Step[Totals]: ...

    def maximise(self, totals: Totals, topics: Topics) -> float:
        """Updates the model, and returns what its own terms added to the objective before that."""


@dataclass
class Expectation:
    """The E step of LDA, with each document's own row of alpha for cLDA and its own tilt for MedLDA."""

    topics: Topics
    alpha: np.ndarray
    sweeps: Sweeps
    count_words: bool = True
    groups: np.ndarray | None = None
    tilts: np.ndarray | None = None
    sum_log_proportions: bool = False
    keep_topic_counts: bool = False
    first_sweeps: Sweeps | None = None  # for documents that no pass has seen yet

    def __call__(self, batch: Batch, state: np.ndarray | None) -> tuple[Totals, np.ndarray]:
        documents, table = batch.documents, self.topics.table
        groups = None if self.groups is None else self.groups[batch.span]
        tilts = None if self.tilts is None else self.tilts[batch.span]
        sweeps = (self.first_sweeps or self.sweeps) if state is None else self.sweeps
        posterior = infer(self.topics, documents, self.alpha, sweeps, state, groups, tilts)
        totals = Totals(float(posterior.bounds.sum()), float(documents.lengths.sum()))
        topic_counts = posterior.topic_counts[:, : self.topics.count]
        if self.count_words:
            totals.expected = kernels.expected_counts(
                documents, posterior.weights, posterior.ratios, table, thread_count()
            )
        if self.sum_log_proportions:
            rows = np.zeros(documents.size, np.int32) if groups is None else groups
            totals.sums = np.zeros_like(self.alpha)
            np.add.at(totals.sums, rows, expected_log_proportions(self.alpha[rows] + topic_counts))
        if self.keep_topic_counts:
            totals.rows = [topic_counts]
        return totals, posterior.topic_counts


def one_pass(topics: Topics, alpha: np.ndarray, count_words: bool, **extras: Any) -> Expectation:
    return Expectation(topics, alpha, SWEEPS_A_PASS, count_words, first_sweeps=FIRST_SWEEPS, **extras)


class DirichletModel(Model):
    """LDA or, with `groups`, cLDA. `learn` is None, or a kind that `fit_alpha` takes."""

    def __init__(
        self, alpha: np.ndarray, sizes: Any, learn: str | None = None, groups: np.ndarray | None = None
    ) -> None:
        self.sizes, self.learn, self.groups = np.atleast_1d(sizes), learn, groups
        self.alpha = np.tile(alpha, (len(self.sizes), 1))

    def expectation(self, topics: Topics, count_words: bool) -> Step[Totals]:
        return one_pass(topics, self.alpha, count_words, groups=self.groups, sum_log_proportions=bool(self.learn))

    def maximise(self, totals: Totals, topics: Topics) -> float:
        if self.learn:
            means = totals.sums / self.sizes[:, None]
            before = self.alpha
            self.alpha = np.array([fit_alpha(*each, self.learn) for each in zip(self.alpha, means, strict=True)])
            # A small alpha creeps on after the objective has stopped showing it, which matters only to LDA.
            self.is_moving = self.groups is None and not np.allclose(self.alpha, before, rtol=_SETTLED_ALPHA, atol=0)
        return 0.0


@dataclass
class Fit:
    topics: Topics
    objectives: list[float]
    converged: bool
    expected: Any


def variational_em(
    corpus: Corpus,
    topics: Topics,
    model: Model,
    *,
    name: str,
    smoothing: float,
    max_iter: int,
    tol: float,
    learn_topics: bool = True,
) -> Fit:
    """Passes over the corpus until the objective changes by under `tol` for each word in it."""
    fit, saved = Fit(topics, [], False, None), LoopCheckpoint[Any](name)
    if state := saved.restore():
        fit, corpus.states = Fit(**state[0] | {"topics": Topics(**state[0]["topics"])}), state[1]
        vars(model).update(state[2])
    with progress("Fitting the topic model") as advance:
        while len(fit.objectives) < max_iter and not fit.converged:
            totals = corpus.total(model.expectation(fit.topics, learn_topics))
            objective = totals.bound + fit.topics.log_prior(smoothing) + model.maximise(totals, fit.topics)
            fit.converged = bool(fit.objectives) and abs(objective - fit.objectives[-1]) < tol * (totals.n_tokens or 1)
            fit.converged &= not model.is_moving
            fit.objectives.append(objective)
            if learn_topics:
                fit.topics, fit.expected = Topics.from_counts(totals.expected, topics.count, smoothing), totals.expected
            saved.save_if_due(lambda: (vars(fit) | {"topics": vars(fit.topics)}, corpus.states, _learned(model)))
            advance(1)
    return fit


def _learned(model: Model) -> dict[str, Any]:
    return {name: value for name, value in vars(model).items() if isinstance(value, np.ndarray | int)}
