"""Rough solutions on coarse grids, and the errors that two of them reveal."""

import math
from typing import NamedTuple

import numpy as np

from cvxplap.arrays import Floats, Mask
from cvxplap.models.continuum.lowering import build_program
from cvxplap.models.continuum.problem import Problem
from cvxplap.models.continuum.survey import Survey
from cvxplap.program.posedness import find_runaway_part
from cvxplap.solvers import newton
from cvxplap.solvers.iterate import Request

VALUE_AIM = {1: 1e-4, 2: 3e-4, 3: 8e-4}  # away from the tips, as a share of the range, in each dimension
_ENERGY_AIM = 2e-3
_ORDER, _ORDER_AT_A_JUMP = 1.6, 0.7  # of convergence. Coarse grids fall short of 2
_NOISE = 1e-9  # of the values' size: a range below it is no reason to refine
_ROUGHLY = Request("newton", 1e-5, 1e-5, 1e-4, max_iter=60)


class Trial(NamedTuple):
    """A rough solution.

    Attributes
    ----------
    is_judged : (n,) array
        The nodes at which errors count: those of the domain, away from the tips.
    span : float
        The range of which errors are shares.
    is_hard : bool
        Whether the solver ran out of steps.
    """

    found: Survey
    values: Floats
    is_judged: Mask
    span: float
    log_energy: float
    is_hard: bool

    @property
    def cells(self) -> Floats:
        """The number of cells along each axis."""
        return np.array(self.found.grid.cells, float)


class Estimate(NamedTuple):
    """The relative errors of the values and of the energy, on a grid with these cells, and their order."""

    cells: Floats
    value: float
    energy: float
    order: float

    @property
    def excess(self) -> float:
        """The larger error, in units of its aim."""
        return max(self.value / VALUE_AIM[len(self.cells)], self.energy / _ENERGY_AIM)

    def cells_for(self, excess: float) -> Floats:
        """Predict the cells at which that excess is left."""
        return self.cells * (self.excess / excess) ** (1 / self.order)

    def at(self, cells: Floats) -> "Estimate":
        """Predict the errors on another grid."""
        factor = _ratio(self.cells, cells) ** self.order
        return Estimate(cells, factor * self.value, factor * self.energy, self.order)


def attempt(problem: Problem, found: Survey) -> Trial:
    """Solve roughly on one grid."""
    program, is_judged = build_program(problem, found, problem.suits_corners), found.inside.copy()
    is_judged[is_judged] = problem.is_away(found.grid.points[is_judged])
    if find_runaway_part(program):  # the model will name the cause
        return Trial(found, np.zeros(program.size), is_judged, 1.0, -math.inf, is_hard=False)
    with np.errstate(all="ignore"):
        iterate = next(newton.iterates(program, _ROUGHLY))
        values = program.feasible(iterate.values + iterate.shift)
        log_energy = float(program.objective(values).log_size)
    values = program.own(values)
    finite = values[is_judged if problem.has_poles else found.inside]
    span = max(np.ptp(finite), _NOISE * np.abs(finite).max()) or 1.0
    return Trial(found, values, is_judged, span, log_energy, is_hard=bool(iterate.stopped))


def estimate_errors(problem: Problem, coarse: Trial, fine: Trial) -> Estimate:
    """Estimate the finer solution's errors from its distance to the coarser."""
    others = coarse.found.interpolate(coarse.values, fine.found.grid.points[fine.is_judged])
    value_change = np.abs(fine.values[fine.is_judged] - others).max() / fine.span
    energy_change = abs(fine.log_energy - coarse.log_energy)
    if problem.has_poles or not math.isfinite(energy_change):  # the energy is infinite, or 0
        energy_change = 0.0
    order = _ORDER_AT_A_JUMP if problem.may_jump else _ORDER
    factor = 1 / (_ratio(fine.cells, coarse.cells) ** order - 1)
    return Estimate(
        fine.cells, 0.0 if problem.may_jump else factor * value_change, factor * energy_change, order
    )


def _ratio(cells: Floats, others: Floats) -> float:
    """Return how many times more cells a side the first grid has."""
    return float((cells / others).prod() ** (1 / len(cells)))
