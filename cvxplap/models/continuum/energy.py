"""σ ∫ ‖∇f‖^p ρ^s as groups of differences: one for each whole cell or its corners, and one for each simplex."""

import math
from typing import NamedTuple

import numpy as np

from cvxplap.arrays import Floats, Indices, frozen
from cvxplap.graphs.grids import unit_edges
from cvxplap.models.continuum.cusps import log_cusp_factors
from cvxplap.models.continuum.problem import Problem
from cvxplap.models.continuum.survey import Survey
from cvxplap.models.continuum.twists import edge_factors
from cvxplap.program import Power, Term
from cvxplap.program.assembly import Assembly


class _Groups(NamedTuple):
    """The (k, G) ends and lengths of the edges, and the logarithm of each group's weight."""

    heads: Indices
    tails: Indices
    lengths: Floats
    log_weights: Floats


def energy_terms(
    problem: Problem, found: Survey, heights: Floats, assembly: Assembly, at_corners: bool
) -> list[Term]:
    """Return the energy, with anchors in `assembly` at the crossings.

    `heights` is ρ in each cell, with lengths in units of the box's longest side.
    """
    grid, p, d = found.grid, problem.p, problem.d
    unit, cells = np.diff(grid.bounds).max(), np.flatnonzero(found.shares[0] > 0)
    cells = cells[~np.isin(cells, found.simplices.cells)]
    sides = grid.sides / unit
    with np.errstate(divide="ignore", invalid="ignore"):
        log_weights = problem.density_power * np.log(heights) + np.log(sides).sum(axis=0)
    lengths = sides
    if problem.graded and p > d:  # inside the power, where the factors stay near 1 however large p is
        lengths = sides * np.exp(-log_cusp_factors(grid, grid.nearest(problem.tips), p, at_corners) / p)
    whole = grid.corners[:, cells], found.shares[:, cells], lengths[:, cells], log_weights[cells]
    groups = [
        _by_corners(*whole) if at_corners and d > 1 else _by_cells(*whole, edge_factors(found, cells)),
        _by_simplices(found, sides, log_weights, assembly),
    ]
    log_factor = math.log(problem.sigma) + (d - p - d * problem.density_power) * math.log(unit)
    return [_term(part, p, log_factor) for part in groups if len(part.log_weights)]


def _by_cells(
    corners: Indices, shares: Floats, sides: Floats, log_weights: Floats, factors: Floats | float
) -> _Groups:
    """Take ‖∇f‖² as the sum, over the axes, of the mean square of the slopes along the cell's edges."""
    lower, upper = unit_edges(len(sides)).reshape(2, -1)
    totals = shares.sum(axis=0)
    edge_shares = factors * (shares[lower] + shares[upper]) / totals
    lengths = np.repeat(sides, len(corners) // 2, axis=0) / np.sqrt(edge_shares)
    return _Groups(corners[lower], corners[upper], lengths, log_weights + np.log(totals))


def _by_corners(corners: Indices, shares: Floats, sides: Floats, log_weights: Floats) -> _Groups:
    """Take ∇f at each corner, along the edges that meet there. The mean of its p-th powers favours the steepest."""
    d, numbers = len(sides), np.arange(len(corners))
    bits = 2 ** np.arange(d)[::-1, None]
    heads, tails = (
        corners[ends].transpose(0, 2, 1).reshape(d, -1) for ends in (numbers & ~bits, numbers | bits)
    )
    return _Groups(
        heads, tails, np.repeat(sides, len(corners), axis=1), (log_weights + np.log(shares)).T.ravel()
    )


def _by_simplices(found: Survey, all_sides: Floats, log_weights: Floats, assembly: Assembly) -> _Groups:
    """Give each simplex the steps of its walk, an edge to the plane of its crossings, and one within that plane."""
    simplices = found.simplices.subset(found.simplices.shares > 0)
    nodes, sides = simplices.nodes, all_sides[:, simplices.cells].T
    rows, steps, d = np.arange(len(nodes)), (nodes >= 0).sum(axis=1) - 1, len(all_sides)
    is_step = nodes[:, 1:] >= 0
    heads, tails = (np.where(is_step, ends, nodes[:, :1]) for ends in (nodes[:, :-1], nodes[:, 1:]))
    lengths = np.where(is_step, (np.abs(np.diff(simplices.places, axis=1)) * sides[:, None]).sum(axis=2), 1)
    heights, feet, slopes = simplices.across(sides)
    heads[rows, steps], tails[rows, steps] = nodes[rows, steps], assembly.anchor(feet)
    lengths[rows, steps] = heights
    # The slope within the plane is a constant. It stands as a difference of two values that f takes there.
    values = np.where(nodes < 0, simplices.values, np.nan)
    highest, lowest = np.fmax.reduce(values, axis=1), np.fmin.reduce(values, axis=1)
    tilted = np.flatnonzero((highest > lowest) & (slopes > 0) & (steps < d - 1))
    heads[tilted, -1], tails[tilted, -1] = assembly.anchor(highest[tilted]), assembly.anchor(lowest[tilted])
    lengths[tilted, -1] = (highest - lowest)[tilted] / slopes[tilted]
    return _Groups(heads.T, tails.T, lengths.T, log_weights[simplices.cells] + np.log(simplices.shares))


def _term(groups: _Groups, p: float, log_factor: float) -> Term:
    heads, tails, lengths, log_weights = groups
    if len(lengths) == 1:  # the length of a lone edge folds into its weight
        log_weights = log_weights - p * np.log(lengths[0])
    weights = np.exp(log_weights - log_weights.max())
    if not weights.min() >= np.finfo(float).tiny:
        raise ValueError(
            "The cells' weights span more than the floating-point range: the density varies too much, or "
            f"labels are too close together for p = {p:g}."
        )
    spacing = None if len(lengths) == 1 else frozen(np.ascontiguousarray(lengths))
    heads, tails = (np.ascontiguousarray(nodes, np.int32).ravel() for nodes in (heads, tails))
    return Term(Power(p), heads, tails, weights, log_factor + log_weights.max(), spacing=spacing)
