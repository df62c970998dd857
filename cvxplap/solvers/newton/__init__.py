"""Newton's method, for every sum of terms."""

from cvxplap.solvers.newton.rounds import accepts, iterates

__all__ = ["accepts", "iterates"]
