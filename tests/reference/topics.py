"""Topic models in float64, one document at a time, with explicit phi.

From Blei, Ng and Jordan (2003), Wang, Blei and Fei-Fei (2009), and Zhu, Ahmed and Xing (2012).
`n` is a dense row of counts, `beta` is [topics, words], and `phi` is [words, topics].
"""

import numpy as np
from scipy.special import digamma, gammaln, logsumexp, softmax, xlogy


def phi_given(gamma, beta, tilt=0.0):
    return softmax(np.log(beta.T) + digamma(gamma) + tilt, axis=1)


def infer(n, beta, alpha, sweeps, tilt=0.0):
    """Gamma and phi, from the usual even start."""
    gamma = alpha + np.full(len(beta), n.sum() / len(beta))
    for _ in range(sweeps):
        phi = phi_given(gamma, beta, tilt)
        gamma = alpha + n @ phi
    return gamma, phi


def bound(n, beta, alpha, gamma, phi):
    """E log p(theta) + E log p(z | theta) + E log p(w | z) - E log q(theta) - E log q(z)."""
    log_theta = digamma(gamma) - digamma(gamma.sum())

    def dirichlet(parameter):
        return gammaln(parameter.sum()) - gammaln(parameter).sum() + (parameter - 1) @ log_theta

    assignments, words = n @ phi @ log_theta, n @ (phi * np.log(beta.T)).sum(axis=1)
    return dirichlet(alpha) + assignments + words - dirichlet(gamma) - n @ xlogy(phi, phi).sum(axis=1)


def bounds(X, beta, alpha, sweeps):
    return np.array([bound(n, beta, alpha, *infer(n, beta, alpha, sweeps)) for n in X])


def histogram(n, beta, alpha, sweeps):
    """Equation 12 of the css-LDA paper, as [topics, words]."""
    return n * infer(n, beta, alpha, sweeps)[1].T


def label_term(n, phi, zeta, label):
    """sLDA's lower bound on E log p(label | z)."""
    length = max(n.sum(), 1)
    return zeta[label] @ (n @ phi) / length - logsumexp(n @ np.log(phi @ np.exp(zeta / length).T))


def labelled_phi(n, beta, gamma, phi, zeta, label):
    """Equation 6 of the css-LDA paper, for every word at once."""
    raised = np.exp(zeta / n.sum())
    factors = phi @ raised.T
    products = np.prod(factors ** n[:, None], axis=0)
    return phi_given(gamma, beta, zeta[label] / n.sum() - (products / factors) @ raised / products.sum())


def margin_objective(rows, labels, weights, C):
    """Crammer and Singer's primal, for weights of shape [classes, columns]."""
    scores, own = rows @ weights.T, np.eye(len(weights))[labels]
    return (weights**2).sum() / 2 + C * ((scores + 1 - own).max(axis=1) - (scores * own).sum(axis=1)).sum()


def draw(rng, beta, alpha, n_documents, length):
    """Counts from LDA's generative process."""
    return rng.multinomial(length, rng.dirichlet(alpha, n_documents) @ beta).astype(np.float64)


def labelled_corpus(seed=0, each=15, length=40, n_words=24):
    """Three classes that favour different ones of four shared topics."""
    rng = np.random.default_rng(seed)
    beta = rng.dirichlet(np.full(n_words, 0.2), 4)
    X = np.vstack([draw(rng, beta, 0.4 + 6 * np.eye(4)[label], each, length) for label in range(3)])
    return X, np.repeat(np.arange(3), each)


def ragged_problem(n_topics, seed=0, n_words=37, sizes=(0, 1, 3, 16, 17, 37)):
    """Documents with these numbers of distinct words, the last with fractional counts, and topics for them."""
    rng = np.random.default_rng(seed)
    X = np.zeros((len(sizes), n_words))
    for row, size in zip(X, sizes, strict=True):
        row[rng.permutation(n_words)[:size]] = rng.integers(1, 9, min(size, n_words))
    X[-1] *= 0.375
    return X, rng.dirichlet(np.ones(n_words), n_topics), rng


def collapsed_phi(n, word_counts, topic_counts, alpha, smoothing, n_words):
    """One document's phi with each token's own share left out, and the normalisers.

    A negative topic count marks a topic that the document does not list. It counts as 0, and has no share left out.
    """
    listed, topic_counts = topic_counts >= 0, np.maximum(topic_counts, 0)
    totals = word_counts.sum(axis=0) + smoothing * n_words
    plain = (topic_counts + alpha) * (word_counts + smoothing) / totals
    own = listed * np.minimum(n, 1)[:, None] * plain / plain.sum(axis=1, keepdims=True)
    weights = (np.maximum(topic_counts - own, 0) + alpha) * (np.maximum(word_counts - own, 0) + smoothing) / totals
    return weights / weights.sum(axis=1, keepdims=True), weights.sum(axis=1)
