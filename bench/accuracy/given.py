"""Accuracy on a data set's given split, at default options: python -m bench.accuracy.given DATA_SET [METHOD...]"""

import argparse

import numpy as np

import bagmix
from bagmix.recipes.table import METHODS
from bench.accuracy.splits import DATA, Split

FEATURES = {"scene15": "sift", "corel50": "dct"}


def labelme() -> None:
    folder = DATA / "labelme-counts"
    training, test = (
        (bagmix.read_corpus(folder / f"{side}-data.dat", n_words=158), np.loadtxt(folder / f"{side}-label.dat"))
        for side in ("train", "test")
    )
    scores = [bagmix.SupervisedLDA(10, 1.0, random_state=seed).fit(*training).score(*test) for seed in range(5)]
    print(f"slda, 10 topics, five seeds: {100 * np.mean(scores):.1f} +/- {100 * np.std(scores, ddof=1):.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_set", choices=[*FEATURES, "labelme-counts"])
    parser.add_argument("methods", nargs="*", default=[name for name, method in METHODS.items() if method.classifies])
    options = parser.parse_args()
    if options.data_set == "labelme-counts":
        return labelme()
    split = Split.given(options.data_set, FEATURES[options.data_set])
    for method in options.methods:
        outcome = split.outcome(method)
        accuracy, error = 100 * outcome.mean_class_accuracy(), outcome.calibration_error()
        print(f"{method}: {accuracy:.1f}, calibration error {error:.3f}", flush=True)


if __name__ == "__main__":
    main()
