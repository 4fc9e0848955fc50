"""Small bags, and confidence from two dozen pictures, for the manual: python -m bench.accuracy.few_examples"""

import warnings

import numpy as np
from sklearn.model_selection import RepeatedStratifiedKFold

import bagmix
from bagmix.data.outcome import Outcome
from bagmix.data.slicing import take
from bagmix.workflows.evaluation import train_and_test
from bench.datasets import DATA, labelled_files
from bench.pages import DOCS, rewrite, table

SETS = "musk1", "musk2", "elephant"
METHODS = "best", "fisher-svm", "vlad-svm"
N_DRAWS, N_PICTURES = 18, 24


def small_bag_accuracy(name: str, method: str) -> float:
    bags, labels = bagmix.bags_from_table(np.loadtxt(DATA / "mil" / f"{name}.csv.gz", delimiter=","), by=1, label=0)
    right = []
    for train, test in RepeatedStratifiedKFold(n_splits=10, n_repeats=5, random_state=7).split(labels, labels):
        model = bagmix.recipe(method, features="descriptors", data=take(bags, train))
        right += list(train_and_test(model, bags, labels, train, test).predicted == labels[test])
    return 100 * float(np.mean(right))


def calibration_error() -> float:
    """Pooled over draws of two to eight classes from each set of training pictures, tested on as many again."""
    outcomes = []
    for draw in range(N_DRAWS):
        files, names = labelled_files(DATA / ("scene15", "corel50", "objects")[draw % 3] / "train")
        rng, labels, n_classes = np.random.default_rng(100 + draw), np.array(names), (2, 3, 4, 8)[draw % 4]
        classes, each = rng.choice(np.unique(labels), n_classes, replace=False), N_PICTURES // n_classes
        members = np.array([rng.permutation(np.flatnonzero(labels == label))[: 2 * each] for label in classes])
        train, test = members[:, :each].ravel(), members[:, each:].ravel()
        outcomes.append(train_and_test(bagmix.recipe("best", data=take(files, train)), files, labels, train, test))
    pooled = (np.concatenate(parts) for parts in zip(*(vars(each).values() for each in outcomes), strict=True))
    return Outcome(*pooled).calibration_error()


def main() -> None:
    warnings.simplefilter("ignore", UserWarning)
    scores = {method: [small_bag_accuracy(name, method) for name in SETS] for method in METHODS}
    rows = [[f"`{method}`", *(f"{each:.1f}" for each in (*own, np.mean(own)))] for method, own in scores.items()]
    rewrite(DOCS / "comparing-methods.md", "small bags", table(["Method", *map(str.title, SETS), "Mean"], rows))
    line = f"Pooled over {N_DRAWS} draws of {N_PICTURES} training pictures, the error is {calibration_error():.2f}."
    rewrite(DOCS / "comparing-methods.md", "calibration", line)


if __name__ == "__main__":
    main()
