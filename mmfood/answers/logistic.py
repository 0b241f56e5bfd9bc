"""Logistic regression, small enough to need no learning library."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit


def fit_logistic(inputs: np.ndarray, is_true: np.ndarray, prior: np.ndarray, pull: float) -> np.ndarray:
    """The weights [inputs + 1], the bias last, with the least log loss plus `pull` / 2 * (weights - prior)^2."""
    signs = np.where(is_true, 1.0, -1.0)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        margins, strain = signs * logits(inputs, weights), pull * (weights - prior)
        slopes = (-signs * expit(-margins)).astype(inputs.dtype)
        gradient = np.r_[slopes @ inputs, slopes.sum()] + strain
        return strain @ (weights - prior) / 2 - log_expit(margins).sum(), gradient

    return np.asarray(minimize(loss, prior, jac=True, method="L-BFGS-B", options=dict(maxiter=200)).x)


def logits(inputs: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """[...] for inputs [..., channels]."""
    return np.asarray(inputs @ weights[:-1].astype(inputs.dtype) + float(weights[-1]))
