"""Tensor grids on a box, with lines through given points and cells that shrink towards them."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
from numpy.typing import ArrayLike

from cvxplap.arrays import Floats, Indices, as_floats, as_points, frozen, tolerates_underflow
from cvxplap.graphs.neighbors import nearest_neighbors

MAX_CELLS = {1: 4_000_000, 2: 1_500_000, 3: 400_000}
SAME_LINE = 1e-12  # as a share of a side: a thinner cell would lose its differences to rounding
# By default: the cells for each unit of an axis's stretched length, and the least and most.
_DEFAULT_CELLS = {1: (0, 2000, 400_000), 2: (19, 100, 288), 3: (4, 24, 40)}


@dataclass(frozen=True, eq=False)
class Grid:
    """The nodes of a tensor grid, numbered in C order.

    Attributes
    ----------
    bounds : (d, 2) array
    offsets : tuple of d arrays
        Where the lines cross each axis, measured from the box's lower corner, so that a box far from the
        origin has the same cells as one at it.
    """

    bounds: Floats
    offsets: tuple[Floats, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of nodes along each axis."""
        return tuple(len(lines) for lines in self.offsets)

    @property
    def axes(self) -> list[Floats]:
        """The coordinates of the lines on each axis."""
        return [
            np.r_[low + lines[:-1], high]
            for (low, high), lines in zip(self.bounds, self.offsets, strict=True)
        ]

    @cached_property
    def points(self) -> Floats:
        """The (n, d) coordinates of the nodes."""
        return product(self.axes)

    @property
    def centres(self) -> Floats:
        """The coordinates of the centres of the cells."""
        return product([lines[:-1] + np.diff(lines) / 2 for lines in self.axes])

    @property
    def sides(self) -> Floats:
        """The (d, cells) side lengths of the cells."""
        return product([np.diff(lines) for lines in self.offsets]).T

    @property
    def corners(self) -> Indices:
        """The nodes of the cells, of shape (2, ..., 2, cells): an index an axis, 0 at its lower end."""
        nodes = np.arange(math.prod(self.shape), dtype=np.int32).reshape(self.shape)
        ends = itertools.product([slice(None, -1), slice(1, None)], repeat=nodes.ndim)
        return np.reshape([nodes[corner] for corner in ends], (2,) * nodes.ndim + (-1,))

    @property
    def boundary(self) -> Indices:
        """The nodes on the faces of the box."""
        inside = np.zeros([count - 2 for count in self.shape], bool)
        return np.flatnonzero(np.pad(inside, 1, constant_values=True))

    def nearest(self, points: Floats) -> Indices:
        """Return the node nearest to each point of the box."""
        places = [cells + (shares > 0.5) for cells, shares in self._locate(points)]
        return np.ravel_multi_index(places, self.shape)

    @tolerates_underflow
    def interpolate(self, values: Floats, points: Floats) -> Floats:
        """Return the multilinear interpolant of the nodes' values at points of the box."""
        ends = [((cells, 1 - shares), (cells + 1, shares)) for cells, shares in self._locate(points)]
        table, result = values.reshape(self.shape), np.zeros(len(points))
        for corner in itertools.product(*ends):
            places, shares = zip(*corner, strict=True)
            result += reduce(np.multiply, shares) * table[places]
        return result

    def _locate(self, points: Floats) -> list[tuple[Indices, Floats]]:
        """Return, for each axis, the cell of each point and the share of that cell that lies below it."""
        located = []
        for lines, places in zip(self.offsets, (points - self.bounds[:, 0]).T, strict=True):
            cells = np.clip(np.searchsorted(lines, places) - 1, 0, len(lines) - 2)
            below, above = places - lines[cells], lines[cells + 1] - places
            on_a_line = np.minimum(below, above) <= SAME_LINE * lines[-1]
            located.append((cells, np.where(on_a_line, below > above, below / (below + above))))
        return located


def as_bounds(bounds: ArrayLike) -> Floats:
    """Return the (d, 2) ends of a box in 1, 2 or 3 dimensions."""
    box = np.atleast_2d(as_floats(bounds, "bounds"))
    if box.ndim != 2 or box.shape[1] != 2:
        raise ValueError(f"bounds must hold a pair (low, high) for each axis, not have shape {box.shape}.")
    if len(box) not in MAX_CELLS:
        raise ValueError(f"A grid needs a box in 1, 2 or 3 dimensions, not {len(box)}.")
    for axis, (low, high) in enumerate(box.tolist()):
        if not 0 < high - low < math.inf:
            raise ValueError(f"bounds must be finite with low < high, but axis {axis} has ({low}, {high}).")
    return frozen(box)


def rounding_slack(bounds: Floats) -> Floats:
    """Return, for each axis of a box, the distance that is put down to rounding."""
    return SAME_LINE * np.diff(bounds).ravel() + 2 * np.spacing(np.abs(bounds).max(axis=1))


def as_points_in(bounds: Floats, data: ArrayLike, name: str) -> Floats:
    """Return (m, d) points of the box. A vector is m points on a line, or else one point."""
    points, d = as_floats(data, name), len(bounds)
    if points.size == 0:
        return np.empty((0, d))
    points = as_points(np.atleast_1d(points) if d == 1 else np.atleast_2d(points), name)
    if points.shape[1] != d:
        raise ValueError(f"{name} must have {d} coordinates each, as the box has, not {points.shape[1]}.")
    (low, high), slack = bounds.T, rounding_slack(bounds)
    if (outside := np.flatnonzero(((points < low - slack) | (points > high + slack)).any(axis=1))).size:
        raise ValueError(
            f"{name} must lie within the bounds {bounds.tolist()}, "
            f"but {tuple(points[outside[0]].tolist())} is outside."
        )
    return points.clip(low, high)


def grid_through(bounds: Floats, points: Floats, cells: Sequence[int] | None, depth: float | None) -> Grid:
    """Return a grid with a node at each point, either graded towards them or uniform between their lines.

    `cells` counts the cells on each axis. There are more where the points' own lines need more.
    They shrink down to `depth` times a point's reach, which is half the way to the next. None is uniform.
    """
    d, lengths, offsets = len(bounds), bounds[:, 1] - bounds[:, 0], points - bounds[:, 0]
    breaks = [_breaks(offsets[:, axis], lengths[axis]) for axis in range(d)]
    _check_size([len(lines) - 1 for lines in breaks], "Each label needs its own lines: use fewer labels.")
    if depth is not None:
        reaches = _reaches(offsets, lengths.max())
        maps = [_stretch(breaks[axis], offsets[:, axis], reaches, depth) for axis in range(d)]
    else:
        maps = [(lines, lines / lines[-1]) for lines in breaks]
    if cells is None:
        rate, least, most = _DEFAULT_CELLS[d]
        wanted = [max(rate * s[-1], 4 * len(lines)) for lines, (_, s) in zip(breaks, maps, strict=True)]
        cells = [4 * round(min(max(count, least), most) / 4) for count in wanted]
    marks = [np.interp(lines, x, s) for lines, (x, s) in zip(breaks, maps, strict=True)]
    counts = [np.diff(np.rint(s / s[-1] * count)).clip(1) for s, count in zip(marks, cells, strict=True)]
    _check_size([int(count.sum()) for count in counts], "Use a lower resolution, or fewer labels.")
    return Grid(bounds, tuple(map(_lines, breaks, marks, counts, maps)))


def product(axes: list[Floats]) -> Floats:
    """Return the points that take one coordinate from each axis, in C order."""
    return frozen(np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes)))


def _check_size(cells: list[int], remedy: str) -> None:
    if math.prod(cells) > (limit := MAX_CELLS[len(cells)]):
        raise ValueError(
            f"The grid would have {' x '.join(f'{count:,}' for count in cells)} cells, "
            f"but the limit in {len(cells)}-D is {limit:,}. {remedy}"
        )


def _breaks(places: Floats, length: float) -> Floats:
    """Return the ends of an axis and the places between them, less those that rounding alone sets apart."""
    near = SAME_LINE * length
    inner = np.unique(places[(places > near) & (places < length - near)])
    return np.r_[0, inner[np.diff(inner, prepend=0) > near], length]


def _reaches(points: Floats, longest: float) -> Floats:
    """Return the radius within which each point stands alone: half the way to the next, if any."""
    if len(points) == 1:
        return np.array([longest / 2])
    gaps = nearest_neighbors(points / longest, 1)[0][:, 0]
    return longest / 2 * np.where(gaps > 2 * SAME_LINE, gaps, 1)  # a point given twice is one point


def _stretch(breaks: Floats, places: Floats, reaches: Floats, depth: float) -> tuple[Floats, Floats]:
    """Tabulate the coordinate s(x) in which the cells of an axis are equal.

    At a distance r from a point, ds/dx = (r / reach)^(1/3) / r, so that lines leave it like t³. Beyond the
    reach it is 1 / r, which resolves close points at their own scale. The point that asks for the finest
    cells has its way. A constant caps their size, and a floor under r keeps them clear of rounding.
    """
    least_reaches = np.full(len(breaks), np.inf)
    np.minimum.at(least_reaches, np.searchsorted((breaks[:-1] + breaks[1:]) / 2, places), reaches)
    floors = np.maximum(depth * least_reaches, 100 * SAME_LINE * breaks[-1])
    finest, halves = min(floors.min(), breaks[-1] / 1000), np.diff(breaks) / 2
    steps = (np.geomspace(finest, halves + finest, 300, axis=1) - finest)[:, 1:]
    x = np.unique(np.r_[breaks, (breaks[:-1, None] + steps).flat, (breaks[1:, None] - steps[:, :-1]).flat])
    middles, rates = (x[:-1] + x[1:]) / 2, np.zeros(len(x) - 1)
    for place, reach, floor in zip(breaks, least_reaches, floors, strict=True):
        if reach < np.inf:
            r = np.abs(middles - place) + floor
            rates = np.maximum(rates, np.cbrt(np.minimum(r / reach, 1)) / r)
    return x, np.r_[0, np.cumsum((rates + 4 / breaks[-1]) * np.diff(x))]


def _lines(breaks: Floats, marks: Floats, counts: Floats, table: tuple[Floats, Floats]) -> Floats:
    """Cut the stretch between each two breaks, which s takes to `marks`, into `counts` cells equal in s."""
    firsts = np.r_[0, np.cumsum(counts)].astype(int)
    x, s = table
    lines = np.interp(np.interp(np.arange(firsts[-1] + 1), firsts, marks), s, x)
    lines[firsts] = breaks
    return frozen(lines)
