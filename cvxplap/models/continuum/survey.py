"""What the domain, the regions and the boundary values come to on one grid."""

import math
from typing import NamedTuple

import numpy as np

from cvxplap.arrays import Floats, Indices, Mask
from cvxplap.graphs import nearest_neighbors
from cvxplap.graphs.grids import Grid, period_of
from cvxplap.models.continuum.crossings import Crossings
from cvxplap.models.continuum.domains import rim_nodes, share_inside, weigh_cells
from cvxplap.models.continuum.fields import Field, LevelSet, differ, evaluate, region_values, shown
from cvxplap.models.continuum.problem import Problem
from cvxplap.models.continuum.sight import UnseenError, look, refuse_if_unseen
from cvxplap.models.continuum.simplices import Simplices

# The least share of an edge between a free node and a crossing. A shorter edge would lose its difference in rounding,
# and in 1-D its weight, length^(1 − p), in overflow.
_SHORTEST, _LEAST_POWER = 1e-4, 1e-200


class Survey(NamedTuple):
    """The geometry of a problem on a grid.

    Attributes
    ----------
    shares : (2^d, cells) array
        Each corner's share of its cell, within the domain.
    inside : (n,) array
        Which nodes lie in the domain.
    held : (n,) array
        The values that the regions and the boundary impose, and NaN at other nodes.
    simplices : Simplices
        They replace the cells that the border of those sets cuts.
    spots : (cells, d) array
        A point of each cell, in the domain if any is, at which the density and the source are read.
    """

    grid: Grid
    shares: Floats
    inside: Mask
    held: Floats
    simplices: Simplices
    spots: Floats

    @property
    def used(self) -> Mask:
        """The cells that hold some of the domain."""
        used = self.shares[0] > 0
        used[self.simplices.cells] = True
        return used

    def interpolate(self, values: Floats, points: Floats) -> Floats:
        """Return f at points of the domain. In a sliver that no cell holds, the nearest cell's f goes on."""
        grid, used = self.grid, self.used
        cells, places = grid.locate(points)
        if (astray := ~used[cells]).any():
            near = np.flatnonzero(used)
            cells[astray] = near[nearest_neighbors(grid.centres[near], 1, points[astray])[1][:, 0]]
            lows, sides = grid.frames(cells[astray])
            places[astray] = (points[astray] - lows) / sides
        result, is_cut = grid.blend(values, cells, places), np.isin(cells, self.simplices.cells)
        result[is_cut] = self.simplices.evaluate(values, cells[is_cut], places[is_cut])
        return result


def survey(problem: Problem, grid: Grid) -> Survey:
    """Read a problem's sets on a grid. Raise UnseenError if it is too coarse for one of them."""
    d, n = problem.d, math.prod(grid.shape)
    shares = np.broadcast_to(0.5**d, (2**d, math.prod(grid.cells)))
    found = Survey(grid, shares, np.ones(n, bool), np.full(n, np.nan), Simplices.none(d), grid.centres)
    if problem.domain is not None or problem.regions:
        corners, touched = grid.corners, found.used
        if problem.domain is not None:
            found, touched = _with_domain(found, corners, problem.domain, is_free=problem.boundary is None)
        if problem.regions or problem.boundary is not None:
            found = _with_held_sets(found, corners, touched, problem)
    if problem.boundary is not None:
        _hold_boundary(found, grid.boundary[found.inside[grid.boundary]], problem.boundary)
    return found


def _hold_boundary(found: Survey, nodes: Indices, boundary: Field) -> None:
    points = found.grid.points[nodes]
    values = evaluate(boundary, points, "boundary")
    if (clashes := points[differ(values, found.held[nodes])]).size:
        raise ValueError(
            f"A region contradicts the boundary value at {shown(clashes[0])}. Leave a gap between them."
        )
    found.held[nodes] = values


def _with_domain(found: Survey, corners: Indices, domain: LevelSet, *, is_free: bool) -> tuple[Survey, Mask]:
    """Weight the cells by the domain. Also return those that it touches."""
    grid = found.grid
    seen = look(grid, corners, domain)
    if not (touched := seen.cells(corners)).any():
        raise UnseenError(
            "The grid cannot see the domain: its function is above 0 at every node. The domain must be where it is "
            "at most 0, and lie within the bounds. If it is small, narrow the bounds or raise the resolution."
        )
    refuse_if_unseen(grid, corners, seen, "a part of the domain")
    refuse_if_unseen(grid, corners, seen.opposite, "a hole or a gap in the domain", parts_nodes=is_free)
    shares, spots = weigh_cells(grid, corners, domain, seen)
    if not shares.any():
        raise UnseenError(
            "The grid cannot see the domain, which has no volume. A curve or a surface needs a width."
        )
    return found._replace(shares=shares, inside=seen.nodes, spots=spots), touched


def _with_held_sets(found: Survey, corners: Indices, touched: Mask, problem: Problem) -> Survey:
    """Fix the nodes in the regions, and with boundary values those outside the domain. Split the cells between."""
    grid, held, regions = found.grid, found.held, problem.regions
    nodes = np.flatnonzero(np.bincount(corners[:, touched].ravel(), minlength=len(held)))
    held[nodes] = region_values(regions, grid.points[nodes], strict=found.inside[nodes])
    is_outer, tests = np.zeros(len(held), bool), [region.where.contains for region in regions]
    if problem.domain is not None and problem.boundary is not None:
        _hold_boundary(found, rim_nodes(grid, corners, problem.domain, found.inside), problem.boundary)
        is_outer[nodes] = ~found.inside[nodes] & np.isnan(held[nodes])
        tests.append(problem.domain.lacks)
    shortest = max(_SHORTEST, _LEAST_POWER ** (1 / problem.p)) if problem.d == 1 else _SHORTEST

    def is_given(points: Floats) -> Mask:
        return np.any([test(points) for test in tests], axis=0)

    crossings = Crossings(grid, corners, touched, ~np.isnan(held) | is_outer, is_given, shortest)
    is_within = problem.contains(crossings.near)
    for region in regions:
        _check_seen(found, corners, touched, region.where, crossings.far[is_within])
    values = region_values(regions, crossings.far, strict=False)
    if problem.boundary is not None:
        values[np.isnan(values)] = evaluate(problem.boundary, crossings.near[np.isnan(values)], "boundary")
    if is_outer.any():  # the user's function need not be defined out there
        period = period_of(grid.bounds, grid.periodic)
        held[is_outer] = values[nearest_neighbors(crossings.near, 1, grid.points[is_outer], period)[1][:, 0]]
    simplices = _both_sides(found, problem, crossings, values, is_within, is_outer)
    # A tip of the domain that holds no free node is best continued from the next cell.
    is_idle = np.logical_and(is_outer[corners].any(axis=0), ~np.isnan(held[corners]).any(axis=0))
    is_idle[crossings.cells], is_idle[simplices.cells] = True, False
    return found._replace(shares=found.shares * ~is_idle, simplices=simplices)


def _check_seen(found: Survey, corners: Indices, touched: Mask, region: LevelSet, entries: Floats) -> None:
    """Refuse a region that is too small or thin, or that holds no node of the domain and no entry from it."""
    seen = look(found.grid, corners, region)
    refuse_if_unseen(found.grid, corners, seen, region.name, touched)
    if not (seen.nodes & found.inside).any() and not region.contains(entries).any():
        raise UnseenError(
            f"The grid cannot see {region.name}: no node of the domain lies in it or beside it. A region is where its "
            "function is at most 0. It must meet the domain, and a curve needs a width: to label a part of the "
            "border, take all that lies beyond it."
        )


def _both_sides(
    found: Survey, problem: Problem, crossings: Crossings, values: Floats, is_within: Mask, is_outer: Mask
) -> Simplices:
    """Return the simplices where f is free and where a region gives it, each weighted by its part in the domain."""
    free, given = crossings.split(values), crossings.split(values, far=True)
    given = given.subset(np.flatnonzero(~(is_outer[given.nodes] & (given.nodes >= 0)).any(axis=1)))
    if problem.domain is not None:
        marks = crossings.split(is_within.astype(float))
        is_vertex_inside = np.where(marks.nodes < 0, marks.values > 0, found.inside[marks.nodes])
        leaves = np.flatnonzero(~is_vertex_inside.all(axis=1))
        free.shares[leaves] *= share_inside(found.grid, problem.domain, free.subset(leaves))
        lows, sides = found.grid.frames(given.cells)  # their energy is a constant, so the centroid decides
        given.shares[problem.domain.lacks(lows + sides * given.places.mean(axis=1))] = 0
        free = free.subset(free.shares > 0)
        given = given.subset((given.shares > 0) | np.isin(given.cells, free.cells))
    return Simplices.joined([free, given])
