"""The random walk on a graph."""

from functools import cached_property

import numpy as np
import scipy.sparse as sp

from cvxplap.arrays import Floats
from cvxplap.graphs import Graph

TINY = 1e-100
_LOOP = 0.05  # keeps the walk from swinging between two sides
_MOST_UNEVEN = 1.5  # the edge counts' mean square over their squared mean: near 1.1 for nearest neighbours
_FEWEST_TRIANGLES = 0.15  # of the paths of two edges: nearest neighbours close a quarter or more
_SAMPLED_PATHS = 100_000


def affinity_matrix(graph: Graph) -> sp.csr_array:
    """Return the symmetric weight matrix, scaled so that its largest entry is 1."""
    weights = graph.affinities / graph.affinities.max(initial=0)
    upper = sp.csr_array((weights, (graph.heads, graph.tails)), shape=(graph.n, graph.n))
    return upper + upper.T


class Walk:
    """The transition matrix `steps`, the `degrees`, and each node's component in `parts`."""

    def __init__(self, graph: Graph) -> None:
        self._graph, matrix = graph, affinity_matrix(graph)
        self.steps = matrix + sp.diags_array(_LOOP * matrix.sum(axis=1) + TINY, format="csr")
        self.degrees, self.parts = self.steps.sum(axis=1), graph.components
        self.steps.data /= np.repeat(self.degrees, np.diff(self.steps.indptr))
        self._by_degree, self._by_node = self._averages(self.degrees), self._averages(np.ones(graph.n))

    def _averages(self, weights: Floats) -> sp.csr_array:
        shares, n = weights / np.bincount(self.parts, weights)[self.parts], len(weights)
        return sp.csc_array((shares, self.parts, np.arange(n + 1)), shape=(self.parts.max() + 1, n)).tocsr()

    @cached_property
    def looks_geometric(self) -> bool:
        """Whether weights vary, degrees are even and triangles are common, as in a graph of nearest neighbours."""
        counts = np.diff(self.steps.indptr) - 1.0
        weights = self._graph.affinities
        if (weights == weights[:1]).all() or np.mean(counts**2) >= _MOST_UNEVEN * np.mean(counts) ** 2:
            return False
        edges = (self.steps > 0).astype(float) - sp.eye_array(len(counts))
        rows = slice(None, None, int(counts @ counts) // _SAMPLED_PATHS + 1)
        closed = (edges[rows] @ edges * edges[rows]).sum()
        return bool(closed > _FEWEST_TRIANGLES * counts[rows] @ (counts[rows] - 1))

    def means(self, values: Floats) -> Floats:
        """Return, at each node, the degree-weighted mean over its component."""
        return (self._by_degree @ values).take(self.parts, axis=0)

    def plain_means(self, values: Floats) -> Floats:
        """Return, at each node, the mean over its component."""
        return (self._by_node @ values).take(self.parts, axis=0)

    def variances(self, columns: Floats) -> Floats:
        """Return, at each node, the sum of the columns' degree-weighted variances over its component."""
        deviations = columns - self.means(columns)
        return self.means(np.einsum("ij,ij->i", deviations, deviations))
