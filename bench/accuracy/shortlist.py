"""How often the default shortlist gives the exact label on scene15: python -m bench.accuracy.shortlist [METHOD]

The exact rule is slow, so the test images go closest call first, and the count is shown as it grows.
"""

import sys

import numpy as np

from bagmix.data.slicing import take
from bench.accuracy.splits import Split

PARTS = 15


def main(method: str = "agmm-sp") -> None:
    split = Split.given("scene15", "sift")
    pipeline, bags = split.pipeline(method)
    classifier = pipeline[-1].set_params(calibrate=False).fit(take(bags, split.train), split.labels[split.train])
    compare(classifier, take(bags, split.test))


def compare(classifier, bags) -> None:
    scores = classifier.decision_function(bags)
    leads = np.diff(np.sort(scores, axis=1)[:, -2:], axis=1)[:, 0]
    same = tested = 0
    for part in np.array_split(np.argsort(leads), PARTS):
        exact = classifier.set_params(exact=True).decision_function(take(bags, part))
        same, tested = same + (exact.argmax(axis=1) == scores[part].argmax(axis=1)).sum(), tested + len(part)
        error = np.abs(np.diff(np.sort(exact, axis=1)[:, -2:], axis=1)[:, 0] - leads[part]).max()
        print(f"{same} of {tested} agree; leads up to {leads[part].max():.0f}, off by {error:.0f} at most", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
