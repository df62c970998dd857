"""Whether a grid sees a set: probes between the nodes must find little that the nodes miss."""

import math
from typing import NamedTuple

import numpy as np

from cvxplap.arrays import Floats, Indices, Mask
from cvxplap.graphs.edges import label_components
from cvxplap.graphs.grids import Grid, product, unit_edges
from cvxplap.models.continuum.fields import LevelSet, shown
from cvxplap.models.continuum.traces import find_traces

_PROBES = (0.25, 0.5, 0.75)  # along each edge
# Each tip and each extreme point of a border slips between two nodes. Many more such edges mean a thin part.
_USUAL_SLIPS, _SLIPS_BY_CROSSING = 8, 0.02
_FLAT = 1e-7  # of a side: a set that is thinner has no width


class UnseenError(ValueError):
    """A set, or a part of it, is too small or too thin for the grid."""


class Sighting(NamedTuple):
    """What a grid finds of a set.

    Attributes
    ----------
    nodes : (n,) array
        Which nodes lie in the set.
    hits : (d, 2^(d−1), cells) array
        How many probes on each edge of each cell do.
    traces : (2, n) array
        The nodes beside which a search found some of the set, and some of what is not in it.
    """

    nodes: Mask
    hits: Indices
    traces: Mask

    @property
    def opposite(self) -> "Sighting":
        """The same for all that is not in the set."""
        return Sighting(~self.nodes, len(_PROBES) - self.hits, self.traces[::-1])

    def cells(self, corners: Indices) -> Mask:
        """Return the cells in which a node or a probe lies in the set."""
        return np.logical_or(self.nodes[corners].any(axis=0), self.hits.any(axis=(0, 1)))


def look(grid: Grid, corners: Indices, where: LevelSet) -> Sighting:
    """Test the nodes and some points on each edge, and search the dips of the set's function."""
    hits = np.zeros((len(grid.shape), math.prod(grid.shape)), np.int8)
    for axis, (lines, (low, _)) in enumerate(zip(grid.offsets, grid.bounds, strict=True)):
        sides = np.r_[np.diff(lines), 0][: grid.shape[axis]]  # each edge belongs to its lower node
        for share in _PROBES:
            axes = grid.axes
            axes[axis] = low + lines[: len(sides)] + share * sides
            hits[axis] += where.contains(product(axes))
    lower_ends = corners[unit_edges(len(hits))[0]]
    by_cell = np.array([row[ends] for row, ends in zip(hits, lower_ends, strict=True)])
    heights = where.heights(grid.points)
    traces = [
        find_traces(grid, heights, where.heights),
        find_traces(grid, -heights, lambda x: -where.heights(x)),
    ]
    return Sighting(heights <= 0, by_cell, np.array(traces))


def flat_lines(grid: Grid, where: LevelSet, axis: int) -> Floats:
    """Return the offsets along an axis of the lines on which a set lies flat. Other grids need them to see it."""
    points = grid.points[where.contains(grid.points)]
    step = _FLAT * np.ptp(grid.bounds[axis]) * np.eye(len(grid.shape))[axis]
    below, above = (where.lacks((points + way).clip(*grid.bounds.T)) for way in (-step, step))
    return np.unique(points[below & above, axis]) - grid.bounds[axis, 0]


def refuse_if_unseen(
    grid: Grid,
    corners: Indices,
    seen: Sighting,
    name: str,
    among: Mask | bool = True,
    *,
    parts_nodes: bool = False,
) -> None:
    """Raise UnseenError unless each piece of the set, `among` some cells, holds a face of a cell and is not thin.

    A set that `parts_nodes` is a gap in the domain. It must be two nodes wide, or its banks would share one.
    """
    d, probed = len(grid.shape), seen.cells(corners)
    traces = seen.traces[0].copy()
    traces[corners[:, probed]] = False  # these belong to a part that was seen
    is_traced = traces[corners].any(axis=0) & among
    found = probed & among | is_traced
    lower, upper = (seen.nodes[corners[ends]] for ends in unit_edges(d))
    has_a_face = found & (lower.all(axis=1) | upper.all(axis=1)).any(axis=0)
    pieces = _pieces_of(corners, found, len(seen.nodes))
    if (small := found & ~np.isin(pieces, pieces[has_a_face])).any():
        raise _unseen(grid, name, small, "small or too thin")
    # An edge belongs to 2^(d−1) cells.
    slips = (((seen.hits > 0) & ~lower & ~upper).sum(axis=(0, 1)) * found + is_traced) / 2 ** (d - 1)
    if parts_nodes:
        slips += _one_node_wide(grid, seen.nodes)[corners[0]]
    crossings = ((lower != upper) & found).sum() / 2 ** (d - 1)
    if slips.sum() > (d > 1) * _USUAL_SLIPS * max(grid.cells) ** (d - 2) + _SLIPS_BY_CROSSING * crossings:
        raise _unseen(grid, name, slips > 0, "thin")


def count_pieces(grid: Grid, where: LevelSet) -> int:
    """Return the number of pieces of a set, as far as the grid's nodes show them."""
    corners, nodes = grid.corners, where.contains(grid.points)
    cells = np.logical_or.reduce(nodes[corners])
    return len(np.unique(_pieces_of(corners, cells, len(nodes))[cells]))


def _pieces_of(corners: Indices, chosen: Mask, n: int) -> Indices:
    """Number the cells so that `chosen` ones which share a node have one number."""
    ends = corners[:, chosen]
    return label_components(n, np.tile(ends[0], len(ends) - 1), ends[1:].ravel())[corners[0]]


def _one_node_wide(grid: Grid, nodes: Mask) -> Mask:
    table, narrow = nodes.reshape(grid.shape), np.zeros(grid.shape, bool)
    for axis, wraps in enumerate(grid.periodic):
        alone = table & ~np.roll(table, 1, axis) & ~np.roll(table, -1, axis)
        if not wraps:
            np.moveaxis(alone, axis, 0)[[0, -1]] = False
        narrow |= alone
    return narrow.ravel()


def _unseen(grid: Grid, name: str, cells: Mask, flaw: str) -> UnseenError:
    places = grid.centres[cells]
    return UnseenError(
        f"The grid of {' x '.join(map(str, grid.cells))} cells cannot see {name}: near "
        f"{shown(places[len(places) // 2])} it is too {flaw}. Make it wider, or raise the resolution."
    )
