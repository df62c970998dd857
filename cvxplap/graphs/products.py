"""Neighbour searches in high dimension, by tiles of inner products."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp

from cvxplap.arrays import Floats, Indices, Mask
from cvxplap.compiled import compiled
from cvxplap.graphs.distances import pair_distances

FAR = 1000  # times its neighbours' distance: from so far off, inner products keep nine digits of it
_TILE = 640  # wider tiles leave the cache; with narrower ones, BLAS threads on a busy machine mostly wait
_SPARSE_TILE = 1280  # slicing a sparse matrix is slow
_DENSE_SHARE = 0.1  # a sparse column with more entries is multiplied faster as a dense one
_CENTRE_SAMPLE = 1000


def search_by_products(points: Any, queries: Any, k: int) -> tuple[Floats, Indices]:
    """Inner products cancel far from their origin, so queries that lie far off are ranked again from nearby."""
    centre = _centre(points)
    distances, indices = _rank(points, queries, k, centre)
    left = np.arange(queries.shape[0])
    offsets = _distances_from(centre, queries)
    while (left := left[(offsets > FAR * distances[left, -1]) & (distances[left, -1] > 0)]).size:
        centre = queries[left[:1]]
        offsets = _distances_from(centre, queries[left])
        is_near = offsets <= FAR * distances[left, -1]
        group, reach = left[is_near], (offsets + distances[left, -1])[is_near].max()
        candidates = np.flatnonzero(_distances_from(centre, points) <= 2 * reach)
        distances[group], found = _rank(points[candidates], queries[group], k, centre)
        indices[group] = candidates[found]
    return distances, indices


def _centre(points: Any) -> Any:
    """Return a row amid the points."""
    sample = points[:: points.shape[0] // _CENTRE_SAMPLE + 1]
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
    moved_queries = moved if is_mirrored else _moved(queries, centre)
    for row, column, products, halves in _product_tiles(moved, moved_queries):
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
        full, side = _full_columns(points, _DENSE_SHARE), _SPARSE_TILE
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
    words = flags[: len(flags) // 8 * 8].view(np.uint64)  # so that eight flags are skipped at a time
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
                            scores[owner, place] = scores[owner, place - 1]
                            indices[owner, place] = indices[owner, place - 1]
                            place -= 1
                        scores[owner, place], indices[owner, place] = score, other
                        worst[owner] = scores[owner, last]


def pairs_by_products(points: Floats, radius: float) -> Iterator[Indices]:
    """Yield every pair within `radius`, and a few more that rounding leaves in doubt."""
    shrinkage = 1 - 1e-15 * (points.shape[1] + 4)
    points = points - _centre(points)
    for row, column, products, halves in _product_tiles(points, points):
        height, width = products.shape
        products -= shrinkage * halves[column : column + width]
        near = products >= shrinkage * halves[row : row + height, None] - radius**2 / 2
        pairs = np.column_stack(np.divmod(np.flatnonzero(near), width)) + np.array([row, column])
        yield pairs[pairs[:, 0] < pairs[:, 1]]
