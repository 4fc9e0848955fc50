"""css-LDA: a set of topics for each class."""

from collections.abc import Iterator
from functools import partial
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.base import clone

from bagmix.generative.base import CLASS_PRIOR, log_prior
from bagmix.generative.counts import CountClassifier
from bagmix.runtime.checkpoints import checkpointed_series
from bagmix.runtime.parallel import ordered_map
from bagmix.topics.base import TOPICS, TopicModel
from bagmix.topics.inference import Sweeps, checked_alpha, infer, short_batches, topics_of
from bagmix.topics.sources import BlockCounts, corpus_of
from bagmix.utils import fields
from bagmix.utils.fitting import seeded, warn_unconverged


class ClassSpecificLDA(CountClassifier, TopicModel):
    """css-LDA (equations 8 to 10). A document takes the class under whose topics its bound is highest.

    Parameters
    ----------
    n_topics : int
        For each class.
    alpha : float or array of shape (n_topics,)
    class_prior : "uniform", "empirical" or array of shape (n_classes,)
    smoothing, max_iter, tol, max_sweeps, sweep_tol, random_state
        As for `LDA`.
    calibrate : bool
        Make `predict_proba` as sure as held-out training examples bear out, in place of the model's own posterior. It
        changes no label.

    Attributes
    ----------
    classes_ : array of shape (n_classes,)
    components_ : array of shape (n_classes, n_topics, n_words)
    objectives_ : list of arrays
        Each class's, as for `LDA`.
    n_iter_ : int
        The most that any class took.
    converged_ : bool
    """

    # It has so many parameters that a copy fitted to two thirds of the examples is clearly worse, and too unsure.
    _calibration_folds, _enough_held_out = 10, 450
    _fields: ClassVar = {
        **TOPICS,
        **fields.CONVERGENCE,
        **CLASS_PRIOR,
        "components": fields.probabilities("classes", "topics", "features"),
        "objectives": fields.list_of(fields.Field(), "classes").optional(),
    }

    def __init__(
        self,
        n_topics: int = 30,
        alpha: Any = 1.0,
        *,
        class_prior: Any = "uniform",
        smoothing: float = 0.01,
        max_iter: int = 100,
        tol: float = 1e-4,
        max_sweeps: int = 100,
        sweep_tol: float = 1e-4,
        random_state: Any = None,
        calibrate: bool = False,
    ) -> None:
        self.n_topics = n_topics
        self.alpha = alpha
        self.class_prior = class_prior
        self.smoothing = smoothing
        self.max_iter = max_iter
        self.tol = tol
        self.max_sweeps = max_sweeps
        self.sweep_tol = sweep_tol
        self.random_state = random_state
        self.calibrate = calibrate

    def _fit(self, counts: sparse.csr_array, codes: np.ndarray, n_classes: int) -> None:
        self._check_fitting(self.n_topics, counts.shape[1], n_classes)
        self.alpha_ = checked_alpha(self.alpha, self.n_topics)
        self.class_log_prior_ = log_prior(self.class_prior, np.bincount(codes))
        seeds = seeded(self.random_state).integers(2**63, size=n_classes)
        jobs = [(counts[np.flatnonzero(codes == code)], seed) for code, seed in enumerate(seeds)]
        work = partial(_fit_class, clone(self), self.alpha_)

        def from_class(first: int) -> Iterator[Any]:
            if isinstance(counts, BlockCounts):  # each pass is spread by its source
                return map(work, jobs[first:])
            return ordered_map(work, jobs[first:], "Fitting the classes' topics")

        fits = checkpointed_series("class", n_classes, from_class)
        components, objectives, converged = zip(*fits, strict=True)
        self.components_, self.objectives_ = np.array(components), list(objectives)  # type: ignore[assignment]
        self.n_iter_, self.converged_ = max(map(len, objectives)), all(converged)
        if not self.converged_:
            warn_unconverged(self)

    def _score_counts(self, counts: sparse.csr_array) -> np.ndarray:
        sets, sweeps = topics_of(self), Sweeps.of(self)
        alpha = checked_alpha(self.alpha_, sets[0].count)
        bounds = [
            np.column_stack([infer(topics, documents, alpha, sweeps).bounds for topics in sets])
            for documents in short_batches(counts, len(alpha), sweeps)
        ]
        return np.concatenate(bounds) + self.class_log_prior_


def _fit_class(
    settings: TopicModel, alpha: np.ndarray, job: tuple[sparse.csr_array, int]
) -> tuple[np.ndarray, np.ndarray, bool]:
    counts, seed = job
    fit = settings._plain_lda(corpus_of(counts, len(alpha)), alpha, np.random.default_rng(seed))
    return fit.topics.components(), np.array(fit.objectives), fit.converged
