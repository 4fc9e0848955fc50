"""Which examples the parts of a vector are weighed on, and what each part is then multiplied by."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from bagmix.data.labels import encode_labels
from bagmix.encoding.base import Part
from bagmix.encoding.kernel_weights import FEWEST_IN_A_CLASS, Targets, tuned_weights
from bagmix.runtime.pairwise import inner_products
from bagmix.utils.typing import Floats, Integers

_MOST_EXAMPLES = 600
_FEWEST_OF_EACH_CLASS = 8
_LEAST_SPREAD = 1e-8  # of a part's mean square. What varies less is rounding error


def weighing_examples(
    y: ArrayLike | None, target: str, groups: ArrayLike | None, count: int
) -> tuple[Integers, Targets]:
    """Their places, and what they should predict."""
    rng = np.random.default_rng(0)
    owners = np.arange(count) if groups is None else np.unique(np.asarray(groups), return_inverse=True)[1]
    if y is not None and target == "classes":
        codes = encode_labels(y, count, "examples")[1]
        places = _evenly_from_classes(codes, rng)
        codes = np.unique(codes[places], return_inverse=True)[1]
        return places, Targets(np.eye(codes.max() + 1)[codes], owners[places], codes)
    places = np.sort(rng.permutation(count)[:_MOST_EXAMPLES])
    values = np.zeros(count) if y is None else y.toarray() if sparse.issparse(y) else y  # type: ignore[union-attr]
    values = np.asarray(values, np.float64).reshape(count, -1)[places]
    deviations = values.std(axis=0)
    return places, Targets(values / np.where(deviations > 0, deviations, 1), owners[places])


def _evenly_from_classes(codes: Integers, rng: np.random.Generator) -> Integers:
    """If the classes are very many, from as many of them as can have several examples each."""
    classes, is_small = rng.permutation(codes.max() + 1), np.bincount(codes) < FEWEST_IN_A_CLASS
    classes = classes[np.argsort(is_small[classes], kind="stable")][: _MOST_EXAMPLES // _FEWEST_OF_EACH_CLASS]
    members = [rng.permutation(np.flatnonzero(codes == code)) for code in classes]
    turns = np.concatenate([np.arange(len(each)) for each in members])
    return np.sort(np.concatenate(members)[np.argsort(turns, kind="stable")[:_MOST_EXAMPLES]])


def weighed(blocks: Sequence[Floats], parts: Sequence[Part], targets: Targets) -> tuple[Floats, Floats]:
    """Each part's share of the vectors' variance, and the factor that gives it that share."""
    grams, variances = [], np.zeros(len(parts))
    for number, block in enumerate(blocks):
        mean = block.mean(axis=0)
        gram = inner_products(centred := block - mean, centred)
        if gram.diagonal().mean() > _LEAST_SPREAD * (mean * mean).sum():
            variances[number] = gram.diagonal().mean()
            grams.append(gram / np.float32(variances[number]))
    varies = variances > 0
    shares = np.array([part.usual_weight for part in parts], float)
    if not varies.any():
        return shares / shares.sum(), shares
    start = shares[varies] if shares[varies].any() else np.ones(varies.sum())
    shares[:] = 0
    shares[varies] = tuned_weights(grams, targets, start.tolist())
    return shares, np.sqrt(shares / np.where(varies, variances, 1))
