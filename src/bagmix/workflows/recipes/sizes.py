"""Refusing a pipeline that cannot fit in memory before its first step is fitted.

Each estimator checks its own needs, but a late one is reached only after the long work of those before it.
"""

from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import Pipeline

from bagmix.classify.svm.heads import SVMRegressor, SVMTagger
from bagmix.data.slicing import Items, size_of
from bagmix.encoding.base import BagEncoder
from bagmix.encoding.views import ViewUnion
from bagmix.features.base import Features
from bagmix.runtime.memory import require_memory


def require_room(pipeline: Pipeline, items: Items, n_classes: int) -> int:
    """For an unfitted recipe and its training inputs. Returns the width of its output."""
    width = items.shape[1] if sparse.issparse(items) else 0
    for number, (_, step) in enumerate(pipeline.steps, 1):
        if isinstance(step, CountVectorizer):
            return 0  # its width is not known until it is fitted, which is soon
        if isinstance(step, Features):
            width = step.transform(items[:1])[0].descriptors.shape[1]
        elif isinstance(step, ViewUnion):
            width = sum(require_room(view, items, n_classes) for _, view in step.views)
        elif not isinstance(step, SVMRegressor | SVMTagger):
            width = step._plan(width, n_classes)
        if isinstance(step, BagEncoder | ViewUnion):
            # The last step's output is written in parts, and that of views may be kept on disk.
            n_held = size_of(items) if number < len(pipeline) and isinstance(step, BagEncoder) else 1
            require_memory(4 * n_held * width, f"{n_held:,} vector{'s' * (n_held > 1)} of length {width:,}")
    return width
