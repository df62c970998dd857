"""Where the edges of a grid cross the border of a set, and the simplices on either side of it."""

from collections.abc import Callable

import numpy as np

from cvxplap.arrays import Floats, Indices, Mask
from cvxplap.graphs.grids import Grid, into_box, unit_corners, unit_edges
from cvxplap.models.continuum.simplices import Edge, Simplices, splittings, volumes

Test = Callable[[Floats], Mask]

_BISECTIONS = 44
_ON_A_NODE = 1e-5  # of an edge: a crossing this near to a node is on it
_TILT_DIGITS = 9  # a border that runs along an axis must not seem tilted by rounding
_FLAT = 1e-15  # of a cell: a simplex of less volume has none


class Crossings:
    """The crossings in those cells, `among` some, that have corners on both sides of a border.

    Parameters
    ----------
    is_far : (n,) array
        Which nodes lie beyond the border. `test` says the same of any points.
    shortest : float
        A crossing is moved away from the near side's node, to at least this share of the edge.

    Attributes
    ----------
    near, far : (crossings, d) arrays
        A point just before each crossing, and one just beyond it.
    cells : array
        The cells that are split. One stays whole if its far corners all lie on the border, or if no plane could part
        its corners as the border does.
    """

    def __init__(
        self, grid: Grid, corners: Indices, among: Mask, is_far: Mask, test: Test, shortest: float = 0.0
    ) -> None:
        self._d, sides = len(grid.shape), is_far[corners]
        self._mixed = np.flatnonzero(among & sides.any(axis=0) & ~sides.all(axis=0))
        self._corners, sides = corners[:, self._mixed], sides[:, self._mixed]
        owners, near_ends, far_ends = self._number_edges(sides)
        starts = unit_corners(self._d)[near_ends]
        steps = unit_corners(self._d)[far_ends] - starts
        lows, sizes = grid.frames(self._mixed[owners])
        far_nodes = grid.points[self._corners[far_ends, owners]]
        lengths = self._bisect(grid, test, lows + sizes * starts, sizes * steps, far_nodes)
        is_on_a_node = np.abs(lengths - np.rint(lengths)) < _ON_A_NODE
        lengths = np.where(is_on_a_node, np.rint(lengths), lengths).clip(shortest)
        self._places = starts + steps * lengths[:, None]
        # Along an axis whose edges are not cut, the near side is deeper at the end where the cut edges are longer.
        tilts = [np.bincount(owners, lengths * (2 * bits - 1), len(self._mixed)) for bits in starts.T]
        self._tilts = np.round(np.column_stack(tilts), _TILT_DIGITS)

        on_border = np.zeros(sides.shape, bool)
        on_border[far_ends[lengths == 1], owners[lengths == 1]] = True
        is_cut = np.count_nonzero(sides & ~on_border, axis=0) > 0
        is_cut[owners[lengths < 1]] = True
        self._kinds = self._by_far_corners(sides, is_cut)
        self.cells = self._mixed[np.concatenate([np.empty(0, np.intp), *self._kinds.values()])]

    def _number_edges(self, sides: Mask) -> tuple[Indices, Indices, Indices]:
        """Number the edges that cross. Return the cell that owns each, and its near and its far corner."""
        lower, upper = unit_edges(self._d).reshape(2, -1)
        edges, owners = np.nonzero(sides[lower] != sides[upper])
        ends = np.array([lower[edges], upper[edges]])
        self._numbers = np.full((len(sides), len(sides), len(self._mixed)), -1, np.int32)
        self._numbers[ends[0], ends[1], owners] = np.arange(len(owners))
        near_ends, far_ends = np.where(sides[ends[0], owners], ends[::-1], ends)
        return owners, near_ends, far_ends

    def _by_far_corners(self, sides: Mask, is_cut: Mask) -> dict[frozenset[int], Indices]:
        """Group the cut cells by their far corners, and leave out those that no plane could cut so."""
        kinds: dict[frozenset[int], Indices] = {}
        patterns = 2 ** np.arange(len(sides)) @ sides  # bit k says that corner k is far
        for pattern in np.unique(patterns[is_cut]):
            far = frozenset(corner for corner in range(len(sides)) if pattern >> corner & 1)
            if splittings(far, self._d):
                kinds[far] = np.flatnonzero(is_cut & (patterns == pattern))
        return kinds

    def _bisect(self, grid: Grid, test: Test, origins: Floats, steps: Floats, far: Floats) -> Floats:
        """Find the crossings, and return the share of each edge on the near side. Only signs are trusted."""
        lengths = np.zeros(len(origins))
        for width in 0.5 ** np.arange(1, _BISECTIONS + 1):
            trials = origins + steps * (lengths + width)[:, None]
            is_far = test(trials)
            lengths, far = lengths + width * ~is_far, np.where(is_far[:, None], trials, far)
        near = origins + steps * lengths[:, None]
        self.near, self.far = (into_box(points, grid.bounds, grid.periodic) for points in (near, far))
        return lengths

    def split(self, values: Floats, *, far: bool = False) -> Simplices:
        """Return the simplices on one side, with these values at the crossings.

        Walks start at the deepest corner, so that two cells split the face between them alike.
        """
        parts, cube = [Simplices.none(self._d)], unit_corners(self._d)
        for far_corners, all_owners in self._kinds.items():
            ways = splittings(far_corners if far else frozenset(range(len(cube))) - far_corners, self._d)
            depths = (-1 if far else 1) * (cube[list(ways)] @ self._tilts[all_owners].T)
            for number, walks in enumerate(ways.values()):
                owners = all_owners[depths.argmax(axis=0) == number]
                parts += [self._simplices(owners, walk, values) for walk in walks]
        simplices = Simplices.joined(parts)
        return simplices.subset(simplices.shares > _FLAT)

    def _simplices(self, owners: Indices, walk: tuple[Edge, ...], values: Floats) -> Simplices:
        lower, upper = np.transpose(walk)
        crossings, is_corner = self._numbers[lower, upper][:, owners].T, lower == upper
        nodes = np.where(is_corner, self._corners[lower][:, owners].T, -1)
        places = np.where(is_corner[:, None], unit_corners(self._d)[lower], self._places[crossings])
        heights = np.where(is_corner, 0, values[crossings])
        return Simplices(self._mixed[owners], nodes, places, heights, volumes(places))
