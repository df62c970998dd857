"""An estimate of how far a continuum solution's grid leaves it from the true minimizer."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from cvxplap.answers import Solution, solve
from cvxplap.arrays import Floats, Mask, frozen, tolerates_underflow
from cvxplap.graphs import nearest_neighbors
from cvxplap.models.continuum import Continuum


@dataclass(frozen=True, eq=False, repr=False)
class DiscretizationError:
    """Estimates, not bounds, of the error that comes from the grid.

    Attributes
    ----------
    objective : float
        The relative error of the objective.
    value : float
        The largest error of a value away from the labels, in their units.
    errors : (n,) array
        The error at each node of the grid, near the labels too.
    solver_gap : float
        The solver's own relative gap on the grid, which is proved and is no part of the estimates.
    other : Solution
        The solution on the second grid.
    """

    objective: float
    value: float
    errors: Floats
    solver_gap: float
    other: Solution

    def __repr__(self) -> str:
        return (
            f"DiscretizationError(estimated: {self.value:.1e} in value away from the labels, "
            f"{self.objective:.1e} of the objective; the solver's own gap: {self.solver_gap:.1e})"
        )


@tolerates_underflow
def discretization_error(solution: Solution | Continuum, **options: Any) -> DiscretizationError:
    """Estimate the error of a `Continuum` solution from a second solve, with half the cells on each axis.

    Where the labels' grid lines leave too few cells to halve, the second grid has half as many again.
    To err on the safe side, the estimate assumes half the order of convergence that theory gives.
    A model is solved first. `options` go to `solve`.
    """
    if not isinstance(model := getattr(solution, "model", solution), Continuum):
        raise TypeError(f"solution must be a Continuum or its Solution, not {solution!r:.80}.")
    if isinstance(solution, Continuum):
        solution = solve(model, **options)
    cells = np.array(model.grid.shape) - 1
    lines = np.array([len(np.unique(places)) for places in model.label_points.T])
    ratio = 0.5 if (cells >= 4 * (lines + 1)).all() else 1.5
    other_model = model.with_resolution([math.ceil(count * ratio) for count in cells])
    other = solve(other_model, **options)
    # The second grid's error is ratio^-order times this one's; what we see is their difference.
    factor = 1 / abs(ratio ** -(_order(model) / 2) - 1)
    errors = factor * np.abs(solution.values - other_model.interpolate(other.values, model.grid.points))
    logs = [s.model.total(s.values).log_size for s in (solution, other)]
    objective = 0.0 if logs[0] == logs[1] else factor * math.expm1(min(abs(logs[0] - logs[1]), 700))
    return DiscretizationError(
        objective, float(errors[_away(model)].max()), frozen(errors), solution.gap, other
    )


def _order(model: Continuum) -> float:
    d = len(model.bounds)
    return (model.p - d) / (model.p - 1) if d > 1 and len(model.labels) and not model.graded else 2


def _away(model: Continuum) -> Mask:
    """Return the nodes a twentieth of the box from every label or, if those are few, the farther half."""
    if not len(model.labels):
        return np.ones(model.program.size, bool)
    distances = nearest_neighbors(model.label_points, 1, model.grid.points)[0][:, 0]
    return distances >= min(np.diff(model.bounds).max() / 20, np.median(distances))
