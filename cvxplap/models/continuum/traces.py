"""A search for parts of a set that are too small for any node or probe to hit, from the dips of its function."""

import itertools
from collections.abc import Callable

import numpy as np

from cvxplap.arrays import Floats, Mask
from cvxplap.graphs.grids import Grid

_DIP = 1.5  # a function that falls to 0 within half a cell of a node is more than this many times as high at the next
_HALVINGS = 20  # of the step, which starts at half a cell


def find_traces(grid: Grid, at_nodes: Floats, function: Callable[[Floats], Floats]) -> Mask:
    """Return the nodes at which a function is positive, though within a cell of them it is negative."""
    traces, d = np.zeros(len(at_nodes), bool), len(grid.shape)
    nodes = np.flatnonzero(_dips(at_nodes.reshape(grid.shape)))
    if not nodes.size:
        return traces
    places = zip(grid.offsets, np.unravel_index(nodes, grid.shape), strict=True)
    reaches = np.column_stack([np.gradient(lines)[place] for lines, place in places])
    moves = np.array(list(itertools.product((0, -1, 1), repeat=d)))
    points, rows = grid.points[nodes], np.arange(len(nodes))
    for share in 0.5 ** np.arange(1, _HALVINGS + 1):
        trials = (points[:, None] + share * reaches[:, None] * moves).clip(*grid.bounds.T)
        heights = function(trials.reshape(-1, d)).reshape(len(nodes), len(moves))
        points = trials[rows, heights.argmin(axis=1)]
    traces[nodes] = heights.min(axis=1) < 0
    return traces


def _dips(table: Floats) -> Mask:
    """Return the positive entries that lie at the bottom of a steep valley, across some axis."""
    dips = np.zeros(table.shape, bool)
    for axis in range(table.ndim):
        rows = np.moveaxis(table, axis, 0)
        before, after = np.r_[rows[1:2], rows[:-1]], np.r_[rows[1:], rows[-2:-1]]
        is_low = (rows > 0) & (np.minimum(before, after) >= rows) & (np.maximum(before, after) / _DIP > rows)
        dips |= np.moveaxis(is_low, 0, axis)
    return dips
