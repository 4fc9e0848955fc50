"""bagmix demo"""

from bagmix.cli import options as shared
from bagmix.cli.console import say

_SIDE = 64


def demo(threads: shared.Threads = None) -> None:
    """Train and evaluate on the handwritten digits that scikit-learn ships."""
    import numpy as np
    from PIL import Image
    from sklearn.datasets import load_digits

    from bagmix.cli.examples import Examples
    from bagmix.cli.running import running
    from bagmix.cli.summary import show
    from bagmix.cli.trials import random_splits, run_trials
    from bagmix.workflows.recipes.table import recipe

    digits = load_digits()
    small = (Image.fromarray(image.astype(np.float32) / 16) for image in digits.images)
    images = [np.asarray(image.resize((_SIDE, _SIDE), Image.Resampling.BICUBIC)).clip(0, 1) for image in small]
    examples = Examples(images, [f"digit {number}" for number in range(len(images))], digits.target)
    say(f"Classifying {len(images):,} handwritten digits, enlarged to {_SIDE} pixels, with adapted Gaussian models")
    with running({"threads": threads}):
        outcomes = run_trials(
            lambda _: recipe("agmm-sp", components=128), examples, random_splits(examples, 2, 0.5, seed=0)
        )
    show("agmm-sp", outcomes, as_json=False)
