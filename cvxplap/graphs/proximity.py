"""The edges between points that are close: within a radius, or among each other's nearest."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from cvxplap.arrays import Floats, as_cloud, as_count, as_number
from cvxplap.graphs import metrics
from cvxplap.graphs.connectivity import connectivity_radius
from cvxplap.graphs.edges import EdgeList, check_edge_count
from cvxplap.graphs.kernels import Kernel
from cvxplap.graphs.neighbors import as_rows, nearest_neighbors, pairs_within
from cvxplap.graphs.torus import Period

_MARGIN = 1.01  # of the default ε over the least that connects
_DEFAULT_K = 10


def read_rows(rows: Any, metric: str, may_be_sparse: bool, period: Any) -> Any:
    """Return points whose Euclidean distances follow the metric or, for "precomputed", the distances."""
    metrics.check_metric(metric)
    if period is not None and (metric != "euclidean" or sp.issparse(rows)):
        raise ValueError("period= needs dense points and the Euclidean metric.")
    if metric == "precomputed":
        return metrics.read_mutual_distances(rows)
    rows = as_rows(rows, "points") if may_be_sparse and sp.issparse(rows) else as_cloud(rows)
    return metrics.directions(rows) if metric == "cosine" else rows


def ball_edges(
    rows: Any, epsilon: float | None, kernel: Kernel, metric: str, period: Period
) -> tuple[EdgeList, float]:
    """Return the edges with their weights η(distance / ε), and ε."""
    is_listed = metric == "precomputed"
    rows = metrics.both_ways(rows) if is_listed else rows
    if epsilon is None:
        radius = _longest_link(rows) if is_listed else connectivity_radius(rows, period)
        epsilon = _MARGIN * radius / min(kernel.support, 1) or 1.0
    elif metric == "cosine":  # from 1 − cos θ to the chord
        epsilon = (2 * as_number(epsilon, "epsilon", above=0)) ** 0.5
    epsilon = as_number(epsilon, "epsilon", above=0)
    if is_listed:
        heads, tails, distances = metrics.listed_within(
            rows if sp.issparse(rows) else np.minimum(rows, rows.T), epsilon * kernel.support
        )
        upper = heads < tails
        heads, tails, distances = heads[upper], tails[upper], distances[upper]
        check_edge_count(len(heads), "Use a smaller epsilon.")
    else:
        heads, tails, distances = pairs_within(rows, epsilon * kernel.support, period)
    distances /= epsilon
    return (rows.shape[0], heads, tails, kernel(distances)), epsilon


def _longest_link(distances: Any) -> float:
    """Return the least radius that joins all the points that the distances can join."""
    from scipy.sparse.csgraph import minimum_spanning_tree

    rows, columns, lengths = metrics.listed_within(distances, np.inf)
    ends = rows.astype(np.int32), columns.astype(np.int32)
    tiny = np.finfo(float).tiny  # SciPy takes a length of 0 for no edge
    longest = minimum_spanning_tree(sp.csr_array((np.maximum(lengths, tiny), ends), distances.shape)).max()
    return float(longest) if longest > tiny else 0.0


def neighbor_edges(rows: Any, k: int | None, kernel: Kernel, metric: str, period: Period) -> EdgeList:
    """Return the edges of `Graph.from_neighbors`."""
    n = rows.shape[0]
    most = metrics.listed_count(rows) if metric == "precomputed" else n - 1
    k = min(_DEFAULT_K, most) if k is None else as_count(k, "k")
    if not k:
        return n, np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0)
    check_edge_count(n * min(k, n) / 2, "Use a smaller k.")
    if metric == "precomputed":
        if k > most:
            raise ValueError(
                f"Cannot find k = {k} neighbours: the distances list {most} for a typical point."
            )
        distances, neighbors = metrics.nearest_listed(metrics.both_ways(rows), k)
    else:
        distances, neighbors = nearest_neighbors(rows, k, period=period)
    sources, targets = np.repeat(np.arange(n), k), neighbors.ravel()
    ends = np.minimum(sources, targets), np.maximum(sources, targets)
    upper = sp.csr_array((_chosen_weights(distances, kernel) / 2, ends), shape=(n, n)).tocoo()
    return n, upper.row, upper.col, upper.data


def _chosen_weights(distances: Floats, kernel: Kernel) -> Floats:
    k, reach = distances.shape[1], metrics.farthest_listed(distances)
    reach[reach == 0] = 1
    if not kernel(np.ones(1))[0]:
        reach = reach * (k + 1) / k / min(kernel.support, 1)
    return kernel(np.minimum(distances / reach, 2 * kernel.support).ravel())
