"""Float64 scores that judge every library's result alike."""

from collections.abc import Iterator

import numpy as np
from scipy import linalg, sparse
from scipy.special import logsumexp


def _blocks(rows: np.ndarray) -> Iterator[np.ndarray]:
    return (rows[first : first + 4096].astype(np.float64) for first in range(0, len(rows), 4096))


def log_densities(
    rows: np.ndarray, weights: np.ndarray, means: np.ndarray, variances: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Blocks of rows, each with log(weight x density) under every component."""
    weights, means, variances = (np.asarray(part, np.float64) for part in (weights, means, variances))
    constant = np.log(weights) - 0.5 * (np.log(2 * np.pi * variances) + means**2 / variances).sum(axis=1)
    for block in _blocks(rows):
        yield block, constant + block @ (means / variances).T - block**2 @ (0.5 / variances).T


def log_likelihood(rows: np.ndarray, *parameters: np.ndarray) -> float:
    return float(sum(logsumexp(terms, axis=1).sum() for _, terms in log_densities(rows, *parameters)) / len(rows))


def scores_and_statistics(rows: np.ndarray, *parameters: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
    """Each row's log-likelihood; and the counts, sums and squares."""
    scores = []
    total = np.zeros((len(parameters[0]), 1 + 2 * rows.shape[1]))
    for block, terms in log_densities(rows, *parameters):
        scores.append(logsumexp(terms, axis=1))
        total += np.exp(terms - scores[-1][:, None]).T @ np.column_stack([np.ones(len(block)), block, block**2])
    return np.concatenate(scores), [total[:, 0], *np.hsplit(total[:, 1:], 2)]


def full_log_likelihood(rows: np.ndarray, weights: np.ndarray, means: np.ndarray, covariances: np.ndarray) -> float:
    """The mean over the rows. `covariances` has a matrix for each component, or one for all."""
    count, width = means.shape
    rows = rows.astype(np.float64)
    factors = np.linalg.cholesky(np.broadcast_to(covariances, (count, width, width)).astype(np.float64))
    total = np.full(len(rows), -np.inf)
    for weight, mean, factor in zip(weights, means, factors, strict=True):
        whitened = linalg.solve_triangular(factor, (rows - mean).T, lower=True, check_finite=False)
        constant = np.log(float(weight)) - np.log(factor.diagonal()).sum() - 0.5 * width * np.log(2 * np.pi)
        total = np.logaddexp(total, constant - 0.5 * (whitened**2).sum(axis=0))
    return float(total.mean())


def fisher_vector(rows: np.ndarray, weights: np.ndarray, means: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """The gradients for the means and then the variances, after the signed square root, at any scale."""
    _, (counts, sums, squares) = scores_and_statistics(rows, weights, means, variances)
    counts, weights = counts[:, None], weights[:, None]
    of_means = (sums - counts * means) / np.sqrt(weights * variances)
    scatter = squares - 2 * means * sums + counts * means**2
    of_variances = (scatter / variances - counts) / np.sqrt(2 * weights)
    gradient = np.concatenate([of_means.ravel(), of_variances.ravel()])
    return np.sign(gradient) * np.sqrt(np.abs(gradient))


def inertia(rows: np.ndarray, centres: np.ndarray) -> float:
    """The mean squared distance to the nearest centre."""
    centres = centres.astype(np.float64)
    lengths = (centres**2).sum(axis=1)
    total = sum((block**2).sum() + (lengths - 2 * block @ centres.T).min(axis=1).sum() for block in _blocks(rows))
    return float(total / len(rows))


def least_cosine(left: np.ndarray, right: np.ndarray) -> float:
    left, right = np.asarray(left, np.float64), np.asarray(right, np.float64)
    return float(((left * right).sum(axis=1) / np.linalg.norm(left, axis=1) / np.linalg.norm(right, axis=1)).min())


def completion_perplexity(documents: sparse.csr_matrix, topics: np.ndarray, alpha: float) -> float:
    """Of a random half of each document's tokens, under proportions estimated from the other half."""
    by_word, rng = np.ascontiguousarray((topics / topics.sum(axis=1, keepdims=True)).T), np.random.default_rng(0)
    total = n_tokens = 0.0
    for document in documents:
        seen = rng.binomial(document.data.astype(int), 0.5)
        beta, unseen = by_word[document.indices], document.data - seen
        beta_seen, seen, theta = beta[seen > 0], seen[seen > 0], np.full(len(topics), 1 / len(topics))
        for _ in range(60):
            theta = alpha + theta * ((seen / (beta_seen @ theta)) @ beta_seen)
            theta /= theta.sum()
        total, n_tokens = total + unseen @ np.log(beta @ theta), n_tokens + unseen.sum()
    return float(np.exp(-total / n_tokens))


def npmi(documents: sparse.csr_matrix, topics: np.ndarray) -> float:
    """The mean normalised pointwise mutual information, over the pairs of each topic's ten top words."""
    present, pairs, scores = sparse.csc_array(documents > 0, dtype=np.float64), np.triu_indices(10, 1), []
    for topic in topics:
        columns = present[:, np.argpartition(-topic, 10)[:10]]
        shares = (columns.T @ columns).toarray() / documents.shape[0]
        joint, apart = shares[pairs], np.outer(shares.diagonal(), shares.diagonal())[pairs]
        with np.errstate(divide="ignore", invalid="ignore"):
            scores.append(np.where(joint > 0, np.log(joint / apart) / -np.log(joint.clip(max=1 - 1e-12)), -1))
    return float(np.mean(scores))
