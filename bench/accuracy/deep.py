"""The encoders on DINOv2-small patches of scene15, beside its class token: python -m bench.accuracy.deep"""

import numpy as np
from sklearn.pipeline import Pipeline

import bagmix
from bagmix.workflows.evaluation import train_and_test
from bench.accuracy.splits import Split

NETWORK = "facebook/dinov2-small"


def main() -> None:
    split = Split.given("scene15", NETWORK)
    leading, bags = zip(*map(bagmix.DeepPatches(NETWORK)._tokens, split.files), strict=True)
    class_tokens = np.array([tokens[0] for tokens in leading])
    trials = {"class token, linear SVM": (Pipeline([("classifier", bagmix.HistogramSVM())]), class_tokens)}
    for method in ("fisher-svm", "vlad-svm", "bow-svm", "agmm"):
        trials[method] = bagmix.recipe(method, features=NETWORK)[1:], list(bags)
    for name, (pipeline, items) in trials.items():
        outcome = train_and_test(pipeline, items, split.labels, split.train, split.test)
        print(f"{name}: {100 * outcome.mean_class_accuracy():.1f}", flush=True)


if __name__ == "__main__":
    main()
