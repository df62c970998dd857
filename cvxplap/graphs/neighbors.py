"""Exact neighbour searches: a k-d tree in low dimension, blocks of inner products in high dimension."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp

from cvxplap.arrays import Floats, Indices, Mask, as_points, tolerates_underflow
from cvxplap.compiled import compiled
from cvxplap.graphs.edges import MAX_EDGES, check_edge_count
from cvxplap.graphs.torus import Period, box_sides, wrapped
from cvxplap.threads import available_cores

_TILE = 320  # a square of inner products this wide stays in the cache
_FAR = 1000  # times its neighbours' distance: from so far off, inner products keep nine digits of it
_DENSE_SHARE = 0.1  # a sparse column with more entries is multiplied faster as a dense one
_Parts = tuple[Indices, Indices, Floats]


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


_ROUNDED_PLACES, _MOST_SLACK = 4, 1e-9  # units in the last place of a coordinate, and a share of the radius


def pairs_within(points: Floats, radius: float, period: Period = None) -> tuple[Indices, Indices, Floats]:
    """Return (i, j, distance) for the pairs i < j that are at most `radius` apart.

    If several are that far apart but for the rounding of the coordinates, as on a grid, they all count.
    """
    n, d = points.shape
    slack = min(_ROUNDED_PLACES * np.spacing(np.abs(points).max()), _MOST_SLACK * radius)
    reach = (
        radius + slack + 1e-12 * (radius + box_sides(period, d).max())
    )  # `pair_distances` decides the close calls
    if n * (n - 1) // 2 > MAX_EDGES:
        sample = points[np.random.default_rng(0).choice(n, 200, replace=False)]
        counts = _tree(points, period).query_ball_point(sample, reach, return_length=True)
        check_edge_count(n * (counts.mean() - 1) / 2, "Use a smaller epsilon, or Graph.from_neighbors.")
    if period or _tree_is_faster(points) or np.ptp(points, axis=0).max() > _FAR**2 * radius:
        pairs = _tree(points, period).query_pairs(reach, output_type="ndarray")
    else:
        pairs = np.concatenate(list(_pairs_by_products(points, reach)))
    heads, tails = np.ascontiguousarray(pairs.T, dtype=np.int32)
    distances = pair_distances(points, heads, points, tails, period)
    limit = radius + slack * (np.count_nonzero(distances >= radius - slack) > 1)
    inside: Any = slice(None) if (distances <= limit).all() else distances <= limit
    return heads[inside], tails[inside], np.minimum(distances, radius, out=distances)[inside]


def pair_distances(first: Any, heads: Indices, second: Any, tails: Indices, period: Period = None) -> Floats:
    """Return ‖first[heads] − second[tails]‖, row by row."""
    heads, tails = np.require(heads, np.int32, "W"), np.require(tails, np.int32, "W")
    if sp.issparse(first):
        return _sparse_distances(_parts(first), heads, _parts(second), tails)
    return _dense_distances(first, heads, second, tails, box_sides(period, first.shape[1]))


@compiled
def _dense_distances(first: Floats, heads: Indices, second: Floats, tails: Indices, sides: Floats) -> Floats:
    distances = np.empty(len(heads))
    for pair in range(len(heads)):
        square = 0.0
        for axis in range(first.shape[1]):
            step = first[heads[pair], axis] - second[tails[pair], axis]
            if sides[axis]:
                step -= sides[axis] * np.rint(step / sides[axis])
            square += step * step
        distances[pair] = np.sqrt(square)
    return distances


def _parts(rows: sp.csr_array) -> _Parts:
    rows.sort_indices()
    return rows.indptr.astype(np.int64), rows.indices.astype(np.int64), rows.data


@compiled
def _sparse_distances(first: _Parts, heads: Indices, second: _Parts, tails: Indices) -> Floats:
    """Merge two sorted rows at a time. SciPy would copy each row once for each of its pairs."""
    (starts, columns, values), (other_starts, other_columns, other_values) = first, second
    distances = np.empty(len(heads))
    for pair in range(len(heads)):
        a, a_end = starts[heads[pair]], starts[heads[pair] + 1]
        b, b_end = other_starts[tails[pair]], other_starts[tails[pair] + 1]
        square = 0.0
        while a < a_end and b < b_end:
            takes_a, takes_b = columns[a] <= other_columns[b], columns[a] >= other_columns[b]
            square += (takes_a * values[a] - takes_b * other_values[b]) ** 2
            a, b = a + takes_a, b + takes_b
        for rest in (values[a:a_end], other_values[b:b_end]):
            for value in rest:
                square += value * value
        distances[pair] = np.sqrt(square)
    return distances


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
    return not sp.issparse(points) and (d <= 7 or n > 100 * 2**d)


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
        workers = available_cores() if count > 2000 else 1
        distances[order], indices[order] = tree.query(queries[order], range(1, k + 1), workers=workers)
        return distances, indices
    return _search_by_products(points, queries, k)


def _search_by_products(points: Any, queries: Any, k: int) -> tuple[Floats, Indices]:
    """Inner products cancel far from their origin, so queries that lie far off are ranked again from nearby."""
    centre = _centre(points)
    distances, indices = _rank(points, queries, k, centre)
    left = np.arange(queries.shape[0])
    offsets = _distances_from(centre, queries)
    while (left := left[(offsets > _FAR * distances[left, -1]) & (distances[left, -1] > 0)]).size:
        centre = queries[left[:1]]
        offsets = _distances_from(centre, queries[left])
        is_near = offsets <= _FAR * distances[left, -1]
        group, reach = left[is_near], (offsets + distances[left, -1])[is_near].max()
        candidates = np.flatnonzero(_distances_from(centre, points) <= 2 * reach)
        distances[group], found = _rank(points[candidates], queries[group], k, centre)
        indices[group] = candidates[found]
    return distances, indices


def _centre(points: Any) -> Any:
    """Return a row amid the points."""
    sample = points[:: points.shape[0] // 1000 + 1]
    if not sp.issparse(points):
        return np.median(sample, axis=0, keepdims=True)
    centre, full = np.zeros((1, points.shape[1])), _full_columns(sample, 0.5)
    centre[0, full] = np.median(sample[:, full].toarray(), axis=0)
    return sp.csr_array(centre)


def _full_columns(rows: sp.csr_array, share: float) -> Mask:
    return np.bincount(rows.indices, minlength=rows.shape[1]) > share * rows.shape[0]


def _moved(rows: Any, centre: Any) -> Any:
    return rows - (centre[np.zeros(rows.shape[0], int)] if sp.issparse(rows) else centre)


def _distances_from(centre: Any, rows: Any) -> Floats:
    return pair_distances(rows, np.arange(rows.shape[0]), centre, np.zeros(rows.shape[0], np.int32))


def _rank(points: Any, queries: Any, k: int, centre: Any) -> tuple[Floats, Indices]:
    """Choose the neighbours by inner products about `centre`, and order them by their true distances."""
    count, is_mirrored, moved = queries.shape[0], queries is points, _moved(points, centre)
    scores, indices = np.full((count, k), np.inf), np.zeros((count, k), np.intp)
    worst = np.full(count, np.inf)
    for row, column, products, halves in _product_tiles(
        moved, moved if is_mirrored else _moved(queries, centre)
    ):
        _keep_nearest(products, halves, row, column, is_mirrored and row < column, scores, indices, worst)
    rows = np.repeat(np.arange(count), k)
    distances = pair_distances(queries, rows, points, indices.ravel()).reshape(count, k)
    order = np.argsort(distances, axis=1, kind="stable")
    return np.take_along_axis(distances, order, 1), np.take_along_axis(indices, order, 1)


def _product_tiles(points: Any, queries: Any) -> Iterator[tuple[int, int, Floats, Floats]]:
    """Yield (first row, first column, q·x, ‖x‖²/2 of all points) for tiles of queries q and points x.

    If the queries are the points, the tiles below the diagonal are left out.
    """
    is_mirrored, is_sparse = queries is points, sp.issparse(points)
    halves, side = (points * points).sum(axis=1) / 2, _TILE
    if is_sparse:
        full, side = _full_columns(points, _DENSE_SHARE), 4 * _TILE  # slicing a sparse matrix is slow
        thin_points, thin_queries = points[:, ~full], queries[:, ~full]
        points, queries = points[:, full].toarray(), queries[:, full].toarray()
    for column in range(0, len(points), side):
        thin_block = thin_points[column : column + side].T.tocsr() if is_sparse else None
        for row in range(0, column + 1 if is_mirrored else len(queries), side):
            products = queries[row : row + side] @ points[column : column + side].T
            if is_sparse:
                products += (thin_queries[row : row + side] @ thin_block).toarray()
            yield row, column, products, halves


@compiled
def _keep_nearest(
    products: Floats,
    halves: Floats,
    top: int,
    left: int,
    mirror: bool,
    scores: Floats,
    indices: Indices,
    worst: Floats,
) -> None:
    """Merge a tile into each row's sorted list and, with `mirror`, into each column's too.

    The score ‖x‖²/2 − q·x ranks as the distance does. `worst` is the last score of each list.
    """
    width, last = products.shape[1], scores.shape[1] - 1
    column_halves, column_worst = halves[left:], worst[left * mirror :]
    flags = np.zeros(width + 8, np.uint8)
    words = flags[: len(flags) // 8 * 8].view(np.uint64)
    for row in range(products.shape[0]):
        query, limit = top + row, worst[top + row]
        for column in range(width):  # branch-free, to be vectorized: few entries are of any interest
            flags[column] = column_halves[column] - products[row, column] < limit
        for column in range(width * mirror):
            flags[column] |= np.uint8(halves[query] - products[row, column] < column_worst[column])
        for word in range(len(words)):
            for column in range(8 * word, min(8 * word + 8, width) * (words[word] != 0)):
                for way in range((1 + mirror) * flags[column]):
                    owner, other = (left + column, query) if way else (query, left + column)
                    score, place = halves[other] - products[row, column], last
                    if score < worst[owner]:
                        while place > 0 and scores[owner, place - 1] > score:
                            scores[owner, place], indices[owner, place] = (
                                scores[owner, place - 1],
                                indices[owner, place - 1],
                            )
                            place -= 1
                        scores[owner, place], indices[owner, place] = score, other
                        worst[owner] = scores[owner, last]


def _pairs_by_products(points: Floats, radius: float) -> Iterator[Indices]:
    """Yield every pair within `radius`, and a few more that rounding leaves in doubt."""
    shrinkage = 1 - 1e-15 * (points.shape[1] + 4)
    points = points - _centre(points)
    for row, column, products, halves in _product_tiles(points, points):
        height, width = products.shape
        products -= shrinkage * halves[column : column + width]
        near = products >= shrinkage * halves[row : row + height, None] - radius**2 / 2
        pairs = np.column_stack(np.divmod(np.flatnonzero(near), width)) + np.array([row, column])
        yield pairs[pairs[:, 0] < pairs[:, 1]]
