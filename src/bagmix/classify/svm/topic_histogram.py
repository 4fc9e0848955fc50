"""An SVM on topic histograms that never holds them all."""

from collections.abc import Hashable, Iterator
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags

from bagmix.classify.svm.histogram import VectorSVM, for_all_classes
from bagmix.classify.svm.vectors import BLOCK_COLUMNS, Vectors
from bagmix.classify.topics.class_specific import ClassSpecificLDA
from bagmix.classify.topics.histogram import FITTED_TOPIC_MODEL, fitted_topic_model, posteriors
from bagmix.data.inputs import as_count_matrix
from bagmix.data.labels import encode_labels
from bagmix.runtime.pairwise import inner_products
from bagmix.topics.base import for_counts
from bagmix.topics.lda import LDA
from bagmix.topics.words import HasTopics
from bagmix.utils import fields
from bagmix.utils.fitting import part, seeded, undone_on_failure, unwrapped
from bagmix.utils.typing import Counts, CountsLike, Floats, Integers, Seed
from bagmix.utils.validation import check_parameters, choice


class TopicVectors(Vectors):
    """Histograms of unit sum, kept as their factors: entry (c, k, w) is n_w beta_ckw e_ck / Z_cw, over the total."""

    _fields: ClassVar = {
        "counts": fields.array("rows", "words", lowest=0, kinds="fs", empty=True).at("counts"),
        "weights": fields.floats("sets", "rows", "topics", lowest=0, empty=True).at("weights"),
        "components": fields.probabilities("sets", "topics", "words").at("components"),
        "root": fields.flag().at("root"),
    }

    def __init__(self, counts: Counts, weights: Floats, components: Floats, root: bool) -> None:
        self.counts, self.weights, self.components, self.root = counts, weights, components, root

    @classmethod
    def of(cls, model: BaseEstimator, counts: Counts, root: bool) -> "TopicVectors":
        sets = [(topics.by_word.T, posterior.weights) for topics, posterior in posteriors(model, counts)]
        return cls(counts, np.stack([weights for _, weights in sets]), np.stack([table for table, _ in sets]), root)

    @property
    def shape(self) -> tuple[int, int]:
        return self.counts.shape[0], self.components.size

    def take(self, rows: Integers | slice) -> Self:
        return type(self)(self.counts[rows], self.weights[:, rows], self.components, self.root)

    def blocks(self) -> Iterator[Floats]:
        totals = len(self.components) * self.counts.sum(axis=1, dtype=np.float64)
        scales = (1 / np.where(totals > 0, totals, 1)).astype(np.float32)[:, None]
        power = np.sqrt if self.root else np.asarray
        for first in range(0, self.counts.shape[1], BLOCK_COLUMNS):
            frequencies = self.counts[:, first : first + BLOCK_COLUMNS].toarray() * scales
            together = max(1, BLOCK_COLUMNS // frequencies.shape[1])
            for weights, topics in zip(self.weights, self.components[:, :, first : first + BLOCK_COLUMNS], strict=True):
                ratios = power(frequencies / inner_products(weights, topics.T))
                for k in range(0, len(topics), together):
                    block = np.multiply(ratios[:, None, :], power(topics[k : k + together]), order="C")
                    block *= power(weights[:, k : k + together, None])
                    yield block.reshape(len(block), -1)


class TopicHistogramSVM(HasTopics, VectorSVM):
    """`TopicHistogram` and `HistogramSVM` in one step, for css-LDA-vec, whose vectors do not fit in memory.

    The Gram matrix is summed a block of columns at a time. The model keeps only the topics and the SVM's weights.

    Parameters
    ----------
    model : ClassSpecificLDA or LDA
        A clone is fitted to the counts. Wrap a fitted one in `FrozenEstimator` to use it as it is.
    kernel : {"hellinger", "intersection"}, default="hellinger"
        The first is the paper's linear SVM on square-rooted histograms.
    C : float, default=None
        The cost of missing the margin. By default it is chosen by cross-validation, as for `HistogramSVM`.
    class_weight : "balanced" or dict, default=None
        With "balanced", every class weighs the same in the loss and in calibration, however few its examples. A dict
        gives each label's weight.
    calibrate : bool, default=False
        Offer `predict_proba`, calibrated on the cross-validation's held-out scores. It changes no label.
    max_gram_rows : int or "auto", default="auto"
        With more documents than this, they are streamed, as for `HistogramSVM`.
    random_state : int, Generator or RandomState, default=0
        Seeds every random choice. Give an int for the same result each time.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    model_ : ClassSpecificLDA or LDA
        The fitted topic model.
    C_ : float
        The C that was used.
    sharpness_ : float
        The inverse temperature of calibration. It is there only after cross-validation: with `calibrate`, or with no
        `C`.
    intercept_ : ndarray of shape (n_machines,)
        Each machine's offset.
    coef_ : ndarray of shape (n_machines, n_weights)
        The weights on the normalised vectors, or on the intersection kernel's features. There is a machine for each
        class, or one for two classes.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The columns' names. It is there only after a fit to a data frame.

    Examples
    --------
    >>> counts = np.array([[9, 7, 0, 0], [6, 8, 1, 0], [0, 0, 8, 9], [0, 1, 7, 6]])
    >>> model = bagmix.TopicHistogramSVM(bagmix.ClassSpecificLDA(2), C=10).fit(counts, ["sea", "sea", "land", "land"])
    >>> model.predict([[5, 5, 0, 0], [0, 0, 5, 5]]).tolist()
    ['sea', 'land']
    """

    _parameters: ClassVar = {"model": part(LDA, ClassSpecificLDA), "kernel": choice("hellinger", "intersection")}
    _fields: ClassVar = {**FITTED_TOPIC_MODEL, "support_vectors": fields.record(TopicVectors).at("_support").optional()}

    def __init__(
        self,
        model: ClassSpecificLDA | LDA | FrozenEstimator,
        kernel: str = "hellinger",
        C: float | None = None,
        *,
        class_weight: str | dict[Hashable, float] | None = None,
        calibrate: bool = False,
        max_gram_rows: int | str = "auto",
        random_state: Seed = 0,
    ) -> None:
        self.model = model
        self.kernel = kernel
        self.C = C
        self.class_weight = class_weight
        self.calibrate = calibrate
        self.max_gram_rows = max_gram_rows
        self.random_state = random_state

    def fit(self, X: CountsLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Fits the topic model, chooses C, and trains an SVM for each class.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_documents, n_words)
            Each document's count of each word.
        y : array-like of shape (n_documents,)
            Each document's label.
        groups : array-like of shape (n_documents,), default=None
            Where each came from, such as its patient. Cross-validation holds out a group whole.

        Returns
        -------
        self
            The fitted estimator.
        """
        check_parameters(self)
        with undone_on_failure(self):
            counts, rng = as_count_matrix(self, X, reset=True), seeded(self.random_state)
            classes, codes = encode_labels(y, counts.shape[0], "documents")
            self.model_ = fitted_topic_model(self.model, counts, classes[codes], rng)
            self._fit_vectors(self._vectors(counts), classes, codes, groups, rng)
        return self

    def _scores(self, X: CountsLike) -> Floats:
        return for_all_classes(self._margins_of(self._vectors(as_count_matrix(self, X, reset=False))))

    def _topic_model(self) -> LDA | ClassSpecificLDA:
        return self.model_

    def _vectors(self, counts: Counts) -> TopicVectors:
        return TopicVectors.of(self.model_, counts, root=self.kernel == "hellinger")

    def _check_fields(self) -> None:
        self._check_weights(self.model_.components_.size)

    def _plan(self, n_features: int, n_classes: int = 0) -> int:
        unwrapped(self.model)._plan(n_features, n_classes)
        return n_classes

    def __sklearn_tags__(self) -> Tags:
        tags = for_counts(super().__sklearn_tags__())
        tags.classifier_tags.poor_score = True  # scaled to unit sum, scikit-learn's two columns keep only a direction
        return tags
