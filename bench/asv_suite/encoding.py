from functools import partial

import bagmix
import numpy as np

from bench import datasets
from bench.absence import Unavailable
from bench.peers import vlfeat
from bench.peers.mixtures import as_sklearn, skimage_fisher

from ._job import _Measured, _Timed

_SHAPES = ["sift", "speech", "pathology"]


class Features(_Measured):
    params, param_names = ["DenseSIFT", "ColorDCT"], ["features"]

    def prepare(self, name):
        images, features = datasets.grey_images(), getattr(bagmix, name)()
        return lambda: [len(bag.descriptors) for bag in features.transform(images)]


class DeepPatches(_Measured):
    def prepare(self):
        images, features = datasets.grey_images()[:4], bagmix.DeepPatches()
        try:
            features.transform(images)[0].load()  # Loads the network.
        except (ImportError, OSError) as fault:
            raise Unavailable(str(fault)) from fault
        return lambda: [len(bag) for bag in features.transform(images)]


class FeaturesPeers(_Timed):
    params, param_names = ["VLFeat"], ["peer"]

    def prepare(self, peer):
        vlfeat.load()
        images = datasets.grey_images()
        return lambda: [len(vlfeat.dense_sift(image)[0]) for image in images]


class Projection(_Measured):
    def prepare(self):
        bags = datasets.bags("sift", 100)
        return lambda: [len(bag.descriptors) for bag in bagmix.DescriptorPCA(64).fit_transform(bags)]


class Fisher(_Measured):
    params, param_names = _SHAPES, ["shape"]

    def prepare(self, shape):
        encoder = bagmix.FisherVector(datasets.frozen_mixture(shape, datasets.FISHER_COMPONENTS[shape]))
        return partial(encoder.transform, datasets.bags(shape))


class FisherPeers(_Timed):
    params, param_names = (_SHAPES, ["VLFeat", "scikit-image"]), ["shape", "peer"]

    def prepare(self, shape, peer):
        bags = datasets.bags(shape)
        parameters = [part.astype(np.float32) for part in datasets.parameters(shape, datasets.FISHER_COMPONENTS[shape])]
        if peer == "VLFeat":
            vlfeat.load()
            return lambda: [vlfeat.fisher(bag, *parameters) for bag in bags]
        model = as_sklearn(*parameters)
        skimage_fisher(bags[0], model)  # Imports it.
        return lambda: [skimage_fisher(bag, model) for bag in bags]


class Encode(_Measured):
    params, param_names = ["BagOfWords", "VLAD", "Supervector", "PredictiveHistogram"], ["encoder"]

    def prepare(self, name):
        bags, count = datasets.bags("sift", 40), datasets.FISHER_COMPONENTS["sift"]
        model = datasets.frozen_mixture("sift", count)
        if name == "PredictiveHistogram":
            model = bagmix.AdaptedGMMClassifier(count, background=model)
        return partial(getattr(bagmix, name)(model).fit(bags, [0, 1, 2, 3] * 10).transform, bags)


class SVM(_Measured):
    params, param_names = ["linear", "intersection"], ["kernel"]

    def prepare(self, kernel):
        counts = datasets.counts("scenes")[0].toarray()
        return partial(bagmix.HistogramSVM(kernel, C=10).fit, counts, datasets.scenes("train")[1])
