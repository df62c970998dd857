"""Graphs on a table of points, and the weights that carry values from its rows to new points."""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
import scipy.sparse as sp

from cvxplap.arrays import Floats, Indices, as_count, as_points, tolerates_underflow
from cvxplap.compiled import compiled
from cvxplap.graphs import Graph, nearest_neighbors
from cvxplap.graphs.edges import check_edge_count

_DECAY = 3.5  # from the nearest neighbour to the k-th, a weight falls by this power of e
_ONE_WAY_SHARE = 0.2  # what an edge keeps when only one end chose it
_COPY_WEIGHT = 1.0
_TIE = 1e-9  # distances this close, relatively, differ only by rounding


def is_graph(data: Any) -> bool:
    """Tell a Graph or a networkx graph from a table of points."""
    return isinstance(data, Graph) or hasattr(data, "is_directed")


def read_graph(data: Any, symmetrize: str | None = None) -> Graph:
    """Return a Graph as it is, and convert a networkx graph."""
    return data if isinstance(data, Graph) else Graph.from_networkx(data, symmetrize=symmetrize)


def neighbor_count(k: int | None, n: int) -> int:
    """Return k, at most n − 1. The default is 15, or √n for a small table."""
    return min(n - 1, min(15, math.ceil(math.sqrt(n))) if k is None else as_count(k, "k"))


class Neighborhoods:
    """The k nearest neighbours of each distinct row of a table, dense or sparse, and their graphs.

    Copies of a row would fill each other's lists and cut themselves off. So a copy is joined only to the
    first row that equals it, which `originals` gives.
    """

    def __init__(self, points: Any, k: int | None = None) -> None:
        self.points = (
            sp.csr_array(points, dtype=float, copy=True) if sp.issparse(points) else as_points(points)
        )
        self.n = self.points.shape[0]
        self.originals = _first_equal_rows(self.points)
        self.distinct = np.flatnonzero(self.originals == np.arange(self.n))
        count = len(self.distinct)
        self.k = neighbor_count(k, count)
        check_edge_count(count * self.k / 2, "Use a smaller k.")
        self.distances: Floats = np.empty((count, 0))
        self.neighbors: Indices = np.empty((count, 0), np.intp)
        if self.k:
            rows = self.points if count == self.n else self.points[self.distinct]
            self.distances, self.neighbors = _steady_neighbors(rows, self.k)
        if not np.isfinite(self.distances).all():
            raise ValueError("The distances between the points overflow. Scale the points down.")

    def shared_graph(self) -> Graph:
        """Return the graph of `neighbor_graph`."""
        excess = self.distances - self.distances[:, :1]
        spread = excess[:, -1:] + 1e-6 * self.distances[:, -1:]  # rounding must not break a tie
        shared = (_count_shared(self.neighbors) + 1) / (self.k + 2)
        chosen = self._directed(np.exp(-_DECAY * _ratio(excess, spread)) * shared**2)
        return self._graph(_ONE_WAY_SHARE * (chosen + chosen.T) + (chosen * chosen.T).sqrt())

    def gaussian_graph(self) -> Graph:
        """Return the graph of `Graph.from_neighbors`, whose even weights suit smooth functions."""
        chosen = self._directed(np.exp(-4 * _ratio(self.distances, self.distances[:, -1:]) ** 2))
        return self._graph((chosen + chosen.T) / 2)

    def mutual_graph(self) -> Graph:
        """Join the points that choose each other. The weights are nearly flat, so that cliques stand out."""
        chosen = self._directed(np.exp(-(_ratio(self.distances, self.distances[:, -1:]) ** 2) / 4))
        return self._graph(chosen * chosen.T, copy_weight=0)

    def _directed(self, weights: Floats) -> sp.csr_array:
        return _rows(weights, self.neighbors, len(self.distinct))

    def _graph(self, symmetric: sp.csr_array, copy_weight: float = _COPY_WEIGHT) -> Graph:
        upper = sp.triu(symmetric.sorted_indices(), k=1, format="coo")
        copies = np.flatnonzero(self.originals != np.arange(self.n))
        heads, tails = (
            np.r_[self.distinct[upper.row], self.originals[copies]],
            np.r_[self.distinct[upper.col], copies],
        )
        weights = np.r_[upper.data, np.full(len(copies), copy_weight)]
        return Graph(self.n, heads, tails, weights, None if sp.issparse(self.points) else self.points)


def _steady_neighbors(points: Any, k: int) -> tuple[Floats, Indices]:
    """Give a tie for the k-th place to the earlier row. Left to rounding, it would depend on the units."""
    most = points.shape[0] - 1
    distances, neighbors = nearest_neighbors(points, min(k + 1, most))
    tied = np.flatnonzero(distances[:, -1] <= distances[:, k - 1] * (1 + _TIE))
    if k < most and tied.size:
        wider, others = nearest_neighbors(points, min(2 * k + 8, most) + 1, points[tied])
        ranks = np.cumsum(np.diff(wider, prepend=0) > _TIE * wider, axis=1)
        order = np.lexsort((others, ranks))[:, 1 : k + 1]  # the first is the point itself
        distances[tied, :k] = np.sort(np.take_along_axis(wider, order, 1))
        neighbors[tied, :k] = np.take_along_axis(others, order, 1)
    return distances[:, :k].copy(), neighbors[:, :k].copy()


def _first_equal_rows(points: Any) -> Indices:
    if sp.issparse(points):
        points.sum_duplicates()
        points.eliminate_zeros()
        keys = (
            points.indices[a:b].tobytes() + points.data[a:b].tobytes() for a, b in pairwise(points.indptr)
        )
    else:
        keys = (row.tobytes() for row in points + 0.0)  # the sum turns −0 into 0
    firsts: dict[bytes, int] = {}
    return np.array([firsts.setdefault(key, row) for row, key in enumerate(keys)], np.intp)


def read_data(data: Any, k: int | None, join: Callable[[Neighborhoods], Graph]) -> tuple[Graph, Any, Indices]:
    """Return a graph for `data`, its points if it has any, and the first point that equals each."""
    if is_graph(data):
        graph = read_graph(data)
        return graph, graph.points, np.arange(graph.n)
    neighborhoods = Neighborhoods(data, k)
    return join(neighborhoods), neighborhoods.points, neighborhoods.originals


@tolerates_underflow
def neighbor_graph(points: Any, k: int | None = None) -> Graph:
    """Return the k-nearest-neighbour graph that the classifier uses, for dense or sparse points.

    Point i gives its neighbour j the weight a_ij = s² exp(−3.5 t). Here t runs from 0 at the distance of the
    nearest neighbour to 1 at that of the k-th, and s grows from 0 to 1 with the number of neighbours that i
    and j share. The edge weighs √(a_ij a_ji) + (a_ij + a_ji) / 5. Edges between classes tend to be one-way
    and to share few neighbours, so they come out light. A copy of an earlier row is joined to that row alone.
    """
    return Neighborhoods(points, k).shared_graph()


def interpolation_weights(points: Any, queries: Any, k: int | None) -> sp.csr_array:
    """Return (queries, points) weights (1/d − 1/R)², with R the distance of the first point beyond k.

    They vary continuously with the query, and a query that is one of the points takes that point's value.
    """
    n = points.shape[0]
    queries = queries.copy()
    coordinates = queries.data if sp.issparse(queries) else queries
    coordinates.clip(-1e150, 1e150, out=coordinates)  # squares stay finite
    distances, neighbors = nearest_neighbors(points, neighbor_count(k, n) + 1, queries)
    closeness = np.divide(distances[:, :1], distances, out=np.ones_like(distances), where=distances > 0)
    return _rows((closeness * (1 + 1e-9 - _ratio(distances, distances[:, -1:]))) ** 2, neighbors, n)


def _ratio(distances: Floats, scales: Floats) -> Floats:
    return distances / np.where(scales > 0, scales, 1)


def _rows(weights: Floats, neighbors: Indices, n: int) -> sp.csr_array:
    count, k = neighbors.shape
    return sp.csr_array((weights.ravel(), neighbors.flatten(), np.arange(count + 1) * k), shape=(count, n))


@compiled
def _count_shared(neighbors: Indices) -> Indices:
    """Count the points that each point has in common with each of its neighbours, the two included."""
    n, k = neighbors.shape
    counts, marked_by = np.ones((n, k), np.int32), np.full(n, -1)
    for point in range(n):
        marked_by[point] = point
        for neighbor in neighbors[point]:
            marked_by[neighbor] = point
        for place in range(k):
            for other in neighbors[neighbors[point, place]]:
                counts[point, place] += marked_by[other] == point
    return counts
