"""The connectivity radius: the longest edge of a Euclidean minimum spanning tree."""

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from cvxplap.arrays import Floats, Indices, as_cloud, frozen, tolerates_underflow
from cvxplap.graphs.distances import pair_distances
from cvxplap.graphs.edges import label_components
from cvxplap.graphs.neighbors import nearest_neighbors
from cvxplap.graphs.torus import Period, as_period, wrapped


@tolerates_underflow
def connectivity_radius(points: ArrayLike, period: ArrayLike | None = None) -> float:
    """Return the smallest ε at which the ε-ball graph on `points` is connected, on a torus if `period` is given.

    A spanning tree of near neighbours bounds the radius from above, and the gap across any split of the
    points bounds it from below. Splitting at the tree's longest edge soon makes the two meet.
    """
    from scipy.sparse.csgraph import minimum_spanning_tree

    points = as_cloud(points)
    period = as_period(period, points.shape[1])
    points = distinct(wrapped(points, period))
    n, d = points.shape
    if n == 1 or (d == 1 and period is None):
        return float(np.diff(points[:, 0]).max(initial=0))
    k = min(n - 1, 8)
    heads: Indices = np.repeat(np.arange(n), k)
    tails = nearest_neighbors(points, k, period=period)[1].ravel()
    proved = 0.0
    while True:
        lengths = np.maximum(pair_distances(points, heads, points, tails, period), np.finfo(float).tiny)
        ends_32 = heads.astype(np.int32), tails.astype(np.int32)  # SciPy's search takes no wider ones
        tree = minimum_spanning_tree(sp.csr_array((lengths, ends_32), shape=(n, n))).tocoo()
        kept = np.ones(tree.nnz, bool)
        if tree.nnz == n - 1:
            if tree.data.max() <= proved:
                return float(tree.data.max())
            kept[tree.data.argmax()] = False
        starts, ends = _ways_out(points, label_components(n, tree.row[kept], tree.col[kept]), period)
        proved = max(proved, pair_distances(points, starts, points, ends, period).max(), np.finfo(float).tiny)
        heads, tails = np.divmod(
            np.unique(np.r_[tree.row, starts].astype(np.int64) * n + np.r_[tree.col, ends]), n
        )


def distinct(points: Floats) -> Floats:
    """Return the points in sorted order, each once."""
    points = points[np.lexsort(points.T)]
    return frozen(points[np.r_[True, (points[1:] != points[:-1]).any(axis=1)]])


def _ways_out(points: Floats, parts: Indices, period: Period) -> tuple[Indices, Indices]:
    """Return the shortest edge that leaves each part but the largest."""
    small = parts != np.bincount(parts).argmax()
    ranks = np.full(len(parts), -1)
    ranks[small] = np.unique(parts[small], return_inverse=True)[1]
    searches = [(small, ~small)]
    for bit in range(int(ranks.max()).bit_length()):  # any two parts differ in some bit
        ones = small & (ranks >> bit & 1 == 1)
        searches += [(ones, small & ~ones), (small & ~ones, ones)]
    gaps, partners = np.full(len(parts), np.inf), np.zeros(len(parts), np.intp)
    for inside, outside in searches:
        distances, found = nearest_neighbors(points[outside], 1, points[inside], period)
        closer = distances[:, 0] < gaps[inside]
        nodes = np.flatnonzero(inside)[closer]
        gaps[nodes], partners[nodes] = distances[closer, 0], np.flatnonzero(outside)[found[closer, 0]]
    by_gap = np.flatnonzero(small)[np.argsort(gaps[small], kind="stable")]
    starts = by_gap[np.unique(ranks[by_gap], return_index=True)[1]]
    return starts, partners[starts]
