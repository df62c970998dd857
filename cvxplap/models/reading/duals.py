"""The multipliers of the user's constraints, with CVXPY's signs and shapes.

They make what is minimized, plus Σ multiplier · (left side − right side), stationary.
"""

from collections.abc import Sequence
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.constraints import Inequality, NonPos

from cvxplap.arrays import Floats
from cvxplap.models.reading.conditions import Conditions
from cvxplap.models.reading.layout import Layout
from cvxplap.models.reading.placement import Placement
from cvxplap.models.reading.tree import dense
from cvxplap.program import Flow, Program


def affine_duals(
    conditions: Conditions, placed: Placement, program: Program, flow: Flow, multipliers: Floats, pull: Floats
) -> list[tuple[cp.Constraint, Floats]]:
    """Return each constraint that became rows, with its multipliers. The walls are the program's last term.

    `multipliers` are those of `placed.rows`, and `pull` is the gradient of the curved constraints times theirs.
    Where two constraints fix one value, the first takes all of its force.
    """
    by_row = np.zeros(len(conditions.rows))
    gradient = flow.net(program, lambda on_nodes: on_nodes)[: program.size] + pull
    if placed.rows is not None:
        by_row[placed.general] = multipliers
        gradient += placed.rows.matrix.T @ multipliers
    if count := len(placed.walling):
        np.add.at(by_row, placed.walling, flow.numbers()[-count:] / placed.wall_slopes)
    by_row[placed.fixing] = -gradient[placed.fixed] / placed.fixing_slopes
    duals, first = [], 0
    for constraint, owners in conditions.owners:
        by_entry = np.bincount(owners, by_row[first : first + len(owners)], constraint.expr.size)
        duals.append((constraint, by_entry.astype(float).reshape(constraint.expr.shape)))
        first += len(owners)
    return duals


def curved_pull(curved: Sequence[Any], duals: Sequence[Any], layout: Layout) -> Floats:
    """Return the gradient of the curved constraints times their duals, at the variables' values. NaN is unknown."""
    pull = np.zeros(layout.size)
    for constraint, dual in zip(curved, duals, strict=True):
        if isinstance(constraint, Inequality | NonPos):
            pairs = [(constraint.expr, dual)]
        else:  # a cone's dual pulls its arguments in
            sides = [-side for side in constraint.args]
            pairs = list(zip(sides, as_list(dual, len(sides)), strict=True))
        for side, weights in pairs:
            weighted = cp.sum(cp.multiply(np.reshape(weights, side.shape), side))
            for variable, gradient in weighted.grad.items():
                slopes = (
                    np.nan if gradient is None else dense(gradient).reshape(variable.shape, order="F").ravel()
                )
                pull[layout.nodes(variable)] += slopes
    return pull


def as_list(dual: Any, count: int) -> list[Any]:
    """Return a `dual_value` as one array for each of a constraint's `count` dual variables."""
    return [dual] if count == 1 else list(dual)
