"""Wrong arguments to the compiled module, and models edited by hand, give exceptions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from bagmix import GaussianMixture
from bagmix.runtime.machine import kernels


def floats(*shape):
    return np.ones(shape, np.float32)


def packed(**changes):
    arguments = {"log_weights": np.zeros(3), "means": np.zeros((3, 2)), "variances": np.ones((3, 2)), "centre": [0, 0]}
    return kernels.PackedMixture(**arguments | changes, screen=None, threads=1)


def posterior():
    return packed().posterior(floats(4, 2), 5, 1)


def accumulate(**changes):
    inputs = {
        "rows": floats(4, 2),
        "posterior": posterior(),
        "weights": None,
        "group": None,
        "anchors": np.zeros((3, 2)),
    }
    outputs = {"counts": np.zeros(3), "first": np.zeros((3, 2)), "second": np.zeros((3, 2))}
    kernels.accumulate(**inputs | outputs | changes, threads=1)
    return outputs["counts"]


def pack_classes(cell=0, weights=(0.5, 0.25, 0.25), means=((0, 0),) * 3, n_models=2):
    table = kernels.ClassTable(1, 2, packed())
    table.pack(cell, [(np.float64(weights), np.float64(means), np.ones((3, 2)))] * n_models)
    return table


def score_classes(**changes):
    arguments = {"rows": floats(4, 2), "posterior": posterior(), "cell": np.zeros(4, np.int32)}
    return pack_classes().score(**arguments | changes, threads=1)


def pairwise(**changes):
    arguments = {"left": floats(2, 3), "right": floats(4, 3), "out": floats(2, 4), "first_column": 0, "last_column": 3}
    kernels.add_pairwise(**arguments | changes, minimum=False, upper=False, threads=1)
    return arguments["out"]


def sift(**changes):
    arguments = {"image": floats(20, 20), "step": 8, "cell_sizes": [4]}
    return kernels.dense_sift(**arguments | changes, root=False, extra_columns=False)


def test_the_unchanged_calls_work():
    assert_allclose(accumulate().sum(), 4, rtol=1e-6)
    assert_allclose(pairwise(), 4)
    assert (score_classes().shape, sift().shape) == ((4, 2), (1, 128))


@pytest.mark.parametrize(
    ("call", "name", "value"),
    [
        (packed, "log_weights", np.zeros(2)),
        (packed, "means", np.zeros((0, 2))),
        (packed, "means", floats(3, 2)),
        (packed, "variances", np.ones((3, 1))),
        (packed, "centre", [0]),
        (accumulate, "rows", floats(3, 2)),
        (accumulate, "rows", floats(4, 4)[:, ::2]),
        (accumulate, "posterior", kernels.Posterior()),
        (accumulate, "weights", floats(3)),
        (accumulate, "group", np.int32([0, 0, 0])),
        (accumulate, "group", np.int32([0, 0, 0, 1])),
        (accumulate, "group", np.int32([0, -1, 0, 0])),
        (accumulate, "anchors", np.zeros((2, 2))),
        (accumulate, "counts", np.zeros(2)),
        (accumulate, "second", np.zeros((3, 1))),
        (score_classes, "rows", floats(5, 2)),
        (score_classes, "cell", np.int32([0, 0, 1, 0])),
        (score_classes, "rows", floats(4, 3)),
        (pack_classes, "cell", 1),
        (pack_classes, "weights", [0.5, 0.5]),
        (pack_classes, "means", np.zeros((3, 1))),
        (pack_classes, "n_models", 0),
        (pairwise, "right", floats(4, 2)),
        (pairwise, "out", floats(4, 2)),
        (pairwise, "out", np.zeros((2, 4), np.int16)),
        (pairwise, "first_column", -1),
        (pairwise, "last_column", 4),
        (sift, "step", 0),
        (sift, "cell_sizes", [4, 0]),
        (sift, "cell_sizes", [0.5]),
        (sift, "image", floats(20)),
    ],
)
def test_wrong_arguments(call, name, value):
    with pytest.raises((ValueError, TypeError)):
        call(**{name: value})


@pytest.mark.parametrize(("rows", "cutoff"), [(floats(4, 3), 1), (floats(4, 2), -1), (floats(4, 2), np.nan)])
def test_wrong_arguments_to_the_posterior(rows, cutoff):
    with pytest.raises(ValueError, match=r"width|cutoff"):
        packed().posterior(rows, cutoff, 1)


@pytest.mark.parametrize("parts", [[], [None], [kernels.Posterior()]])
def test_only_computed_posteriors_can_be_joined(parts):
    with pytest.raises(ValueError, match="posterior"):
        kernels.Posterior.joined(parts)


def test_a_blank_posterior_cannot_be_scored():
    with pytest.raises(ValueError, match="posterior"):
        score_classes(rows=floats(0, 2), posterior=kernels.Posterior())


@pytest.mark.parametrize("name", ["start", "component"])
def test_the_indices_of_a_posterior_are_read_only(name):
    with pytest.raises(ValueError, match="read-only"):
        getattr(posterior(), name)[0] = 99


@pytest.mark.parametrize("name", ["weights_", "means_", "variances_"])
@pytest.mark.parametrize("edit", [lambda a: a[:-1], lambda a: a[..., :1], lambda a: a * np.nan, lambda a: None])
def test_a_model_edited_wrongly_is_refused(name, edit):
    mixture = GaussianMixture.from_parameters([0.5, 0.5], np.eye(2), np.ones((2, 2)))
    mixture.score(floats(4, 2))
    setattr(mixture, name, edit(getattr(mixture, name)))
    with pytest.raises(ValueError, match=r"weights|means|variances"):
        mixture.score(floats(4, 2))


def test_a_model_edited_in_place_is_packed_again():
    mixture = GaussianMixture.from_parameters([1], [[1]], [[1]])
    before = mixture.score(floats(1, 1))
    mixture.means_[0, 0] = 3
    assert_allclose(mixture.score(floats(1, 1)), before - 2, rtol=1e-6)
