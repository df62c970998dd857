"""`reference`: a minimizer with a proved bound on the error of every value."""

import math
from dataclasses import replace

from cvxplap.certificates import prove_error_bound
from cvxplap.models import Model
from cvxplap.solvers.newton import newton_iterates
from cvxplap.solving.attempts import DEFAULT_GAP
from cvxplap.solving.checking import as_model, check
from cvxplap.solving.dispatch import as_solver, solve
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
    if as_model(model).p == math.inf:
        from cvxplap.solving.lipschitz import solve_lipschitz

        return solve_lipschitz(model, as_solver(solver), DEFAULT_GAP, pointwise=True)
    with History() as history:
        # Newton finishes a conic answer in any case, so a mild stall is not worth a retry.
        is_polished = as_solver(solver) != "newton" and model.p > 1
        first = solve(model, solver, tol=1e-2 if is_polished else None)
        best = _prove(first, history)
    steps = first.history + tuple(history.steps)
    return replace(best, solver=first.solver, encoding=first.encoding, seconds=history.seconds, history=steps)


def _prove(first: Solution, history: History) -> Solution:
    """Polish until the bound is far inside the targets, or no longer improves."""
    model, offset = first.model, first.model.program.offset
    # Labels far from 0 would leave too few digits for the differences.
    program = replace(model.program, known=model.program.known - offset)
    values = model.program.anchored(first.values) - offset
    bound, note = prove_error_bound(program, values, first.dual)
    best = replace(first, error_bound=bound, note=note)
    if model.p == 1 or bound == 0:
        return best
    low, high = program.bounds
    last_digit = math.ulp(abs(offset) + high - low) if offset else 0.0
    aim, failures = (1e-10 if model.p >= 2 else 1e-8) * (high - low), 0
    targets = {"gap": 1e-14, "accuracy": 1e-12}
    for iterate in newton_iterates(program, start=values, max_iter=150, observe=history.record, **targets):
        values = program.feasible(iterate.values)
        bound, note = prove_error_bound(program, values, iterate.flow)
        failures += not bound < best.error_bound / 2
        if bound + last_digit < best.error_bound:
            candidate = check(model, iterate._replace(values=values + offset))
            if candidate.gap <= max(first.gap, DEFAULT_GAP):
                best = replace(candidate, error_bound=math.nextafter(bound + last_digit, math.inf), note=note)
        if bound <= aim or failures > (2 if model.p >= 1.2 else 8):
            break
    return best
