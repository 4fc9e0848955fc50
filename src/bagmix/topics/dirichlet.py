"""Learning alpha, by Newton's method."""

import numpy as np
from scipy.special import digamma, gammaln, polygamma

from bagmix.utils.typing import Counts, Floats

_TRUSTED_COUNT = 500  # a rarer word's topics echo its own few documents, which makes their tokens seem too alike


def expected_log_proportions(gamma: Floats) -> Floats:
    return digamma(gamma) - digamma(gamma.sum(axis=-1, keepdims=True))


def concentration_from_pairs(documents: Counts, word_counts: Floats) -> float | None:
    """Alpha's sum, from how alike two tokens of one document are. It is None if there is nothing to tell it from.

    Under a Dirichlet of mean m, two tokens' topics are one draw from m with probability r = 1 / (1 + sum alpha), and
    otherwise two. Give each word a vector f_w, whose mean over topic k is g_k. The mean of f_w . f_v over such pairs is
    then r sum_k m_k |g_k|^2 + (1 - r) |sum_k m_k g_k|^2, whatever the lengths. f_w is p(topic | w), shrunk towards m.
    """
    counts = word_counts.astype(np.float64)
    totals = np.maximum(counts.sum(axis=0), 1e-30)
    shares = totals / totals.sum()
    of_word = (counts + _TRUSTED_COUNT * shares) / (counts.sum(axis=1, keepdims=True) + _TRUSTED_COUNT)
    of_topic = counts.T @ of_word / totals[:, None]
    apart, together = np.square(shares @ of_topic).sum(), shares @ np.square(of_topic).sum(axis=1)

    selves = documents.multiply(documents.minimum(1))  # a token makes no pair with itself
    lengths = documents.sum(axis=1, dtype=np.float64)
    weights = 1 / np.maximum(lengths, 1e-30)  # so that a document counts as its tokens do, and not as its pairs
    products = np.square(documents @ of_word).sum(axis=1) - selves @ np.square(of_word).sum(axis=1)
    n_pairs = weights @ (lengths**2 - selves.sum(axis=1, dtype=np.float64))
    if n_pairs <= 1e-6 * lengths.sum() or together - apart <= 1e-12:
        return None
    return float(1 / np.clip((weights @ products / n_pairs - apart) / (together - apart), 1e-3, 1 - 1e-3) - 1)


def fit_alpha(alpha: Floats, mean_logs: Floats, kind: str) -> Floats:
    """Climbs -log B(alpha) + alpha . mean_logs from `alpha`, and never descends.

    The Hessian is a diagonal plus a constant, so a step takes linear time. `kind` is "asymmetric", "symmetric",
    or "proportions", which keeps the sum.
    """

    def objective(value: Floats) -> float:
        return float(gammaln(value.sum()) - gammaln(value).sum() + (value * mean_logs).sum())

    for _ in range(20 if len(alpha) > 1 else 0):
        gradient = digamma(alpha.sum()) - digamma(alpha) + mean_logs
        diagonal, constant = polygamma(1, alpha), polygamma(1, alpha.sum())
        if kind == "symmetric":
            step = np.full_like(alpha, gradient.mean() / (diagonal[0] - len(alpha) * constant))
        elif kind == "proportions":
            step = (gradient - (gradient / diagonal).sum() / (1 / diagonal).sum()) / diagonal
        else:
            step = (gradient + (gradient / diagonal).sum() / (1 / constant - (1 / diagonal).sum())) / diagonal
        trials = (np.clip(alpha + step / 2**halvings, alpha / 10, alpha * 10).clip(1e-8, 1e8) for halvings in range(20))
        if kind == "proportions":
            trials = (trial * (alpha.sum() / trial.sum()) for trial in trials)
        before = objective(alpha)
        better = next((trial for trial in trials if objective(trial) > before), alpha)
        alpha, settled = better, np.allclose(better, alpha, rtol=1e-4, atol=0)
        if settled:
            break
    return alpha
