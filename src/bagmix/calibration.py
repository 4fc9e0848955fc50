"""Probabilities that mean what they say, from scores that need not."""

import numpy as np
from scipy.special import softmax


def fit_sharpness(scores: np.ndarray, codes: np.ndarray) -> float:
    """The s for which softmax(s * scores) best foretells the held-out classes. Any s above 0 keeps every label.

    The Brier score is minimised, since the log loss would let a few wild mistakes flatten all the rest. The targets
    stop short of certainty by what this many examples can show, so a faultless few do not make s infinite.
    """
    if not len(codes):
        return 1.0
    count, n_classes = scores.shape
    doubt = 1 / (count + 2)
    targets = np.where(np.arange(n_classes) == codes[:, None], 1 - doubt, doubt / (n_classes - 1))
    leads = np.diff(np.sort(scores, axis=1)[:, -2:], axis=1)
    candidates = np.geomspace(1e-2, 1e3, 241) / (np.median(leads) or leads.mean() or 1)
    return float(min(candidates, key=lambda sharpness: ((softmax(sharpness * scores, axis=1) - targets) ** 2).sum()))
