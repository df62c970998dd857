"""Turning multipliers and flows that are only nearly right into lower bounds."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from cvxplap.answers.dual_function import FEW, Point
from cvxplap.arrays import Floats, Indices, joined
from cvxplap.certificates.confinement import ROOM, furthest
from cvxplap.certificates.multipliers import NO_BOUND, least, prove_constrained_bound
from cvxplap.logs import exp
from cvxplap.program import Power, Program, Total
from cvxplap.program.assembly import Assembly
from cvxplap.program.enclosure import node_bounds
from cvxplap.program.lagrangian import Multipliers, lagrangian
from cvxplap.program.posedness import floating_parts
from cvxplap.program.rows import Budget, Rows
from cvxplap.solvers.tangents import ATOM_ERROR, Plane

# Of the objective: the first suits Newton's flows, and the second a conic solver's.
_TETHER_COSTS = 1e-12, 1e-9
_REFINEMENTS = 3  # each gains 16 digits, and a confinement can be that loose near p = 1
_TETHER_GRIPS = 1e-300, math.inf  # as conductances: it takes the imbalance of a whole part, or of each node


class Loss(NamedTuple):
    """What a bound gives up, where its proof covers only the values that cost little more than `objective`."""

    log_size: float
    objective: Total

    def taken_from(self, bound: Total) -> Total:
        """Return a bound that holds for all feasible values."""
        return least([bound, Total(-1.0, self.log_size)]) if self.objective.above(bound) > -ROOM else NO_BOUND


def bounds_from(program: Program, rows: Rows, budgets: Sequence[Budget], point: Point) -> Iterator[Total]:
    """Yield the bound that a point proves and, if it has a use, those with a tether on each confined node.

    Sources on a part that floats, or that only walls and kinks hold, must balance exactly, which rounded multipliers
    cannot. That each value is confined is one more budget, whose faint multiplier takes up the rest.
    """
    multipliers, values, flow, _ = point
    spent = [each.program for each, size in zip(budgets, multipliers.budgets, strict=True) if size > 0]
    count = sum(len(each.edges[0]) for each in (program, *spent))
    yield prove_constrained_bound(program, rows, budgets, multipliers, values, flow.resized(count))
    reach, objective = furthest(program, rows, budgets, values), program.objective(values)
    nodes = np.flatnonzero((reach > 0) & (reach < np.inf))
    weights = reach[nodes] ** -2.0
    if not (nodes.size and program.is_sum and ((weights > 0) & (weights < np.inf)).all()):
        return
    for _ in range(_REFINEMENTS):
        rows, multipliers = _refined(program, rows, budgets, multipliers)
    assembly = Assembly(program.known[: program.size])
    assembly.add_penalty(Power(2), nodes, values[nodes], weights)
    tether = Budget(assembly.program(), len(nodes), 0, 1.0)
    for cost in _TETHER_COSTS:
        with np.errstate(over="ignore"):
            size = cost / len(nodes) * np.exp(objective.log_size - multipliers.log_unit)
        held = Multipliers(multipliers.rows, np.r_[multipliers.budgets, size], multipliers.log_unit)
        for grip in _TETHER_GRIPS if 0 < size < math.inf else ():
            longer = flow.resized(count).resized(count + len(nodes))
            longer.amounts[count:], longer.conductances[count:] = 0, grip
            bound = prove_constrained_bound(program, rows, [*budgets, tether], held, values, longer)
            yield Loss(-math.inf, objective).taken_from(bound)


def _refined(
    program: Program, rows: Rows, budgets: Sequence[Budget], multipliers: Multipliers
) -> tuple[Rows, Multipliers]:
    """Repeat the equations, with further digits of the multipliers that cancel the sources on each floating part."""
    whole, equations = lagrangian(program, rows, budgets, multipliers), np.flatnonzero(rows.is_equality)
    parts = floating_parts(whole)
    if not (0 < parts.max() <= FEW and equations.size):
        return rows, multipliers
    ends: list[Indices] = []
    pulls: list[Floats] = []
    for term in (term for term in whole.terms if term.function.is_linear):
        ends += term.upward()[:2]
        pulls += [side * exp(term.log_factor - multipliers.log_unit) * term.weights for side in (1, -1)]
    owners, pull, numbers = parts[joined(ends, np.int32)], joined(pulls), np.arange(1, parts.max() + 1)
    if not np.isfinite(pull).all():
        return rows, multipliers
    again = rows.matrix[equations]
    slopes = again @ (parts[: program.size, None] == numbers).astype(float)
    digits = np.linalg.lstsq(slopes.T, [-math.fsum(pull[owners == part]) for part in numbers])[0]
    both = Rows(
        sp.csr_array(sp.vstack([rows.matrix, again])),
        np.r_[rows.limits, rows.limits[equations]],
        np.r_[rows.is_equality, rows.is_equality[equations]],
    )
    return both, multipliers._replace(rows=np.r_[multipliers.rows, digits])


def with_plane(rows: Rows, plane: Plane, own: Floats) -> Rows:
    """Add the plane as a row. It is a little flatter, so that an error in a slope matters only downhill."""
    slopes = plane.slopes * (1 - 2 * ATOM_ERROR)
    matrix = sp.csr_array(sp.vstack([rows.matrix, slopes[None]]))
    return Rows(matrix, np.r_[rows.limits, slopes @ own - plane.height], np.r_[rows.is_equality, False])


def plane_error(plane: Plane, program: Program, values: Floats, reach: Floats) -> float:
    """Bound by how much feasible values within `reach` of these can break that row."""
    lower, upper = node_bounds(program.terms, program.known)
    downhill = np.where(plane.slopes > 0, (values - lower)[: program.size], (upper - values)[: program.size])
    reach = 4 * np.minimum(reach, np.abs(downhill))
    reach += math.log2(program.size + 1) * np.abs(values[: program.size])  # the rounding of the row's limit
    steep = plane.slopes != 0
    return ATOM_ERROR * (np.abs(plane.slopes[steep]) @ reach[steep] + plane.size)
