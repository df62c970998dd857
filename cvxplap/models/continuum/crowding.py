"""Where a rough solution asks for a grid's lines: where it bends, and where its energy lies."""

import math

import numpy as np

from cvxplap.arrays import Floats
from cvxplap.graphs.grids import unit_edges
from cvxplap.models.continuum.problem import Problem
from cvxplap.models.continuum.trials import VALUE_AIM, Trial

_STEEPEST = 1.4  # the ratio of neighbouring cells
_LEAST_RATE = 1e-3  # cells to a side, which asks for nothing
# At a large p the energy gathers between the steepest pair of labels. These cells go with it, for each unit
# by which p exceeds a mild one.
_CELLS_BY_ENERGY, _MILD_P = 12, 8
# Cells to a side. No rate resolves a jump, and a higher one would starve the rest of the box.
_RATE_AT_A_JUMP = 600


def wanted_rates(problem: Problem, trial: Trial) -> list[Floats]:
    """Return the cells to a unit of length that each cell of each axis should hold."""
    grid, rates = trial.found.grid, []
    for lines, for_values, for_energy in zip(
        grid.offsets, _rates_by_bends(problem, trial), _rates_by_energy(problem, trial), strict=True
    ):
        middles = _middles(lines / lines[-1])
        sizes = 1 / np.maximum(for_values, for_energy).clip(
            _LEAST_RATE, _RATE_AT_A_JUMP if problem.may_jump else math.inf
        )
        sizes = (sizes + math.log(_STEEPEST) * np.abs(middles[:, None] - middles)).min(axis=1)
        rates.append(1 / (sizes * lines[-1]))
    return rates


def _rates_by_bends(problem: Problem, trial: Trial) -> list[Floats]:
    """Return the cells to a side at which the error of interpolation, h² f″ / 8 for each axis, meets the aim."""
    grid, is_smooth = trial.found.grid, trial.is_judged
    if problem.regions:  # f has a kink at their borders, which the simplices follow
        is_smooth = is_smooth & np.isnan(trial.found.held)
    table = np.where(is_smooth, trial.values / trial.span, np.nan).reshape(grid.shape)
    table = np.pad(table, [(0, int(wraps)) for wraps in grid.periodic], "wrap")
    places, rates = [lines / lines[-1] for lines in grid.offsets], []
    for axis, lines in enumerate(places):
        slopes = _slopes(table, lines, axis)
        at_lines = _largest(_slopes(slopes, _middles(lines), axis), axis)
        mixed = [_largest(_slopes(slopes, places[k], k), axis) for k in range(problem.d) if k != axis]
        bends = np.max([np.r_[0, at_lines], np.r_[at_lines, 0], *mixed], axis=0)
        rates.append(np.sqrt(problem.d * bends / (8 * VALUE_AIM[problem.d])))
    return rates


def _rates_by_energy(problem: Problem, trial: Trial) -> list[Floats]:
    """Return the cells to a side at which each slice of the grid holds an equal share of ∫ ‖∇f‖^p."""
    grid, p, d = trial.found.grid, problem.p, problem.d
    if p <= _MILD_P:
        return [np.zeros(count) for count in grid.cells]
    lower, upper = np.where(trial.found.inside, trial.values / trial.span, np.nan)[grid.corners][
        unit_edges(d)
    ]
    sides = grid.sides / np.diff(grid.bounds).max()
    squares = np.nan_to_num((((upper - lower) ** 2).mean(axis=1) / sides**2).sum(axis=0))
    energies = ((squares / (squares.max() or 1)) ** (p / 2) * sides.prod(axis=0)).reshape(grid.cells)
    cells = _CELLS_BY_ENERGY * (p - _MILD_P) * energies / (energies.sum() or 1)
    return [
        _slices(cells, axis).sum(axis=1) * lines[-1] / np.diff(lines)
        for axis, lines in enumerate(grid.offsets)
    ]


def _middles(lines: Floats) -> Floats:
    return (lines[:-1] + lines[1:]) / 2


def _slopes(table: Floats, places: Floats, axis: int) -> Floats:
    return np.moveaxis(np.diff(np.moveaxis(table, axis, -1)) / np.diff(places), -1, axis)


def _slices(table: Floats, axis: int) -> Floats:
    """Return a row for each place along the axis."""
    return np.moveaxis(table, axis, 0).reshape(table.shape[axis], -1)


def _largest(table: Floats, axis: int) -> Floats:
    """Return the largest size in each slice across the axis. NaN does not count."""
    return np.fmax.reduce(np.abs(_slices(table, axis)), axis=1, initial=0)
