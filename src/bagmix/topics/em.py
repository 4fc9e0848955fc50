"""The one variational EM. A model supplies its E step, and the M step of whatever it has besides topics."""

from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from bagmix.runtime.checkpoints import LoopCheckpoint
from bagmix.runtime.progress import progress
from bagmix.topics.corpus import Corpus, Step
from bagmix.topics.dirichlet import expected_log_proportions, fit_alpha
from bagmix.topics.kernels import CHECKPOINTED_TOPICS, DocumentBatch, Sweeps, Topics, expected_counts, infer
from bagmix.utils.typing import Floats, Integers
from bagmix.utils.validation import check_amount, check_count

# Each document goes on from where the last pass left it, so a few sweeps a pass are enough.
SWEEPS_A_PASS = Sweeps(3)
_SETTLED_ALPHA = 2e-3
FIRST_SWEEPS = Sweeps(20, 1e-4)


@dataclass
class Totals:
    bound: float
    n_tokens: float
    expected: Any = 0  # [words, topics]
    sums: Any = 0  # whatever else the model's M step needs summed over the documents
    rows: list[Floats] = field(default_factory=list)  # and whatever it needs of each

    def __add__(self, other: "Totals") -> "Totals":
        return Totals(*(mine + theirs for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True)))


class TopicModel(Protocol):
    """All that a model has besides its topics."""

    is_moving: bool = False  # whether a parameter is still changing, though the objective no longer shows it

    def expectation(self, topics: Topics, count_words: bool) -> Step[Totals]: ...

    def maximise(self, totals: Totals, topics: Topics) -> float:
        """Updates the model, and returns what its own terms added to the objective before that."""


@dataclass
class Expectation:
    """The E step of LDA, with each document's own row of alpha for cLDA and its own tilt for MedLDA."""

    topics: Topics
    alpha: Floats
    sweeps: Sweeps
    count_words: bool = True
    groups: Integers | None = None
    tilts: Floats | None = None
    sum_log_proportions: bool = False
    keep_topic_counts: bool = False
    first_sweeps: Sweeps | None = None  # for documents that no pass has seen yet

    def __call__(self, batch: DocumentBatch, state: Floats | None) -> tuple[Totals, Floats]:
        documents = batch.documents
        groups = None if self.groups is None else self.groups[batch.span]
        tilts = None if self.tilts is None else self.tilts[batch.span]
        sweeps = (self.first_sweeps or self.sweeps) if state is None else self.sweeps
        posterior = infer(self.topics, documents, self.alpha, sweeps, state, groups, tilts)
        totals = Totals(float(posterior.bounds.sum()), float(documents.lengths.sum()))
        topic_counts = posterior.topic_counts
        if self.count_words:
            totals.expected = expected_counts(self.topics, documents, posterior)
        if self.sum_log_proportions:
            rows = np.zeros(documents.size, np.int32) if groups is None else groups
            totals.sums = np.zeros_like(self.alpha)
            np.add.at(totals.sums, rows, expected_log_proportions(self.alpha[rows] + topic_counts))
        if self.keep_topic_counts:
            totals.rows = [topic_counts]
        return totals, posterior.topic_counts


def one_pass(topics: Topics, alpha: Floats, count_words: bool, **extras: Any) -> Expectation:
    return Expectation(topics, alpha, SWEEPS_A_PASS, count_words, first_sweeps=FIRST_SWEEPS, **extras)


class DirichletModel(TopicModel):
    """LDA or, with `groups`, cLDA. `learn` is None, or a kind that `fit_alpha` takes."""

    def __init__(
        self, alpha: Floats, sizes: ArrayLike, learn: str | None = None, groups: Integers | None = None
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
            # A small alpha goes on shrinking after the objective has levelled off. LDA reports alpha, so it waits.
            self.is_moving = self.groups is None and not np.allclose(self.alpha, before, rtol=_SETTLED_ALPHA, atol=0)
        return 0.0


@dataclass
class TopicFit:
    topics: Topics
    objectives: list[float] = field(default_factory=list)
    converged: bool = False
    topic_totals: Floats | None = None  # each topic's expected number of words, if the topics were learned


@dataclass(frozen=True)
class VariationalEM:
    smoothing: float
    max_iter: int
    tol: float

    def __post_init__(self) -> None:
        check_amount("smoothing", self.smoothing)
        check_count("max_iter", self.max_iter)
        check_amount("tol", self.tol)

    def run(self, corpus: Corpus, topics: Topics, model: TopicModel, learn_topics: bool = True) -> TopicFit:
        """Passes over the corpus until the objective changes by under `tol` for each word in it."""
        corpus.forget_states()
        fit, checkpoint = TopicFit(topics), LoopCheckpoint[tuple[Any, ...]]("em")

        def state() -> tuple[object, ...]:
            learned = {name: value for name, value in vars(model).items() if isinstance(value, np.ndarray | int)}
            return vars(fit) | {"topics": CHECKPOINTED_TOPICS.dump(fit.topics)}, corpus.states, learned

        if restored := checkpoint.restore():
            stored, corpus.states, learned = restored
            fit = TopicFit(**stored | {"topics": CHECKPOINTED_TOPICS.load(stored["topics"], {})})
            vars(model).update(learned)
        with progress("Fitting the topic model") as advance:
            while len(fit.objectives) < self.max_iter and not fit.converged:
                totals = corpus.sum(model.expectation(fit.topics, learn_topics))
                n_tokens = totals.n_tokens or 1
                objective = totals.bound + fit.topics.log_prior(self.smoothing) + model.maximise(totals, fit.topics)
                has_levelled = bool(fit.objectives) and abs(objective - fit.objectives[-1]) < self.tol * n_tokens
                fit.converged = has_levelled and not model.is_moving
                fit.objectives.append(objective)
                if learn_topics:
                    fit.topics = Topics.from_counts(totals.expected, self.smoothing)
                    fit.topic_totals = totals.expected.sum(axis=0)
                checkpoint.save_if_due(state)
                advance(1, objective / n_tokens)
        return fit
