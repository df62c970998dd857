"""What all models share."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from cvxplap.arrays import Floats, as_floats, as_number
from cvxplap.models.labels import Labels
from cvxplap.program import Program, Term
from cvxplap.program.program import exp

if TYPE_CHECKING:
    import cvxpy as cp


class Model:
    """A convex problem in one value for each node.

    A subclass sets `p`, `formula` and `labels`, and last of all `program`, after which it cannot be changed.
    """

    p: float
    formula: str
    labels: Labels
    program: Program

    def __setattr__(self, name: str, value: Any) -> None:
        if "program" in vars(self):
            raise AttributeError(f"A model cannot be changed. Build a new one with the {name} that you want.")
        super().__setattr__(name, value)

    def read_values(self, values: ArrayLike, name: str = "values") -> Floats:
        """Return a checked copy of one finite value for each node."""
        return read_values(values, self.program.size, name)

    def objective(self, values: ArrayLike) -> float:
        """Return the objective at `values`, whether or not they meet the constraints."""
        return exp(self.log_objective(self.read_values(values)))

    def log_objective(self, values: Floats) -> float:
        """Return the logarithm of the objective, which itself may leave the floating-point range."""
        return self.program.log_objective(self.program.anchored(values))

    def violation(self, values: Floats) -> float:
        """Return the largest distance of a constrained value from its label."""
        return float(np.fmax.reduce(np.abs(values - self.program.known[: len(values)]), initial=0))

    def to_cvxpy(self) -> "tuple[cp.Problem, cp.Expression]":
        """Return the model as a CVXPY problem on power cones, and its unknown f in the units of the labels.

        The labels are substituted into f. The objective is scaled for the solver, so `problem.value` is not
        the energy: `model.objective(f.value)` is. At p = inf it is the linear program for the Lipschitz
        constant, of whose many minimizers `solve` returns a particular one.
        """
        from cvxplap.models.estimate import estimate
        from cvxplap.program.cones import ConeProgram

        cones = ConeProgram(self.program, estimate(self.program))
        return cones.problem, cones.f

    def sum_by_label(self, on_nodes: Floats) -> Floats:
        """Add up an array over the program's nodes that are fixed at each label."""
        anchors = on_nodes[self.program.size :]
        return anchors if anchors.size else on_nodes[self.labels.nodes]

    def _repr_markdown_(self) -> str:
        return f"`{self!r}`\n\n$${self.formula}$$"


def read_values(values: ArrayLike, size: int, name: str) -> Floats:
    """Return a checked copy of `size` finite values."""
    array = as_floats(values, name)
    if array.shape != (size,):
        raise ValueError(f"{name} must have shape ({size},), one for each node, not {array.shape}.")
    if (bad := np.flatnonzero(~np.isfinite(array))).size:
        raise ValueError(f"{name} must be finite, but entry {bad[0]} is {array[bad[0]]}.")
    return array


def as_exponent(value: Any, name: str) -> float:
    """Return a finite exponent for which the problem is convex."""
    if (exponent := as_number(value, name)) < 1:
        raise ValueError(f"{name} must be at least 1, not {value}: below 1 the problem is not convex.")
    return exponent


def penalty_term(nodes: ArrayLike, size: int, q: float, lam: float) -> Term:
    """Return λ Σ |f_i − y_i|^q, as edges from `nodes` to anchors that follow the model's `size` nodes."""
    heads = np.array(nodes, np.int32)
    anchors = np.arange(size, size + len(heads), dtype=np.int32)
    return Term(heads, anchors, np.ones(len(heads)), q, math.log(lam))
