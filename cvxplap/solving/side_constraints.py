"""`solve` with further convex constraints of the user's own."""

import math
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import cvxpy as cp
import numpy as np

from cvxplap.arrays import Floats, frozen
from cvxplap.certificates.multipliers import prove_constrained_bound, relative_gap
from cvxplap.certificates.rounding import ROUNDING
from cvxplap.models import Model, Penalized
from cvxplap.models.estimate import soften
from cvxplap.program import Program
from cvxplap.program.cones import ConeProgram, spread, substitute_labels
from cvxplap.program.program import exp, log
from cvxplap.program.side_constraints import SideConstraints
from cvxplap.solvers.backends import run
from cvxplap.solvers.conic import conic_iterates
from cvxplap.solvers.iterate import Iterate
from cvxplap.solving.dispatch import solve
from cvxplap.solving.solution import ConvergenceError, Solution


def solve_constrained(
    model: Model, constraints: Callable[[Any], Any], solver: str, tol: float, max_iter: int | None
) -> Solution:
    """Minimize under side constraints. Success is a proved gap or, failing that, two solves that agree."""
    side, solver = SideConstraints(constraints, model.program), "scs" if solver == "scs" else "clarabel"
    try:
        free = solve(model, tol=min(tol, 1e-8))
    except ConvergenceError as error:
        free = error.solution
    start = model.program.anchored(free.values)
    if not side.hold(free.values, tol * spread(start)):
        start = _nearest_feasible(model, side, free.values)  # which also fills the user's own variables
    if free.gap <= tol and side.hold(free.values, tol * spread(model.program.anchored(free.values))):
        return replace(free, note="The minimizer without side constraints meets them, so its proof stands.")

    start, best, previous = _rough(model.program, side, start), None, math.nan
    # Values that are feasible to tol leave the objective uncertain by its exponent times as much.
    close = tol * max([10, *(term.p for term in model.program.terms if term.p < math.inf)])
    for best in _feasible_answers(free, side, solver, start, tol, max_iter):
        if best.gap <= tol:
            return best
        if ConeProgram(model.program, model.program.anchored(best.values)).stiffness() > 1e8:
            continue  # so stiff a solve stays near the previous answer, and agrees with it for no good reason
        log_objective = model.log_objective(best.values)
        if (difference := abs(log_objective - previous)) <= close:
            agreed = f"two solves agree on the objective to {difference:.0e}"
            return replace(best, note=f"Optimality is not proved to tol, but {agreed}. {best.note}")
        previous = log_objective
    if best is None:
        values, note = frozen(start[: model.program.size]), "These values may break the side constraints."
        best = Solution(model, values, model.objective(values), free.lower_bound, math.inf, note=note)
    raise ConvergenceError(
        f"Under the side constraints, {solver} gave no feasible answer with a gap of {tol:g}, nor two that "
        f"agree. Raise {'max_iter' if max_iter else 'tol'}, or loosen constraints that are barely feasible.",
        best,
    )


def _feasible_answers(
    free: Solution, side: SideConstraints, solver: str, start: Floats, tol: float, max_iter: int | None
) -> Iterator[Solution]:
    """Yield each attempt that ran to its end and meets the constraints, with the best bound so far."""
    model, log_bound, proof = free.model, log(free.lower_bound), "is that of the model without them"
    for iterate, log_proved in _attempts(model.program, side, solver, start, max_iter):
        if log_proved > log_bound:
            log_bound, proof = log_proved, "is proved by a flow and the multipliers of the affine constraints"
        values, leeway = iterate.values[: model.program.size].copy(), 10 * tol * spread(iterate.values)
        nodes, labels = model.labels.nodes, model.labels.values
        if model.p == math.inf and np.abs(values[nodes] - labels).max() <= leeway / 2:
            values[nodes] = labels  # a penalty that tends to 0 has no relative gap until it gets there
        if iterate.stopped or model.violation(values) > leeway or not side.hold(values, leeway):
            continue
        log_objective = model.log_objective(values)
        yield Solution(
            model,
            frozen(values),
            exp(log_objective),
            lower_bound=min(exp(min(log_bound, log_objective)) * (1 - ROUNDING), sys.float_info.max),
            gap=relative_gap(log_bound, log_objective, model.program),
            solver=solver,
            encoding=iterate.method,
            note=f"The side constraints hold to {leeway:.0e} in the values, and the lower bound {proof}. "
            "Nothing is proved about single values.",
        )


def _nearest_feasible(model: Model, side: SideConstraints, values: Floats) -> Floats:
    """Return the feasible values nearest to these, at all of the program's nodes, or raise ValueError."""
    program, excess, movable = model.program, side.excess(values), side.reach > 0
    if excess[~movable].any():
        raise ValueError(
            "The side constraints are infeasible: they contradict the labels, which this model fixes. "
            "Penalized lets labels give way."
        )
    origin = program.anchored(values)
    unit = float((excess[movable] / side.reach[movable]).max(initial=0)) or spread(origin)
    for step in (unit, max(unit, spread(origin)) * 1e3, max(unit * 1e6, 1)):  # a wrong unit looks infeasible
        f = substitute_labels(program, origin, step)
        stated = side.on(f[: program.size], step)
        if model.p == math.inf and isinstance(model, Penalized) and len(model.graph.heads):
            stated.append(cp.abs(f[model.graph.heads] - f[model.graph.tails]) <= (model.graph.epsilon or 1))
        distance = sum(cp.sum_squares(move) for move in f.variables())
        if run(cp.Problem(cp.Minimize(distance), stated), "clarabel", 1e-9, 200)[0]:
            return np.array(f.value)
    raise ValueError(
        "The side constraints are infeasible: no values were found that meet them and the model."
    )


def _rough(program: Program, side: SideConstraints, values: Floats) -> Floats:
    """Lower the objective of feasible values until it can set a scale, by raising the exponents in stages."""
    cap, largest = 2.0, max(term.p for term in program.terms)
    while cap < largest < math.inf:
        iterate, _ = next(_attempts(soften(program, cap, values), side, "clarabel", values, 40))
        values, cap = values if iterate.flow is None else iterate.values, 3 * cap
    return values


def _attempts(
    program: Program, side: SideConstraints, solver: str, start: Floats, max_iter: int | None
) -> Iterator[tuple[Iterate, float]]:
    """Yield each conic attempt, with the logarithm of the lower bound that its dual proves."""
    log_unit = 0.0

    def state(cones: ConeProgram) -> list[cp.Constraint]:
        nonlocal log_unit
        log_unit = cones.log_unit
        return side.on(cones.f, cones.step)

    for iterate in conic_iterates(program, solver, start=start, max_iter=max_iter, constraints=state):
        log_bound = -math.inf
        if (flow := iterate.flow) is not None and flow.amounts.any():
            multipliers = side.multipliers() * exp(log_unit - flow.log_unit)
            log_bound = prove_constrained_bound(
                program, iterate.values, flow, side.matrix, side.limits, multipliers
            )
        yield iterate, log_bound
