"""Cells that the border of a labeled set cuts, split into simplices on which f is linear.

A staircase of whole cells would be of first order. So each edge that enters the set ends where it crosses the border,
and each side of the cell is split as follows. From a corner, walk along edges that stay on that side, each along a new
axis, and then join the last corner to the crossings in the face of the axes that are left. The gradient on such a
simplex has one difference for each step, and one more from the last corner to the plane of the crossings. These are
orthogonal, so its norm is that of a group of differences, as in a whole cell.
"""

import itertools
import math
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from cvxplap.arrays import Floats, Indices, Mask

Edge = tuple[int, int]
"""Two corners of the unit cube, the lower first, numbered in C order. A corner alone is an edge to itself."""


class Simplices(NamedTuple):
    """Simplices, in the order of their cells. Each lists the corners of its walk, and then its crossings.

    Attributes
    ----------
    cells : (S,) array
    nodes : (S, d + 1) array
        The node at each vertex, or −1 at a crossing.
    places : (S, d + 1, d) array
        The vertices, as shares of the cell's sides.
    values : (S, d + 1) array
        f at each crossing, and 0 elsewhere.
    shares : (S,) array
        The share of the cell's volume for which each counts.
    """

    cells: Indices
    nodes: Indices
    places: Floats
    values: Floats
    shares: Floats

    @classmethod
    def none(cls, d: int) -> "Simplices":
        """Return no simplex."""
        no = np.empty(0, np.intp)
        return cls(no, no.reshape(0, d + 1), np.empty((0, d + 1, d)), np.empty((0, d + 1)), np.empty(0))

    @classmethod
    def joined(cls, parts: "list[Simplices]") -> "Simplices":
        """Return those of all the parts, in order."""
        simplices = cls(*map(np.concatenate, zip(*parts, strict=True)))
        return simplices.subset(np.argsort(simplices.cells, kind="stable"))

    def subset(self, chosen: Mask | Indices) -> "Simplices":
        """Return only these."""
        return Simplices(**{name: field[chosen] for name, field in self._asdict().items()})

    def evaluate(self, values: Floats, cells: Indices, places: Floats) -> Floats:
        """Return f at places in cut cells, each from the simplex that holds it, or comes nearest to."""
        firsts, lasts = (np.searchsorted(self.cells, cells, side) for side in ("left", "right"))
        heights, slopes = np.where(self.nodes < 0, self.values, values[self.nodes]), _slopes(self.places)
        result, best = np.empty(len(cells)), np.full(len(cells), -np.inf)
        for step in range((lasts - firsts).max(initial=0)):
            own = np.minimum(firsts + step, lasts - 1)
            weights = np.einsum("mvd,md->mv", slopes[own], places - self.places[own, 0])
            rises = (weights * (heights[own] - heights[own, :1])).sum(axis=1)
            weights[:, 0] += 1
            depths = (weights / np.linalg.norm(slopes[own], axis=2)).min(axis=1)
            result, best = np.where(depths > best, heights[own, 0] + rises, result), np.maximum(best, depths)
        return result

    def across(self, sides: Floats) -> tuple[Floats, Floats, Floats]:
        """Describe the plane of the crossings, in cells with these (S, d) sides.

        Return its distance from the last corner, f at the foot of that distance, and the slope of f within it.
        """
        rows, last = np.arange(len(sides)), (self.nodes >= 0).sum(axis=1) - 1
        places = self.places - self.places[rows, last][:, None]
        is_left = (places * (self.nodes < 0)[..., None]).any(axis=1)  # the axes that the walk did not take
        slopes = _slopes(self.places) * (is_left / sides)[:, None]
        normals, first = slopes[rows, last], self.values[:, -1]
        heights = 1 / np.linalg.norm(normals, axis=1)
        normals = normals * heights[:, None]
        known = np.einsum("svd,sv->sd", slopes, (self.values - first[:, None]) * (self.nodes < 0))
        outward = (known * normals).sum(axis=1)
        along = np.hypot.reduce(np.abs(known - outward[:, None] * normals), axis=1)
        return heights, first - outward * heights, along


def volumes(places: Floats) -> Floats:
    """Return the volume of each simplex."""
    return np.abs(np.linalg.det(places[:, 1:] - places[:, :1])) / math.factorial(places.shape[2])


def _slopes(places: Floats) -> Floats:
    """Return the gradient of each vertex's barycentric coordinate: (S, d + 1, d)."""
    others = np.linalg.inv(places[:, 1:] - places[:, :1]).transpose(0, 2, 1)
    return np.concatenate([-others.sum(axis=1, keepdims=True), others], axis=1)


@cache
def splittings(side: frozenset[int], d: int) -> dict[int, list[tuple[Edge, ...]]]:
    """Split the part of the unit cube that holds these corners, from each corner at which the walks may start.

    There is none if no plane could cut the cube so.
    """
    axes = frozenset(1 << axis for axis in range(d))
    # From every corner of the side, each step towards the start must stay on the side.
    return {
        start: list(_walks(side, start, axes))
        for start in sorted(side)
        if all(corner ^ axis in side for corner in side for axis in axes if (corner ^ start) & axis)
    }


def _walks(side: frozenset[int], corner: int, axes: frozenset[int]) -> Iterator[tuple[Edge, ...]]:
    for crossings in _border(side, corner, axes):
        yield (corner, corner), *crossings
    for axis in sorted(axes):
        if corner ^ axis in side:
            for rest in _walks(side, corner ^ axis, axes - {axis}):
                yield (corner, corner), *rest


def _border(side: frozenset[int], corner: int, axes: frozenset[int]) -> Iterator[tuple[Edge, ...]]:
    """Split the border within the face that these axes span from a corner, as a fan from its first crossing."""
    steps = itertools.product(*((0, axis) for axis in sorted(axes)))
    face = sorted(corner ^ sum(step) for step in steps)
    edges = [
        (low, low | axis) for low in face for axis in sorted(axes) if (low in side) != (low | axis in side)
    ]
    if not edges:
        return
    if len(axes) == 1:
        yield (edges[0],)
        return
    for axis, end in itertools.product(sorted(axes), (0, 1)):
        if not all(bool(hub & axis) == end for hub in edges[0]):
            for rest in _border(side, corner & ~axis | axis * end, axes - {axis}):
                yield edges[0], *rest
