"""A program under further convex constraints of the user's own, on a conic solver."""

import math
from collections.abc import Iterator
from dataclasses import replace

import cvxpy as cp
import numpy as np

from cvxplap.arrays import Floats
from cvxplap.certificates.multipliers import gap_to, prove_constrained_bound
from cvxplap.program import Power, Program, Term, Total
from cvxplap.program.cones import ConeProgram, substitute_labels
from cvxplap.program.user_constraints import SideConstraints
from cvxplap.solvers.backends import run
from cvxplap.solvers.conic import attempts
from cvxplap.solvers.iterate import Iterate, Request

_LEEWAY = 10  # times tol, of the range: by so much the values may miss a constraint
_STIFFEST = 1e8  # a stiffer solve stays near the previous answer, and agrees with it for no good reason
_FIRST_CAP, _CAP_GROWTH, _ROUGH_ITERATIONS = 2.0, 3, 40


def iterates(program: Program, request: Request, side: SideConstraints, free: Iterate) -> Iterator[Iterate]:
    """Yield feasible answers, given the `free` one. One that agrees with the last is let off its gap."""
    assert free.gap is not None
    solver, tol, start = "scs" if request.solver == "scs" else "clarabel", request.tol, free.values
    if not side.hold(program.own(start), tol * program.spread(start)):
        start = _nearest_feasible(program, side, start)  # which also fills the user's own variables
    if side.hold(program.own(free.values), tol * program.spread(free.values)):
        yield free._replace(note="The minimizer without side constraints meets them, so its proof stands.")

    start, previous = _rough(program, side, start), None
    # Values that are feasible to tol leave the objective uncertain by its exponent times as much.
    close = tol * max(_LEEWAY, program.degrees[1])
    for iterate in _feasible_answers(
        program, side, request._replace(solver=solver), start, free.gap.lower_bound
    ):
        assert iterate.gap is not None
        if iterate.gap.relative > tol and ConeProgram(program, iterate.values).stiffness() <= _STIFFEST:
            if previous is not None and (difference := abs(iterate.gap.objective.above(previous))) <= close:
                agreed = f"two solves agree on the objective to {difference:.0e}"
                iterate = iterate._replace(
                    leeway=math.inf, note=f"Optimality is not proved to tol, but {agreed}. {iterate.note}"
                )
            previous = iterate.gap.objective
        yield iterate
    yield Iterate(
        start,
        None,
        solver,
        note="These values may break the side constraints.",
        stopped=f"Under the side constraints, {solver} gave no feasible answer with that gap, nor two that agree. "
        f"Raise {'max_iter' if request.max_iter else 'tol'}, or loosen constraints that are barely feasible.",
        is_settled=True,
        gap=free.gap._replace(objective=program.objective(start), relative=math.inf),
        has_side_constraints=True,
    )


def _feasible_answers(
    program: Program, side: SideConstraints, request: Request, start: Floats, bound: Total
) -> Iterator[Iterate]:
    """Yield each attempt that ran to its end and meets the constraints, with the best bound so far."""
    proof = "is that of the model without them"
    for iterate, proved in _attempts(program, side, request.solver, start, request.max_iter):
        if (
            proved is not None
            and (bound.log_size == -math.inf or proved.over(bound.log_size) > bound.share)
            and (proved.share > 0 or bound.share < 0)
        ):
            bound, proof = proved, "is proved by a flow and the multipliers of the affine constraints"
        leeway = _LEEWAY * request.tol * program.spread(iterate.values)
        values = _without_faint_penalties(program, iterate.values, leeway / 2)
        if (
            iterate.stopped
            or program.violation(values) > leeway
            or not side.hold(program.own(values), leeway)
        ):
            continue
        note = (
            f"The side constraints hold to {leeway:.0e} in the values, and the lower bound {proof}. "
            "Nothing is proved about single values."
        )
        gap = gap_to(bound, program.objective(values))
        yield iterate._replace(
            values=values, flow=None, note=note, is_settled=True, gap=gap, has_side_constraints=True
        )


def _without_faint_penalties(program: Program, values: Floats, leeway: float) -> Floats:
    """An objective that tends to 0 has no relative gap until it gets there, as a penalty does at p = inf."""
    costs = [term for term in program.terms if not term.function.is_constraint]
    if all(
        (term.tails >= program.size).all()
        and term.is_plain
        and np.abs(term.differences(values)).max(initial=0) <= leeway
        for term in costs
    ):
        values = values.copy()
        for term in costs:
            values[term.heads] = values[term.tails]
    return values


def _nearest_feasible(program: Program, side: SideConstraints, origin: Floats) -> Floats:
    """Return the feasible values nearest to these, or raise ValueError."""
    excess, movable, span = side.excess(program.own(origin)), side.reach > 0, program.spread(origin)
    if excess[~movable].any():
        raise ValueError(
            "The side constraints are infeasible: they contradict the labels, which this model fixes. "
            "Penalized lets labels give way."
        )
    unit = float((excess[movable] / side.reach[movable]).max(initial=0)) or span
    for step in (unit, max(unit, span) * 1e3, max(unit * 1e6, 1)):  # a wrong unit looks infeasible
        f = substitute_labels(program, origin, step)
        stated = side.on(program.own(f), step)  # type: ignore[arg-type]
        walls = [term.upward() for term in program.terms if term.function.is_constraint and len(term.weights)]
        stated += [f[heads] - f[tails] <= offsets for heads, tails, offsets in walls]
        distance = sum(cp.sum_squares(move) for move in f.variables())
        if run(cp.Problem(cp.Minimize(distance), stated), "clarabel", 1e-9, 200)[0]:
            return np.array(f.value)
    raise ValueError(
        "The side constraints are infeasible: no values were found that meet them and the model."
    )


def _rough(program: Program, side: SideConstraints, values: Floats) -> Floats:
    """Lower the objective of feasible values until it can set a scale, by raising the exponents in stages."""

    def softened(term: Term) -> Term:
        """Keep the term's slope at its largest difference."""
        if (p := term.function.degree) <= cap:
            return term
        largest = term.function.sizes(term.differences(values)).max(initial=0) or program.spread(values)
        log_factor = term.log_factor + math.log(p / cap) + (p - cap) * math.log(largest)
        return replace(term, function=Power(cap), log_factor=log_factor)

    cap = _FIRST_CAP
    while cap < program.degrees[1] and program.extension is None:
        iterate, _ = next(
            _attempts(
                replace(program, terms=tuple(map(softened, program.terms))),
                side,
                "clarabel",
                values,
                _ROUGH_ITERATIONS,
            )
        )
        values, cap = values if iterate.flow is None else iterate.values, _CAP_GROWTH * cap
    return values


def _attempts(
    program: Program, side: SideConstraints, solver: str, start: Floats, max_iter: int | None
) -> Iterator[tuple[Iterate, Total | None]]:
    """Yield each conic attempt, with the lower bound that its dual proves."""
    for iterate in attempts(program, solver, start, max_iter, lambda cones: side.on(cones.f, cones.step)):
        bound = None
        if (flow := iterate.flow) is not None and flow.amounts.any() and program.centring is None:
            bound = prove_constrained_bound(
                program, iterate.values, flow, side.matrix, side.limits, side.multipliers()
            )
        yield iterate, bound
