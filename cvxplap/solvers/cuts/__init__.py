"""Parametric maximum flow, for programs whose free nodes are joined by kinks alone."""

from cvxplap.solvers.cuts.parametric import accepts, iterates

__all__ = ["accepts", "iterates"]
