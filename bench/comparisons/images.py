"""Dense SIFT and Fisher vectors."""

import numpy as np

import bagmix
from bagmix.benchmark import quality
from bagmix.runtime.machine import thread_count
from bench import datasets
from bench.comparisons.measuring import Row, interleaved
from bench.peers import vlfeat
from bench.peers.mixtures import as_sklearn, skimage_fisher


def sift():
    import cv2

    from bench.peers import opencv

    images = datasets.grey_images()
    eight_bit = [np.rint(255 * image).astype(np.uint8) for image in images]
    cv2.setNumThreads(1)
    try:
        with bagmix.config_context(threads=1):
            ours, flat, other = interleaved(
                lambda: [bag.descriptors for bag in bagmix.DenseSIFT().transform(images)],
                lambda: [vlfeat.dense_sift(image, 8, 4)[0] for image in images],
                lambda: [opencv.dense_sift(image) for image in eight_bit],
            )
    finally:
        cv2.setNumThreads(thread_count())
    found, expected = np.concatenate(ours.result), np.concatenate(flat.result)
    filled = np.linalg.norm(expected, axis=1) > 0.5
    cosine = quality.least_cosine(found[filled], expected[filled])
    work = f"Dense SIFT of {len(images)} scenes, one thread"
    yield Row(
        work, ours.seconds, "VLFeat's flat window", flat.seconds, 5, f"least cosine {cosine:.4f}", cosine >= 0.999
    )
    yield Row(work, ours.seconds, "OpenCV", other.seconds, None, "its window differs")


def fisher(shape: str):
    vlfeat.set_thread_count(thread_count())
    bags, count = datasets.bags(shape), datasets.FISHER_COMPONENTS[shape]
    parameters = [part.astype(np.float32) for part in datasets.parameters(shape, count)]
    encoder, model = bagmix.FisherVector(datasets.frozen_mixture(shape, count)), as_sklearn(*parameters)
    ours, plain_sum, *rivals = interleaved(
        lambda: encoder.transform(bags),
        lambda: [bag.sum() for bag in bags],
        lambda: [vlfeat.fisher(bag, *parameters, improved=True) for bag in bags],
        lambda: [skimage_fisher(bag, model) for bag in bags],
    )
    n_rows, width = bags[0].shape
    work = f"Fisher vectors of {len(bags)} bags, {n_rows:,} x {width:,}, {count} components"
    for name, peer in zip(("VLFeat", "scikit-image"), rivals, strict=True):
        cosine = quality.least_cosine(ours.result, peer.result)
        yield Row(work, ours.seconds, name, peer.seconds, 10, f"least cosine {cosine:.4f}", cosine >= 0.999)
    if shape == "pathology":
        yield Row(work, ours.seconds, "NumPy's sum of each bag", plain_sum.seconds, 1 / 1.5)
