"""Ask a solver for iterates, and have each checked. The check alone decides success."""

from cvxplap.answers.calls import reference, solve
from cvxplap.answers.certification import Certificate, certify
from cvxplap.answers.solution import ConvergenceError, Solution

__all__ = ["Certificate", "ConvergenceError", "Solution", "certify", "reference", "solve"]
