"""`solve` with further convex constraints of the user's own."""

import math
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
from cvxplap.solvers.conic import conic_iterates, run
from cvxplap.solvers.iterate import Iterate
from cvxplap.solving.dispatch import solve
from cvxplap.solving.solution import ConvergenceError, Solution

_NO_POINTWISE = "Nothing is proved about single values."


def solve_constrained(
    model: Model, constraints: Callable[[Any], Any], solver: str, tol: float, max_iter: int | None
) -> Solution:
    """Minimize under side constraints. Success is a proved gap or, failing that, two solves that agree."""
    side, solver = SideConstraints(constraints, model.program), "scs" if solver == "scs" else "clarabel"
    try:
        free = solve(model, tol=min(tol, 1e-8))
    except ConvergenceError as error:
        free = error.solution
    leeway = tol * spread(model.program.anchored(free.values))
    start = None if side.hold(free.values, leeway) else _nearest_feasible(model, side, free.values)
    if free.gap <= tol and side.hold(free.values, leeway):
        return replace(
            free, note="The minimizer without the side constraints meets them, so its proof stands."
        )
    start = model.program.anchored(free.values) if start is None else _rough(model.program, side, start)

    log_bound = log(free.lower_bound)
    best, previous, proof = None, math.nan, "the optimum without them"
    for iterate, log_proved in _attempts(model.program, side, solver, start, max_iter):
        if log_proved > log_bound:
            log_bound, proof = log_proved, "a flow and the multipliers of the affine ones"
        values = frozen(iterate.values[: model.program.size])
        if iterate.stopped or not side.hold(values, leeway := 10 * tol * spread(iterate.values)):
            continue
        log_objective = model.log_objective(values)
        gap = relative_gap(log_bound, log_objective, model.program)
        note = (
            f"The side constraints hold to {leeway:.0e} in the values. The lower bound is proved by {proof}."
        )
        lower_bound = min(exp(min(log_bound, log_objective)) * (1 - ROUNDING), np.finfo(float).max)
        best = Solution(model, values, exp(log_objective), lower_bound, gap, solver=solver)
        best = replace(best, encoding=iterate.method, note=f"{note} {_NO_POINTWISE}")
        if gap <= tol:
            return best
        if (difference := abs(log_objective - previous)) <= tol:
            agreed = (
                f"Optimality is not proved to tol, but two solves agree on the objective to {difference:.0e}."
            )
            return replace(best, note=f"{note} {agreed} {_NO_POINTWISE}")
        previous = log_objective
    if best is None:
        values = frozen(start[: model.program.size])
        note = "These values may break the side constraints."
        best = Solution(model, values, model.objective(values), free.lower_bound, math.inf, note=note)
    raise ConvergenceError(
        f"Under the side constraints, {solver} gave no feasible answer with a gap of {tol:g}, nor two that "
        f"agree so closely. Raise {'max_iter' if max_iter else 'tol'}, or loosen constraints that are barely "
        "feasible.",
        best,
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
        if run(cp.Problem(cp.Minimize(distance), stated), "clarabel", 1e-9)[0]:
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
