"""Patch tokens beside the class token for docs/comparing-methods.md: python -m bench.accuracy.network"""

import numpy as np
import torch
from PIL import Image
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from transformers import AutoImageProcessor, AutoModel

from bench.accuracy.given import evaluate
from bench.datasets import DATA, labelled_files
from bench.pages import DOCS, rewrite, table

NETWORK = "facebook/dinov2-small"


def class_token_accuracy(data_set: str) -> float:
    processor, network = AutoImageProcessor.from_pretrained(NETWORK), AutoModel.from_pretrained(NETWORK)

    @torch.inference_mode()
    def tokens(side: str) -> tuple[np.ndarray, list[str]]:
        files, labels = labelled_files(DATA / data_set / side)
        inputs = (processor(Image.open(file).convert("RGB"), return_tensors="pt") for file in files)
        return np.vstack([network(**each).pooler_output.numpy() for each in inputs]), labels

    classifier, (test, truth) = LogisticRegression(max_iter=1000).fit(*tokens("train")), tokens("test")
    return 100 * balanced_accuracy_score(truth, classifier.predict(test))


def main() -> None:
    rows = [
        ["objects", "`best`", f"{evaluate('objects', 'best', NETWORK)['accuracy']:.1f}"],
        ["objects", "Logistic regression on the class token", f"{class_token_accuracy('objects'):.1f}"],
    ]
    rewrite(DOCS / "comparing-methods.md", "network", table(["Data", f"On `{NETWORK}`", "Accuracy"], rows))


if __name__ == "__main__":
    main()
