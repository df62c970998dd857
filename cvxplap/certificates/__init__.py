"""Short checkers that trust no solver: a flow proves a lower bound, and a bound on the error of every value."""

from cvxplap.certificates.balance import BalancedFlow, balance
from cvxplap.certificates.gap import Gap, prove_gap
from cvxplap.certificates.pointwise import prove_error_bound

__all__ = ["BalancedFlow", "Gap", "balance", "prove_error_bound", "prove_gap"]
