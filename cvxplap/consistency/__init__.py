"""How the graph models approach their continuum limit: errors, diagnoses and sweeps."""

from cvxplap.consistency.errors import consistency_error
from cvxplap.consistency.setups import PAPER_1D, PAPER_2D, Setup, paper_1d, paper_2d

__all__ = ["PAPER_1D", "PAPER_2D", "Setup", "consistency_error", "paper_1d", "paper_2d"]
