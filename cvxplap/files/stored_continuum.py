"""A continuum model as variables of the stored format, and back.

Functions cannot be stored, so what they gave on the grid is. That states the same program. Between the grid's points,
stand-ins take the nearest stored value or interpolate.
"""

import math
from functools import partial
from typing import Any

import numpy as np

from cvxplap.arrays import Floats, Indices, frozen
from cvxplap.files.stored_terms import read_finite
from cvxplap.files.stored_variables import Variables
from cvxplap.graphs import Kernel, nearest_neighbors
from cvxplap.graphs.grids import Grid, as_bounds, as_periodic
from cvxplap.graphs.kernels import NAMED_KERNELS
from cvxplap.models.continuum import Continuum
from cvxplap.models.continuum.cell_values import by_cell
from cvxplap.models.continuum.fields import LevelSet, evaluate_bound
from cvxplap.models.continuum.problem import Problem
from cvxplap.models.continuum.refinement import Choice
from cvxplap.models.continuum.simplices import Simplices, volumes
from cvxplap.models.continuum.survey import Survey, survey
from cvxplap.models.labels import LARGEST


def continuum_variables(model: Continuum) -> dict[str, Any]:
    """Return the grid and the data on it. Those that format 1 lacks are left out where they have their defaults."""
    grid, found = model.grid, model.survey
    has_sets = model.domain is not None or bool(model.regions)
    return {
        "bounds": grid.bounds,
        **{f"offsets{axis}": lines for axis, lines in enumerate(grid.offsets, 1)},
        "graded": model.graded,
        "density": by_cell(found, model.density, "density") if callable(model.density) else None,
        "boundary": None if model.boundary is None or has_sets else found.held[grid.boundary],
        "sigma": model.sigma,
        "by_cells": None if model.at_corners else 1,
        "periodic": grid.periodic if any(grid.periodic) else None,
        "density_power": None if model.density_power == 2 else model.density_power,
        "source": None if model.source is None else by_cell(found, model.source, "source"),
        "source_nodes": grid.nearest(model.source_points) + 1 if len(model.source_points) else None,
        "source_masses": model.source_masses if len(model.source_points) else None,
        **{name: _bound(model, name) for name in ("lower", "upper") if name in model.features},
        **(_set_variables(model) if has_sets else {}),
    }


def _bound(model: Continuum, name: str) -> Floats:
    bound = np.full(model.program.size, np.nan)
    bound[model.inside] = evaluate_bound(getattr(model, name), model.grid.points[model.inside], name)
    return bound


def _set_variables(model: Continuum) -> dict[str, Any]:
    found, simplices = model.survey, model.survey.simplices

    def levels(where: LevelSet) -> Floats:
        return where.levels(found.grid.points).clip(-LARGEST, LARGEST)

    tables = [levels(region.where) for region in model.regions]
    totals = found.shares.sum(axis=0)
    cut = np.flatnonzero((totals > 0) & (found.shares != 0.5**model.d).any(axis=0))
    return {
        "domain": None if model.domain is None else levels(model.domain),
        "regions": np.transpose(tables) if tables else None,
        "region_values": [np.nan if callable(value) else value for _, value in model.regions],
        "has_boundary": model.boundary is not None,
        "inside": found.inside,
        "held": found.held,
        "cells": np.flatnonzero(totals) + 1,
        "cut_cells": cut + 1,
        "cut_shares": found.shares[:, cut].T.ravel(),
        "simplex_cells": simplices.cells + 1,
        "simplex_nodes": simplices.nodes.ravel() + 1,
        "simplex_places": simplices.places.ravel(),
        "simplex_values": simplices.values.ravel(),
        "simplex_shares": simplices.shares,
    }


def read_continuum(stored: Variables, n: int, nodes: Indices, labels: Floats) -> Continuum:
    """Build the model again, with these labeled nodes."""
    grid, p = _read_grid(stored, n), stored.number("p")
    options: dict[str, Any] = {
        name: stored.number(name) for name in ("q", "lam", "density_power") if name in stored
    }
    options |= {"graded": bool(stored.number("graded")), "periodic": grid.periodic}
    if "kernel" in stored:
        options["kernel"] = stored.text("kernel")
    else:  # a kernel enters only through σ, so a flat one of the right height stands in
        height = stored.number("sigma") / NAMED_KERNELS["indicator"].sigma(p, len(grid.shape))
        options["kernel"] = Kernel(partial(np.full_like, fill_value=height))
    found = _read_survey(stored, grid) if "held" in stored else None
    if found is not None:
        options |= _read_sets(stored, found)
    elif "boundary" in stored:
        table = np.zeros(n)
        table[grid.boundary] = stored.vector("boundary", len(grid.boundary))
        options["boundary"] = partial(grid.interpolate, table)
    options |= _read_fields(stored, grid, found)
    problem = Problem((grid.points[nodes], labels), p, grid.bounds, options.pop("density", None), **options)
    found = survey(problem, grid) if found is None else found
    at_corners = "by_cells" not in stored
    if at_corners and problem.features:
        raise ValueError(
            f"a continuum with {problem.features[0]} must have by_cells, and cvxplap_format must be 2."
        )
    return Continuum.on(
        problem, Choice(problem.grading_like(grid), found), at_corners=at_corners, is_restored=True
    )


def _read_grid(stored: Variables, n: int) -> Grid:
    bounds = as_bounds(stored.matrix("bounds"))
    offsets = tuple(frozen(stored.vector(f"offsets{axis + 1}")) for axis in range(len(bounds)))
    for axis, (lines, (low, high)) in enumerate(zip(offsets, bounds, strict=True), 1):
        if len(lines) < 2 or lines[0] != 0 or lines[-1] != high - low or not (np.diff(lines) > 0).all():
            raise ValueError(f"offsets{axis} must rise from 0 to the side of the box, {high - low:g}.")
    periodic = stored.vector("periodic", len(bounds)) != 0 if "periodic" in stored else False
    grid = Grid(bounds, offsets, as_periodic(periodic, len(bounds)))
    if math.prod(grid.shape) != n:
        raise ValueError(f"the grid does not have n = {n} nodes.")
    return grid


def _read_fields(stored: Variables, grid: Grid, found: Survey | None) -> dict[str, Any]:
    """Return the density, the source and the bounds."""
    fields: dict[str, Any] = {}
    for name in (name for name in ("density", "source") if name in stored):
        table = stored.vector(name, math.prod(grid.cells))
        if found is not None:  # another grid may ask for cells that this one does not use
            table = _filled(np.where(found.used, table, np.nan), grid.centres)
        fields[name] = partial(_in_cell, grid, table)
    for name in (name for name in ("lower", "upper") if name in stored):
        fields[name] = partial(
            _between_nodes, grid, _filled(stored.vector(name, len(grid.points)), grid.points)
        )
    if "source_nodes" in stored:
        points = grid.points[stored.nodes("source_nodes", len(grid.points))]
        fields["source"] = {}
        for point, mass in zip(map(tuple, points), stored.vector("source_masses", len(points)), strict=True):
            fields["source"][point] = fields["source"].get(point, 0) + mass
    return fields


def _read_survey(stored: Variables, grid: Grid) -> Survey:
    d, n, count = len(grid.shape), len(grid.points), math.prod(grid.cells)
    shares, cut = np.zeros((2**d, count)), stored.nodes("cut_cells", count)
    shares[:, stored.nodes("cells", count)] = 0.5**d
    shares[:, cut] = _read_shares(stored, "cut_shares", 2**d * len(cut)).reshape(-1, 2**d).T
    held, inside = stored.vector("held", n), stored.vector("inside", n) != 0
    if (np.abs(held) > LARGEST).any() or not (shares.any() and inside.any()):
        raise ValueError("held must be finite or NaN, and neither cells nor inside may be empty.")
    return Survey(grid, shares, inside, held, _read_simplices(stored, grid), grid.centres)


def _read_simplices(stored: Variables, grid: Grid) -> Simplices:
    d, cells = len(grid.shape), stored.nodes("simplex_cells", math.prod(grid.cells))
    size = len(cells) * (d + 1)
    nodes = stored.vector("simplex_nodes", size).reshape(-1, d + 1) - 1
    places = _read_shares(stored, "simplex_places", size * d).reshape(-1, d + 1, d)
    is_corner = nodes >= 0
    is_walk = is_corner[:, 0] & ~is_corner[:, -1] & (is_corner[:, :-1] >= is_corner[:, 1:]).all(axis=1)
    if not (
        np.isin(nodes, np.arange(-1, len(grid.points))).all() and is_walk.all() and volumes(places).all()
    ):
        raise ValueError(
            "each simplex must have a volume, and list some of the grid's nodes and then some zeros."
        )
    values = read_finite(stored, "simplex_values", size).reshape(-1, d + 1)
    shares = _read_shares(stored, "simplex_shares", len(cells))
    return Simplices.joined([Simplices(cells, nodes.astype(np.intp), places, values, shares)])


def _read_shares(stored: Variables, name: str, size: int) -> Floats:
    if not (((shares := stored.vector(name, size)) >= 0) & (shares <= 1)).all():
        raise ValueError(f"the variable {name} must lie between 0 and 1.")
    return shares


def _read_sets(stored: Variables, found: Survey) -> dict[str, Any]:
    """Return stand-ins for the domain, the regions and the values on them."""
    grid, simplices, sets = found.grid, found.simplices, dict[str, Any]()
    is_crossing, is_held = simplices.nodes < 0, ~np.isnan(found.held)
    points = np.r_[grid.points[is_held], grid.within(simplices.cells, simplices.places)[is_crossing]]
    given = partial(_at_nearest, points, np.r_[found.held[is_held], simplices.values[is_crossing]])
    if "domain" in stored:
        sets["domain"] = partial(grid.interpolate, read_finite(stored, "domain", len(grid.points)))
    if "regions" in stored:
        tables, values = stored.matrix("regions").T, stored.vector("region_values")
        if tables.shape != (len(values), len(grid.points)):
            raise ValueError("regions must have a row for each node, and a column for each of region_values.")
        sets["regions"] = [
            (partial(grid.interpolate, table), given if np.isnan(value) else value)
            for table, value in zip(tables, values.tolist(), strict=True)
        ]
    return sets | {"boundary": given if stored.number("has_boundary") else None}


def _filled(table: Floats, places: Floats) -> Floats:
    """Replace each NaN by the value at the nearest place that has one."""
    is_missing = np.isnan(table)
    if is_missing.any() and not is_missing.all():
        table[is_missing] = _at_nearest(places[~is_missing], table[~is_missing], places[is_missing])
    return table


def _at_nearest(places: Floats, values: Floats, points: Floats) -> Floats:
    return values[nearest_neighbors(places, 1, points)[1][:, 0]]


def _in_cell(grid: Grid, table: Floats, points: Floats) -> Floats:
    return table[grid.locate(points)[0]]


def _between_nodes(grid: Grid, table: Floats, points: Floats) -> Floats:
    """Interpolate a bound or, beside a node that has none, take the nearest node's."""
    is_finite = np.isfinite(table)
    smooth = grid.interpolate(np.where(is_finite, table, 0), points)
    return np.where(grid.interpolate(1.0 * ~is_finite, points) > 0, table[grid.nearest(points)], smooth)
