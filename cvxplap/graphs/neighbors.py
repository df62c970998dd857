"""Exact neighbour searches: a k-d tree in low dimension, blocks of inner products in high dimension."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from cvxplap.arrays import Floats, Indices, as_points, tolerates_underflow
from cvxplap.graphs.distances import pair_distances
from cvxplap.graphs.edges import MAX_EDGES, check_edge_count
from cvxplap.graphs.products import FAR, pairs_by_products, search_by_products
from cvxplap.graphs.torus import Period, box_sides, wrapped
from cvxplap.threads import available_cores

_TREE_DIMENSION, _POINTS_PER_ORTHANT = 7, 100  # in a higher dimension, a tree pays only with so many points
_THREADED_QUERIES = 2000
_PROBES = 200  # points whose neighbours are counted, to foresee the number of edges
_ROUNDED_PLACES, _MOST_SLACK = 4, 1e-9  # units in the last place of a coordinate, and a share of the radius
_SEARCH_ROUNDING = 1e-12  # the search goes this much further, and `pair_distances` decides the close calls


@tolerates_underflow
def nearest_neighbors(
    points: Any, k: int, queries: Any = None, period: Period = None
) -> tuple[Floats, Indices]:
    """Return the distances to, and the numbers of, the k points nearest to each query, nearest first.

    Without `queries` the points themselves are the queries, and none is its own neighbour.
    Both may be dense or, without a period, SciPy sparse.
    """
    points = as_rows(points, "points")
    if queries is not None:
        queries = as_rows(sp.csr_array(queries) if sp.issparse(points) else _dense(queries), "queries")
        if queries.shape[1] != points.shape[1]:
            raise ValueError(
                f"The queries have {queries.shape[1]} coordinates, the points {points.shape[1]}."
            )
    if not 1 <= k <= points.shape[0] - (queries is None):
        raise ValueError(f"Cannot find k = {k} neighbours among {points.shape[0]} points.")
    if queries is not None:
        return _search(points, queries, k, period)
    distances, indices = _search(points, points, k + 1, period)
    others = indices != np.arange(len(indices))[:, None]
    others[others.all(axis=1), -1] = False  # among duplicates, a point may miss its own list
    return distances[others].reshape(-1, k), indices[others].reshape(-1, k)


def pairs_within(points: Floats, radius: float, period: Period = None) -> tuple[Indices, Indices, Floats]:
    """Return (i, j, distance) for the pairs i < j that are at most `radius` apart.

    If several are that far apart but for the rounding of the coordinates, as on a grid, they all count.
    """
    n, d = points.shape
    slack = min(_ROUNDED_PLACES * np.spacing(np.abs(points).max()), _MOST_SLACK * radius)
    reach = radius + slack + _SEARCH_ROUNDING * (radius + box_sides(period, d).max())
    if n * (n - 1) // 2 > MAX_EDGES:
        sample = points[np.random.default_rng(0).choice(n, _PROBES, replace=False)]
        counts = _tree(points, period).query_ball_point(sample, reach, return_length=True)
        check_edge_count(n * (counts.mean() - 1) / 2, "Use a smaller epsilon, or Graph.from_neighbors.")
    if period or _tree_is_faster(points) or np.ptp(points, axis=0).max() > FAR**2 * radius:
        pairs = _tree(points, period).query_pairs(reach, output_type="ndarray")
    else:
        pairs = np.concatenate(list(pairs_by_products(points, reach)))
    heads, tails = np.ascontiguousarray(pairs.T, dtype=np.int32)
    distances = pair_distances(points, heads, points, tails, period)
    limit = radius + slack * (np.count_nonzero(distances >= radius - slack) > 1)
    inside: Any = slice(None) if (distances <= limit).all() else distances <= limit
    return heads[inside], tails[inside], np.minimum(distances, radius, out=distances)[inside]


def _dense(rows: Any) -> Any:
    return rows.toarray() if sp.issparse(rows) else rows


def as_rows(rows: Any, name: str) -> Any:
    """Check a table of points, dense or sparse."""
    if not sp.issparse(rows):
        return as_points(rows, name)
    rows = sp.csr_array(rows, dtype=float, copy=True)
    rows.sum_duplicates()
    rows.eliminate_zeros()
    if not np.isfinite(rows.data).all():
        raise ValueError(f"{name} must be finite, but the sparse matrix holds a NaN or an infinity.")
    return rows


def _tree_is_faster(points: Any) -> bool:
    n, d = points.shape
    return not sp.issparse(points) and (d <= _TREE_DIMENSION or n > _POINTS_PER_ORTHANT * 2**d)


def _tree(points: Floats, period: Period) -> Any:
    from scipy.spatial import cKDTree

    sides = box_sides(period, points.shape[1]) if period else None
    return cKDTree(wrapped(points, period), balanced_tree=False, boxsize=sides)


def _search(points: Any, queries: Any, k: int, period: Period) -> tuple[Floats, Indices]:
    count = queries.shape[0]
    if period or _tree_is_faster(points):
        tree = _tree(points, period)
        order = tree.indices if queries is points else np.arange(count)  # leaf by leaf, for the cache
        distances, indices = np.empty((count, k)), np.empty((count, k), np.intp)
        workers = available_cores() if count > _THREADED_QUERIES else 1
        distances[order], indices[order] = tree.query(queries[order], range(1, k + 1), workers=workers)
        return distances, indices
    return search_by_products(points, queries, k)
