"""A model that was read from CVXPY, and the way back to the user's variables."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from cvxpy.reductions.solution import Solution as Outcome
from numpy.typing import ArrayLike

from cvxplap.arrays import Floats, Indices, Mask, frozen
from cvxplap.models.formulas import as_text, sum_formula
from cvxplap.models.labels import Labels
from cvxplap.models.model import Model
from cvxplap.models.outer import Outer
from cvxplap.models.reading.budgets import read_budgets
from cvxplap.models.reading.conditions import Conditions
from cvxplap.models.reading.duals import affine_duals, as_list, curved_pull
from cvxplap.models.reading.layout import Layout
from cvxplap.models.reading.placement import Placement
from cvxplap.models.reading.tree import dense
from cvxplap.models.rescaled import Rescaled
from cvxplap.program import Flow, Program
from cvxplap.program.rows import Budget, Rows, row_misses

_MOST_SHOWN = 4  # variables, in a repr


class Reading(NamedTuple):
    """What leads back from a program to the problem. The user's values are `scales` times the nodes'."""

    layout: Layout
    conditions: Conditions
    placed: Placement
    is_touched: Mask
    outer: Outer = Outer()
    scales: Floats | None = None


class Stated(Rescaled):
    """A CVXPY problem, or a model with further constraints, at the values that its Parameters had when it was read.

    Values have the variable's shape. Those of several variables are flat: each in C order, and the variables in the
    order of `problem.variables()`.

    Attributes
    ----------
    program : Program
        All that the form can hold. Each entry of each variable is a node.
    rows : Rows or None
        The other affine constraints, on the program's own nodes.
    curved : list of CVXPY constraints
        The rest, as they were written.
    is_touched : (size,) bool array
        The nodes that those two hold.
    problem, base
        The problem that was read, or else the model that was restricted.
    """

    curved: list[cp.Constraint]

    def __init__(
        self,
        program: Program,
        rows: Rows | None,
        reading: Reading,
        origin: cp.Problem | Model,
        caveat: str = "",
    ) -> None:
        self.problem = origin if isinstance(origin, cp.Problem) else None
        self.base = origin if isinstance(origin, Model) else None
        self.rows, self.curved, self.is_touched = rows, reading.conditions.curved, reading.is_touched
        super().__init__(reading.layout.shape, reading.scales, reading.outer, caveat)
        self.variables, self._reading, self._layout = reading.layout.variables, reading, reading.layout
        fixed = np.flatnonzero(~np.isnan(reading.placed.known))
        self.labels = Labels(frozen(fixed), frozen(self._labels(fixed)))
        self.p, self.formula = (
            program.degrees[1] if self.base is None else self.base.p,
            self._formula(program),
        )
        self.program = program
        self.refuse_if_ill_posed()

    def _labels(self, fixed: Indices) -> Floats:
        """Return the fixed values as they were written: scaling them there and back would round them."""
        placed, rows = self._reading.placed, self._reading.conditions.rows
        values = placed.known.copy()
        values[placed.fixed] = 0.0 - rows.constant[placed.fixing] / rows.slopes[rows.starts[placed.fixing]]
        return values[fixed]

    def read_values(self, values: ArrayLike | None, name: str = "values") -> Floats:
        """Return a checked copy of values. None stands for those that the variables hold now."""
        if values is None:
            if empty := [each.name() for each in self.variables if each.value is None]:
                raise ValueError(f"Pass {name}, or give the variable {empty[0]} a value.")
            values = np.concatenate([dense(each.value).ravel() for each in self.variables]).reshape(
                self.shape
            )
        return super().read_values(values, name)

    def from_nodes(self, own: Floats) -> Floats:
        values = own * self._scales
        if self.scales is not None:
            is_kept = own[self.labels.nodes] == self.program.known[self.labels.nodes]
            values[self.labels.nodes[is_kept]] = self.labels.values[is_kept]
        return values.reshape(self.shape)

    def violation(self, values: Floats) -> float:
        """Return the largest miss of a constraint. That of a row is over the sum of its coefficients' sizes."""
        own, program = self.to_nodes(values), self.program
        misses = [program.violation(program.anchored(own))]
        misses.append(row_misses(self.rows or self._reading.placed.rows, own).max(initial=0))
        if self.base is not None:  # the level of its parts belongs to a model, but not to a problem
            misses.append(self.base.violation(own[: self.base.program.size]))
        with np.errstate(all="ignore"):
            for constraint in self.nodes_as(cp.Constant(own)):
                # Outside its domain an atom can still have a value, as 1 / x has.
                for each in (constraint, *(limit for side in constraint.args for limit in side.domain)):
                    misses.append(np.nan_to_num(np.max(each.violation()), nan=math.inf, posinf=math.inf))
        return float(max(misses))

    def nodes_as(self, f: cp.Expression) -> list[cp.Constraint]:
        if not self.curved:
            return []
        f = f if self.scales is None else cp.multiply(self._scales, f)
        swaps: dict[int, Any] = {
            key: cp.Constant(value) for key, (_, value) in self._layout.parameters.items()
        }
        for variable in self.variables:
            swaps[id(variable)] = cp.reshape(f[self._layout.nodes(variable)], variable.shape, order="C")
        return [constraint.tree_copy(swaps) for constraint in self.curved]

    def budgets(self) -> list[Budget]:
        return read_budgets(self.curved, self._layout, self.scales, self.program.known[: self.program.size])

    def fill(
        self, values: Floats, flow: Flow | None, multipliers: Floats, curved_duals: Sequence[Any]
    ) -> None:
        """Write a solution into the problem, as its own `solve` would. Duals that are not known become None."""
        assert self.problem is not None
        primal = {variable.id: value for variable, value in self._layout.split(values.ravel())}
        with np.errstate(all="ignore"):
            self.problem.unpack(Outcome(cp.OPTIMAL, None, primal, {}, {}))
            if not np.isfinite(
                dense(self.problem.value)
            ):  # such as a power of what rounding has left below 0
                self.problem._value = self.objective(values)  # type: ignore[assignment]
            for constraint in self.problem.constraints:
                for dual in constraint.dual_variables:
                    dual.save_value(None)
            count = 0 if self.rows is None else len(self.rows.limits)
            if flow is not None and len(multipliers) == count and len(curved_duals) == len(self.curved):
                self._fill_duals(values, flow, multipliers, curved_duals)

    def _fill_duals(
        self, values: Floats, flow: Flow, multipliers: Floats, curved_duals: Sequence[Any]
    ) -> None:
        reading, pull = self._reading, np.zeros(self.program.size)
        slope = 1.0 if self.outer.is_plain else self.outer.slope(Model.total(self, values))
        if self.curved and self.is_touched[reading.placed.fixed].any():
            pull = curved_pull(self.curved, curved_duals, self._layout) * self._scales
        flow = flow._replace(log_unit=flow.log_unit + math.log(slope)) if 0 < slope < math.inf else flow
        if self.rows is None and reading.placed.rows is not None:  # they only set levels, which costs nothing
            multipliers = np.zeros(len(reading.placed.rows.limits))
        parts = reading.conditions, reading.placed, self.program, flow, slope * multipliers, slope * pull
        for constraint, dual in affine_duals(*parts):
            constraint.save_dual_value((dual if slope else np.zeros_like(dual))[()])
        for constraint, duals in zip(self.curved, curved_duals, strict=True):
            holders = constraint.dual_variables
            for holder, dual in zip(holders, as_list(duals, len(holders)), strict=False):
                holder.save_value(slope * np.asarray(dual))

    def stands_for(self, given: Any) -> bool:
        return given is self or (given is not None and given is self.problem and self._layout.is_current)

    def name(self, node: int) -> str:
        return self._layout.name(node)

    def listed(self, nodes: Indices) -> str:
        return self._layout.listed(nodes)

    def _formula(self, program: Program) -> str:
        return sum_formula(program, self.outer.sign, self.outer.constant, *self.outer[2:])

    def __repr__(self) -> str:
        names = [f"{each.name()}{list(each.shape) or ''}" for each in self.variables[:_MOST_SHOWN]]
        names += [f"{len(self.variables) - _MOST_SHOWN:,} more"] * (len(self.variables) > _MOST_SHOWN)
        counts = {
            "fixed": len(self.labels),
            "rescaled": int(np.count_nonzero(self._scales != 1)),
            "affine rows": 0 if self.rows is None else len(self.rows.limits),
            "curved constraints": len(self.curved),
        }
        facts = [", ".join(names), as_text(self.formula)]
        return (
            f"Stated({'; '.join(facts + [f'{what}: {count:,}' for what, count in counts.items() if count])})"
        )
