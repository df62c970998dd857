"""p-Laplacian semi-supervised learning with certified answers."""

from cvxplap.graphs import Graph, Kernel, connectivity_radius
from cvxplap.models import Constrained, Improved, Penalized, energy

__all__ = ["Constrained", "Graph", "Improved", "Kernel", "Penalized", "connectivity_radius", "energy"]
