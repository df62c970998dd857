"""The continuum limit of the graph models, by finite differences on a box."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cvxplap.arrays import Floats, Indices, as_count, as_floats, as_number, frozen, tolerates_underflow
from cvxplap.graphs.grids import Grid, as_bounds, as_points_in, grid_through, rounding_slack
from cvxplap.graphs.kernels import KernelLike, as_kernel
from cvxplap.models.cusps import log_cusp_factors
from cvxplap.models.labels import Labels
from cvxplap.models.model import Model, as_exponent
from cvxplap.program import Power, Program, Term
from cvxplap.program.assembly import Assembly

Field = Callable[[Floats], Any] | float


class Continuum(Model):
    """Minimize σ ∫ ‖∇f‖^p ρ² dx over a box, with f(x_i) = y_i or plus λ Σ |f(x_i) − y_i|^q.

    Parameters
    ----------
    labels : {point: value}, a pair (points, values), or None
        Point labels need p > d. In 1-D a point may be a number.
    p : float
    bounds : d pairs (low, high), for d = 1, 2 or 3
        By default the unit box.
    density : function, optional
        ρ, positive and on any scale. It takes (m, d) points and returns m values. By default it is uniform.
    resolution : int, d ints or Grid, optional
        The number of cells on each axis. By default it suits the labels. A Grid is used as it is.
    graded : bool
        Whether the grid suits the cusps that f has at labels in 2-D and 3-D: its cells shrink towards them,
        and are weighted so that a cusp has its true energy. If not, plain differences on cells that are
        uniform between the labels' grid lines.
    kernel : "indicator", "gaussian", function or Kernel
        The graph's kernel, which gives σ.
    q, lam : float, optional
        Giving either turns the labels into a penalty. The other then defaults as in `Penalized`.
    boundary : function or number, optional
        The values of f on the faces of the box. By default the faces are free.

    Attributes
    ----------
    grid : Grid
        A solution has one value at each of `grid.points`; `values.reshape(grid.shape)` is their table.
    labels : Labels
        The labeled nodes of the grid, and their values.
    label_points : (m, d) array
    sigma : float
    """

    @tolerates_underflow
    def __init__(
        self,
        labels: Any = None,
        p: float = 2,
        bounds: ArrayLike | None = None,
        density: Field | None = None,
        resolution: int | Sequence[int] | Grid | None = None,
        *,
        graded: bool = True,
        kernel: KernelLike = "indicator",
        q: float | None = None,
        lam: float | None = None,
        boundary: Field | None = None,
    ) -> None:
        self.p = as_exponent(as_number(p, "p"), "p")
        self.bounds, points, values = _read_labels(labels, bounds)
        d = len(self.bounds)
        _check_well_posed(len(points), self.p, d, boundary)
        self.density = 1.0 if density is None else density
        self.boundary, self.kernel = boundary, as_kernel(kernel)
        self.graded = bool(graded) and d > 1 and len(points) > 0  # otherwise f has no cusp
        self.sigma = self.kernel.sigma(self.p, d)
        self.q = self.lam = None
        if q is not None or lam is not None:
            self.q = as_exponent(2 if q is None else as_number(q, "q"), "q")
            self.lam = as_number(1 if lam is None else lam, "lam", above=0)
        # The cusp blunts as p grows, and cells finer than it needs would only slow the solver.
        depth = max(1e-16 ** (1 / (self.p - d)), 1e-6) if self.graded else None
        self.grid = _make_grid(self.bounds, points, resolution, depth)
        nodes = self.grid.nearest(points)
        order = np.argsort(nodes, kind="stable")
        self.labels = Labels(frozen(nodes[order]), frozen(values[order]))
        self.label_points = frozen(points[order])
        self.formula = r"\min_f\ \sigma \int \|\nabla f\|^p \rho^2\,dx"
        if self.lam is not None:
            self.formula += r" + \lambda \sum_i |f(x_i) - y_i|^q"
        elif len(points):
            self.formula += r"\quad\text{with } f(x_i) = y_i"
        self.program = self._lower()

    def interpolate(self, values: ArrayLike, points: ArrayLike) -> Floats:
        """Return, at (m, d) points of the box, the multilinear function with these values on the grid."""
        return self.grid.interpolate(
            self.read_values(values), as_points_in(self.bounds, points, "The points")
        )

    def with_resolution(self, resolution: int | Sequence[int]) -> "Continuum":
        """Return the same problem with that many cells on each axis."""
        labels = self.label_points, self.labels.values
        options = {name: getattr(self, name) for name in ("graded", "kernel", "q", "lam", "boundary")}
        return Continuum(labels, self.p, self.bounds, self.density, resolution, **options)

    def _lower(self) -> Program:
        size = math.prod(self.grid.shape)
        cusps = self.labels.nodes if self.graded else self.labels.nodes[:0]
        energy = _energy_term(self.grid, self.density, cusps, self.p, self.sigma)
        known = np.full(size, np.nan)
        if self.boundary is not None:
            faces = self.grid.boundary
            known[faces] = evaluate(self.boundary, self.grid.points[faces], "boundary")
        assembly = Assembly(known, energy)
        if self.q is None:
            _impose(self.labels, known, self.grid)
        else:
            assembly.add_penalty(Power(self.q), self.labels.nodes, self.labels.values, self.lam)
        return assembly.program()

    def __repr__(self) -> str:
        cells = " x ".join(f"{count - 1:,}" for count in self.grid.shape)
        facts = [f"{cells} cells", f"{len(self.labels):,} labels", f"p={self.p:g}"]
        if self.lam is not None:
            facts.append(f"q={self.q:g}, lam={self.lam:g}")
        if self.boundary is not None:
            facts.append("boundary values")
        return f"Continuum({', '.join(facts)})"


def evaluate(field: Field, points: Floats, name: str) -> Floats:
    """Return the m finite values that a function of space, or a constant, takes at (m, d) points."""
    if callable(field):
        values = as_floats(field(points.copy()), f"The values of {name}")
    else:
        values = np.array(as_number(field, f"{name}, if it is not a function,"))
    if values.shape not in ((), (len(points),), (len(points), 1)):
        raise ValueError(
            f"{name} must take (m, d) points and return m values, "
            f"but for shape {points.shape} it returned shape {values.shape}."
        )
    values = np.broadcast_to(values.ravel(), len(points))
    _require(np.isfinite(values), values, points, f"{name} must be finite")
    return values


def cell_masses(grid: Grid, density: Field) -> Floats:
    """Return the probability of each cell, by the midpoint rule."""
    centres = grid.centres
    heights = evaluate(density, centres, "density")
    _require(heights > 0, heights, centres, "density must be positive")
    masses = heights / heights.max() * (grid.sides / np.diff(grid.bounds)).prod(axis=0)
    return masses / masses.sum()


def _require(holds: Any, values: Floats, points: Floats, rule: str) -> None:
    if not holds.all():
        first = holds.argmin()
        raise ValueError(f"{rule}, but at {tuple(points[first].tolist())} it is {values[first]}.")


def _energy_term(grid: Grid, density: Field, cusps: Indices, p: float, sigma: float) -> Term:
    """Return σ ∫ ‖∇f‖^p ρ², with ∇f taken at each corner of each cell along the edges that meet there."""
    d, corners, unit = len(grid.shape), grid.corners, np.diff(grid.bounds).max()
    sides = grid.sides / unit
    with np.errstate(divide="ignore"):
        log_weights = 2 * np.log(cell_masses(grid, density)) - np.log(sides).sum(axis=0)
    log_factor = math.log(sigma) - (p + d) * math.log(unit)
    if d == 1:  # both corners see the one edge, whose length then folds into its weight
        log_weights -= p * np.log(sides[0])
    weights = np.exp(log_weights - log_weights.max())
    if weights.min() < np.finfo(float).tiny:
        raise ValueError(
            "The cells' weights span more than the floating-point range: the density varies too much, or "
            f"labels are too close together for p = {p:g}."
        )
    log_factor += log_weights.max()
    if d == 1:
        return Term(Power(p), corners[0], corners[1], weights, log_factor)
    if cusps.size:  # inside the power, where the factors stay near 1 however large p is
        sides = sides * np.exp(-log_cusp_factors(grid, cusps, p) / p)
    heads, tails = (_edge_ends(corners, end) for end in (0, 1))
    spacing = frozen(np.repeat(sides, 2**d, axis=1))
    return Term(
        Power(p), heads, tails, np.repeat(weights, 2**d), log_factor - d * math.log(2), spacing=spacing
    )


def _edge_ends(corners: Indices, end: int) -> Indices:
    """Return the lower (0) or upper (1) end of the edge along each axis, in each cell, at each corner."""
    ends = [corners.take([end, end], axis) for axis in range(corners.ndim - 1)]
    return np.moveaxis(np.array(ends), -1, 1).ravel()


def _impose(labels: Labels, known: Floats, grid: Grid) -> None:
    """Write the labels into `known`, unless one contradicts the boundary values or another label."""
    on_boundary = known[labels.nodes]
    known[labels.nodes] = labels.values
    rounding = 1e-12 * np.nanmax(np.abs(known))
    for rival, others in (("the boundary value", on_boundary), ("another label", known[labels.nodes])):
        if (clashes := np.flatnonzero(np.abs(others - labels.values) > rounding)).size:
            first = clashes[0]
            raise ValueError(
                f"The label {labels.values[first]} at {tuple(grid.points[labels.nodes[first]].tolist())} "
                f"contradicts {rival} there, {others[first]}. Remove one, or pass lam= for a penalty."
            )


def _read_labels(labels: Any, bounds: ArrayLike | None) -> tuple[Floats, Floats, Floats]:
    """Return the box, the (m, d) labeled points and their m values."""
    if labels is None or isinstance(labels, Mapping):
        labels = list(labels or {}), list((labels or {}).values())
    if not isinstance(labels, tuple) or len(labels) != 2:
        raise TypeError(
            f"labels must be a dict {{point: value}} or a tuple (points, values), not {labels!r:.80}."
        )
    points, values = as_floats(labels[0], "The labeled points"), as_floats(labels[1], "The labels")
    if bounds is None and not points.size:
        raise ValueError("There is no label and there are no bounds: give labels, or bounds and boundary=.")
    box = as_bounds([(0, 1)] * (points.shape[1] if points.ndim > 1 else 1) if bounds is None else bounds)
    points = as_points_in(box, points, "The labeled points")
    if values.shape != (len(points),):
        raise ValueError(
            f"There must be one number for each of the {len(points)} labeled points in {len(box)}-D, "
            f"not labels of shape {values.shape}."
        )
    _require(np.abs(values) <= 1e300, values, points, "A label must be finite and at most 1e300 in size")
    return box, points, values


def _check_well_posed(count: int, p: float, d: int, boundary: Field | None) -> None:
    if not count and boundary is None:
        raise ValueError("There is no label: give at least one labeled point, or boundary values.")
    if count and p <= d:
        raise ValueError(
            f"Point labels need p > d, but p = {p:g} and d = {d}. For p <= d the problem is ill-posed: ever "
            "narrower spikes or steps meet the labels, and no continuous minimizer is singled out. "
            f"Use p > {d}, or boundary values without point labels."
        )


def _make_grid(bounds: Floats, points: Floats, resolution: Any, depth: float | None) -> Grid:
    if isinstance(grid := resolution, Grid):
        if not np.array_equal(grid.bounds, bounds):
            raise ValueError(f"The grid covers {grid.bounds.tolist()}, not the bounds {bounds.tolist()}.")
        if (np.abs(grid.points[grid.nearest(points)] - points) > rounding_slack(bounds)).any():
            raise ValueError(
                "The grid must have a node at each labeled point. Pass a number of cells instead."
            )
        return grid
    if resolution is None:
        return grid_through(bounds, points, None, depth)
    counts = list(resolution) if np.ndim(resolution) else [resolution] * len(bounds)
    if len(counts) != len(bounds):
        raise ValueError(f"resolution must be one number, or {len(bounds)}, one an axis, not {resolution}.")
    return grid_through(bounds, points, [as_count(count, "resolution") for count in counts], depth)
