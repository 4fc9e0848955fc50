"""What the classifiers of word counts share."""

from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from bagmix.classify.base import ProbabilisticClassifier, ScoringClassifier
from bagmix.data.blocks import Block
from bagmix.data.counts import document_lengths
from bagmix.data.inputs import as_counts
from bagmix.data.labels import encode_labels
from bagmix.data.source import Source
from bagmix.runtime.progress import shown_if
from bagmix.topics.base import TOPIC_PARAMETERS, for_counts, require_room_for_topics
from bagmix.topics.corpus import Corpus
from bagmix.topics.em import VariationalEM
from bagmix.topics.flat import class_word_probabilities
from bagmix.topics.seeding import plain_lda
from bagmix.topics.topics import GivenTopics, Topics
from bagmix.topics.words import HasTopics
from bagmix.utils.fitting import undone_on_failure
from bagmix.utils.typing import Counts, CountsLike, Floats, Integers
from bagmix.utils.validation import check_parameters, choice


class CountClassifier(HasTopics, ScoringClassifier):
    _parameters: ClassVar = {**TOPIC_PARAMETERS, "topics": choice("joint", "unsupervised", "classes")}
    verbose = False

    def fit(self, X: CountsLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Fits the model to counts, a row a document, and their labels.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_documents, n_words)
            Each document's count of each word.
        y : array-like of shape (n_documents,)
            Each document's label.
        groups : array-like of shape (n_documents,), default=None
            Where each came from, such as its patient. Calibration holds out a group whole.

        Returns
        -------
        self
            The fitted estimator.
        """
        check_parameters(self)
        with undone_on_failure(self), shown_if(self.verbose):
            counts = as_counts(self, X, reset=True)
            classes, codes = encode_labels(y, len(counts), "documents")
            self._plan(counts.n_columns, len(classes))
            self._fit(counts, codes.astype(np.int32), len(classes))
            self.classes_ = classes
            if isinstance(self, ProbabilisticClassifier):
                self._calibrate(counts, codes, groups)
        return self

    def _fit(self, counts: Source, codes: Integers, n_classes: int) -> None:
        raise NotImplementedError

    def _score_counts(self, counts: Counts) -> Floats:
        """[documents, classes]."""
        raise NotImplementedError

    def _scores(self, X: CountsLike) -> Floats:
        return self._scores_and_lengths(X)[0]

    def _scores_and_lengths(self, X: CountsLike) -> tuple[Floats, Floats]:
        table = as_counts(self, X, reset=False).map(self._score_block)
        return np.ascontiguousarray(table[:, :-1]), table[:, -1]

    def _score_block(self, block: Block) -> Floats:
        return np.column_stack([self._score_counts(block.values), document_lengths(block.values)])

    def __sklearn_tags__(self) -> Tags:
        tags = for_counts(super().__sklearn_tags__())
        tags.classifier_tags.poor_score = True  # on scikit-learn's blobs, which are not counts
        return tags


class SharedTopicsClassifier(CountClassifier):
    """One whose classes have one set of topics between them."""

    n_topics: int
    topics = "joint"

    def _n_topics(self, n_classes: int) -> int:
        return n_classes if self.topics == "classes" else self.n_topics

    def _plan(self, n_features: int, n_classes: int = 0) -> int:
        require_room_for_topics(self._n_topics(n_classes), n_features)
        return n_classes


def starting_topics(
    origin: str, corpus: Corpus, codes: Integers, alpha: Floats, em: VariationalEM, rng: np.random.Generator
) -> Topics:
    """`origin` is one of TOPIC_SOURCES. Only the joint topics are learned further."""
    if origin == "classes":
        return GivenTopics(class_word_probabilities(corpus.counts, codes, em.smoothing))
    return plain_lda(corpus, np.ones_like(alpha) if origin == "unsupervised" else alpha, em, rng).topics  # equation 7
