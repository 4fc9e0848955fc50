"""The data set of `bagmix demo`."""

import numpy as np
from PIL import Image
from sklearn.datasets import load_digits

from bagmix.datasets.dataset import Dataset

SIDE = 64


def enlarged_digits() -> Dataset:
    digits = load_digits()
    small = (Image.fromarray(image.astype(np.float32) / 16) for image in digits.images)
    images = [np.asarray(image.resize((SIDE, SIDE), Image.Resampling.BICUBIC)).clip(0, 1) for image in small]
    return Dataset(images, labels=digits.target)
