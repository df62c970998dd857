"""Telling a matrix of affinities from one of distances."""

from typing import Any

import numpy as np
import scipy.sparse as sp

_SAMPLE = 300
_FEWEST = 10
_STANDARD_ERRORS = 4


def refuse_distances(matrix: Any) -> None:
    """Refuse a square matrix whose large entries join the points that are far apart."""
    n = matrix.shape[0]
    if n < _FEWEST or matrix.shape != (n, n):
        return
    sample = matrix[:: n // _SAMPLE + 1, :: n // _SAMPLE + 1]
    sample = sample.toarray() if sp.issparse(sample) else sample
    if sample.diagonal().max() <= 1e-3 * sample.max() and (
        _is_intransitive(sample) or _is_search_result(matrix)
    ):
        raise ValueError(
            "X looks like a matrix of distances, but affinity='precomputed' takes weights, which are large between "
            "near points. For distances, pass metric='precomputed' in its place. If these are weights after all, "
            "pass Graph.from_matrix(X)."
        )


def _is_intransitive(matrix: np.ndarray) -> bool:
    """Tell whether a full matrix has fewer heavy triangles than chance gives.

    Two points near a third are near each other, and two far from a third often are too. So, once each row's and each
    column's level is taken out, the products around triangles are positive for affinities and negative for distances.
    """
    n = len(matrix)
    if np.count_nonzero(matrix) <= n * n / 2:
        return False
    entries = np.where(np.eye(n, dtype=bool), np.nan, matrix / matrix.max())
    entries -= np.nanmean(entries, axis=0)
    entries = np.nan_to_num(entries - np.nanmean(entries, axis=1, keepdims=True))
    spread = max(float(np.std(entries)), 1e-3)
    return bool(np.sum(entries @ entries * entries.T) < -_STANDARD_ERRORS * np.sqrt(6 * n**3) * spread**3)


def _is_search_result(matrix: Any) -> bool:
    """Tell whether each row stores equally many entries in rising order, as a search for neighbours does."""
    if not sp.issparse(matrix) or np.ptp(np.diff(matrix.indptr)) or matrix.has_sorted_indices:
        return False
    steps = np.diff(matrix.data.reshape(matrix.shape[0], -1))
    return bool((steps >= 0).all() and steps.any())
