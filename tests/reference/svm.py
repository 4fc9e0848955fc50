"""The SVMs' objective in plain float64, minimised by SciPy."""

import numpy as np
from scipy.optimize import minimize
from threadpoolctl import threadpool_limits


def objective(weights, rows, targets, costs, has_hinge=True):
    """The objective and its gradient. The last weight is the intercept, and `costs` include C."""
    shortfalls = targets - rows @ weights[:-1] - weights[-1]
    if has_hinge:
        shortfalls = targets * np.maximum(0, targets * shortfalls)
    pulls = 2 * costs * shortfalls
    return (weights[:-1] @ weights[:-1] + pulls @ shortfalls) / 2, np.append(weights[:-1] - pulls @ rows, -pulls.sum())


def best_weights(rows, targets, costs, has_hinge=True):
    start, problem = np.zeros(rows.shape[1] + 1), (rows.astype(float), targets, costs, has_hinge)
    with threadpool_limits(1):  # threads only slow so small a problem
        return minimize(objective, start, problem, "L-BFGS-B", jac=True, options={"ftol": 1e-14, "gtol": 1e-9}).x
