"""A user's own CVXPY constraints on f: reading them, scaling them, and testing values against them."""

from collections.abc import Callable, Iterable
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from cvxpy.constraints import Equality, Inequality

from cvxplap.arrays import Floats
from cvxplap.program.program import Program


class SideConstraints:
    """The constraints that `write(f)` returns.

    Those that are affine in f alone become the rows of `matrix @ f ≤ limits`, with equality on the first
    `equalities` rows, and a scale of their own. The `others` go to the solver as they were written.
    """

    def __init__(self, write: Callable[[cp.Expression], Any], program: Program) -> None:
        if not callable(write):
            raise TypeError(
                f"constraints must be a function such as lambda f: [f <= 1], not a {type(write).__name__}."
            )
        self.f = cp.Variable(program.size, name="f")
        written = _as_constraints(write(self.f))
        written += [limit for each in written for side in each.args for limit in side.domain]
        affine = [each for each in written if self._is_affine(each)]
        self.others = [each for each in written if not self._is_affine(each)]
        self.helpers = [v for v in cp.Problem(cp.Minimize(0), self.others).variables() if v is not self.f]
        self.matrix, self.limits, self.equalities = self._rows(affine)
        self._free = program.free[: program.size]
        self.reach = abs(self.matrix) @ self._free.astype(float)
        """How far each row can move if no free value moves further than 1."""
        self._stated: list[tuple[np.ndarray, cp.Constraint]] = []
        self._step = 1.0

    def _is_affine(self, constraint: cp.Constraint) -> bool:
        alone = [variable is self.f for variable in constraint.variables()] == [True]
        return alone and isinstance(constraint, Equality | Inequality) and constraint.expr.is_affine()

    def _rows(self, affine: list[cp.Constraint]) -> tuple[sp.csr_array, Floats, int]:
        if not affine:
            return sp.csr_array((0, self.f.size)), np.empty(0), 0
        data = cp.Problem(cp.Minimize(0), affine).get_problem_data(cp.CLARABEL, ignore_dpp=True)[0]
        matrix, limits, equalities = sp.csr_array(data["A"]), data["b"], data["dims"].zero
        kept = (limits != np.inf) | (np.arange(len(limits)) < equalities)  # f ≤ inf asks for nothing
        if not (np.isfinite(limits[kept]).all() and np.isfinite(matrix.data).all()):
            raise ValueError("The constraints hold a NaN, or an infinity that no value can meet.")
        return matrix[kept], limits[kept], equalities

    def on(self, f: cp.Expression, step: float) -> list[cp.Constraint]:
        """State the constraints on an expression f whose variable counts in units of `step`."""
        self._stated, self._step = [], step
        is_equality = np.arange(len(self.limits)) < self.equalities
        for kind, relation in ((is_equality, Equality), (~is_equality, Inequality)):
            if (rows := np.flatnonzero(kind & (self.reach > 0))).size:
                scales = 1 / (self.reach[rows] * step)
                scaled = (sp.diags_array(scales) @ self.matrix[rows]) @ f
                self._stated.append((rows, relation(scaled, cp.Constant(scales * self.limits[rows]))))
        others = [each.tree_copy({id(self.f): f}) for each in self.others]
        return [stated for _, stated in self._stated] + others

    def multipliers(self) -> Floats:
        """Return each row's multiplier in the last solve, per unit of that solve's objective."""
        multipliers = np.zeros(len(self.limits))
        for rows, stated in self._stated:
            multipliers[rows] = stated.dual_value / (self.reach[rows] * self._step)
        multipliers[self.equalities :].clip(0, out=multipliers[self.equalities :])
        return multipliers

    def excess(self, values: Floats) -> Floats:
        """Return by how much each row is broken, beyond what rounding explains."""
        residuals = self.matrix @ values - self.limits
        residuals[: self.equalities] = np.abs(residuals[: self.equalities])
        return (residuals - 8 * np.finfo(float).eps * (abs(self.matrix) @ np.abs(values))).clip(0)

    def hold(self, values: Floats, leeway: float) -> bool:
        """Whether each constraint is broken by no more than a change of `leeway` in the values can explain.

        Variables of the user's own must hold a value, as they do after a solve.
        """
        if (self.excess(values) > leeway * self.reach).any():
            return False
        if not self.others:
            return True
        if any(helper.value is None for helper in self.helpers):
            return False
        with np.errstate(all="ignore"):
            moved = [self._sides(values, leeway, seed) for seed in range(4)]
            sides = self._sides(values, 0, 0)
            for each, here, *there in zip(self.others, sides, *moved, strict=True):
                play = np.nan_to_num(np.abs(np.array(there) - here), posinf=0).max()
                if not np.max(each.violation()) <= play + 8 * np.spacing(np.abs(here).max()):
                    return False
        return True

    def _sides(self, values: Floats, leeway: float, seed: int) -> list[Floats]:
        """Evaluate both sides of the other constraints, with all variables nudged: up, or at random."""
        rng = np.random.default_rng(seed)
        self.f.value = values
        originals = [(variable, np.asarray(variable.value)) for variable in (self.f, *self.helpers)]
        for variable, value in originals:
            signs = rng.choice([-1, 1], np.shape(value)) if seed else 1
            variable.save_value(value + signs * leeway)
        sides = [np.concatenate([np.ravel(side.value) for side in each.args]) for each in self.others]
        for variable, value in originals:
            variable.save_value(value)
        return sides


def _as_constraints(written: Any) -> list[cp.Constraint]:
    if isinstance(written, cp.Constraint):
        written = [written]
    if not isinstance(written, Iterable) or isinstance(written, cp.Expression):
        raise TypeError(f"constraints(f) must return a list of CVXPY constraints, not {written!r}.")
    constraints = list(written)
    for number, each in enumerate(constraints):
        if not isinstance(each, cp.Constraint):
            raise TypeError(f"Constraint {number} is a {type(each).__name__}, not a CVXPY constraint on f.")
        if not each.is_dcp() or cp.Problem(cp.Minimize(0), [each]).is_mixed_integer():
            raise ValueError(
                f"Constraint {number} is not convex by CVXPY's rules: {str(each)[:200]}. Write "
                "convex <= concave or affine == affine, with no integer variable."
            )
        if any(parameter.value is None for parameter in each.parameters()):
            raise ValueError(f"Constraint {number} holds a Parameter that has no value.")
    return constraints
