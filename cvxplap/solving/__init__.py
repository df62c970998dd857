"""Lower a model, solve it, find the witnesses and have them checked. The check alone decides success."""

from cvxplap.solving.certification import Certificate, certify
from cvxplap.solving.dispatch import solve
from cvxplap.solving.references import reference
from cvxplap.solving.solution import ConvergenceError, Solution

__all__ = ["Certificate", "ConvergenceError", "Solution", "certify", "reference", "solve"]
