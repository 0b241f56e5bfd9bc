"""Logistic regression, small enough to need no learning library."""

import numpy as np

from mmfood.answers.arrays import dot


def fit_logistic(inputs: np.ndarray, is_true: np.ndarray, prior: np.ndarray, pull: float) -> np.ndarray:
    """The weights [inputs + 1], the bias last, with the least log loss plus `pull` / 2 * (weights - prior)^2."""
    from scipy.optimize import minimize  # The light install has no SciPy, and fits nothing.

    signs = np.where(is_true, 1.0, -1.0)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        margins, strain = signs * logits(inputs, weights), pull * (weights - prior)
        slopes = (-signs * sigmoid(-margins)).astype(inputs.dtype)
        gradient = np.r_[slopes @ inputs, slopes.sum()] + strain
        return strain @ (weights - prior) / 2 + np.logaddexp(0, -margins).sum(), gradient

    return np.asarray(minimize(loss, prior, jac=True, method="L-BFGS-B", options=dict(maxiter=200)).x)


def logits(inputs: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """[...] for inputs [..., channels]."""
    return np.asarray(dot(inputs, weights[:-1].astype(inputs.dtype)) + float(weights[-1]))


def sigmoid(values: np.ndarray) -> np.ndarray:
    return np.asarray(np.exp(-np.logaddexp(0, -values)))
