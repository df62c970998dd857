"""`reference`: a minimizer with a proved bound on the error of every value."""

import math
from dataclasses import replace

from cvxplap.models import Model
from cvxplap.solvers.iterate import Iterate
from cvxplap.solvers.newton import newton_iterates
from cvxplap.solving.checking import as_model, check
from cvxplap.solving.dispatch import solve
from cvxplap.solving.history import History
from cvxplap.solving.solution import Solution


def reference(model: Model, solver: str = "clarabel") -> Solution:
    """Solve `model`, polish the answer to rounding, and prove `error_bound`.

    No value is further than `error_bound` from the true minimizer, rounding included. Where that cannot
    be proved, as for p = 1, the bound is infinite and `note` says why.

    Parameters
    ----------
    solver : "clarabel", "scs" or "newton"
        What gives the first answer. The proof is the same, and "newton" also suits graphs too large for CVXPY.
    """
    program = as_model(model).program
    with History() as history:
        first = solve(model, solver)
        if model.p == math.inf:
            return first
        values = program.anchored(first.values)
        best = check(model, Iterate(values, first.dual, first.solver), pointwise=True)
        if model.p > 1 and best.error_bound > 0:
            low, high = program.bounds
            aim = (1e-10 if model.p >= 2 else 1e-8) * (high - low)
            for iterate in newton_iterates(
                program, gap=1e-14, accuracy=1e-12, start=values, max_iter=150, observe=history.record
            ):
                previous, candidate = best.error_bound, check(model, iterate, pointwise=True)
                if candidate.error_bound <= previous and candidate.gap <= max(first.gap, 1e-8):
                    best = candidate
                if best.error_bound <= aim:
                    break
    steps = first.history + tuple(history.steps)
    return replace(best, solver=first.solver, encoding=first.encoding, seconds=history.seconds, history=steps)
