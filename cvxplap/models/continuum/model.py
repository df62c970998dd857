"""The continuum problem on a grid, as a model."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cvxplap.arrays import Floats, Indices, as_count, frozen, tolerates_underflow
from cvxplap.graphs.grids import Grid, as_points_in, rounding_slack
from cvxplap.graphs.kernels import KernelLike
from cvxplap.models.continuum.fields import Field, Regions, shown
from cvxplap.models.continuum.grading import Grading
from cvxplap.models.continuum.lowering import build_program
from cvxplap.models.continuum.problem import Problem
from cvxplap.models.continuum.refinement import Choice, choose_grid
from cvxplap.models.continuum.survey import survey
from cvxplap.models.labels import Labels
from cvxplap.models.model import Model


class Continuum(Problem, Model):
    """Minimize σ ∫ ‖∇f‖^p ρ^s dx − ∫ source · f ρ dx over a domain, with f given at points and on regions.

    A function of space takes (m, d) points and returns m values. A set is where its function is at most 0.

    Parameters
    ----------
    labels : {point: value}, a pair (points, values), or None
        Point labels need p > d. In 1-D a point may be a number.
    p : float
    bounds : d pairs (low, high), for d = 1, 2 or 3
        By default the unit box.
    density : function, optional
        ρ, positive and on any scale: it is normalized over the domain. By default it is uniform.
    resolution : int, d ints or Grid, optional
        The number of cells on each axis. A Grid is used as it is. By default, rough solutions on coarse grids decide
        how many lines there are, and where.
    graded : bool
        Whether the grid suits the cusps that f has at labels in 2-D and 3-D: its cells shrink towards them,
        and are weighted so that a cusp has its true energy. If not, plain differences on cells that are
        uniform between the labels' grid lines, and no rough solutions are consulted.
    kernel : "indicator", "gaussian", function or Kernel
        The graph's kernel, which gives σ.
    q, lam : float, optional
        Giving either turns the point labels into the penalty λ Σ |f(x_i) − y_i|^q. The other then defaults as in
        `Penalized`.
    boundary : function or number, optional
        The values of f on the whole border of the domain. By default the border is free.
    domain : function, optional
        The part of the box on which the problem is posed.
    regions : list of (function, value), optional
        Sets on which f is a given number or function. They may reach beyond the domain, and so fix part of its border.
    periodic : bool or d bools
        Which axes wrap around.
    source : function, number or {point: mass}, optional
        A mass m at x adds −m f(x). With no label of any kind the source must integrate to 0, and f has a mean of 0
        with the weight ρ^s.
    lower, upper : function or number, optional
        Bounds on f at the nodes. NaN, or an infinity, is no bound.
    density_power : float
        s: 2 for ε-graphs, 2 − 2α for their `normalized(α)`, and 1 − p/d for nearest neighbours.

    Attributes
    ----------
    grid : Grid
        A solution has one value at each of `grid.points`; `values.reshape(grid.shape)` is their table.
    inside : (n,) array
        Which of those lie in the domain. The values at the others mean nothing.
    labels : Labels
        The nodes of the point labels, and their values.
    label_points : (m, d) array
    sigma : float
    note : str
        Empty, unless the default grid falls well short of its aims or could not be checked. Solutions repeat it.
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
        domain: Callable[[Floats], Any] | None = None,
        regions: Regions | None = None,
        periodic: bool | Sequence[bool] = False,
        source: Field | Mapping[Any, float] | None = None,
        lower: Field | None = None,
        upper: Field | None = None,
        density_power: float = 2,
    ) -> None:
        super().__init__(
            labels,
            p,
            bounds,
            density,
            graded=graded,
            kernel=kernel,
            q=q,
            lam=lam,
            boundary=boundary,
            domain=domain,
            regions=regions,
            periodic=periodic,
            source=source,
            lower=lower,
            upper=upper,
            density_power=density_power,
        )
        if resolution is None and graded:
            choice = choose_grid(self)
        else:
            grading = self.usual_grading()
            choice = Choice(grading, survey(self, self._read_grid(grading, resolution)))
        self._discretize(choice, at_corners=self.suits_corners, is_restored=False)

    @classmethod
    @tolerates_underflow
    def on(cls, problem: Problem, choice: Choice, *, at_corners: bool, is_restored: bool) -> "Continuum":
        """Return the model of a problem on a chosen grid. A restored one knows its sets only on that grid."""
        model = object.__new__(cls)
        vars(model).update({name: value for name, value in vars(problem).items() if name != "program"})
        model._discretize(choice, at_corners=at_corners, is_restored=is_restored)
        return model

    def _discretize(self, choice: Choice, *, at_corners: bool, is_restored: bool) -> None:
        self._grading, self.survey, self.note = choice
        self.at_corners, self._is_restored = at_corners, is_restored
        self.grid, self.inside = self.survey.grid, frozen(self.survey.inside)
        nodes = self.grid.nearest(self.label_points)
        order = np.argsort(nodes, kind="stable")
        self.label_points = frozen(self.label_points[order])
        self.label_values = frozen(self.label_values[order])
        self.labels = Labels(frozen(nodes[order]), self.label_values)
        self.formula = self._formula()
        self.program = build_program(self, self.survey, at_corners)
        self.refuse_if_ill_posed()

    @tolerates_underflow
    def with_resolution(self, resolution: int | Sequence[int]) -> "Continuum":
        """Return the same problem with that many cells on each axis, which crowd in the same places."""
        choice = Choice(self._grading, survey(self, self._read_grid(self._grading, resolution)))
        return self.on(self, choice, at_corners=self.at_corners, is_restored=self._is_restored)

    def _read_grid(self, grading: Grading, resolution: Any) -> Grid:
        if isinstance(grid := resolution, Grid):
            if not np.array_equal(grid.bounds, self.bounds) or grid.periodic != self.periodic:
                raise ValueError(
                    f"The grid covers {grid.bounds.tolist()} with periodic={grid.periodic}, "
                    f"not the bounds {self.bounds.tolist()} with periodic={self.periodic}."
                )
            if (np.abs(grid.points[grid.nearest(self.tips)] - self.tips) > rounding_slack(self.bounds)).any():
                raise ValueError(
                    "The grid must have a node at each labeled point. Pass a number of cells instead."
                )
            return grid
        if resolution is None:
            return grading.grid(grading.cells)
        counts = list(resolution) if np.ndim(resolution) else [resolution] * self.d
        if len(counts) != self.d:
            raise ValueError(f"resolution must be one number, or {self.d}, one an axis, not {resolution}.")
        return grading.grid([as_count(count, "resolution") for count in counts])

    def interpolate(self, values: ArrayLike, points: ArrayLike) -> Floats:
        """Return, at (m, d) points of the domain, the function with these values on the grid.

        It is multilinear in each cell, and linear on the simplices of a cell that the border of a region cuts.
        """
        points = as_points_in(self.bounds, points, "The points", self.periodic)
        outside = points[~self.contains(points)]
        if self._is_restored:  # its border is known only to within a cell
            outside = outside[~self.survey.used[self.grid.locate(outside)[0]]]
        if outside.size:
            raise ValueError(f"The points must lie in the domain, but {shown(outside[0])} is outside.")
        return self.survey.interpolate(self.read_values(values), points)

    def violation(self, values: Floats) -> float:
        """Return the largest distance by which the values miss a constraint. There is none outside the domain."""
        is_filled = ~self.inside & self.program.imposed
        return super().violation(np.where(is_filled, self.program.known[: len(values)], values))

    def listed(self, nodes: Indices) -> str:
        return f"the {len(nodes):,} nodes around {shown(self.grid.points[nodes[len(nodes) // 2]])}"

    def _formula(self) -> str:
        formula = rf"\min_f\ \sigma \int \|\nabla f\|^p \rho^{{{self.density_power:g}}}\,dx"
        formula += r" - \int b\,f \rho\,dx" * (self.source is not None)
        formula += r" - \sum_j b_j f(z_j)" * (len(self.source_points) > 0)
        formula += r" + \lambda \sum_i |f(x_i) - y_i|^q" * (self.lam is not None)
        conditions = {
            "f(x_i) = y_i": self.lam is None and len(self.label_points) > 0,
            r"f = y \text{ on the regions}": bool(self.regions),
            r"f = g \text{ on the border}": self.boundary is not None,
            r"f \ge \ell": self.lower is not None,
            r"f \le u": self.upper is not None,
        }
        held = r",\ ".join(text for text, holds in conditions.items() if holds)
        return formula + (r"\quad\text{with } " + held if held else "")

    def __repr__(self) -> str:
        cells = " x ".join(f"{count:,}" for count in self.grid.cells)
        facts = [f"{cells} cells", f"{len(self.labels):,} labels", f"p={self.p:g}"]
        if self.lam is not None:
            facts.append(f"q={self.q:g}, lam={self.lam:g}")
        if self.boundary is not None:
            facts.append("boundary values")
        words = {
            "regions": f"{len(self.regions)} regions",
            "density_power": f"density_power={self.density_power:g}",
        }
        return f"Continuum({', '.join(facts + [words.get(name, name) for name in self.features])})"
