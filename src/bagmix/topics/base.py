"""What the estimators of counts share."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import Tags

from bagmix.runtime.checkpoints import checkpointed
from bagmix.runtime.memory import require_memory
from bagmix.topics.corpus import Corpus
from bagmix.topics.em import DirichletModel, Fit, Model, variational_em
from bagmix.topics.inference import Posterior, Sweeps, Topics, checked_alpha, infer_all, topics_of
from bagmix.topics.seeding import seed_topics
from bagmix.topics.sources import total_over
from bagmix.utils import fields
from bagmix.utils.fitting import warn_unconverged
from bagmix.utils.validation import check_amount, check_count

_BYTES_PER_PROBABILITY = 56  # the table, the counts, the seeding's copies, and the result
TOPICS = {"components": fields.probabilities("topics", "features"), "alpha": fields.array("topics", lowest=1e-300)}
EM_HISTORY = {**fields.CONVERGENCE, "objectives": fields.array("passes").optional()}


class TakesCounts(BaseEstimator):
    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.positive_only = True
        return tags


class TopicModel(TakesCounts):
    """An estimator whose `components_` are fitted by variational EM."""

    smoothing: float
    max_iter: int
    tol: float

    def _check_fitting(self, n_topics: int, n_words: int, sets: int = 1) -> None:
        check_count("n_topics", n_topics)
        check_count("max_iter", self.max_iter)
        check_amount("tol", self.tol)
        check_amount("smoothing", self.smoothing)
        Sweeps.of(self)
        size = (_BYTES_PER_PROBABILITY + 20 * (sets - 1)) * max(n_topics, 16) * n_words
        require_memory(size, f"{sets * n_topics:,} topics over {n_words:,} words")

    def _em(self, corpus: Corpus, topics: Topics, model: Model, learn_topics: bool = True, name: str = "em") -> Fit:
        corpus.forget()
        settings = {"smoothing": self.smoothing, "max_iter": self.max_iter, "tol": self.tol}
        return variational_em(corpus, topics, model, name=name, learn_topics=learn_topics, **settings)  # type: ignore[arg-type]

    def _seed(self, corpus: Corpus, alpha: np.ndarray, rng: np.random.Generator) -> Topics:
        return Topics(
            **checkpointed("start", lambda: vars(seed_topics(corpus, alpha, self.smoothing, self.max_iter, rng)), rng)
        )

    def _plain_lda(self, corpus: Corpus, alpha: np.ndarray, rng: np.random.Generator) -> Fit:
        return self._em(
            corpus, self._seed(corpus, alpha, rng), DirichletModel(alpha, corpus.n_documents), name="plain-lda"
        )

    def _adopt(self, fit: Fit) -> None:
        self.components_, self.objectives_ = fit.topics.components(), np.array(fit.objectives)
        self.n_iter_, self.converged_ = len(fit.objectives), fit.converged
        if not fit.converged:
            warn_unconverged(self)

    def _inference(self) -> Callable[..., Posterior]:
        """Gives the posterior of (counts, alpha), under the only set of topics or the one numbered."""
        sets, sweeps = topics_of(self), Sweeps.of(self)

        def posterior(counts: sparse.csr_array, alpha: Any, number: int = 0) -> Posterior:
            return infer_all(sets[number], counts, checked_alpha(alpha, sets[number].count), sweeps)

        return posterior


def class_word_probabilities(counts: sparse.csr_array, codes: np.ndarray, smoothing: float) -> np.ndarray:
    """Equation 2, smoothed. A class with no words at all is uniform."""
    check_amount("smoothing", smoothing)
    require_memory(
        32 * max(int(codes.max()), 16) * counts.shape[1], f"{codes.max() + 1} classes over {counts.shape[1]:,} words"
    )
    totals = total_over(counts, partial(_class_totals, codes)) + smoothing
    totals[~totals.any(axis=1)] = 1
    return totals / totals.sum(axis=1, keepdims=True)


def _class_totals(codes: np.ndarray, counts: sparse.csr_array, first: int) -> np.ndarray:
    size = counts.shape[0]
    members = sparse.csr_array((np.ones(size), (codes[first : first + size], np.arange(size))), (codes.max() + 1, size))
    return (members @ counts).toarray()


TOPIC_SOURCES = ("joint", "unsupervised", "classes")


def starting_topics(estimator: Any, corpus: Corpus, codes: np.ndarray, rng: np.random.Generator, alpha: Any) -> Topics:
    """By the estimator's `topics`. Only the joint ones are learned further."""
    if estimator.topics == "classes":
        return Topics.of(class_word_probabilities(corpus.counts, codes, estimator.smoothing))
    # Equation 7 has alpha = 1.
    alpha = checked_alpha(1.0 if estimator.topics == "unsupervised" else alpha, estimator.n_topics)
    return estimator._plain_lda(corpus, alpha, rng).topics
