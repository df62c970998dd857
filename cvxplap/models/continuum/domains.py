"""How much of each cell lies in the domain.

A corner's share is the integral of its multilinear weight over that part of the cell. With these shares, a linear
function whose flow runs along a free border is exactly a minimizer. The cell's volume alone would leave an error of
first order there.
"""

import numpy as np

from cvxplap.arrays import Floats, Indices, Mask
from cvxplap.graphs.grids import Grid, corner_weights, unit_corners
from cvxplap.models.continuum.crossings import Crossings
from cvxplap.models.continuum.fields import LevelSet, in_blocks, lattice
from cvxplap.models.continuum.sight import Sighting
from cvxplap.models.continuum.simplices import Simplices

# A border that stays within this share of a cell of the plane of its crossings is taken as that plane.
_FLATNESS = 0.03
_BESIDE = 1e-5  # of a cell: a node with a point of the outside this near is on the border


def weigh_cells(grid: Grid, corners: Indices, domain: LevelSet, seen: Sighting) -> tuple[Floats, Floats]:
    """Return the (2^d, cells) shares, and a point of each cell: one in the domain, near the middle of that part."""
    touched = seen.cells(corners)
    is_cut = touched & seen.opposite.cells(corners)
    shares, spots = np.tile((touched & ~is_cut) / len(corners), (len(corners), 1)), grid.centres.copy()
    crossings = Crossings(grid, corners, touched, ~seen.nodes, domain.lacks)
    simplices = crossings.split(np.zeros(len(crossings.near)))
    flat = _flat_cells(grid, domain, simplices, seen.nodes[corners])
    for corner, parts in zip(shares, _integrals(simplices), strict=True):
        corner[flat] = np.bincount(simplices.cells, parts, len(touched))[flat]
    # Where the border has a corner, or passes between the nodes, samples have to do.
    rest, samples = np.setdiff1d(np.flatnonzero(is_cut), flat), lattice(len(grid.shape))
    for cells in in_blocks(rest):
        within = _contains(domain, grid, cells, samples)
        shares[:, cells] = corner_weights(samples) @ within.T / len(samples)
    cut = np.flatnonzero(is_cut)
    spots[cut] = _spots(grid, domain, cut, shares[:, cut])
    return shares, spots


def rim_nodes(grid: Grid, corners: Indices, domain: LevelSet, inside: Mask) -> Indices:
    """Return the nodes that lie on the domain's border. Its function may be 0 elsewhere too."""
    cells = np.flatnonzero(inside[corners].any(axis=0) & ~inside[corners].all(axis=0))
    within = _contains(domain, grid, cells, np.abs(unit_corners(len(grid.shape)) - _BESIDE))
    nodes = corners[:, cells].T
    return np.unique(nodes[inside[nodes] & ~within])


def share_inside(grid: Grid, domain: LevelSet, simplices: Simplices) -> Floats:
    """Return the share of each simplex that lies in the domain."""
    # The gaps between sorted uniform numbers are uniform on a simplex.
    samples = np.diff(np.sort(lattice(len(grid.shape))), prepend=0, append=1)
    blocks = in_blocks(np.arange(len(simplices.cells)))
    return np.concatenate(
        [
            _contains(domain, grid, simplices.cells[b], samples @ simplices.places[b]).mean(axis=1)
            for b in blocks
        ]
    )


def _contains(domain: LevelSet, grid: Grid, cells: Indices, places: Floats) -> Mask:
    """Test places within cells, of shape (k, d) or (cells, k, d)."""
    points = grid.within(cells, places).clip(*grid.bounds.T)
    return domain.contains(points.reshape(-1, points.shape[2])).reshape(points.shape[:2])


def _flat_cells(grid: Grid, domain: LevelSet, simplices: Simplices, inside: Mask) -> Indices:
    """Return the cells in which the border passes close to the middle of each facet between crossings."""
    is_crossing, d = simplices.nodes < 0, len(grid.shape)
    middles = (simplices.places * is_crossing[..., None]).sum(axis=1) / is_crossing.sum(axis=1)[:, None]
    inward = np.sign(inside[:, simplices.cells].T @ (unit_corners(d) - 0.5))
    probes = middles[:, None] + _FLATNESS * np.array([[1], [-1]]) * inward[:, None]
    within = _contains(domain, grid, simplices.cells, probes)
    return np.setdiff1d(simplices.cells, simplices.cells[~within[:, 0] | within[:, 1]])


def _integrals(simplices: Simplices) -> Floats:
    """Integrate each corner's weight over each simplex, by the cubic rule of Grundmann and Möller."""
    count, _, d = simplices.places.shape
    points = np.vstack([np.full(d + 1, 1 / (d + 1)), (1 + 2 * np.eye(d + 1)) / (d + 3)]) @ simplices.places
    weights = np.r_[-((d + 1) ** 3), np.full(d + 1, (d + 3) ** 2)] / (4 * (d + 1) * (d + 2))
    return corner_weights(points.reshape(-1, d)).reshape(2**d, count, d + 2) @ weights * simplices.shares


def _spots(grid: Grid, domain: LevelSet, cells: Indices, shares: Floats) -> Floats:
    """Return each cell's centroid or, if that is outside the domain, the nearest sample or node that is not."""
    cube, (lows, sides) = unit_corners(len(grid.shape)), grid.frames(cells)
    places = shares.T @ cube / shares.sum(axis=0).clip(np.finfo(float).tiny)[:, None]
    astray = np.flatnonzero(~_contains(domain, grid, cells, places[:, None])[:, 0])
    samples = np.concatenate([lattice(cube.shape[1]), cube], dtype=float)
    for block in in_blocks(astray):
        distances = (samples**2).sum(axis=1) - 2 * places[block] @ samples.T
        distances[~_contains(domain, grid, cells[block], samples)] = np.inf
        places[block] = samples[distances.argmin(axis=1)]
    return lows + sides * places
