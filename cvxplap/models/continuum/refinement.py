"""The default grid, which is chosen from rough solutions on coarser ones.

Their second differences say where the lines must crowd. The difference between two of them says how many it takes.
"""

import math
from typing import NamedTuple

import numpy as np

from cvxplap.arrays import Floats, Mask
from cvxplap.graphs.grids import MAX_CELLS
from cvxplap.models.continuum.grading import Grading
from cvxplap.models.continuum.lowering import lower
from cvxplap.models.continuum.problem import Problem
from cvxplap.models.continuum.sight import UnseenError
from cvxplap.models.continuum.survey import Survey, survey
from cvxplap.program.posedness import find_runaway_part
from cvxplap.solvers import newton
from cvxplap.solvers.iterate import Request

# The errors to aim at: of a value away from the tips, as a share of the range, in 2-D and 3-D, and of the energy.
_VALUE_AIM, _ENERGY_AIM = {2: 3e-4, 3: 8e-4}, 2e-3
# Where f is singular no grid meets the aim. So the cells a side are limited, though each label's line may add some.
_MOST_CELLS, _CELLS_BY_LINE, _ROOM = {1: 400_000, 2: 400, 3: 60}, 22, 0.9
_ORDER = 1.6  # below 2, since coarse grids fall short of that
_FARTHEST = 4  # times as many cells as were tried: an error is not predicted beyond that
_GROWTH = 1.5  # from a grid that cannot see a set to the next
_STEEPEST = 1.4  # the ratio of neighbouring cells that a bend may ask for
_WORTH_GRADING = 1.5  # times as many cells in some place
_ROUNDS = {2: 4, 3: 1}  # each resolves small features better, and so measures them better
_NOISE = 1e-9  # of the values' size: a range below it is no reason to refine
_STRAIGHT = 1e-9  # a second derivative that asks for nothing
_LEAST_P = 1.1  # below it f may jump, and its values need not converge, so nothing is measured
_ROUGHLY = Request("newton", 1e-5, 1e-5, 1e-4, max_iter=60)


class _Trial(NamedTuple):
    """A rough solution, the logarithm of its energy, and whether the solver ran out of steps."""

    found: Survey
    values: Floats
    log_energy: float
    is_hard: bool = False


def choose_grid(problem: Problem, at_corners: bool) -> tuple[Grading, Survey]:
    """Return grids that suit the problem, and the survey of the one that should be accurate enough."""
    grading = problem.usual_grading()
    lines = max(len(axis.breaks) - 2 for axis in grading.axes)
    most = min(
        max(_MOST_CELLS[problem.d], _CELLS_BY_LINE * lines), _ROOM * MAX_CELLS[problem.d] ** (1 / problem.d)
    )
    if problem.d == 1 or problem.p < _LEAST_P:
        return grading, _first_to_see(problem, grading, grading.cells, most)
    if 2 * _FARTHEST * lines > most:  # no coarser grid has room for cells between the lines
        return grading, _first_to_see(problem, grading, np.maximum(grading.cells, most - lines), most)
    trial = _attempt(problem, _first_to_see(problem, grading, grading.cells / 2, most), at_corners)
    for _ in range(_ROUNDS[problem.d]):
        grid, rates = trial.found.grid, _wanted_rates(problem, trial)
        if trial.is_hard or grading.shortfall(grid, rates) < _WORTH_GRADING:
            break
        grading = grading.refined(grid, rates)
        cells = _limited(grading.cells, most) / 2
        trial = _attempt(problem, _first_to_see(problem, grading, cells, most), at_corners)
    cells = grading.cells
    if not trial.is_hard:  # otherwise, as with many labels at a large p, a finer grid would take too long
        cells = np.maximum(_wanted_cells(problem, grading, trial, most, at_corners), cells)
    return grading, _first_to_see(problem, grading, 2 * np.rint(_limited(cells, most) / 2), most)


def _limited(cells: Floats, most: float) -> Floats:
    return cells * min(1, most / cells.prod() ** (1 / len(cells)))


def _first_to_see(problem: Problem, grading: Grading, cells: Floats, most: float) -> Survey:
    """Survey the first grid, from this one up, that sees every set."""
    while True:
        try:
            return survey(problem, grading.grid(cells))
        except UnseenError:
            finer = _limited(_GROWTH * cells, most)
            if finer[0] < cells[0] + 1:
                raise
            cells = finer


def _attempt(problem: Problem, found: Survey, at_corners: bool) -> _Trial:
    program = lower(problem, found, at_corners)
    if find_runaway_part(program):  # the model will name the cause
        return _Trial(found, np.zeros(program.size), -math.inf)
    with np.errstate(all="ignore"):
        iterate = next(newton.iterates(program, _ROUGHLY))
        values = program.feasible(iterate.values + iterate.shift)
        return _Trial(
            found, program.own(values), float(program.objective(values).log_size), bool(iterate.stopped)
        )


def _judged(problem: Problem, trial: _Trial) -> tuple[Mask, float]:
    """Return the nodes at which errors count, and the range of which they are shares."""
    counts = trial.found.inside.copy()
    counts[counts] = problem.is_away(trial.found.grid.points[counts])
    values = trial.values[trial.found.inside if problem.p > problem.d else counts]
    return counts, max(np.ptp(values), _NOISE * np.abs(values).max()) or 1.0


def _wanted_rates(problem: Problem, trial: _Trial) -> list[Floats]:
    """Return the cells to a unit of length, along each axis, at which interpolation meets the aim: h² f″ / 8."""
    grid, (counts, span) = trial.found.grid, _judged(problem, trial)
    # f has a kink at the border of a region, which the simplices follow.
    if problem.regions:
        counts &= np.isnan(trial.found.held)
    table = np.where(counts, trial.values / span, np.nan).reshape(grid.shape)
    table = np.pad(table, [(0, int(wraps)) for wraps in grid.periodic], "wrap")
    places, rates = [lines / lines[-1] for lines in grid.offsets], []
    for axis, lines in enumerate(places):
        middles, others = (lines[:-1] + lines[1:]) / 2, tuple(k for k in range(problem.d) if k != axis)
        slopes, bends = _slopes(table, lines, axis), np.full(len(middles), _STRAIGHT)
        along = np.fmax.reduce(np.abs(_slopes(slopes, middles, axis)), others, initial=0)
        bends = np.maximum.reduce([bends, np.r_[0, along], np.r_[along, 0]])
        for other in others:
            bends = np.maximum(
                bends, np.fmax.reduce(np.abs(_slopes(slopes, places[other], other)), others, initial=0)
            )
        sizes = np.sqrt(8 * _VALUE_AIM[problem.d] / problem.d / bends)
        sizes = (sizes + math.log(_STEEPEST) * np.abs(middles[:, None] - middles)).min(axis=1)
        rates.append(1 / (sizes * grid.offsets[axis][-1]))
    return rates


def _slopes(table: Floats, places: Floats, axis: int) -> Floats:
    return np.moveaxis(np.diff(np.moveaxis(table, axis, -1)) / np.diff(places), -1, axis)


def _wanted_cells(problem: Problem, grading: Grading, fine: _Trial, most: float, at_corners: bool) -> Floats:
    """Compare two solutions, and then ever finer ones, until the cells that meet the aims can be predicted."""
    cells = np.array(fine.found.grid.cells, float)
    try:
        coarse = _attempt(problem, survey(problem, grading.grid(cells / 2)), at_corners)
    except UnseenError:
        return 2 * _GROWTH * cells
    while True:
        counts, span = _judged(problem, fine)
        others = coarse.found.interpolate(coarse.values, fine.found.grid.points[counts])
        excess = np.abs(fine.values[counts] - others).max() / span / _VALUE_AIM[problem.d]
        if problem.p > problem.d or not len(problem.tips):  # at a pole the energy is infinite
            change = abs(fine.log_energy - coarse.log_energy)  # not finite if f is constant
            excess = max(excess, change / _ENERGY_AIM if math.isfinite(change) else 0)
        wanted = _limited(cells * (excess / (2**_ORDER - 1)) ** (1 / _ORDER) + 1, most)
        if fine.is_hard:
            return cells
        if wanted[0] <= _FARTHEST * cells[0]:
            return wanted
        cells = 2 * cells
        coarse, fine = fine, _attempt(problem, _first_to_see(problem, grading, cells, most), at_corners)
