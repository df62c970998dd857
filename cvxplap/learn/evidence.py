"""How likely some labels are under a Gaussian field that is smooth on the neighbour graph of their rows.

The unlabeled rows have a say too: a column that only cuts the clusters to pieces lowers the likelihood, and one
that keeps two classes apart raises it.
"""

import numpy as np
from scipy.linalg import solve

from cvxplap.arrays import Floats
from cvxplap.graphs import nearest_neighbors
from cvxplap.learn.dependence import standardized

LEAST_LABELS = 4  # with fewer, there is no evidence
_FEW_LABELS = 15  # with fewer, it is discounted
_NEIGHBORS = 8
_LEAK = 0.02  # the field forgets over about 50 steps of a random walk
_NOISES = np.geomspace(0.01, 10, 7)  # the variances of the labels about the field that are tried


def evidence(rows: Floats, targets: Floats) -> float:
    """Return the log-likelihood of the targets of the first rows, in units of its own spread by chance.

    The field has the correlations of (L + leak · D)⁻². Its mean, its size and the noise are fitted.
    """
    count, width = targets.shape
    if count < LEAST_LABELS or not np.ptp(targets, axis=0).any():
        return 0.0
    variances, modes = np.linalg.eigh(_centred_correlations(rows, count))  # the first mode is the constant
    powers = ((modes.T @ standardized(targets))[1:] ** 2).sum(axis=1)
    noisy = variances[1:] + _NOISES[:, None]
    likelihoods = -(count - 1) * np.log((powers / noisy).sum(axis=1)) - np.log(noisy).sum(axis=1)
    return float(likelihoods.max() / 2 * np.sqrt(max(width - 1, 1) / max(count, _FEW_LABELS)))


def _centred_correlations(rows: Floats, count: int) -> Floats:
    """Return the field's correlations among the first `count` rows, once its mean over them is taken out."""
    n = len(rows)
    weights = np.zeros((n, n))
    np.put_along_axis(weights, nearest_neighbors(rows, min(_NEIGHBORS, n - 1))[1], 1, axis=1)
    weights += weights.T
    leaky_laplacian = np.diag((1 + _LEAK) * weights.sum(axis=1)) - weights
    responses = solve(leaky_laplacian, np.eye(n, count), assume_a="pos")
    responses /= np.linalg.norm(responses, axis=0)
    responses -= responses.mean(axis=1, keepdims=True)
    return responses.T @ responses
