"""Telling a matrix of affinities from one of distances."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from cvxplap.arrays import Floats, Indices
from cvxplap.graphs.distances import pair_distances
from cvxplap.graphs.metrics import unit_rows

_FEWEST_NODES = 10
_SAMPLED_NODES, _SAMPLED_EDGES = 300, 3000
_NEGLIGIBLE = 1e-3  # of the largest entry
_STANDARD_ERRORS = 4
_LEVELLING_ROUNDS = 3
_LEAST_OWN_SPREAD = 0.2  # of the weights' logarithms: with less, they follow from the two ends' degrees
_LEAST_CORRELATION = 0.15  # for distances it is typically -0.2 to -0.5, and for affinities positive


def refuse_distances(matrix: Any) -> None:
    """Refuse a square matrix whose large entries join the points that are far apart."""
    n = matrix.shape[0]
    if n < _FEWEST_NODES or matrix.shape != (n, n):
        return
    step = n // _SAMPLED_NODES + 1
    sample = matrix[::step, ::step].toarray() if sp.issparse(matrix) else matrix[::step, ::step]
    if sample.diagonal().max() > _NEGLIGIBLE * sample.max():
        return
    is_full = np.count_nonzero(sample) > sample.size / 2
    if _is_search_result(matrix) or (_is_intransitive(sample) if is_full else _has_heavy_bridges(matrix)):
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
    entries = np.where(np.eye(n, dtype=bool), np.nan, matrix / matrix.max())
    entries -= np.nanmean(entries, axis=0)
    entries = np.nan_to_num(entries - np.nanmean(entries, axis=1, keepdims=True))
    spread = max(float(np.std(entries)), _NEGLIGIBLE)
    return bool(np.sum(entries @ entries * entries.T) < -_STANDARD_ERRORS * np.sqrt(6 * n**3) * spread**3)


def _has_heavy_bridges(matrix: Any) -> bool:
    """Tell whether, in a sparse matrix, the edges whose ends share few neighbours are the heavy ones.

    Near points share many. Each node's level is taken out first, since density and degree shift its weights.
    """
    rows, columns, weights = sp.find(matrix)
    rows, columns, logs = rows[rows != columns], columns[rows != columns], np.log(weights[rows != columns])
    if not logs.size:
        return False
    own = logs = logs.clip(*np.quantile(logs, [0.01, 0.99]))  # near copies would outweigh all the rest
    for ends in (rows, columns) * _LEVELLING_ROUNDS:
        own = own - np.bincount(ends, own)[ends] / np.bincount(ends)[ends]
    chosen = np.random.default_rng(0).choice(len(own), min(len(own), _SAMPLED_EDGES), replace=False)
    overlaps = _overlaps(matrix, rows[chosen], columns[chosen])
    if own[chosen].std() <= max(_LEAST_OWN_SPREAD * logs.std(), _NEGLIGIBLE) or not np.ptp(overlaps):
        return False
    by_chance = _STANDARD_ERRORS / np.sqrt(len(chosen))
    return bool(np.corrcoef(own[chosen], overlaps)[0, 1] < -max(_LEAST_CORRELATION, by_chance))


def _overlaps(matrix: Any, heads: Indices, tails: Indices) -> Floats:
    """Return the cosine between the neighbourhoods of each edge's ends, which include the ends themselves."""
    links = sp.csr_array(matrix)
    around = unit_rows((links + links.T + sp.eye_array(links.shape[0]) > 0).astype(float))
    return 1 - pair_distances(around, heads, around, tails) ** 2 / 2


def _is_search_result(matrix: Any) -> bool:
    """Tell whether each row stores equally many entries in rising order, as a search for neighbours does."""
    if not sp.issparse(matrix) or np.ptp(np.diff(matrix.indptr)) or matrix.has_sorted_indices:
        return False
    steps = np.diff(matrix.data.reshape(matrix.shape[0], -1))
    return bool((steps >= 0).all() and steps.any())
