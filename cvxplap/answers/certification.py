"""`certify`: what can be proved about values from any source."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cvxplap.answers.calls import as_model
from cvxplap.answers.calls import reference as find_reference
from cvxplap.answers.solution import Solution
from cvxplap.arrays import Floats, frozen, tolerates_underflow
from cvxplap.logs import exp
from cvxplap.models import Model
from cvxplap.program import Total
from cvxplap.rounding import ROUNDING


@dataclass(frozen=True, eq=False, repr=False)
class Certificate:
    """The verdict on a candidate.

    Attributes
    ----------
    feasible : bool
        Whether it meets the constraints, to 1e-12 of the range and rounding.
    violation : float
        The largest distance by which a value misses a label that is imposed, or a bound.
    objective, lower_bound : float
        The candidate's objective, and a bound below that of every feasible one. For a problem that maximizes,
        the bound is below only the best one, and `reference.upper_bound` is above all.
    gap : float
        Their difference, as a share of the size of the objective. It is infinite if the candidate is not feasible.
    error_at_least, error_bound : float
        The largest distance of a value from the true minimizer is proved to lie between these.
    errors : (n,) array
        The candidate less `reference.values`.
    worst_node : hashable
        Where that is largest.
    reference : Solution
    """

    feasible: bool
    violation: float
    objective: float
    lower_bound: float
    gap: float
    error_at_least: float
    error_bound: float
    errors: Floats
    worst_node: Hashable
    reference: Solution

    def __repr__(self) -> str:
        state = "feasible" if self.feasible else f"infeasible by {self.violation:.2g}"
        return (
            f"Certificate({state}, objective={self.objective:.10g}, gap={self.gap:.1e}, "
            f"error_bound={self.error_bound:.3g}, worst_node={self.worst_node!r})"
        ) + (f"\n{self.reference.note}" if self.error_bound == math.inf else "")

    def plot(self, ax: Any = None, **options: Any) -> Any:
        """Draw the error at each node on `ax`, and return it. See `cvxplap.plots.plot_solution`."""
        largest = np.abs(self.errors).max() or 1.0
        colours = {"cmap": "coolwarm", "vmin": -largest, "vmax": largest, "colorbar": "error"}
        return self.reference.plot(ax, values=self.errors, **{"title": "Error", **colours, **options})


@tolerates_underflow
def certify(model: Any, values: ArrayLike | None = None, reference: Solution | None = None) -> Certificate:
    """Judge a candidate for the minimizer of `model`.

    Its error is measured against a proved `reference`, which is computed unless you pass one. For a CVXPY problem
    the values are by default those that its variables hold, and the variables are left as they are.
    """
    is_known = isinstance(reference, Solution) and reference.model.stands_for(model)
    model = reference.model if reference is not None and is_known else as_model(model)
    if values is None and not hasattr(model, "variables"):
        raise TypeError("certify needs the values to judge.")
    program, candidate = model.program, model.read_values(values)
    if reference is None:
        reference = find_reference(model, "newton")
    elif not is_known:
        raise ValueError(
            "reference must be the Solution that cl.reference returned for this very model, or for this problem "
            "with the values that its Parameters have now."
        )
    elif reference.has_side_constraints:
        raise ValueError(
            "reference was solved under side constraints, so it proves nothing about the model alone."
        )
    violation = model.violation(candidate)
    feasible = violation <= program.slack(program.anchored(model.to_nodes(reference.values)))
    errors = frozen(np.asarray(candidate - reference.values))
    worst = int(np.abs(errors).argmax())
    distance = abs(float(errors.flat[worst]))
    # A constraint between two nodes, or on a mean, can be missed by twice the error of each.
    forced = max(violation - ROUNDING * float(np.abs(candidate).max()), 0.0) / 2
    if all(term.is_plain for term in program.terms):
        forced = violation
    if model.curved:  # their miss is no distance
        forced = 0.0
    return Certificate(
        feasible,
        violation,
        model.objective(candidate),
        reference.lower_bound,
        _gap(model, candidate, reference) if feasible else math.inf,
        max(distance * (1 - ROUNDING) - reference.error_bound, forced * (1 - ROUNDING)),
        (distance + reference.error_bound) * (1 + ROUNDING),
        errors,
        model.name(worst),
        reference,
    )


def _gap(model: Model, candidate: Floats, reference: Solution) -> float:
    """Carry the reference's gap over by the ratio of the objectives, which may each overflow."""
    ours, theirs = model.total(reference.values), model.total(candidate)
    if np.array_equal(candidate, reference.values):
        return reference.gap
    lower_bound = Total(ours.share - reference.gap, ours.log_size)
    if theirs.log_size == -math.inf:
        return 0.0 if lower_bound.share >= 0 or ours.log_size == -math.inf else math.inf
    return max(theirs.above(lower_bound) + exp(theirs.log_doubt - theirs.log_size), 0.0)
