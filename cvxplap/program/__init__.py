"""The canonical form to which every model lowers, its reduction, and its statement in CVXPY."""

from cvxplap.program.program import Flow, Program, Term
from cvxplap.program.reduction import Reduction

__all__ = ["Flow", "Program", "Reduction", "Term"]
