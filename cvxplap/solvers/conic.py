"""The CVXPY program on Clarabel or SCS, in one encoding after another."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import cvxpy as cp
import numpy as np

from cvxplap.arrays import Floats
from cvxplap.models.estimate import conductances, estimate
from cvxplap.program import Flow, Program, Term
from cvxplap.program.cones import CAUTIOUS, PLAIN, POWER, SECOND_ORDER, ConeProgram
from cvxplap.program.program import exp, joined
from cvxplap.solvers.backends import run
from cvxplap.solvers.iterate import Iterate

Constraints = Callable[[ConeProgram], list[cp.Constraint]]

# Each attempt is an encoding, a tolerance and a limit on iterations. The best answer so far sets its scale.
_ATTEMPTS = {
    "clarabel": (
        (POWER, 1e-10, 150),
        (SECOND_ORDER, 1e-11, 100),
        (POWER, 1e-11, 150),
        (SECOND_ORDER, 1e-12, 100),
    ),
    "scs": ((POWER, 1e-4, 1000), (POWER, 1e-6, 3000), (SECOND_ORDER, 1e-7, 20_000), (POWER, 1e-9, 20_000)),
}
_SCALINGS = {"clarabel": CAUTIOUS, "scs": PLAIN}


def conic_iterates(
    program: Program,
    solver: str,
    *,
    start: Floats | None = None,
    max_iter: int | None = None,
    constraints: Constraints | None = None,
) -> Iterator[Iterate]:
    """Yield the answer of each attempt, stalled or not, with the solver's own dual.

    Parameters
    ----------
    solver : "clarabel" or "scs"
    start : array, optional
        A guess. These solvers cannot start from one, so it only sets the scale.
    constraints : function, optional
        Maps each attempt's ConeProgram to further constraints. They can move the minimizer far, so pass
        a `start` that meets them.
    """
    if constraints is not None and start is not None:
        guess = start
    else:
        guess = estimate(program)
        if start is not None:
            guess = min(guess, np.where(program.free, start, program.known), key=program.log_objective)
    if constraints is None and (not program.free.any() or program.log_objective(guess) == -np.inf):
        yield Iterate(guess, None, "no cones")
        return
    linear = program.terms[0].p == 1
    for encoding, tol, limit in _ATTEMPTS[solver]:
        stated = _cap_capacities(program, guess) if linear and constraints is None else program
        cones = ConeProgram(stated, guess, encoding, _SCALINGS[solver])
        problem = cones.problem
        if constraints is not None:
            problem = cp.Problem(problem.objective, problem.constraints + constraints(cones))
        if linear:  # nothing polishes the answer, and iterations are cheap
            tol, limit = max(tol / 100, 1e-13), 5 * limit
        answered, trouble = run(problem, solver, tol, max_iter or limit)
        if not answered:
            yield Iterate(program.feasible(program.known), None, cones.encoding, trouble)
            continue
        values = np.array(cones.unknown.value)
        if linear and constraints is None:
            values = _flatten_plateaus(program, values)
        yield Iterate(values, _flow(cones, values), cones.encoding, trouble)
        if constraints is None:
            guess = min(guess, values.clip(*program.bounds), key=program.log_objective)
        elif not trouble:
            guess = values


def _cap_capacities(program: Program, values: Floats) -> Program:
    """Lower the weights of edges with p = 1 to twice all the flow that there can be.

    The minimizers stay the same, and a flow that fits the new program fits the old. But the solver is spared
    capacities that dwarf the flow, in whose rounding it would be lost.
    """
    log_cost = program.log_objective(values)
    if len(program.terms) == 1:  # each unit of flow between labels costs at least their least difference
        log_most = log_cost - math.log(np.diff(np.unique(program.known[~program.free])).min())
    else:  # the labels' forces add up to most if they share the whole cost evenly
        energy, penalty = program.terms
        q, log_weight = penalty.p, penalty.log_factor + math.log(penalty.weights.sum())
        log_most = math.log(q) + log_cost + (log_weight - log_cost) / q
        if energy.p == 1 and energy.weights.size:
            log_most = min(log_most, energy.log_factor + math.log(2 * energy.weights.sum()))
    log_most += math.log(2)

    def capped(term: Term) -> Term:
        if term.p > 1:
            return term
        logs = np.minimum(np.log(term.weights) + term.log_factor, log_most)
        return replace(term, weights=np.exp(logs - log_most), log_factor=log_most)

    return replace(program, terms=tuple(map(capped, program.terms)))


def _flow(cones: ConeProgram, values: Floats) -> Flow | None:
    if (program := cones.program).terms[0].p == np.inf:
        return None
    amounts, log_unit = cones.flow(values)
    if program.terms[0].p > 1:
        return Flow(amounts, conductances(program, values, 1e-7), log_unit)
    room = [  # an edge with p = 1 can take up an imbalance only as far as it is below its capacity
        np.abs(term.weights * exp(term.log_factor - log_unit) - np.abs(part))
        if term.p == 1
        else part + np.inf
        for term, part in zip(program.terms, program.split(amounts), strict=True)
    ]
    return Flow(amounts, joined(room).clip(0, 1e300), log_unit)


def _flatten_plateaus(program: Program, values: Floats) -> Floats:
    """For p = 1 the minimizer is flat in parts, and heavy edges make the solver's ripples there costly."""
    values = values.clip(*program.bounds)
    order, candidates = np.argsort(values, kind="stable"), [values]
    for width in np.ptp(program.bounds) * np.array([1e-4, 1e-7, 1e-10]):
        plateaus = np.empty(len(values), np.intp)
        plateaus[order] = np.r_[0, np.cumsum(np.diff(values[order]) > width)]
        heights = np.empty(plateaus.max() + 1)
        heights[plateaus] = values
        heights[plateaus[~program.free]] = values[~program.free]
        candidates.append(np.where(program.free, heights[plateaus], values))
    return min(candidates, key=program.log_objective)
