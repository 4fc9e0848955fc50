"""Classify 20 Newsgroups from its files, for docs/comparing-methods.md: python -m bench.accuracy.text"""

import tarfile
import time

from sklearn.datasets import load_files
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import balanced_accuracy_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from bench.accuracy.given import evaluate
from bench.datasets import CACHE, DATA
from bench.pages import DOCS, processor, rewrite, table

METHODS = "flat", "bow-vec", "css-lda", "lda-svm"
FOLDER = CACHE / "20news"


def tf_idf_svm() -> dict[str, float]:
    start = time.perf_counter()
    train, test = (load_files(FOLDER / side, encoding="latin-1") for side in ("train", "test"))
    predicted = make_pipeline(TfidfVectorizer(), LinearSVC()).fit(train.data, train.target).predict(test.data)
    return {"accuracy": 100 * balanced_accuracy_score(test.target, predicted), "seconds": time.perf_counter() - start}


def main() -> None:
    if not FOLDER.exists():
        with tarfile.open(DATA / "20news.tar.xz") as archive:
            archive.extractall(CACHE, filter="data")
    runs = {"scikit-learn's `TfidfVectorizer` and `LinearSVC`": tf_idf_svm()}
    runs |= {f"`{method}`": evaluate(FOLDER, method, "text", "--encoding", "latin-1") for method in METHODS}
    rows = [[name, f"{run['accuracy']:.1f}", f"{run['seconds']:.0f}"] for name, run in runs.items()]
    measured = table(["Method", "Mean accuracy over the classes", "Seconds"], rows)
    rewrite(DOCS / "comparing-methods.md", "newsgroups", f"Measured on {processor()}.\n\n{measured}")


if __name__ == "__main__":
    main()
