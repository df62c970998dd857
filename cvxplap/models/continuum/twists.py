"""How a whole cell in 3-D shares the flow along an axis among its four edges, so that it fits the cut cells.

A whole cell gives each edge a quarter. Simplices split a face along a diagonal, whose ends get a third each. The
mismatch would leave an error of first order. So a whole cell beside a cut one takes its shares, and along each row of
cells they change slowly to those of the next cut cell.
"""

import numpy as np

from cvxplap.arrays import Floats, Indices
from cvxplap.graphs.grids import unit_corners, unit_edges
from cvxplap.models.continuum.survey import Survey


def edge_factors(found: Survey, cells: Indices) -> Floats | float:
    """Return the factor on the share of each edge of these cells, in the order of `unit_edges`."""
    grid, simplices = found.grid, found.simplices
    if len(grid.shape) < 3 or not len(simplices.cells):
        return 1.0
    cut, firsts = np.unique(simplices.cells, return_index=True)  # a cell lists its free side first
    starts, factors = simplices.places[firsts, 0], []
    is_even = (found.shares == 1 / 8).all(axis=0)
    for axis, edges in enumerate(unit_edges(3)[0]):
        twists = np.where(is_even, np.nan, 0)  # a free border needs its own shares
        twists[cut] = _diagonal(starts, axis)
        twists = _filled(twists.reshape(grid.cells), axis, grid.periodic[axis]).ravel()[cells]
        factors.append(1 + np.outer(_diagonal(unit_corners(3)[edges], axis), twists) / 3)
    return np.concatenate(factors)


def _diagonal(corners: np.ndarray, axis: int) -> Floats:
    """Return 1 or −1, by the diagonal of a face across the axis on which each corner lies."""
    return 1.0 - 2 * (np.delete(corners, axis, 1).sum(axis=1) % 2)


def _filled(table: Floats, axis: int, wraps: bool) -> Floats:
    """Replace NaNs along an axis by linear interpolation. Past the last number it stays, and without any it is 0."""
    rows = np.moveaxis(table, axis, -1).copy()
    places = np.arange(rows.shape[-1])
    for row in rows.reshape(-1, len(places)):
        given = places[~np.isnan(row)]
        row[:] = (
            np.interp(places, given, row[given], period=len(places) if wraps else None) if given.size else 0
        )
    return np.moveaxis(rows, -1, axis)
