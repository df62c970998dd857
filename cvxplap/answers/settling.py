"""Settling the values of a conic answer under side constraints. At large p its small gap leaves flat regions open."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from cvxplap.answers.dual_function import FEW, IDLE, Dual, Solver
from cvxplap.answers.solution import ConvergenceError
from cvxplap.answers.witnesses import with_plane
from cvxplap.arrays import Floats, Indices, frozen
from cvxplap.models import Composite
from cvxplap.program.posedness import is_grounded
from cvxplap.solvers.conic_constraints import Attempt, Constraints

_PLANES, _LEAST_DAMPING = 30, 0.01
_STILL = 1e-6  # of the range: a move after which no further plane is needed


def settled(side: Constraints, attempt: Attempt, values: Floats, leeway: float, solve: Solver) -> Floats:
    """Return better values that also meet the constraints to `leeway`, or else these."""
    plane = side.plane(attempt.duals, values)
    pushes = abs(side.rows.matrix).T @ np.abs(attempt.multipliers) + np.abs(plane.slopes if plane else 0)
    binding = pushes > IDLE * pushes.max()
    if plane and np.count_nonzero(binding) > FEW:
        with suppress(ArithmeticError):
            if side.hold(better := _along_planes(side, attempt, values, solve), leeway):
                return better
    for kept in (binding, pushes > 0):
        with suppress(ArithmeticError, ConvergenceError, ValueError):
            if side.hold(better := _around(side, np.flatnonzero(kept), values, solve), leeway):
                return better
    return values


def _around(side: Constraints, kept: Indices, values: Floats, solve: Solver) -> Floats:
    """Keep the values on which the constraints push, and solve for the others."""
    program, known = side.program, side.program.known.copy()
    known[kept] = values[kept]
    if not is_grounded(rest := replace(program, known=frozen(known))):
        raise ArithmeticError
    return program.anchored(solve(Composite(rest), program.own(values)).values)


def _along_planes(side: Constraints, attempt: Attempt, values: Floats, solve: Solver) -> Floats:
    """Minimize under the tangent plane of the curved constraints, and take it anew, until the values stay."""
    program, last_move, damping = side.program, None, 1.0
    for _ in range(_PLANES):
        if (plane := side.plane(attempt.duals, values)) is None:
            break
        dual = Dual(program, with_plane(side.rows, plane, values[: program.size]), [], solve)
        free = dual.at(np.zeros(len(dual.is_equality)), 0.0)
        target = dual.search(free, len(free.misses) - 1)[0] if free.misses[-1] > 0 else free.values
        if np.abs(move := target - values).max() <= _STILL * program.spread(values):
            return target
        # A plane knows no curvature, so the moves overshoot. Aitken's rule damps them by how far the last one did.
        if last_move is not None:
            change = move - last_move
            damping = min(max(-damping * float(last_move @ change / (change @ change)), _LEAST_DAMPING), 1.0)
        values, last_move = values + damping * move, move
    raise ArithmeticError
