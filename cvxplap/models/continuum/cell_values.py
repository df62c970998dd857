"""A density or a source on the cells of a grid.

One value a cell is of second order where the function is smooth, but of first order where it jumps. So a cell beside a
jump takes its mean, and the default grid puts a line on each jump that runs along the axes.
"""

import math

import numpy as np

from cvxplap.arrays import Floats, Indices
from cvxplap.models.continuum.fields import Field, evaluate, in_blocks, lattice
from cvxplap.models.continuum.survey import Survey

_ABRUPT = 4  # a step between cells that is so many times those before and after it is a jump
_ROUNDING = 1e-9  # of the largest value
_BISECTIONS = 46
# A jump is flat if it has one place in this share of the rows, and in more of them than symmetry gives a ball.
_STRAIGHT = 0.05


def by_cell(found: Survey, field: Field, name: str) -> Floats:
    """Return a function's value in each cell of the domain, and 0 in the others."""
    grid, values = found.grid, _at_spots(found, field, name)
    if not callable(field):
        return values
    cells = np.unique(np.hstack([_jumps(found, values, axis) for axis in range(len(grid.shape))]))
    samples = lattice(len(grid.shape))
    for block in in_blocks(cells):
        points = grid.within(block, samples).reshape(-1, samples.shape[1])
        rises = evaluate(field, points, name).reshape(len(block), len(samples)) - values[block, None]
        values[block] += rises.mean(axis=1)
    return values


def jump_lines(found: Survey, field: Field, name: str, axis: int) -> Floats:
    """Return the offsets along an axis at which a function jumps across a flat piece of surface."""
    grid, values = found.grid, _at_spots(found, field, name)
    before, after = _jumps(found, values, axis)
    starts, ends = found.spots[before], found.spots[after]
    for _ in range(_BISECTIONS if before.size else 0):
        middles = (starts + ends) / 2
        there = evaluate(field, middles, name)
        is_past = (np.abs(there - values[after]) < np.abs(there - values[before]))[:, None]
        starts, ends = np.where(is_past, starts, middles), np.where(is_past, middles, ends)
    places, counts = np.unique(ends[:, axis], return_counts=True)
    d, rows = len(grid.shape), math.prod(grid.cells) / grid.cells[axis]
    mirror_images = 2 ** (d - 1) * math.factorial(d - 1) if d > 1 else 0
    return places[counts > max(_STRAIGHT * rows, mirror_images)] - grid.bounds[axis, 0]


def _at_spots(found: Survey, field: Field, name: str) -> Floats:
    used = found.used
    values = np.zeros(len(used))
    values[used] = evaluate(field, found.spots[used], name)
    return values


def _jumps(found: Survey, values: Floats, axis: int) -> Indices:
    """Return the cell before each jump along an axis, and the one after it. Both lie wholly in the domain."""
    shape, is_whole = found.grid.cells, (found.shares == 1 / len(found.shares)).all(axis=0)
    is_whole[found.simplices.cells] = False
    numbers = np.moveaxis(np.arange(len(values)).reshape(shape), axis, 0)
    steps = np.abs(np.diff(np.where(is_whole, values, np.nan)[numbers], axis=0))
    usual = np.maximum(steps[:-2], steps[2:]) + _ROUNDING * np.abs(values).max()
    is_jump = steps[1:-1] > _ABRUPT * usual
    return np.array([numbers[1:-2][is_jump], numbers[2:-1][is_jump]])
