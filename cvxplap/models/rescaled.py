"""A model whose program differs from the user's problem by a scale on each node and a function of the sum."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from cvxplap.arrays import Floats, Mask, as_floats
from cvxplap.models.model import Appraisal, Model, read_values
from cvxplap.models.outer import Outer
from cvxplap.program import Program, Total
from cvxplap.rounding import ROUNDING

if TYPE_CHECKING:
    import cvxpy as cp


class Rescaled(Model):
    """The user's values, of this `shape`, are `scales` times the nodes'. `outer` gives the user's objective."""

    is_touched: Mask  # the nodes that rows and curved constraints hold

    def __init__(self, shape: tuple[int, ...], scales: Floats | None, outer: Outer, caveat: str) -> None:
        self.shape, self.scales, self.outer, self.caveat = shape, scales, outer, caveat
        self._scales = np.ones(math.prod(shape)) if scales is None else scales

    def read_values(self, values: ArrayLike, name: str = "values") -> Floats:
        if (array := as_floats(values, name)).shape != self.shape:
            raise ValueError(f"{name} must have shape {self.shape}, not {array.shape}.")
        return read_values(array.ravel(), array.size, name).reshape(self.shape)

    def to_nodes(self, values: Floats) -> Floats:
        return values.ravel() / self._scales

    def from_nodes(self, own: Floats) -> Floats:
        return (own * self._scales).reshape(self.shape)

    def widen(self, error_bound: float, values: Floats) -> float:
        if self.caveat:
            return math.inf
        if self.scales is None:
            return error_bound
        stretched = error_bound * np.abs(self.scales).max() * (1 + ROUNDING)
        return float(stretched + ROUNDING * np.abs(values).max())

    @property
    def gap_growth(self) -> float:
        return max(self.outer.exponent, 1.0)

    def report(self, objective: Total, lower_bound: Total, gap: float) -> Appraisal:
        return self.outer.report(objective, lower_bound, gap)

    def total(self, values: Floats) -> Total:
        """Return what is minimized, without its constant."""
        return self.outer.varying(super().total(values))

    def objective(self, values: ArrayLike) -> float:
        return self.outer.value(self.total(self.read_values(values)))

    def refuse_if_ill_posed(self, values: Floats | None = None, program: Program | None = None) -> None:
        """Rows and curved constraints may hold back the nodes that they touch, so those are not blamed."""
        known = self.program.known.copy()
        known[np.flatnonzero(self.is_touched & self.program.free[: self.program.size])] = 0
        held = replace(self.program, known=known) if self.is_touched.any() else self.program
        if values is not None or any(term.function.is_linear for term in held.terms):
            super().refuse_if_ill_posed(values, held)

    def to_cvxpy(self) -> "tuple[cp.Problem, cp.Expression]":
        import cvxpy as cp

        problem, f = super().to_cvxpy()
        further = self.nodes_as(f)
        if self.rows is not None:
            excess, is_equality = self.rows.matrix @ f - self.rows.limits, self.rows.is_equality
            further += [excess <= 0, *([excess[is_equality] >= 0] if is_equality.any() else [])]
        values = cp.reshape(cp.multiply(self._scales, f), self.shape, order="C")
        return cp.Problem(problem.objective, problem.constraints + further), values

    def sum_by_label(self, on_nodes: Floats) -> Floats:
        return on_nodes[self.labels.nodes] / self._scales[self.labels.nodes]
