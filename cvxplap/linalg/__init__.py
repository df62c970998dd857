"""Weighted Laplacian systems: direct, preconditioned iterative, and the choice between them."""

from cvxplap.linalg.cg import conjugate_gradients
from cvxplap.linalg.harmonic import HarmonicExtension, solve_laplacian
from cvxplap.linalg.laplacian import Laplacian
from cvxplap.linalg.multigrid import Multigrid

__all__ = ["HarmonicExtension", "Laplacian", "Multigrid", "conjugate_gradients", "solve_laplacian"]
