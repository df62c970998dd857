"""A conic solver's own answer, as an independent check on a reference."""

import math
from dataclasses import replace

import numpy as np

from cvxplap.answers.solution import Solution
from cvxplap.linalg import Laplacian
from cvxplap.linalg.cholesky import Cholesky
from cvxplap.logs import exp
from cvxplap.program import Program
from cvxplap.solvers.conic import attempts, estimate
from cvxplap.solvers.presolve import Reduction

# Clarabel takes about a second for either: so many cones, or a factorization with so many multiplications.
_MOST_EDGES, _MOST_WORK = 20_000, 1e8
_BEATEN = 1e-12  # of the objective, beyond the proved gap: more than the rounding of the comparison


def with_second_opinion(exact: Solution, solver: str | None) -> Solution:
    """Record how far the solver's answer is from `exact`. Without a `solver`, ask Clarabel if that is quick."""
    model, program = exact.model, exact.model.program
    if model.rows is not None or model.curved or not program.is_sum:
        return exact
    if solver is None and not _is_quick(program):
        return _noted(
            exact,
            "CVXPY's second opinion was skipped, since it would be slow: solver='clarabel' asks for it.",
        )
    solver, name = solver or "clarabel", "SCS" if solver == "scs" else "Clarabel"
    with np.errstate(all="ignore"):
        raw = next((each for each in attempts(program, solver, estimate(program), None) if each.flow), None)
    if raw is None:
        return _noted(exact, f"{name} gave no second opinion: it broke down.")
    values = program.feasible(raw.values)
    ours, theirs = (
        program.objective(program.anchored(model.to_nodes(exact.values))),
        program.objective(values),
    )
    doubt = (
        sum(exp(each.log_doubt - ours.log_size) for each in (ours, theirs))
        if ours.log_size > -math.inf
        else 0
    )
    if not program.violation(values) and ours.above(theirs) > exact.gap + doubt + _BEATEN:
        raise RuntimeError(
            f"Feasible values of {name} have an objective {ours.above(theirs):.1e} below the reference's, whose gap "
            f"is proved to be {exact.gap:.1e}. That is a fault of cvxplap: please report it, with this model."
        )
    distance = float(np.abs(model.from_nodes(program.own(raw.values)) - exact.values).max())
    opinion = f"{name}'s own answer, on {raw.encoding}, was {distance:.1e} away."
    return _noted(replace(exact, conic_distance=distance), opinion)


def _is_quick(program: Program) -> bool:
    if len(program.edges[0]) > _MOST_EDGES:
        return False
    reduced = Reduction(program).program
    return not reduced.size or Cholesky(Laplacian.from_edges(reduced.size, *reduced.edges)).work <= _MOST_WORK


def _noted(solution: Solution, sentence: str) -> Solution:
    return replace(solution, note=f"{solution.note} {sentence}".strip())
