"""The continuum problem as the user states it, before there is a grid."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cvxplap.arrays import Floats, Mask, as_floats, as_number
from cvxplap.graphs import nearest_neighbors
from cvxplap.graphs.grids import Grid, as_bounds, as_periodic, as_points_in, period_of
from cvxplap.graphs.kernels import KernelLike, as_kernel
from cvxplap.models.continuum.fields import Field, LevelSet, Regions, read_regions, require, shown
from cvxplap.models.continuum.grading import FEW_POINTS, Axis, Grading
from cvxplap.models.labels import LARGEST
from cvxplap.models.model import as_exponent

# How far cells shrink towards a point, as a share of its reach. A cusp blunts as p grows, and cells finer than it
# needs would only slow the solver. At a point source with p ≤ d, f is infinite, and no cell is fine enough.
_DEEPEST, _SHALLOWEST, _DEPTH_AT_A_POLE = 1e-6, 1e-2, 0.1
_DEPTH_BASE = 1e-16  # between those limits, the depth is its root of order p − d
_NEAR_A_POINT = 1 / 20  # of the box
_JUMPY_P = 1.02
_MILD_P = 6  # above it, gradients at the cells' corners overstate a cusp's energy


class Problem:
    """The checked arguments of `Continuum`, which explains them."""

    def __init__(
        self,
        labels: Any,
        p: float,
        bounds: ArrayLike | None,
        density: Field | None,
        *,
        graded: bool = True,
        kernel: KernelLike = "indicator",
        q: float | None = None,
        lam: float | None = None,
        boundary: Field | None = None,
        domain: Any = None,
        regions: Regions | None = None,
        periodic: Any = False,
        source: Field | Mapping[Any, float] | None = None,
        lower: Field | None = None,
        upper: Field | None = None,
        density_power: float = 2,
    ) -> None:
        self.p = as_exponent(as_number(p, "p"), "p")
        masses = source if isinstance(source, Mapping) else None
        self.bounds = _find_box(bounds, labels, masses)
        self.d = len(self.bounds)
        self.periodic = as_periodic(periodic, self.d)
        self.domain = None if domain is None else LevelSet(domain, "domain", self.bounds, self.periodic)
        self.regions = read_regions(regions, self.bounds, self.periodic)
        self.label_points, self.label_values = self._read_points(labels, "labeled point", "label")
        self.source_points, self.source_masses = self._read_points(masses, "point source", "point source")
        self.source = None if isinstance(source, Mapping) else source
        self.density = 1.0 if density is None else density
        self.density_power = as_number(density_power, "density_power")
        self.boundary, self.lower, self.upper, self.kernel = boundary, lower, upper, as_kernel(kernel)
        self.sigma = self.kernel.sigma(self.p, self.d)
        self.graded = bool(graded) and self.d > 1 and len(self.tips) > 0  # otherwise f has no cusp
        self.q = self.lam = None
        if q is not None or lam is not None:
            self.q = as_exponent(2 if q is None else as_number(q, "q"), "q")
            self.lam = as_number(1 if lam is None else lam, "lam", above=0)
        self._check_well_posed()

    @property
    def tips(self) -> Floats:
        """The points at which f has a cusp or a pole."""
        return np.concatenate([self.label_points, self.source_points])

    @property
    def has_poles(self) -> bool:
        """Whether f and its energy are infinite, as at a point source with p ≤ d."""
        return self.p <= self.d and len(self.source_points) > 0

    @property
    def may_jump(self) -> bool:
        """Whether p is so near to 1 that f is a step on any grid. Then only the energy converges, and slowly."""
        return self.p < _JUMPY_P

    @property
    def has_source(self) -> bool:
        """Whether there is a source, spread out or at points."""
        return self.source is not None or len(self.source_points) > 0

    @property
    def features(self) -> list[str]:
        """The names of the arguments that take the problem beyond labels and boundary values on a box."""
        given = {
            "domain": self.domain is not None,
            "regions": bool(self.regions),
            "periodic": any(self.periodic),
            "source": self.has_source,
            "lower": self.lower is not None,
            "upper": self.upper is not None,
            "density_power": self.density_power != 2,
        }
        return [name for name, is_given in given.items() if is_given]

    @property
    def suits_corners(self) -> bool:
        """Whether gradients at the cells' corners are accurate enough. Files of format 1 state only those."""
        has_mild_cusps = self.d == 2 and self.p <= _MILD_P and len(self.label_points) <= FEW_POINTS
        return not self.features and (has_mild_cusps or not self.graded)

    def usual_grading(self) -> Grading:
        """Return the grids that suit the labels and the point sources."""
        depth = _DEPTH_AT_A_POLE
        if self.p > self.d:
            depth = min(max(_DEPTH_BASE ** (1 / (self.p - self.d)), _DEEPEST), _SHALLOWEST)
        return Grading.through(self.bounds, self.periodic, self.tips, depth if self.graded else None)

    def grading_like(self, grid: Grid) -> Grading:
        """Return the grids whose lines crowd as this one's do."""
        axes = (
            Axis(axis.breaks, lines, np.arange(len(lines), dtype=float))
            for axis, lines in zip(self.usual_grading().axes, grid.offsets, strict=True)
        )
        return Grading(self.bounds, self.periodic, tuple(axes))

    def contains(self, points: Floats) -> Mask:
        """Return which points of the box lie in the domain."""
        return np.ones(len(points), bool) if self.domain is None else self.domain.contains(points)

    def is_away(self, points: Floats) -> Mask:
        """Return the points a twentieth of the box from every tip or, if those are few, the farther half."""
        if not len(self.tips):
            return np.ones(len(points), bool)
        distances = nearest_neighbors(self.tips, 1, points, period_of(self.bounds, self.periodic))[0][:, 0]
        return distances >= min(_NEAR_A_POINT * np.diff(self.bounds).max(), np.median(distances))

    def _read_points(self, given: Any, kind: str, number: str) -> tuple[Floats, Floats]:
        """Return (m, d) points of the domain, and the number that is given at each."""
        places, values = _as_pair(given)
        points = as_points_in(self.bounds, places, f"The {kind}s", self.periodic)
        if values.shape != (len(points),):
            raise ValueError(
                f"There must be one number for each of the {len(points)} {kind}s in {self.d}-D, "
                f"not {number}s of shape {values.shape}."
            )
        require(
            np.abs(values) <= LARGEST, values, points, f"A {number} must be finite and at most 1e300 in size"
        )
        if (outside := points[~self.contains(points)]).size:
            raise ValueError(f"The {kind} {shown(outside[0])} is outside the domain.")
        return points, values

    def _check_well_posed(self) -> None:
        count = len(self.label_points)
        if not (count or self.regions or self.boundary is not None or self.has_source):
            raise ValueError("There is no label: give labeled points, regions, boundary values or a source.")
        if count and self.p <= self.d:
            raise ValueError(
                f"Point labels need p > d, but p = {self.p:g} and d = {self.d}. For p <= d the problem is "
                "ill-posed: ever narrower spikes or steps meet the labels, and no continuous minimizer is singled "
                f"out. Use p > {self.d}, or regions or boundary values without point labels."
            )
        if self.boundary is not None and all(self.periodic) and self.domain is None:
            raise ValueError("A box that is periodic on every axis has no boundary. Label regions instead.")
        if self.lam is not None and self.regions and not count:
            raise ValueError(
                "q and lam turn only point labels into a penalty, and there are none: regions are imposed."
            )


def _as_pair(given: Any) -> tuple[Floats, Floats]:
    if given is None or isinstance(given, Mapping):
        given = list(given or {}), list((given or {}).values())
    if not isinstance(given, tuple) or len(given) != 2:
        raise TypeError(
            f"labels must be a dict {{point: value}} or a tuple (points, values), not {given!r:.80}."
        )
    return as_floats(given[0], "The labeled points"), as_floats(given[1], "The labels")


def _find_box(bounds: ArrayLike | None, *pointed: Any) -> Floats:
    """Return the bounds, or else the unit box in the dimension of the first points that are given."""
    if bounds is not None:
        return as_bounds(bounds)
    for points, _ in map(_as_pair, pointed):
        if points.size:
            return as_bounds([(0, 1)] * (points.shape[1] if points.ndim > 1 else 1))
    raise ValueError(
        "There is no labeled point and there are no bounds, so the dimension is unknown: give bounds=, "
        "a pair (low, high) for each axis."
    )
