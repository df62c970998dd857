"""Checkers that trust no solver: a flow proves a lower bound, and a bound on the error of every value."""

from cvxplap.certificates.balance import BalancedFlow, balance
from cvxplap.certificates.gap import Gap, prove_gap
from cvxplap.certificates.pointwise import Distance, prove_distance

__all__ = ["BalancedFlow", "Distance", "Gap", "balance", "prove_distance", "prove_gap"]
