"""sLDA on the LabelMe counts that its authors published: python -m bench.accuracy.labelme"""

import numpy as np

import bagmix
from bench.datasets import DATA


def main() -> None:
    folder = DATA / "labelme-counts"
    training, test = (
        (bagmix.read_corpus(folder / f"{side}-data.dat", n_words=158), np.loadtxt(folder / f"{side}-label.dat"))
        for side in ("train", "test")
    )
    scores = [bagmix.SupervisedLDA(10, 1.0, random_state=seed).fit(*training).score(*test) for seed in range(5)]
    print(f"slda, 10 topics, five seeds: {100 * np.mean(scores):.1f} +/- {100 * np.std(scores, ddof=1):.1f}")


if __name__ == "__main__":
    main()
