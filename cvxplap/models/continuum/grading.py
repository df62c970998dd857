"""Where a grid's lines go: through given points, and closer together where f bends sharply."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from cvxplap.arrays import Floats, frozen
from cvxplap.graphs import nearest_neighbors
from cvxplap.graphs.grids import MAX_CELLS, SAME_LINE, Grid, period_of

# Before anything is known of f: the cells for each unit of an axis's stretched length, and the least and most.
_USUAL_CELLS = {1: (0, 2000, 400_000), 2: (19, 128, 288), 3: (4, 24, 40)}
_CELLS_BETWEEN_POINTS = 4
FEW_POINTS = 8
# The stretched length that is spread evenly over an axis, which caps the size of cells.
_EVEN_PART = {2: 4, 3: 1}
_THINNEST = 100 * SAME_LINE  # of a side: the floor under a distance, which keeps cells clear of rounding
# A stretch is tabulated at this many distances from each line, of which the first is at most this share of a side.
_TABLE_STEPS, _FIRST_STEP = 300, 1e-3


class Axis(NamedTuple):
    """The `breaks` at which lines must lie, and a table of the coordinate s(x) in which cells are equal."""

    breaks: Floats
    x: Floats
    s: Floats

    def counts(self, cells: float) -> Floats:
        """Share cells out among the stretches between the breaks. Each gets at least one."""
        return np.diff(np.rint(np.interp(self.breaks, self.x, self.s) / self.s[-1] * cells)).clip(1)

    def lines(self, counts: Floats) -> Floats:
        """Cut the stretch between each two breaks into that many cells."""
        firsts, marks = np.r_[0, np.cumsum(counts)].astype(int), np.interp(self.breaks, self.x, self.s)
        lines = np.interp(np.interp(np.arange(firsts[-1] + 1), firsts, marks), self.s, self.x)
        lines[firsts] = self.breaks
        return frozen(lines)

    def refined(self, lines: Floats, rates: Floats) -> "Axis":
        """Raise ds/dx to at least `rates` between these lines."""
        x = np.union1d(self.x, lines)
        middles, steps = (x[:-1] + x[1:]) / 2, np.diff(np.interp(x, self.x, self.s))
        wanted = rates[np.searchsorted(lines[1:-1], middles)] * np.diff(x)
        return Axis(self.breaks, x, np.r_[0, np.cumsum(np.maximum(steps, wanted))])


@dataclass(frozen=True, eq=False)
class Grading:
    """A family of grids that differ only in their number of cells. Each axis's s counts its usual cells."""

    bounds: Floats
    periodic: tuple[bool, ...]
    axes: tuple[Axis, ...]

    @classmethod
    def through(cls, bounds: Floats, periodic: tuple[bool, ...], points: Floats, depth: float | None) -> Self:
        """Put a node at each point.

        Cells shrink towards a point, down to `depth` times its reach, which is half the way to the next.
        If that is None, they are uniform between the points' lines.
        """
        lengths, offsets = bounds[:, 1] - bounds[:, 0], points - bounds[:, 0]
        breaks = [_breaks(places, length) for places, length in zip(offsets.T, lengths, strict=True)]
        _check_size([len(lines) - 1 for lines in breaks], "Each label needs its own lines: use fewer labels.")
        reaches, axes = _reaches(offsets, bounds, periodic), []
        rate, least, most = _USUAL_CELLS[len(bounds)]
        for lines, places, wraps in zip(breaks, offsets.T, periodic, strict=True):
            x, s = lines, lines / lines[-1]
            if depth is not None:
                x, s = _stretch(lines, places, reaches, depth, wraps)
                s = s + _EVEN_PART[len(bounds)] * x / x[-1]
            count = min(max(rate * s[-1], _CELLS_BETWEEN_POINTS * len(lines), least), most)
            axes.append(Axis(lines, x, s / s[-1] * 4 * round(count / 4)))
        return cls(bounds, periodic, tuple(axes))

    @property
    def cells(self) -> Floats:
        """The usual number of cells on each axis."""
        return np.array([axis.s[-1] for axis in self.axes])

    def grid(self, cells: Sequence[float] | Floats) -> Grid:
        """Return the grid with that many cells on each axis, or more where the points' own lines need more."""
        counts = [axis.counts(count) for axis, count in zip(self.axes, cells, strict=True)]
        _check_size([int(count.sum()) for count in counts], "Use a lower resolution, or fewer labels.")
        return Grid(self.bounds, tuple(map(Axis.lines, self.axes, counts)), self.periodic)

    def pinned(self, places: list[Floats]) -> Self:
        """Keep a line at each of these offsets along each axis."""
        axes = (
            axis._replace(breaks=_breaks(np.r_[axis.breaks, more], axis.breaks[-1]))
            for axis, more in zip(self.axes, places, strict=True)
        )
        return replace(self, axes=tuple(axes))

    def shortfall(self, grid: Grid, rates: list[Floats]) -> float:
        """Return the largest factor by which the usual cells fall short of those that `refined` would ask for."""
        return max(
            (wanted * np.diff(lines) / np.diff(np.interp(lines, axis.x, axis.s))).max()
            for axis, lines, wanted in zip(self.axes, grid.offsets, rates, strict=True)
        )

    def refined(self, grid: Grid, rates: list[Floats]) -> Self:
        """Ask for at least `rates` cells to a unit of length, within each cell of each axis of `grid`."""
        return replace(self, axes=tuple(map(Axis.refined, self.axes, grid.offsets, rates)))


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


def _reaches(points: Floats, bounds: Floats, periodic: tuple[bool, ...]) -> Floats:
    """Return the radius within which each point stands alone: half the way to the next, if any."""
    longest = np.diff(bounds).max()
    if len(points) <= 1:
        return np.full(len(points), longest / 2)
    gaps = nearest_neighbors(points / longest, 1, period=period_of(bounds / longest, periodic))[0][:, 0]
    return longest / 2 * np.where(gaps > 2 * SAME_LINE, gaps, 1)  # a point given twice is one point


def _stretch(
    breaks: Floats, places: Floats, reaches: Floats, depth: float, wraps: bool
) -> tuple[Floats, Floats]:
    """Tabulate the coordinate s(x) in which the cells of an axis are equal.

    At a distance r from a point, ds/dx = (r / reach)^(1/3) / r, so that lines leave it like t³. Many points must
    share the lines, and get t². Beyond the reach it is 1 / r, which resolves close points at their own scale. The
    point that asks for the finest cells has its way.
    """
    power = 1 / 3 if len(places) <= FEW_POINTS else 1 / 2
    least_reaches, length = np.full(len(breaks), np.inf), breaks[-1]
    np.minimum.at(least_reaches, np.searchsorted((breaks[:-1] + breaks[1:]) / 2, places), reaches)
    floors = np.maximum(depth * least_reaches, _THINNEST * length)
    finest, halves = min(floors.min(), _FIRST_STEP * length), np.diff(breaks) / 2
    steps = (np.geomspace(finest, halves + finest, _TABLE_STEPS, axis=1) - finest)[:, 1:]
    x = np.unique(np.r_[breaks, (breaks[:-1, None] + steps).flat, (breaks[1:, None] - steps[:, :-1]).flat])
    middles, rates = (x[:-1] + x[1:]) / 2, np.zeros(len(x) - 1)
    for place, reach, floor in zip(breaks, least_reaches, floors, strict=True):
        if reach < np.inf:
            distances = np.abs(middles - place)
            r = (np.minimum(distances, length - distances) if wraps else distances) + floor
            rates = np.maximum(rates, np.minimum(r / reach, 1) ** power / r)
    return x, np.r_[0, np.cumsum(rates * np.diff(x))]
