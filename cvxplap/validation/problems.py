"""The problems of the catalogue. All are seeded, and small enough for a slow solver."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from cvxplap.consistency.setups import paper_1d, paper_2d
from cvxplap.graphs import Graph
from cvxplap.models import Constrained, GraphModel, Improved, Penalized
from cvxplap.validation.ingredients import ball, grid, heights, neighbors, path

Problems = Iterator[tuple[str, GraphModel]]
"""Each model with its family, which the exponent completes to a name."""

ENDS = {0: 0.0, 1: 1.0}


def problems() -> Problems:
    """Yield every problem, the simplest first."""
    return itertools.chain(
        _closed_forms(), _paper(), _typical(), _hard(), _scales(), _penalized(), _improved(), _limits()
    )


def _weighted_path(p: float) -> Constrained:
    return Constrained(path(1.0 + 7 * np.arange(19) % 5), {0: 0, 19: 1}, p)


def _reweighted(graph: Graph, factors: np.ndarray | float) -> Graph:
    return Graph.from_edges(graph.edges, graph.affinities * factors)


def _closed_forms() -> Problems:
    yield "path", Constrained(path(np.ones(19)), {0: 0, 19: 1}, 4)
    for p in (1.5, 2, 3, 8):
        yield "weighted-path", _weighted_path(p)
    star = Graph.from_edges([(0, leaf) for leaf in range(1, 6)], [1, 2, 3, 4, 5])
    for p in (2, 3):
        yield "star", Constrained(star, {1: 1, 2: 1, 3: 0, 4: 0, 5: 0}, p)
    tree = Graph.from_edges([((child - 1) // 2, child) for child in range(1, 63)])
    yield "binary-tree", Constrained(tree, {0: 0} | dict.fromkeys(range(31, 63), 1), 2.5)
    sides = dict.fromkeys(range(12), 0) | dict.fromkeys(range(132, 144), 1)
    yield "grid-ramp", Constrained(grid(12), sides, 5)


def _paper() -> Problems:
    for p in (1.5, 2):
        yield "paper-1d", paper_1d(320, 0.03, p)
    for p in (2, 4):
        yield "paper-2d", paper_2d(1280, 0.07, p)
    yield "paper-2d-spikes", paper_2d(320, 0.25, 4)


def _typical() -> Problems:
    for p in (1.5, 2, math.pi):
        yield "gaussian-2d", Constrained(ball(200, 2, 1), heights(6, 1), p)
    yield "gaussian-3d", Constrained(ball(300, 3, 2), heights(8, 2), 6)
    for p in (1.75, 2, 3):
        yield "neighbors-10d", Constrained(neighbors(300, 10, 3), {node: node % 2 for node in range(10)}, p)
    yield "many-labels", Constrained(neighbors(200, 2, 4), heights(100, 4), 4)


def _hard() -> Problems:
    plane = neighbors(120, 2, 5)
    for p in (1.1, 1.2):
        yield "low-exponent", Constrained(plane, heights(5, 5), p)
    for p in (10, 20):
        yield "high-exponent", Constrained(plane, heights(5, 5), p)
    yield "weighted-path", _weighted_path(50)
    for p in (2, 4):
        yield "weak-bridges", Constrained(_islands(), ENDS, p)
    spread = 10 ** np.random.default_rng(6).uniform(-4, 4, len(plane.edges))
    for p in (2, 3):
        yield "spread-weights", Constrained(_reweighted(plane, spread), heights(5, 6), p)
    tail = [(7, 120), (120, 121), (121, 122), (122, 123), (121, 123), (9, 124)]
    dangling = Graph.from_edges(np.r_[plane.edges, tail], np.r_[plane.affinities, np.ones(len(tail))])
    for p in (1.5, 6):
        yield "dangling-parts", Constrained(dangling, ENDS, p)
    twins = Graph.from_edges(np.r_[plane.edges, plane.edges + plane.n], np.tile(plane.affinities, 2))
    yield "two-components", Constrained(twins, ENDS | {122: -1.0, 123: 0.5}, 3)


def _islands() -> Graph:
    """Three clusters in a row. The middle one holds no label, and hangs by weights of 1e-8 and 3e-8."""
    cluster = neighbors(30, 2, 7)
    edges = [3 * cluster.edges + island for island in range(3)]  # island k has the nodes k, k + 3, ...
    bridges = [(30, 32), (61, 62)]
    return Graph.from_edges(np.vstack([*edges, bridges]), np.r_[np.tile(cluster.affinities, 3), 1e-8, 3e-8])


def _scales() -> Problems:
    graph = neighbors(100, 2, 8)
    yield "tiny-labels", Constrained(graph, {0: 0, 1: 1e-6}, 3)
    yield "huge-labels", Constrained(graph, {0: -1e6, 1: 1e6}, 3)
    yield "shifted-labels", Constrained(graph, {0: 1e5, 1: 1e5 + 1}, 3)
    yield "tiny-weights", Constrained(_reweighted(graph, 1e-10), ENDS, 3)
    yield "huge-weights", Constrained(_reweighted(graph, 1e10), ENDS, 3)


def _penalized() -> Problems:
    yield "penalized-path", Penalized(path(np.ones(19)), {0: 0, 19: 1}, 2, q=2, lam=0.5)
    yield "penalized-paper-1d", paper_1d(320, 0.03, 1.5, model="penalized", q=2, lam=1.0)
    yield "penalized-paper-2d", paper_2d(320, 0.14, 4, model="penalized", q=2, lam=3.0)
    graph = neighbors(150, 3, 9)
    yield "penalized-q1.5", Penalized(graph, heights(12, 9), 3, q=1.5, lam=1.0)
    yield "penalized-q4", Penalized(graph, heights(12, 9), 2, q=4, lam=1.0)
    yield "penalized-stiff", Penalized(graph, heights(12, 9), 4, q=2, lam=1e6)


def _improved() -> Problems:
    yield "improved-paper-1d", paper_1d(320, 0.05, 2, model="improved")
    yield "improved-paper-2d", paper_2d(320, 0.14, 4, model="improved")
    yield "improved-half-epsilon", paper_2d(320, 0.14, 4, model="improved", radius=0.07)
    yield "improved-neighbors", Improved(neighbors(200, 3, 10), heights(4, 10), 1.5, radius=0.2)


def _limits() -> Problems:
    """The exponents 1 and infinity, which most solvers do not claim to reach."""
    for p in (1, math.inf):
        yield "weighted-path", _weighted_path(p)
        yield "gaussian-2d", Constrained(ball(200, 2, 1), heights(6, 1), p)
