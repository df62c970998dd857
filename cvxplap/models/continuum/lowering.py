"""From a problem and its survey to a program."""

import numpy as np

from cvxplap.arrays import Floats, Indices, Mask
from cvxplap.models.continuum.cell_values import by_cell
from cvxplap.models.continuum.energy import energy_terms
from cvxplap.models.continuum.fields import Field, differ, evaluate_bound, require, shown
from cvxplap.models.continuum.problem import Problem
from cvxplap.models.continuum.survey import Survey
from cvxplap.models.unlabeled import BALANCED, pin_parts
from cvxplap.program import Power, Program, Term
from cvxplap.program.assembly import Assembly
from cvxplap.program.centring import Centring
from cvxplap.program.posedness import floating_parts

_BORDER_ERROR = 20  # in squared cells: what chords and the density add to the error of an integral
_ROUNDING = 1e-9  # of the labels' size: by so much a label may miss a bound


def build_program(problem: Problem, found: Survey, at_corners: bool) -> Program:
    """Return the program. Nodes that no cell of the domain touches are fixed, at a level of the labels."""
    grid, known = found.grid, found.held.copy()
    assembly, labeled = Assembly(known), grid.nearest(problem.label_points)
    if problem.q is None:
        _impose(labeled, problem.label_values, known, grid.points)
    else:  # first, since the forces on labels are read from the first anchors
        order = np.argsort(labeled, kind="stable")
        assembly.add_penalty(Power(problem.q), labeled[order], problem.label_values[order], problem.lam)
    masses, heights = _measure(found, problem.density)
    energy = energy_terms(problem, found, heights, assembly, at_corners)
    assembly.terms[:0] = energy
    is_used = _ends_of(energy, len(known))
    tips = grid.nearest(problem.tips)
    if (stray := tips[~is_used[tips]]).size:
        raise ValueError(
            f"The domain is too thin at {shown(grid.points[stray[0]])} for the grid to join that point to it."
        )
    source, centring = _source(problem, found, masses), None
    floor, ceiling = _bounds(problem, found, known)
    if len(labeled) or not np.isnan(known).all():
        _check_reached(assembly, is_used, found)
    elif not (np.isfinite(floor) | np.isfinite(ceiling)).any():
        source, centring = _centred(problem, found, source, masses, heights)
        known[centring.pins] = 0
        _check_reached(assembly, is_used, found)
    levels = np.r_[known[~np.isnan(known)], problem.label_values, 0.0]
    known[~is_used & np.isnan(known)] = levels[0]
    assembly.add_source(source)
    assembly.add_bounds(*(np.where(np.isnan(known), bound, np.nan) for bound in (floor, ceiling)))
    return assembly.program(centring=centring)


def _measure(found: Survey, density: Field) -> tuple[Floats, Floats]:
    """Return the probability of each cell, and ρ in it, with lengths in units of the box's longest side."""
    heights, grid = by_cell(found, density, "density"), found.grid
    require((heights > 0) | ~found.used, heights, found.spots, "density must be positive")
    heights /= heights.max()
    masses = heights * found.shares.sum(axis=0) * (grid.sides / np.diff(grid.bounds).max()).prod(axis=0)
    return masses / masses.sum(), heights / masses.sum()


def _onto_nodes(found: Survey, amounts: Floats) -> Floats:
    """Share an amount in each cell out among its corners."""
    totals = found.shares.sum(axis=0)
    parts = found.shares * (amounts / np.where(totals > 0, totals, 1))
    return np.bincount(found.grid.corners.ravel(), parts.ravel(), len(found.held)).astype(float)


def _ends_of(terms: list[Term], n: int) -> Mask:
    ends = np.concatenate([ends for term in terms for ends in (term.heads, term.tails)])
    return np.bincount(ends, minlength=n)[:n] > 0


def _impose(nodes: Indices, values: Floats, known: Floats, points: Floats) -> None:
    """Write the labels into `known`, unless one contradicts a value that is there or another label."""
    before = known[nodes]
    known[nodes] = values
    for rival, others in (("the boundary value or a region", before), ("another label", known[nodes])):
        if (clashes := np.flatnonzero(differ(others, values))).size:
            first = clashes[0]
            raise ValueError(
                f"The label {values[first]} at {shown(points[nodes[first]])} contradicts {rival} there, "
                f"{others[first]}. Remove one, or pass lam= for a penalty."
            )


def _source(problem: Problem, found: Survey, masses: Floats) -> Floats:
    """Return b, for which Σ b f is ∫ source · f ρ and the point sources' part."""
    source = np.zeros(len(found.held))
    np.add.at(source, found.grid.nearest(problem.source_points), problem.source_masses)
    if problem.source is not None:
        source += _onto_nodes(found, masses * by_cell(found, problem.source, "source"))
    return source


def _bounds(problem: Problem, found: Survey, known: Floats) -> tuple[Floats, Floats]:
    """Return the bounds on each node, which hold only in the domain."""
    floor, ceiling = np.full((2, len(known)), [[-np.inf], [np.inf]])
    if problem.lower is None and problem.upper is None:
        return floor, ceiling
    points = found.grid.points
    floor[found.inside] = evaluate_bound(problem.lower, points[found.inside], "lower")
    ceiling[found.inside] = evaluate_bound(problem.upper, points[found.inside], "upper")
    slack = _ROUNDING * np.fmax.reduce(np.abs(known), initial=0)
    for broken, cause in (
        (floor > ceiling, "lower is above upper"),
        (known < floor - slack, "the value that is imposed is below lower"),
        (known > ceiling + slack, "the value that is imposed is above upper"),
    ):
        if broken.any():
            raise ValueError(f"The model is infeasible: at {shown(points[broken.argmax()])}, {cause}.")
    return floor, ceiling


def _check_reached(assembly: Assembly, is_used: Mask, found: Survey) -> None:
    """Refuse a part of the domain that no edge joins to a fixed value."""
    if found.inside.all():
        return
    is_afloat = floating_parts(assembly.program())[: len(is_used)] > 0
    if (loose := np.flatnonzero(is_used & is_afloat)).size:
        place = found.grid.points[loose[np.argsort(~found.inside[loose], kind="stable")[0]]]
        raise ValueError(
            f"No label reaches the part of the domain at {shown(place)}: it is not connected to the rest, and nothing "
            "sets its level. Label a point or a region in it, or leave it out of the domain."
        )


def _centred(
    problem: Problem, found: Survey, source: Floats, masses: Floats, heights: Floats
) -> tuple[Floats, Centring]:
    """Balance a source that no label takes up, and give f a mean of 0 with the weight ρ^s, as degrees do."""
    net, allowed = source.sum(), BALANCED * np.abs(source).sum() + _integration_error(problem, found, masses)
    if abs(net) > allowed:
        raise ValueError(
            "The model is unbounded: without labels, the source must integrate to 0 against the density, "
            f"not to {net:.3g}."
        )
    ratios = np.where(masses > 0, heights / heights.max(), 1)
    weights = _onto_nodes(found, masses * ratios ** (problem.density_power - 1))
    if problem.source is not None:
        source = source - net * _onto_nodes(found, masses)
    nodes = np.flatnonzero(weights)
    members, pins = pin_parts(nodes, np.zeros_like(nodes), source)
    return source, Centring(members, weights, pins, np.zeros(1))


def _integration_error(problem: Problem, found: Survey, masses: Floats) -> float:
    """Overstate the error of the source's integral, from its second differences and the size of the cells."""
    if problem.source is None:
        return 0.0
    cells = found.grid.cells
    amounts = masses * (values := by_cell(found, problem.source, "source"))
    table, error = np.where(found.used, values, np.nan).reshape(cells), 0.0
    for axis in range(problem.d):
        bends = np.abs(np.diff(table, 2, axis, prepend=np.nan, append=np.nan))
        error += np.nansum(bends.ravel() * masses)
    return error + _BORDER_ERROR * np.abs(amounts).sum() / min(cells) ** 2
