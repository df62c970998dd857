"""The connectivity radius: the longest edge of a Euclidean minimum spanning tree."""

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from cvxplap.arrays import Floats, Indices, as_cloud, frozen, tolerates_underflow
from cvxplap.graphs.edges import label_components
from cvxplap.graphs.neighbors import nearest_neighbors, pair_distances


@tolerates_underflow
def connectivity_radius(points: ArrayLike) -> float:
    """Return the smallest ε at which the ε-ball graph on `points` is connected.

    A spanning tree of near neighbours bounds the radius from above, and the gap across any split of the
    points bounds it from below. Splitting at the tree's longest edge soon makes the two meet.
    """
    from scipy.sparse.csgraph import minimum_spanning_tree

    points = _distinct(as_cloud(points))
    n, d = points.shape
    if n == 1 or d == 1:
        return float(np.diff(points[:, 0]).max(initial=0))
    k = min(n - 1, 8)
    heads: Indices = np.repeat(np.arange(n), k)
    tails = nearest_neighbors(points, k)[1].ravel()
    proved = 0.0
    while True:
        lengths = np.maximum(pair_distances(points, heads, points, tails), np.finfo(float).tiny)
        ends_32 = heads.astype(np.int32), tails.astype(np.int32)  # SciPy's search takes no wider ones
        tree = minimum_spanning_tree(sp.csr_array((lengths, ends_32), shape=(n, n))).tocoo()
        kept = np.ones(tree.nnz, bool)
        if tree.nnz == n - 1:
            if tree.data.max() <= proved:
                return float(tree.data.max())
            kept[tree.data.argmax()] = False
        starts, ends = _ways_out(points, label_components(n, tree.row[kept], tree.col[kept]))
        proved = max(proved, pair_distances(points, starts, points, ends).max(), np.finfo(float).tiny)
        heads, tails = np.divmod(
            np.unique(np.r_[tree.row, starts].astype(np.int64) * n + np.r_[tree.col, ends]), n
        )


def _distinct(points: Floats) -> Floats:
    points = points[np.lexsort(points.T)]
    return frozen(points[np.r_[True, (points[1:] != points[:-1]).any(axis=1)]])


def _ways_out(points: Floats, parts: Indices) -> tuple[Indices, Indices]:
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
        distances, found = nearest_neighbors(points[outside], 1, points[inside])
        closer = distances[:, 0] < gaps[inside]
        nodes = np.flatnonzero(inside)[closer]
        gaps[nodes], partners[nodes] = distances[closer, 0], np.flatnonzero(outside)[found[closer, 0]]
    by_gap = np.flatnonzero(small)[np.argsort(gaps[small], kind="stable")]
    starts = by_gap[np.unique(ranks[by_gap], return_index=True)[1]]
    return starts, partners[starts]
