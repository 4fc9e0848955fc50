"""LDA-vec and css-LDA-vec: a document's expected count of each word under each topic (equations 12 and 13)."""

from collections.abc import Iterator
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import TransformerMixin
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from bagmix.generative.class_specific import ClassSpecificLDA
from bagmix.runtime.memory import require_memory
from bagmix.topics.base import TakesCounts
from bagmix.topics.corpus import check_counts
from bagmix.topics.inference import Posterior, Topics, topics_of
from bagmix.topics.lda import LDA
from bagmix.utils import fields
from bagmix.utils.fitting import check_part, fresh_copy, seeded, undone_on_failure, unwrapped

FITTED_TOPIC_MODEL = {"model": fields.estimator(LDA, ClassSpecificLDA, columns="features")}


class TopicHistogram(TransformerMixin, TakesCounts):
    """Splits each word's count among the topics, by phi. The output is a float32 CSR matrix.

    Column (c * n_topics + k) * n_words + w holds word w under topic k of class c. To classify css-LDA-vec without
    holding it, use `TopicHistogramSVM`.

    Parameters
    ----------
    model : LDA or ClassSpecificLDA
        A clone is fitted to the counts. Wrap a fitted one in `FrozenEstimator` to use it as it is.
    random_state : int, optional

    Attributes
    ----------
    model_ : LDA or ClassSpecificLDA
    """

    _fields: ClassVar = {**fields.INPUT_COLUMNS, **FITTED_TOPIC_MODEL}

    def __init__(self, model: Any, *, random_state: Any = None) -> None:
        self.model = model
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fits a clone of the model, unless it is frozen. css-LDA needs the labels."""
        with undone_on_failure(self):
            self.model_ = fitted_topic_model(
                self.model, check_counts(self, X, reset=True), y, seeded(self.random_state)
            )
        return self

    def transform(self, X: Any) -> sparse.csr_matrix:
        """Each document's histogram. Its entries for one class sum to the document's length."""
        check_is_fitted(self)
        model = self.model.estimator if isinstance(self.model, FrozenEstimator) else self.model_
        counts = check_counts(self if hasattr(self, "model_") else model, X, reset=False)
        parts = model.components_.size // counts.shape[1]
        require_memory(12 * parts * counts.nnz, f"the topic histograms of {counts.shape[0]:,} documents")
        index_type = np.int32 if parts * max(counts.nnz, counts.shape[1]) < 2**31 else np.int64
        values, columns = np.empty(parts * counts.nnz, np.float32), np.empty(parts * counts.nnz, index_type)
        starts, sizes = counts.indptr.astype(index_type), np.diff(counts.indptr)
        documents = np.repeat(np.arange(counts.shape[0]), sizes)
        # A document's entries lie topic by topic, so its columns come out in order.
        places, strides = np.arange(counts.nnz) + (parts - 1) * starts[documents], sizes[documents]
        words, part = counts.indices.astype(index_type), 0
        for topics, posterior in posteriors(model, counts):
            for k in range(topics.count):
                values[places] = posterior.ratios * topics.table[:, k][words] * posterior.weights[:, k][documents]
                columns[places] = words + part * counts.shape[1]
                places += strides
                part += 1
        return sparse.csr_matrix((values, columns, parts * starts), (counts.shape[0], parts * counts.shape[1]))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_") or (
            isinstance(self.model, FrozenEstimator) and hasattr(self.model, "components_")
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        tags.target_tags.required = isinstance(self.model, ClassSpecificLDA)
        return tags


def fitted_topic_model(model: Any, counts: sparse.csr_array, y: Any, rng: np.random.Generator) -> Any:
    check_part("model", model, LDA, ClassSpecificLDA)
    if not isinstance(model, FrozenEstimator):
        return fresh_copy("model", model, rng).fit(counts, y)
    check_is_fitted(unwrapped(model))
    if model.n_features_in_ != counts.shape[1]:
        raise ValueError(f"the counts have {counts.shape[1]} words, but the model has {model.n_features_in_}")
    return unwrapped(model)


def posteriors(model: Any, counts: sparse.csr_array) -> Iterator[tuple[Topics, Posterior]]:
    """Under each of the model's sets of topics."""
    posterior = model._inference()
    return ((topics, posterior(counts, model.alpha_, number)) for number, topics in enumerate(topics_of(model)))
