"""LDA-vec and css-LDA-vec: a document's expected count of each word under each topic (equations 12 and 13)."""

from collections.abc import Iterator
from typing import ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from bagmix.classify.topics.class_specific import ClassSpecificLDA
from bagmix.data.inputs import as_count_matrix
from bagmix.runtime.memory import require_memory
from bagmix.topics.base import for_counts
from bagmix.topics.inference import Inferred, posterior_of, sweeps_of, topics_of
from bagmix.topics.lda import LDA
from bagmix.topics.topics import GivenTopics
from bagmix.topics.words import HasTopics
from bagmix.utils import fields
from bagmix.utils.fitting import fresh_copy, part, seeded, undone_on_failure, unwrapped
from bagmix.utils.outputs import KeepsOutputType
from bagmix.utils.typing import Counts, CountsLike, Seed
from bagmix.utils.validation import check_parameters

FITTED_TOPIC_MODEL = {"model": fields.estimator(LDA, ClassSpecificLDA, columns="features")}


class TopicHistogram(HasTopics, ClassNamePrefixFeaturesOutMixin, KeepsOutputType, BaseEstimator):
    """Splits each word's count among the topics, by phi. The output is a float32 CSR matrix.

    Column (c * n_topics + k) * n_words + w holds word w under topic k of class c. To classify css-LDA-vec without
    holding it, use `TopicHistogramSVM`.

    Parameters
    ----------
    model : LDA or ClassSpecificLDA
        A clone is fitted to the counts. Wrap a fitted one in `FrozenEstimator` to use it as it is.
    random_state : int, Generator or RandomState, default=None
        Seeds every random choice. Give an int for the same result each time.

    Attributes
    ----------
    model_ : LDA or ClassSpecificLDA
        The fitted topic model.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The columns' names. It is there only after a fit to a data frame.

    Examples
    --------
    >>> counts = np.array([[9, 7, 0, 0], [6, 8, 1, 0], [0, 0, 8, 9], [0, 1, 7, 6]])
    >>> bagmix.TopicHistogram(bagmix.LDA(2), random_state=0).fit_transform(counts).shape
    (4, 8)
    """

    _parameters: ClassVar = {"model": part(LDA, ClassSpecificLDA)}
    _fields: ClassVar = {**fields.INPUT_COLUMNS, **FITTED_TOPIC_MODEL}

    def __init__(self, model: LDA | ClassSpecificLDA | FrozenEstimator, *, random_state: Seed = None) -> None:
        self.model = model
        self.random_state = random_state

    def fit(self, X: CountsLike, y: object = None) -> Self:
        """Fits a clone of the model, unless it is frozen. css-LDA needs the labels.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_documents, n_words)
            Each document's count of each word.
        y : array-like of shape (n_documents,), default=None
            The labels, which only `ClassSpecificLDA` needs.

        Returns
        -------
        self
            The fitted estimator.
        """
        check_parameters(self)
        with undone_on_failure(self):
            self.model_ = fitted_topic_model(
                self.model, as_count_matrix(self, X, reset=True), y, seeded(self.random_state)
            )
        return self

    def transform(self, X: CountsLike) -> sparse.csr_matrix:
        """Each document's histogram. Its entries for one class sum to the document's length.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_documents, n_words)
            Each document's count of each word.

        Returns
        -------
        sparse matrix of shape (n_documents, n_sets * n_topics * n_words)
            `LDA` has one set of topics, and `ClassSpecificLDA` one for each class.
        """
        check_is_fitted(self)
        model = self._topic_model()
        counts = as_count_matrix(self if hasattr(self, "model_") else model, X, reset=False)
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
                values[places] = posterior.ratios * topics.by_word[:, k][words] * posterior.weights[:, k][documents]
                columns[places] = words + part * counts.shape[1]
                places += strides
                part += 1
        return sparse.csr_matrix((values, columns, parts * starts), (counts.shape[0], parts * counts.shape[1]))

    @property
    def _n_features_out(self) -> int:
        return self._topic_model().components_.size

    def _topic_model(self) -> LDA | ClassSpecificLDA:
        return self.model.estimator if isinstance(self.model, FrozenEstimator) else self.model_

    def _plan(self, n_features: int, n_classes: int = 0) -> int:
        unwrapped(self.model)._plan(n_features, n_classes)
        return n_features  # the output is sparse, so its columns cost no memory

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_") or (
            isinstance(self.model, FrozenEstimator) and hasattr(self.model, "components_")
        )

    def __sklearn_tags__(self) -> Tags:
        tags = for_counts(super().__sklearn_tags__())
        tags.transformer_tags.preserves_dtype = ["float32"]
        tags.target_tags.required = isinstance(self.model, ClassSpecificLDA)
        return tags


def fitted_topic_model(model: BaseEstimator, counts: Counts, y: object, rng: np.random.Generator) -> BaseEstimator:
    if not isinstance(model, FrozenEstimator):
        return fresh_copy("model", model, rng).fit(counts, y)
    check_is_fitted(unwrapped(model))
    if model.n_features_in_ != counts.shape[1]:
        raise ValueError(f"the counts have {counts.shape[1]} words, but the model has {model.n_features_in_}")
    return unwrapped(model)


def posteriors(model: BaseEstimator, counts: Counts) -> Iterator[tuple[GivenTopics, Inferred]]:
    """Under each of the model's sets of topics."""
    return ((topics, posterior_of(counts, topics, model.alpha_, sweeps_of(model))) for topics in topics_of(model))
