"""Functions of space as users give them: values, bounds, and the sets where a function is at most 0."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from cvxplap.arrays import Floats, Indices, Mask, as_floats, as_number
from cvxplap.graphs.grids import into_box

Field = Callable[[Floats], Any] | float
Regions = Sequence[tuple[Callable[[Floats], Any], Field]]

_ON_THE_BORDER = 1e-10  # of the usual size of a set's function: so far from 0 may rounding leave it
_SAME_VALUE = 1e-9  # of the largest label
_BLOCK = 128
_LATTICE_SIZE, _LATTICE_BASE = 1021, 374  # Korobov's rule with a base that spreads well in 2-D and in 3-D


def evaluate(field: Field, points: Floats, name: str) -> Floats:
    """Return the m finite values that a function of space, or a constant, takes at (m, d) points."""
    values = _values(field, points, name)
    require(np.isfinite(values), values, points, f"{name} must be finite")
    return values


def evaluate_bound(field: Field | None, points: Floats, name: str) -> Floats:
    """Return the bound "lower" or "upper" at each point. NaN, or an infinity on its own side, is no bound."""
    absent = -np.inf if name == "lower" else np.inf
    if field is None or (not callable(field) and field == absent):
        return np.full(len(points), absent)
    values = _values(field, points, name)
    require(values != -absent, values, points, f"{name} must leave room for f")
    return np.where(np.isnan(values), absent, values)


def _values(field: Field, points: Floats, name: str, *, is_level: bool = False) -> Floats:
    if callable(field) and not len(points):
        return np.empty(0)
    given = field(points.copy()) if callable(field) else as_number(field, f"{name}, if it is not a function,")
    if is_level and np.asarray(given).dtype == bool:
        raise TypeError(
            f"{name} returned True and False, but it must return numbers: at most 0 inside the set."
        )
    values = as_floats(given, f"The values of {name}")
    if values.shape not in ((), (len(points),), (len(points), 1)):
        raise ValueError(
            f"{name} must take (m, d) points and return m values, "
            f"but for shape {points.shape} it returned shape {values.shape}."
        )
    return np.broadcast_to(values.ravel(), len(points))


def require(holds: Mask, values: Floats, points: Floats, rule: str) -> None:
    """Refuse the first of `values` for which the rule fails."""
    if not holds.all():
        first = holds.argmin()
        raise ValueError(f"{rule}, but at {shown(points[first])} it is {values[first]}.")


def shown(point: Floats) -> str:
    """Write a point for a message."""
    return f"({', '.join(f'{x:.6g}' for x in point)})"


def lattice(d: int) -> Floats:
    """Return about a thousand points that fill the unit cube evenly, no two of them in line along an axis."""
    multiples = np.outer(np.arange(_LATTICE_SIZE), [pow(_LATTICE_BASE, k, _LATTICE_SIZE) for k in range(d)])
    return (multiples % _LATTICE_SIZE + 0.5) / _LATTICE_SIZE


def in_blocks(cells: Indices) -> list[Indices]:
    """Split cells into blocks so small that a lattice in each of them stays in the cache."""
    return np.array_split(cells, len(cells) // _BLOCK + 1)


class LevelSet:
    """The points at which a function is at most 0, to rounding."""

    def __init__(self, function: Any, name: str, bounds: Floats, periodic: tuple[bool, ...]) -> None:
        if not callable(function):
            raise TypeError(
                f"{name} must be a function that is at most 0 inside the set, not {function!r:.80}."
            )
        self.function, self.name, self._box = function, name, (bounds, periodic)
        sizes = np.abs(self.levels(bounds[:, 0] + lattice(len(bounds)) * np.diff(bounds).ravel()))
        self._slack = _ON_THE_BORDER * float(np.median(np.nan_to_num(sizes, posinf=0)))

    def levels(self, points: Floats) -> Floats:
        """Return the function's values, which may be infinite."""
        with np.errstate(all="ignore"):
            levels = _values(self.function, into_box(points, *self._box), self.name, is_level=True)
        require(~np.isnan(levels), levels, points, f"{self.name} must be a number everywhere in the box")
        return levels

    def heights(self, points: Floats) -> Floats:
        """Return the levels, less what rounding may have added."""
        return self.levels(points) - self._slack

    def contains(self, points: Floats) -> Mask:
        """Return which points lie in the set or on its border."""
        return self.heights(points) <= 0

    def lacks(self, points: Floats) -> Mask:
        """Return which points lie outside the set."""
        return ~self.contains(points)


class Region(NamedTuple):
    """A set on which f is given."""

    where: LevelSet
    value: Field


def read_regions(regions: Regions | None, bounds: Floats, periodic: tuple[bool, ...]) -> tuple[Region, ...]:
    """Check a list of pairs (function, value)."""
    pairs = regions.items() if isinstance(regions, Mapping) else () if regions is None else regions
    if not np.iterable(pairs) or not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in pairs):
        raise TypeError(f"regions must be a list of pairs (function, value), not {regions!r:.80}.")
    return tuple(
        Region(
            LevelSet(function, f"regions[{number}]", bounds, periodic),
            value if callable(value) else as_number(value, f"The value of regions[{number}]"),
        )
        for number, (function, value) in enumerate(pairs)
    )


def region_values(regions: Sequence[Region], points: Floats, strict: Mask | bool = True) -> Floats:
    """Return the value that the regions give each point, or NaN. Where `strict`, they must agree."""
    table = np.full((len(regions) + 1, len(points)), np.nan)
    for row, (where, value) in zip(table, regions, strict=False):
        within = where.contains(points)
        row[within] = evaluate(value, points[within], f"The value of {where.name}")
    lowest, highest = np.fmin.reduce(table), np.fmax.reduce(table)
    if (clashes := np.flatnonzero(differ(lowest, highest) & strict)).size:
        values = table[:, clashes[0]]
        first, second = (regions[int(pick(values))].where.name for pick in (np.nanargmin, np.nanargmax))
        raise ValueError(
            f"{first} and {second} contradict each other: at {shown(points[clashes[0]])} they give "
            f"{np.nanmin(values):g} and {np.nanmax(values):g}. Leave a gap between them."
        )
    return lowest


def differ(first: Floats, second: Floats) -> Mask:
    """Return where two arrays of labels are both given, and differ by more than rounding."""
    size = np.fmax.reduce(np.abs(np.r_[first, second]), initial=0)
    return np.abs(first - second) > _SAME_VALUE * size
