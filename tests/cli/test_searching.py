"""Short vectors for searching."""

import numpy as np
import pytest

import bagmix


def test_short_vectors_are_half_whitened_and_of_unit_length(cli):
    for name, options in ("long", []), ("short", ["--dimensions", 4]):
        cli("train", "bags", "--method", "vlad", "--components", 2, "-o", name, *options)
        cli("encode", name, "bags", "-o", f"{name}.npy")
    left, sizes, _ = np.linalg.svd((long := np.load("long.npy")) - long.mean(axis=0), full_matrices=False)
    expected = left[:, :4] * np.sqrt(sizes[:4])
    expected /= np.linalg.norm(expected, axis=1, keepdims=True)
    np.testing.assert_allclose(np.abs(np.load("short.npy")), np.abs(expected), atol=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--method fisher --dimensions 12", "more than 12 training examples"),
        ("--method vlad --components 1 --dimensions 6", "only 5 columns"),
        ("--method agmm --dimensions 4", "does not use --dimensions"),
        ("--method fisher --dimensions 0", "--dimensions must be"),
    ],
)
def test_impossible_lengths_are_refused(cli, options, message):
    assert message in cli.refusal("train", "bags", "-o", "m", *options.split())


@pytest.mark.parametrize(("features", "fewest"), [("sift", 95), ("sift-keypoints", 40), ("orb", 40)])
def test_queries_are_placed_in_the_corridor(cli, data, features, fewest):
    cli("train", data / "corridor/ref", "--method", "fisher", "--features", features, "--dimensions", 64, "-o", "m")
    for walk in "ref", "query":
        cli("encode", "m", data / "corridor" / walk, "-o", f"{walk}.npy")
    nearest = (np.load("query.npy") @ np.load("ref.npy").T).argmax(axis=1)
    assert np.count_nonzero(abs(nearest - np.arange(111)) <= 2) >= fewest
    assert bagmix.load("m").get_feature_names_out().shape == (64,)
