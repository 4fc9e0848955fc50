"""The SVMs' objectives in plain float64, minimised by SciPy."""

import numpy as np
from scipy.optimize import minimize


def hinge_multipliers(gram, labels, C):
    """The signed multipliers b that minimise b.K b / 2 - y.b, with a sum of 0 and each between 0 and C y."""
    return minimize(
        lambda b: (b @ gram @ b / 2 - labels @ b, gram @ b - labels),
        np.zeros(len(labels)),
        jac=True,
        method="SLSQP",
        bounds=np.sort([0 * labels, C * labels], axis=0).T,
        constraints={"type": "eq", "fun": np.sum, "jac": np.ones_like},
        options={"ftol": 1e-12, "maxiter": 1000},
    ).x


def squared_hinge(weights, rows, labels, C):
    """The objective and its gradient. The last weight is the intercept."""
    signed = np.column_stack([rows, np.ones(len(rows))]) * labels[:, None]
    shortfalls = np.maximum(0, 1 - signed @ weights)
    return weights @ weights / 2 + C * shortfalls @ shortfalls, weights - 2 * C * shortfalls @ signed


def least_squared_hinge(rows, labels, C):
    return minimize(squared_hinge, np.zeros(rows.shape[1] + 1), (rows, labels, C), "L-BFGS-B", jac=True).fun
