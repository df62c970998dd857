"""The graphs of an experiment, with weights on the scale at which their energy tends to σ ∫ ‖∇f‖^p ρ^s."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from cvxplap.arrays import Floats
from cvxplap.graphs import Graph, Kernel, connectivity_radius
from cvxplap.graphs.torus import Period

_LOG_LARGEST_WEIGHT = 650


@dataclass(frozen=True)
class Wiring:
    """How points are joined: within a size ε or, `by_neighbors`, to a size k of their nearest.

    The weights are then divided by (d_i d_j)^α, with each degree in units of its value at density 1.
    """

    kernel: Kernel
    dimension: int
    period: Period
    by_neighbors: bool = False
    alpha: float = 0.0

    def graph(self, points: Floats, size: Any) -> Graph:
        """Return the plain graph of one size."""
        build: Any = Graph.from_neighbors if self.by_neighbors else Graph.from_points
        return build(points, size, self.kernel, dimension=self.dimension, period=self.period)

    def weighted(self, graph: Graph, size: float, p: float) -> Graph:
        """Return a plain graph normalized and scaled. A neighbour graph gets the factor of an ε-graph."""
        if not (self.alpha or self.by_neighbors):
            return graph
        log_degree, log_scale = math.log(graph.n * self._kernel_mass), 0.0
        if self.by_neighbors:
            log_radius = math.log(self.radius(graph.n, size))
            log_degree += self.dimension * log_radius
            log_scale = math.log(2 / graph.n**2) - (p + self.dimension) * log_radius
        if (log_scale := log_scale + 2 * self.alpha * log_degree) > _LOG_LARGEST_WEIGHT:
            raise ValueError(f"At p = {p:g}, the scaled weights of the graph leave the floating-point range.")
        graph = graph.normalized(self.alpha) if self.alpha else graph
        return replace(graph, affinities=graph.affinities * math.exp(log_scale))

    def radius(self, n: int, size: float) -> float:
        """Return ε, or the radius of the ball that holds k of n points at density 1."""
        if not self.by_neighbors:
            return size
        return (size / n / _ball_volume(self.dimension)) ** (1 / self.dimension)

    def connectivity_radius(self, points: Floats) -> float:
        """Return the least ε that connects the points. Neighbour graphs have none."""
        return (
            math.nan if self.by_neighbors else connectivity_radius(points, self.period) / self.kernel.support
        )

    @cached_property
    def _kernel_mass(self) -> float:
        return self.limit_kernel.sigma(0, self.dimension)

    @property
    def limit_kernel(self) -> Kernel:
        """The kernel that gives σ. A neighbour graph cuts its own off at the k-th neighbour, or shrinks it to there."""
        if not self.by_neighbors:
            return self.kernel
        shrinkage = 1.0 if self.kernel(np.ones(1))[0] else min(self.kernel.support, 1)
        return Kernel(_Shrunk(self.kernel, shrinkage))

    def density_power(self, p: float) -> float:
        """Return s. On a neighbour graph all degrees are alike, so α does not change it."""
        return 1 - p / self.dimension if self.by_neighbors else 2 - 2 * self.alpha


def chosen_size(epsilon: Any, k: Any) -> Any:
    """Return whichever of the two is given."""
    if k is not None and epsilon is not None:
        raise ValueError("Pass epsilon or k, not both.")
    return epsilon if k is None else k


def _ball_volume(d: int) -> float:
    return math.exp(d / 2 * math.log(math.pi) - math.lgamma(d / 2 + 1))


@dataclass(frozen=True)
class _Shrunk:
    kernel: Kernel
    shrinkage: float

    def __call__(self, t: Floats) -> Floats:
        return self.kernel(self.shrinkage * t)
