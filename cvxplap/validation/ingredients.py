"""The seeded graphs and labels from which the catalogue's problems are made."""

import numpy as np
from numpy.typing import ArrayLike

from cvxplap.graphs import Graph, connectivity_radius


def path(weights: ArrayLike) -> Graph:
    """Return a path with these weights on its edges."""
    nodes = np.arange(np.size(weights))
    return Graph.from_edges(np.column_stack([nodes, nodes + 1]), weights)


def grid(side: int) -> Graph:
    """Return a square grid, numbered row by row."""
    nodes = np.arange(side * side).reshape(side, side)
    across, down = (
        np.c_[nodes[:, :-1].ravel(), nodes[:, 1:].ravel()],
        np.c_[nodes[:-1].ravel(), nodes[1:].ravel()],
    )
    return Graph.from_edges(np.r_[across, down])


def cloud(n: int, d: int, seed: int) -> np.ndarray:
    """Return uniform points in the unit cube."""
    return np.random.default_rng(seed).random((n, d))


def ball(n: int, d: int, seed: int) -> Graph:
    """Return a connected ε-graph on that cloud."""
    points = cloud(n, d, seed)
    return Graph.from_points(points, 1.3 * connectivity_radius(points), "gaussian")


def neighbors(n: int, d: int, seed: int) -> Graph:
    """Return a graph of nearest neighbours on that cloud."""
    return Graph.from_neighbors(cloud(n, d, seed), 8)


def heights(count: int, seed: int) -> dict[int, float]:
    """Return normal labels for the first nodes."""
    return dict(enumerate(np.random.default_rng(seed).normal(size=count).round(2).tolist()))
