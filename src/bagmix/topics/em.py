"""The one variational EM. A model supplies its E step, and the M step of whatever it has besides topics."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from bagmix.runtime.checkpoints import LoopCheckpoint
from bagmix.runtime.progress import progress
from bagmix.topics.corpus import Corpus, EStep, Totals
from bagmix.topics.dirichlet import expected_log_proportions, fit_alpha
from bagmix.topics.kernels import DocumentBatch, PackedTopics, Sweeps, count_words, infer
from bagmix.topics.topics import CHECKPOINTED_TOPICS, CountedTopics, Topics, WordCounts
from bagmix.utils.typing import Counts, Floats, Integers

# Each document goes on from where the last pass left it, so a few sweeps a pass are enough.
SWEEPS_A_PASS = Sweeps(3)
FIRST_SWEEPS = Sweeps(20, 1e-4)
_SETTLED_ALPHA = 2e-3
_LEAST_TOL = 1e-4
_NOISE_SHARE = 0.03


class TopicModel(Protocol):
    """All that a model has besides its topics."""

    is_moving: bool = False  # whether a parameter is still changing, though the objective no longer shows it

    def expectation(self) -> EStep: ...

    def maximise(self, totals: Totals, topics: Topics) -> float:
        """Updates the model, and returns what its own terms added to the objective before that."""


@dataclass
class Expectation:
    """The E step of LDA, with each document's own row of alpha for cLDA and its own tilt for MedLDA."""

    alpha: Floats
    groups: Integers | None = None
    tilts: Floats | None = None
    sum_log_proportions: bool = False
    keep_topic_counts: bool = False
    exact: bool = True
    start: Counts | None = None  # every document's topic counts, if seeding found them
    first_sweeps: Sweeps = FIRST_SWEEPS  # for documents that have no counts to go on from

    def __call__(
        self, topics: PackedTopics, batch: DocumentBatch, state: Floats | None, expected: Floats | None
    ) -> tuple[Totals, Floats]:
        documents = batch.documents
        groups = None if self.groups is None else self.groups[batch.span]
        tilts = None if self.tilts is None else self.tilts[batch.span]
        if state is None and self.start is not None:
            state = self.start[batch.span].toarray()
        sweeps = replace(self.first_sweeps if state is None else SWEEPS_A_PASS, exact=self.exact)
        posterior = infer(topics, documents, self.alpha, sweeps, state, groups, tilts)
        totals = Totals(float(posterior.bounds.sum()), float(documents.lengths.sum()))
        topic_counts = posterior.topic_counts
        if expected is not None:
            count_words(posterior, expected)
        if self.sum_log_proportions:
            rows = np.zeros(documents.size, np.int32) if groups is None else groups
            totals.sums = np.zeros_like(self.alpha)
            np.add.at(totals.sums, rows, expected_log_proportions(self.alpha[rows] + topic_counts))
        if self.keep_topic_counts:
            totals.rows = [topic_counts]
        return totals, topic_counts


class DirichletModel(TopicModel):
    """LDA or, with groups, cLDA. `learn` is None, or a kind that `fit_alpha` takes."""

    def __init__(self, step: Expectation, sizes: ArrayLike, learn: str | None = None) -> None:
        """`step` has the alpha to start from, and `sizes` counts the documents of each of its groups."""
        self.step, self.sizes, self.learn = step, np.atleast_1d(sizes), learn
        self.alpha = np.tile(step.alpha, (len(self.sizes), 1))

    def expectation(self) -> EStep:
        return replace(self.step, alpha=self.alpha, sum_log_proportions=bool(self.learn))

    def maximise(self, totals: Totals, topics: Topics) -> float:
        if self.learn:
            means = totals.sums / self.sizes[:, None]
            before = self.alpha
            self.alpha = np.array([fit_alpha(*each, self.learn) for each in zip(self.alpha, means, strict=True)])
            # A small alpha goes on shrinking after the objective has levelled off. LDA reports alpha, so it waits.
            has_settled = np.allclose(self.alpha, before, rtol=_SETTLED_ALPHA, atol=0)
            self.is_moving = self.step.groups is None and not has_settled
        return 0.0


@dataclass
class TopicFit:
    topics: Topics
    objectives: list[float] = field(default_factory=list)
    converged: bool = False


@dataclass(frozen=True)
class VariationalEM:
    smoothing: float
    max_iter: int
    tol: float | None
    excess: WordCounts | None = None  # of a prior for each topic and word, over `smoothing`

    def topics_from(self, counts: WordCounts) -> CountedTopics:
        return CountedTopics(counts, self.smoothing, self.excess)

    def log_prior(self, topics: Topics) -> float:
        of_excess = (self.excess.values * np.log(topics.at(self.excess.words))).sum() if self.excess else 0
        return topics.log_prior(self.smoothing) + float(of_excess)

    def least_gain(self, corpus: Corpus, n_tokens: float) -> float:
        """Fitting p parameters to mere noise gains about p / 2 nats. By default EM stops at a small share of it."""
        if self.tol is not None:
            return self.tol * n_tokens
        return max(_LEAST_TOL * n_tokens, _NOISE_SHARE * corpus.n_topics * corpus.n_words / 2)

    def run(self, corpus: Corpus, topics: Topics, model: TopicModel, learn_topics: bool = True) -> TopicFit:
        """Passes over the corpus until the objective changes by under `tol` for each word in it."""
        *_, fit = self.passes(corpus, topics, model, learn_topics)
        return fit

    def passes(
        self, corpus: Corpus, topics: Topics, model: TopicModel, learn_topics: bool = True
    ) -> Iterator[TopicFit]:
        """Like `run`. It yields the one fit as it starts, and again after each pass."""
        corpus.forget_states()
        fit, checkpoint = TopicFit(topics), LoopCheckpoint[tuple[Any, ...]]("em")

        def state() -> tuple[object, ...]:
            learned = {name: value for name, value in vars(model).items() if isinstance(value, np.ndarray | int)}
            stored = CHECKPOINTED_TOPICS.dump(fit.topics) if learn_topics else None
            return vars(fit) | {"topics": stored}, corpus.states, learned

        if restored := checkpoint.restore():
            stored, corpus.states, learned = restored
            fit = TopicFit(
                **stored | {"topics": CHECKPOINTED_TOPICS.load(stored["topics"], {}) if learn_topics else topics}
            )
            vars(model).update(learned)
        yield fit
        with progress("Fitting the topic model") as advance:
            while len(fit.objectives) < self.max_iter and not fit.converged:
                totals = corpus.sum(fit.topics, model.expectation(), learn_topics)
                n_tokens = totals.n_tokens or 1
                objective = totals.bound + self.log_prior(fit.topics) + model.maximise(totals, fit.topics)
                gain = abs(objective - fit.objectives[-1]) if fit.objectives else np.inf
                fit.converged = bool(gain < self.least_gain(corpus, n_tokens)) and not model.is_moving
                fit.objectives.append(objective)
                if totals.expected is not None:
                    fit.topics = self.topics_from(totals.expected)
                checkpoint.save_if_due(state)
                advance(1, objective / n_tokens)
                yield fit
