"""What the estimators with topics have in common. These are functions, so that no estimator inherits a topic model."""

import warnings

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags

from bagmix.runtime.memory import require_memory
from bagmix.topics.em import TopicFit, VariationalEM
from bagmix.topics.topics import CountedTopics
from bagmix.utils import fields
from bagmix.utils.fitting import warn_unconverged
from bagmix.utils.validation import AMOUNT, COUNT, NONE, POSITIVES, whole_number

_BYTES_PER_PROBABILITY = 24  # the table, the counts of two passes and of the start, and the result

TOPIC_PARAMETERS = {
    "n_topics": COUNT,
    "alpha": POSITIVES,
    "smoothing": AMOUNT,
    "max_iter": COUNT,
    "tol": AMOUNT | NONE,
    "max_sweeps": whole_number(1, 2**30),
    "sweep_tol": AMOUNT,
}
TOPICS = {"components": fields.probabilities("topics", "features"), "alpha": fields.array("topics", lowest=1e-300)}
EM_HISTORY = {**fields.CONVERGENCE, "objectives": fields.array("passes").optional()}


def em_of(estimator: BaseEstimator) -> VariationalEM:
    """It checks the settings of inference too, so that a bad one is refused before the fit."""
    return VariationalEM(estimator.smoothing, estimator.max_iter, estimator.tol)


def require_room_for_topics(n_topics: int, n_words: int, n_sets: int = 1) -> None:
    size = (_BYTES_PER_PROBABILITY + 16 * (n_sets - 1)) * max(n_topics, 16) * n_words
    require_memory(size, f"{n_sets * n_topics:,} topics over {n_words:,} words")


def set_fitted_topics(estimator: BaseEstimator, fit: TopicFit) -> None:
    estimator.components_, estimator.objectives_ = fit.topics.components(), np.array(fit.objectives)
    estimator.n_iter_, estimator.converged_ = len(fit.objectives), fit.converged
    if isinstance(fit.topics, CountedTopics):
        _warn_of_unused_topics(fit.topics)
    if not fit.converged:
        warn_unconverged(estimator)


def for_counts(tags: Tags) -> Tags:
    tags.input_tags.sparse = tags.input_tags.positive_only = True
    return tags


def _warn_of_unused_topics(topics: CountedTopics) -> None:
    totals = topics.totals
    if topics.smoothing * topics.count * topics.counts.n_words < totals.sum() / 2:
        return
    if (unused := np.count_nonzero(totals < 0.05 * totals.mean())) > len(totals) / 5:
        warnings.warn(
            f"{unused} of the {len(totals)} topics are hardly used, because smoothing={topics.smoothing} "
            "outweighs the counts. Lower it, or ask for fewer topics; and pass counts, not tf-idf weights",
            stacklevel=5,
        )
