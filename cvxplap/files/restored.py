"""A CVXPY problem as it comes back from a file: its values, objective and rows, without its expressions."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from cvxplap.arrays import Floats, frozen
from cvxplap.models import Labels
from cvxplap.models.formulas import as_text, sum_formula
from cvxplap.models.outer import Outer
from cvxplap.models.rescaled import Rescaled
from cvxplap.program import Program
from cvxplap.program.rows import Rows, row_misses

if TYPE_CHECKING:
    import cvxpy as cp


class Statement(NamedTuple):
    """What leads from a program to the user's problem: each variable's name and shape, and the rest as when read."""

    variables: Sequence[tuple[str, tuple[int, ...]]]
    scales: Floats | None
    outer: Outer


class Restored(Rescaled):
    """A saved problem. Values have the variable's shape, and those of several variables are flat."""

    def __init__(self, program: Program, statement: Statement, rows: Rows | None, caveat: str) -> None:
        self.statement, self.rows = statement, rows
        variables, scales, outer = statement
        super().__init__(variables[0][1] if len(variables) == 1 else (program.size,), scales, outer, caveat)
        fixed = np.flatnonzero(program.imposed)
        self.labels = Labels(frozen(fixed), frozen(program.known[fixed] * self._scales[fixed]))
        self.p, self.formula = program.degrees[1], sum_formula(program, *outer)
        self.program = program
        self.refuse_if_ill_posed()

    def violation(self, values: Floats) -> float:
        """Return the largest miss of a constraint. The level of a part that nothing holds is none."""
        own = self.to_nodes(values)
        return float(
            row_misses(self.rows, own).max(initial=self.program.violation(self.program.anchored(own)))
        )

    def refuse_if_ill_posed(self, values: Floats | None = None, program: Program | None = None) -> None:
        """Rows may hold back the nodes that they touch, so those are not blamed."""
        if program is None and self.rows is not None:
            known, touched = self.program.known.copy(), self.rows.matrix.indices
            known[touched] = np.nan_to_num(known[touched])
            program = replace(self.program, known=known)
        if values is not None or any(term.function.is_linear for term in self.program.terms):
            super().refuse_if_ill_posed(values, program)

    def to_cvxpy(self) -> "tuple[cp.Problem, cp.Expression]":
        import cvxpy as cp

        problem, f = super().to_cvxpy()
        further: list[Any] = []
        if self.rows is not None:
            excess, is_equality = self.rows.matrix @ f - self.rows.limits, self.rows.is_equality
            further = [excess <= 0, *([excess[is_equality] >= 0] if is_equality.any() else [])]
        values = cp.reshape(cp.multiply(self._scales, f), self.shape, order="C")
        return cp.Problem(problem.objective, problem.constraints + further), values

    def sum_by_label(self, on_nodes: Floats) -> Floats:
        return on_nodes[self.labels.nodes] / self._scales[self.labels.nodes]

    def name(self, node: int) -> str:
        for name, shape in self.statement.variables:
            if node < math.prod(shape):
                return f"{name}{[int(k) for k in np.unravel_index(node, shape)] or ''}"
            node -= math.prod(shape)
        raise IndexError("There is no such node.")

    def __repr__(self) -> str:
        rows = "" if self.rows is None else f"; affine rows: {len(self.rows.limits):,}"
        return f"Restored({self.program.size:,} values; {as_text(self.formula)}{rows})"
