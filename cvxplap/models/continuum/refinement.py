"""The default grid, which is chosen from rough solutions on coarser ones.

One of them says where the lines must crowd. The difference between two says how many lines it takes.
"""

from typing import NamedTuple

import numpy as np

from cvxplap.arrays import Floats
from cvxplap.graphs.grids import MAX_CELLS
from cvxplap.models.continuum.cell_values import jump_lines
from cvxplap.models.continuum.crowding import wanted_rates
from cvxplap.models.continuum.grading import Grading
from cvxplap.models.continuum.problem import Problem
from cvxplap.models.continuum.sight import UnseenError, flat_lines
from cvxplap.models.continuum.survey import Survey, survey
from cvxplap.models.continuum.trials import Estimate, Trial, attempt, estimate_errors

# Where f is singular no grid meets the aims. So the cells a side are limited, though each label's line may add some.
_MOST_CELLS, _CELLS_BY_LINE = {1: 400_000, 2: 400, 3: 60}, 22
_ROOM = 0.9  # of the cells a side that any grid may have, since the labels' own lines add to them
# To come within _FAIR times the aims, a grid may have _OVERDRAFT times the limit.
_FAIR, _OVERDRAFT = 1.5, {1: 1, 2: 1.6, 3: 1}
_SHARE_AT_A_JUMP = 0.5  # of the limit: there each cell costs far more, and gains little
_POOR = 3  # times the aim: an error beyond it is reported
_FARTHEST = 4  # times as many cells as were tried: an error is not predicted beyond that
_GROWTH = 1.5  # from a grid that cannot see a set to the next
_WORTH_GRADING = 1.5  # times as many cells in some place
_ROUNDS = {1: 0, 2: 4, 3: 1}  # of grading: each resolves small features better, and so measures them better
_REMEDY = "cvxplap.discretization_error measures it, and resolution= sets the grid."


class Choice(NamedTuple):
    """A family of grids, the survey of one of them, and what the user should know of its accuracy."""

    grading: Grading
    found: Survey
    note: str = ""


def choose_grid(problem: Problem) -> Choice:
    """Return a grid that should be accurate enough, or else one with a note that says how far it falls short."""
    grading, d = problem.usual_grading(), problem.d
    lines = max(len(axis.breaks) - 2 for axis in grading.axes)
    most = min(max(_MOST_CELLS[d], _CELLS_BY_LINE * lines), _largest(d))
    if 2 * _FARTHEST * lines > most:  # no coarser grid has room for cells between the lines
        found = _first_to_see(problem, grading, np.maximum(grading.cells, most - lines), most)
        return Choice(grading, found, _unmeasured(problem, "so many labels leave few cells between them"))
    found = _first_to_see(problem, grading, grading.cells / 2, most)
    pins = [_lines_to_keep(problem, found, axis) for axis in range(d)]
    if any(map(len, pins)):
        grading = grading.pinned(pins)
        found = _first_to_see(problem, grading, grading.cells / 2, most)
    affordable = _SHARE_AT_A_JUMP * most if problem.may_jump else most
    grading, trial = _regraded(problem, grading, attempt(problem, found), affordable)
    estimate, is_hard = _measure(problem, grading, trial, affordable)
    if estimate is None:
        cells = _limited(2 * _GROWTH * trial.cells, most)
    elif is_hard:  # a much finer grid would take too long
        cells = np.maximum(_limited(grading.cells, affordable), estimate.cells)
    else:
        cells = _wanted_cells(problem, grading, estimate, affordable)
    found = _first_to_see(problem, grading, 2 * np.rint(cells / 2), most)
    return Choice(grading, found, _note(problem, estimate, found))


def _lines_to_keep(problem: Problem, found: Survey, axis: int) -> Floats:
    """Return the offsets along an axis at which a region lies flat, or the density or the source jumps."""
    fields = {"density": problem.density, "source": problem.source}
    flats = [flat_lines(found.grid, region.where, axis) for region in problem.regions]
    jumps = [jump_lines(found, field, name, axis) for name, field in fields.items() if callable(field)]
    return np.concatenate([np.empty(0), *flats, *jumps])


def _wanted_cells(problem: Problem, grading: Grading, estimate: Estimate, most: float) -> Floats:
    """Return the cells that meet the aims, within the limit; or somewhat beyond it, those that come near them."""
    cells = _limited(np.maximum(estimate.cells_for(1), grading.cells), most)
    if problem.may_jump:
        return cells
    overdrawn = min(_OVERDRAFT[problem.d] * most, _largest(problem.d))
    return np.maximum(cells, _limited(estimate.cells_for(_FAIR), overdrawn))


def _largest(d: int) -> float:
    return _ROOM * MAX_CELLS[d] ** (1 / d)


def _limited(cells: Floats, most: float) -> Floats:
    """Scale the cells down until their geometric mean is at most `most`."""
    return cells * most / max(most, cells.prod() ** (1 / len(cells)))


def _first_to_see(problem: Problem, grading: Grading, cells: Floats, most: float) -> Survey:
    """Survey the first grid, from this one up, that sees every set."""
    while True:
        try:
            return survey(problem, grading.grid(cells))
        except UnseenError:
            finer = _limited(_GROWTH * cells, max(most, _MOST_CELLS[problem.d]))
            if finer[0] < cells[0] + 1:
                raise
            cells = finer


def _regraded(problem: Problem, grading: Grading, trial: Trial, most: float) -> tuple[Grading, Trial]:
    """Crowd the lines where a trial asks for them, and try again on the new grid."""
    for _ in range(_ROUNDS[problem.d]):
        grid, rates = trial.found.grid, wanted_rates(problem, trial)
        if trial.is_hard or grading.shortfall(grid, rates) < _WORTH_GRADING:
            break
        grading = grading.refined(grid, rates)
        trial = attempt(problem, _first_to_see(problem, grading, _limited(grading.cells, most) / 2, most))
    return grading, trial


def _measure(problem: Problem, grading: Grading, fine: Trial, most: float) -> tuple[Estimate | None, bool]:
    """Compare ever finer pairs of trials, until the cells that meet the aims can be predicted.

    Also return whether the last trial was hard. There is no estimate if only the finest grids see every set.
    """
    try:
        coarse = attempt(problem, survey(problem, grading.grid(fine.cells / 2)))
    except UnseenError:
        cells = _GROWTH * fine.cells
        if _limited(cells, most)[0] < cells[0]:
            return None, fine.is_hard
        coarse, fine = fine, attempt(problem, _first_to_see(problem, grading, cells, most))
    while True:
        estimate = estimate_errors(problem, coarse, fine)
        if fine.is_hard or _limited(estimate.cells_for(1), most)[0] <= _FARTHEST * fine.cells[0]:
            return estimate, fine.is_hard
        coarse, fine = fine, attempt(problem, _first_to_see(problem, grading, 2 * fine.cells, most))


def _note(problem: Problem, estimate: Estimate | None, found: Survey) -> str:
    if estimate is None:
        return _unmeasured(problem, "it barely sees a set")
    estimate = estimate.at(np.array(found.grid.cells, float))
    if estimate.excess <= _POOR:
        return ""
    errors = [f"{estimate.value:.0e} of the range in value"] if estimate.value else []
    errors += [f"{estimate.energy:.2%} in energy"] if estimate.energy else []
    return (
        f"The default grid is coarse for this problem: its error is about {' and '.join(errors)}, "
        f"or more where f is singular. {_REMEDY}"
    )


def _unmeasured(problem: Problem, reason: str) -> str:
    """Say that the error is unknown. On a line, where cells are plentiful, that is not worth a note."""
    return (
        ""
        if problem.d == 1
        else f"The default grid's error is unknown and may be large, as {reason}. {_REMEDY}"
    )
