"""What can be settled, dropped or reordered before a program is solved."""

from cvxplap.solvers.presolve.reduction import Reduction
from cvxplap.solvers.presolve.rigid import log_contrast

__all__ = ["Reduction", "log_contrast"]
