"""A CVXPY problem as it comes back from a file: its values, objective and rows, without its expressions."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cvxplap.arrays import Floats, frozen
from cvxplap.models import Labels
from cvxplap.models.formulas import as_text, sum_formula
from cvxplap.models.outer import Outer
from cvxplap.models.rescaled import Rescaled
from cvxplap.program import Program
from cvxplap.program.rows import Rows, row_misses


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
        self.is_touched = np.isin(np.arange(program.size), [] if rows is None else rows.matrix.indices)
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

    def name(self, node: int) -> str:
        for name, shape in self.statement.variables:
            if node < math.prod(shape):
                return f"{name}{[int(k) for k in np.unravel_index(node, shape)] or ''}"
            node -= math.prod(shape)
        raise IndexError("There is no such node.")

    def __repr__(self) -> str:
        rows = "" if self.rows is None else f"; affine rows: {len(self.rows.limits):,}"
        return f"Restored({self.program.size:,} values; {as_text(self.formula)}{rows})"
