"""The path from the quadratic problem, which one linear solve minimizes, to the true one."""

import math

from cvxplap.arrays import Floats
from cvxplap.program import Program
from cvxplap.solvers.smooth import SmoothObjective

_GROWTH = 1.45  # of the exponent, with each step
_SHRINKAGE = 0.02  # of the smoothing, with each good step


class Continuation:
    """Raises p by a factor with every Newton step, and lowers the smoothing of the terms with p < 2.

    One step for each stage is enough: solving a stage well only takes the values further from the next.
    """

    def __init__(self, program: Program, warm: bool) -> None:
        self.program = program
        self.least_p = min(term.p for term in program.terms)
        self.greatest_p = max(term.p for term in program.terms)
        self._log_best = math.inf if len(program.terms) > 1 else 0.0  # ranks the terms; one needs no rank
        self.restart()
        if warm:
            self.p, self.smoothing, self.is_quadratic = self.greatest_p, 1e-4, False

    def restart(self) -> None:
        """Go back to p = 2. `smoothing` is the share of the objective that the smoothing may add."""
        self.p, self.smoothing, self.is_quadratic = 2.0, 0.1, True

    def aim(self, gap: float, accuracy: float) -> None:
        """Choose a final smoothing that spoils neither target."""
        self._final = min(0.1 * gap, (0.01 * accuracy) ** self.least_p) if self.least_p < 2 else math.inf

    def prepare(self, objective: SmoothObjective, values: Floats) -> bool:
        """Set the objective to the present stage, and say whether that is the last."""
        least = 2.0 if self.is_quadratic else 1.0
        true_exponents = least <= self.least_p and self.greatest_p <= self.p
        if not true_exponents and len(self.program.terms) > 1:
            self._log_best = min(self._log_best, self.program.log_objective(values))
        objective.set_exponents(least, self.p, 0.0 if true_exponents else self._log_best)
        objective.set_smoothing(self.smoothing)
        return true_exponents and self.smoothing <= self._final

    def advance(self, decrement: float, t: float) -> None:
        """Move on, after a step of length t with this relative decrement."""
        if not self.is_quadratic and (t > 0.5 or decrement < self.smoothing):
            # A decrement far below the smoothing shows that few differences are small enough to feel it.
            shrinkage = min(_SHRINKAGE, max((decrement / self.smoothing) ** 2, _SHRINKAGE**2))
            self.smoothing = max(self.smoothing * shrinkage, min(self._final, self.smoothing))
        if t > 0.7 or decrement < 0.01 or self.p < 10:  # else the values have fallen behind
            growth = _GROWTH if self.p < 20 else 1.2
            self.p = self.p * growth if self.p * growth * 1.1 < self.greatest_p else self.greatest_p
        self.is_quadratic = False
