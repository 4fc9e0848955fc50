"""Where each public name is defined."""

# ruff: noqa: F401
from bagmix.bags import Bag
from bagmix.encoding.bag_of_words import BagOfWords
from bagmix.encoding.fisher import FisherVector
from bagmix.encoding.predictive import PredictiveHistogram
from bagmix.encoding.supervector import Supervector
from bagmix.encoding.svm import HistogramSVM
from bagmix.encoding.vlad import VLAD
from bagmix.features.deep import DeepPatches
from bagmix.features.descriptor_files import DescriptorFiles
from bagmix.features.pca import DescriptorPCA
from bagmix.features.sift import DenseSIFT
from bagmix.io.model_file import load, save
from bagmix.mixture.adapted import AdaptedGMMClassifier
from bagmix.mixture.gaussian import GaussianMixture
from bagmix.mixture.kmeans import KMeans
from bagmix.mixture.per_class import GMMClassifier
from bagmix.mixture.statistics import MixtureStatistics
from bagmix.recipes.table import recipe
from bagmix.runtime.machine import info
