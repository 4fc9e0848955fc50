"""Where each public name is defined."""

# ruff: noqa: F401
from bagmix.bags import Bag
from bagmix.encoding.bag_of_words import BagOfWords
from bagmix.encoding.fisher import FisherVector
from bagmix.encoding.predictive import PredictiveHistogram
from bagmix.encoding.supervector import Supervector
from bagmix.encoding.svm import HistogramSVM
from bagmix.encoding.topic_histogram import TopicHistogram
from bagmix.encoding.topic_svm import TopicHistogramSVM
from bagmix.encoding.views import ViewUnion
from bagmix.encoding.vlad import VLAD
from bagmix.features.dct import ColorDCT
from bagmix.features.deep import DeepPatches
from bagmix.features.descriptor_files import DescriptorFiles
from bagmix.features.pca import DescriptorPCA
from bagmix.features.sift import DenseSIFT
from bagmix.io.corpus import read_corpus
from bagmix.io.model_file import load, save
from bagmix.mixture.adapted import AdaptedGMMClassifier
from bagmix.mixture.gaussian import GaussianMixture
from bagmix.mixture.kmeans import KMeans
from bagmix.mixture.per_class import GMMClassifier
from bagmix.mixture.statistics import MixtureStatistics
from bagmix.plots.evidence import plot_evidence
from bagmix.plots.results import plot_class_accuracy, plot_confusion
from bagmix.plots.topic_map import plot_topic_map
from bagmix.recipes.table import recipe
from bagmix.runtime.machine import info
from bagmix.topics.class_lda import ClassLDA
from bagmix.topics.class_specific import ClassSpecificLDA
from bagmix.topics.flat import FlatClassifier, TopicSupervisedLDA
from bagmix.topics.lda import LDA
from bagmix.topics.max_margin import MedLDA
from bagmix.topics.supervised import SupervisedLDA
