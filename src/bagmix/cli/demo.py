"""bagmix demo"""

from bagmix.cli import options as shared
from bagmix.cli.console import say


def demo(threads: shared.Threads = None) -> None:
    """Train and evaluate on the handwritten digits that scikit-learn ships."""
    from bagmix.cli.running import running
    from bagmix.cli.summary import show
    from bagmix.workflows.demo import SIDE, enlarged_digits
    from bagmix.workflows.evaluation import evaluate

    digits = enlarged_digits()
    say(f"Classifying {len(digits):,} handwritten digits, enlarged to {SIDE} pixels, with adapted Gaussian models")
    with running({"threads": threads}):
        show(evaluate("agmm-sp", digits, splits=2, train_size=0.5, components=128), as_json=False)
