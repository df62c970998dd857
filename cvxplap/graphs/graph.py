"""The immutable weighted graph."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from cvxplap.arrays import Floats, Indices, as_cloud, as_count, as_number, frozen, tolerates_underflow
from cvxplap.graphs import edges as edge_lists
from cvxplap.graphs import images, proximity
from cvxplap.graphs.distances import pair_distances
from cvxplap.graphs.kernels import Kernel, KernelLike, as_kernel
from cvxplap.graphs.neighbors import nearest_neighbors
from cvxplap.graphs.torus import Period, as_period


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """An undirected weighted graph. Build one with a `from_...` method.

    Attributes
    ----------
    n : int
        The number of nodes.
    heads, tails : (m,) arrays
        The lower and the higher node of each edge. Loops and edges of weight zero are left out.
    affinities : (m,) array
        The weights, less the factor ε^-d of a graph with an ε, which may leave the floating-point range.
    points : (n, d) array or None
    epsilon : float or None
    kernel : Kernel or None
    names : tuple or None
        The name of each node, by which labels and results then go.
    dimension : int or None
        The d of the formulas: that of the surface on which the points lie, by default their number of columns.
    period : float, tuple or None
        The length after which the coordinates wrap around, or one for each axis.
    alpha : float or None
        The weights are those that were built, over (d_i d_j)^α. None after `reweighted`.
    shape : tuple or None
        That of the image, in which labels may then be given.
    """

    n: int
    heads: Indices
    tails: Indices
    affinities: Floats
    points: Floats | None = None
    epsilon: float | None = None
    kernel: Kernel | None = None
    names: tuple[Hashable, ...] | None = None
    dimension: int | None = None
    period: Period = None
    alpha: float | None = 0.0
    shape: tuple[int, ...] | None = None

    def __post_init__(self) -> None:
        kept: Any = (self.affinities > 0) & (self.heads != self.tails)
        kept = slice(None) if kept.all() else kept
        for field, kind in (("heads", np.int32), ("tails", np.int32), ("affinities", np.float64)):
            object.__setattr__(self, field, frozen(np.ascontiguousarray(getattr(self, field)[kept], kind)))
        if self.points is None:
            return
        count, columns = frozen(self.points).shape
        if count != self.n:
            raise ValueError(f"The graph has {self.n} nodes, but there are {count} points.")
        dimension = columns if self.dimension is None else as_count(self.dimension, "dimension")
        if dimension > columns:
            raise ValueError(f"dimension is {dimension}, but the points have only {columns} coordinates.")
        object.__setattr__(self, "dimension", dimension)
        object.__setattr__(self, "period", as_period(self.period, columns))

    def __reduce__(self) -> tuple[Any, ...]:
        # A copy goes through the constructor, so that its arrays are read-only too.
        return type(self), tuple(getattr(self, field) for field in self.__dataclass_fields__)

    @classmethod
    @tolerates_underflow
    def from_points(
        cls,
        points: Any,
        epsilon: float | None = None,
        kernel: KernelLike = "indicator",
        *,
        metric: str = "euclidean",
        dimension: int | None = None,
        period: Any = None,
    ) -> Self:
        """Join points with the weights W_ij = ε^-d η(‖x_i − x_j‖ / ε).

        Parameters
        ----------
        points : (n, d) or (n,) array-like
        epsilon : float, optional
            By default, 1% above the connectivity radius.
        kernel : "indicator", "gaussian", function or Kernel
            η. The named kernels are 1 and exp(−4t²) for t ≤ 1, and 0 beyond.
        metric : "euclidean", "cosine" or "precomputed"
            See `from_neighbors`. For "cosine", ε is a value of 1 − cos θ. The theory's factors belong to
            "euclidean": with the others, the weights are η alone and the graph keeps no ε.
        dimension : int, optional
            The d of ε^-d, for points on a surface: 2 on a sphere. By default, the number of coordinates.
        period : float or d floats, optional
            Makes the space a torus with these sides. An axis with `math.inf` does not wrap.
        """
        rows, kernel = proximity.read_rows(points, metric, False, period), as_kernel(kernel)
        period = as_period(period, rows.shape[1])
        edge_list, epsilon = proximity.ball_edges(rows, epsilon, kernel, metric, period)
        if metric == "euclidean":
            return cls(*edge_list, rows, epsilon, kernel, dimension=dimension, period=period)
        if dimension is not None:
            raise ValueError(f"dimension= sets the factor ε^-d, which a graph with metric={metric!r} lacks.")
        return cls(*edge_list, rows if metric == "cosine" else None)

    @classmethod
    @tolerates_underflow
    def from_neighbors(
        cls,
        points: Any,
        k: int | None = None,
        kernel: KernelLike = "gaussian",
        *,
        metric: str = "euclidean",
        dimension: int | None = None,
        period: Any = None,
    ) -> Self:
        """Join each point, dense or sparse, to its k nearest (by default 10, or all if there are fewer).

        Point i gives its neighbour j the weight η(‖x_i − x_j‖ / r_i), with r_i the distance to its k-th
        neighbour. An edge weighs the mean of its two directions. If η vanishes at 1, r_i is widened so that
        the k-th neighbour keeps a weight. `dimension` and `period` are as for `from_points`.

        The metric "cosine" first scales each row to length 1. With "precomputed", `points` is an (n, n) matrix
        of distances: dense, or sparse with those of each point's neighbours.
        """
        rows = proximity.read_rows(points, metric, True, period)
        period = as_period(period, rows.shape[1])
        edge_list = proximity.neighbor_edges(rows, k, as_kernel(kernel), metric, period)
        has_points = metric != "precomputed" and not sp.issparse(rows)
        return cls(*edge_list, rows if has_points else None, dimension=dimension, period=period)

    @classmethod
    @tolerates_underflow
    def from_image(
        cls, image: Any, contrast: float | None = None, *, smoothing: float = 0.8, channel_axis: Any = "auto"
    ) -> Self:
        """Join adjacent pixels, numbered as by `ravel`, with the weights exp(−(step / contrast)²), at least 1e-8.

        Parameters
        ----------
        image : array with one to three axes, and perhaps one of channels
            A pixel that is NaN is missing, and its edges weigh 1.
        contrast : float, optional
            In the units of the image; by default the root mean square step. `math.inf` gives a plain grid.
        smoothing : float
            The steps are measured after a Gaussian blur of this many pixels, so that noise makes no borders.
        channel_axis : int, None or "auto"
            "auto" takes a third or fourth axis for the channels if it is the last and at most 4 long.
        """
        pixels = images.read_image(image, channel_axis)
        shape = pixels.shape[:-1]
        return cls(*images.pixel_edges(pixels, contrast, smoothing), images.pixel_places(shape), shape=shape)

    @classmethod
    @tolerates_underflow
    def from_edges(
        cls,
        edges: ArrayLike,
        weights: ArrayLike | None = None,
        n: int | None = None,
        points: ArrayLike | None = None,
    ) -> Self:
        """Build a graph from an (m, 2) array of node numbers that lists each edge once.

        Weights default to 1, and n to the highest node plus 1. `points` serve pictures and `Improved`.
        """
        return cls(*edge_lists.read_pairs(edges, weights, n), _optional_points(points))

    @classmethod
    @tolerates_underflow
    def from_matrix(cls, matrix: Any, symmetrize: str | None = None, points: ArrayLike | None = None) -> Self:
        """Build a graph from a symmetric weight matrix, SciPy sparse or dense. The diagonal is ignored.

        `symmetrize` ("mean", "max" or "min") says how to merge W_ij and W_ji where they differ. The nodes of a
        DataFrame are numbered in the order of its index, and its columns are matched with them by name.
        """
        return cls(*edge_lists.read_matrix(matrix, symmetrize), _optional_points(points))

    @classmethod
    @tolerates_underflow
    def from_networkx(
        cls,
        graph: Any,
        weight: str | None = None,
        symmetrize: str | None = None,
        points: ArrayLike | None = None,
    ) -> Self:
        """Build a graph from a networkx graph. Labels and results then go by node name.

        `weight` names the edge attribute, by default "weight"; an edge without it has the default of its
        GraphML or GEXF file, or else 1. Parallel edges add up. A directed graph must be symmetric, or
        `symmetrize` given, as for `from_matrix`.
        """
        if not hasattr(graph, "is_directed"):
            raise TypeError(f"graph must be a networkx graph, not {type(graph).__name__}.")
        edge_list = edge_lists.read_networkx(graph, weight, symmetrize)
        return cls(*edge_list, _optional_points(points), names=tuple(graph))

    @tolerates_underflow
    def reweighted(self, weights: ArrayLike) -> Self:
        """Return this graph with other `weights`, one for each of its `edges`. A weight of 0 removes its edge.

        The points, ε and names stay, and with them the energy's factor.
        """
        weights = edge_lists.read_weights(self.heads, self.tails, weights, self.names)
        return replace(self, affinities=weights / self._weight_factor, alpha=None)

    @tolerates_underflow
    def normalized(self, alpha: float = 0.5) -> Self:
        """Return this graph with the weights W_ij / (d_i d_j)^α, where d_i = Σ_j W_ij.

        On an ε-graph, the limit then weighs the density by ρ^(2 − 2α) in place of ρ².
        """
        alpha, degrees = as_number(alpha, "alpha"), self.degrees
        with np.errstate(over="ignore", divide="ignore"):
            weights = self.weights / degrees[self.heads] ** alpha / degrees[self.tails] ** alpha
        if not ((weights > 0) & (weights < np.inf)).all():
            raise ValueError(f"With alpha = {alpha:g}, the weights leave the floating-point range.")
        return replace(self.reweighted(weights), alpha=alpha if self.alpha == 0 else None)

    @cached_property
    def edges(self) -> Indices:
        """The (m, 2) array of node pairs i < j."""
        return frozen(np.column_stack([self.heads, self.tails]))

    @cached_property
    @tolerates_underflow
    def weights(self) -> Floats:
        """The weight W_ij of each edge."""
        return self.affinities if self.epsilon is None else frozen(self.affinities * self._weight_factor)

    @property
    def _weight_factor(self) -> float:
        if self.epsilon is None or (d := self.dimension) is None:
            return 1.0
        if abs(d * math.log10(self.epsilon)) > 290:
            raise ValueError(
                f"The weights' factor ε^-d = {self.epsilon:g}^-{d} is outside the floating-point range. "
                "graph.affinities holds the weights without it."
            )
        return self.epsilon**-d

    @cached_property
    def degrees(self) -> Floats:
        """The sum of the weights at each node."""
        at_heads, at_tails = (np.bincount(ends, self.weights, self.n) for ends in (self.heads, self.tails))
        return frozen(np.add(at_heads, at_tails, dtype=float))

    @cached_property
    def lengths(self) -> Floats:
        """The distance between the two points of each edge."""
        points = self._positions()
        return frozen(pair_distances(points, self.heads, points, self.tails, self.period))

    def nearest(self, nodes: Any, among: Any) -> tuple[Floats, Indices]:
        """Return the distance from each of `nodes` to the nearest point of `among`, and its place in `among`.

        Each of the two is an array of node numbers, a mask or a slice.
        """
        points = self._positions()
        distances, places = nearest_neighbors(points[among], 1, points[nodes], self.period)
        return distances[:, 0], places[:, 0]

    def _positions(self) -> Floats:
        if self.points is None:
            raise ValueError("The nodes have no positions: build the graph from points, or pass points=.")
        return self.points

    @property
    def matrix(self) -> sp.csr_array:
        """A new copy of the symmetric sparse matrix W."""
        upper = sp.csr_array((self.weights, (self.heads, self.tails)), shape=(self.n, self.n))
        return upper + upper.T

    @property
    def incidence(self) -> sp.csr_array:
        """A new sparse (m, n) matrix B, with (B f)_e = f_i − f_j for each of the `edges` (i, j)."""
        m = len(self.heads)
        entries = np.tile([1.0, -1.0], m), self.edges.flatten(), np.arange(0, 2 * m + 1, 2)
        return sp.csr_array(entries, shape=(m, self.n))

    @cached_property
    def components(self) -> Indices:
        """The number of each node's connected component."""
        return frozen(edge_lists.label_components(self.n, self.heads, self.tails))

    @cached_property
    def _numbers(self) -> dict[Hashable, int]:
        return {name: number for number, name in enumerate(self.names or ())}

    def index(self, node: Any) -> int:
        """Return the position of a node, given by its name if the nodes have names."""
        if self.names is not None:
            if node not in self._numbers:
                raise ValueError(f"The graph has no node {node!r}.")
            return self._numbers[node]
        if not isinstance(node, int | np.integer) or not 0 <= node < self.n:
            shown = node.item() if isinstance(node, np.generic) else node
            raise ValueError(
                f"The graph has no node {shown!r}: its nodes are the integers 0 to {self.n - 1}."
            )
        return int(node)

    def flattened(self, values: Any) -> Any:
        """Turn an array in the shape of the image into one entry for each node. Anything else passes."""
        return np.asanyarray(values).ravel() if self.shape and np.shape(values) == self.shape else values

    def to_networkx(self) -> Any:
        """Return a networkx graph with the edge attribute "weight" and, given points, the node attribute "pos"."""
        import networkx as nx

        names, graph = self.names or range(self.n), nx.Graph()
        graph.add_nodes_from(names)
        if self.points is not None:
            nx.set_node_attributes(
                graph, dict(zip(names, map(tuple, self.points.tolist()), strict=True)), "pos"
            )
        triples = zip(self.heads.tolist(), self.tails.tolist(), self.weights.tolist(), strict=True)
        graph.add_weighted_edges_from((names[i], names[j], weight) for i, j, weight in triples)
        return graph

    def __repr__(self) -> str:
        facts = [f"{self.n:,} nodes", f"{len(self.heads):,} edges"]
        if self.dimension is not None:
            facts.append(f"d={self.dimension}")
        if self.period is not None:
            facts.append(f"period={self.period}")
        if self.epsilon is not None:
            facts.append(f"epsilon={self.epsilon:.4g}")
        return f"Graph({', '.join(facts)})"


def _optional_points(points: ArrayLike | None) -> Floats | None:
    return None if points is None else as_cloud(points)
