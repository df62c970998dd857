"""Newton's linear system, solved no better than is of use."""

from itertools import islice
from typing import NamedTuple, Self

import numpy as np

from cvxplap.arrays import Floats, Mask
from cvxplap.linalg import Laplacian, Multigrid, conjugate_gradients
from cvxplap.linalg.cg import Progress, steadied
from cvxplap.program import Program
from cvxplap.program.functions.stand_in import FLOOR
from cvxplap.solvers.newton.continuation import Continuation
from cvxplap.solvers.newton.objective import SmoothObjective

_MOST_ITERATIONS = 100
# A node's curvature, below which the floor under its edges is not lost in rounding.
_FLAT = 2.0 ** (FLOOR + 60)

# What the last step may leave, as shares of the accuracy and the gap, and the least that rounding allows.
_LAST_CHANGE, _LAST_DECREMENT, _LAST_RESIDUAL = 0.4, 0.25, 1e-3
_LEAST_CHANGE, _LEAST_DECREMENT, _LEAST_RESIDUAL = 1e-15, 1e-15, 1e-16

# A flat cluster may be held by less than the rounding of its inner flows, which would fling it away. So above this
# exponent each node leaks to the ground: by the lesser of two shares, of its curvature and of its imbalance.
_LEAKY_P, _LEAK_BY_CURVATURE, _LEAK_BY_IMBALANCE = 3, 1e-14, 1e-3

# Near p = 1 a flow can overload an edge at next to no energy, so there the error must also be relatively small.
_NEAR_ONE, _RESIDUAL_NEAR_ONE = 1.15, 1e-8

# The relative error of a step on the way: a multiple of √decrement, between a least and a greatest.
_FORCING, _TIGHTEST, _LOOSEST, _LOOSEST_BELOW_2, _LOOSEST_WITH_KINKS = 10, 0.1, 0.5, 0.25, 0.03


class Thresholds(NamedTuple):
    """The iteration ends with a step that moves no value further than `change`, with a lesser `decrement`."""

    change: float
    decrement: float
    residual: float  # the share of the objective that the last linear solve may leave: its flow must balance

    @classmethod
    def of(cls, gap: float, accuracy: float, p: float, span: float) -> Self:
        """Aim at a gap and an accuracy. Where a region is nearly flat, a step covers only 1 / (p − 1) of the way."""
        return cls(
            span * max(_LAST_CHANGE * accuracy / max(p - 2, 1), _LEAST_CHANGE),
            max(_LAST_DECREMENT * gap, _LEAST_DECREMENT),
            max(_LAST_RESIDUAL * gap, _LEAST_RESIDUAL),
        )

    def met_by(self, change: float, decrement: float) -> bool:
        """Say whether a step is that small."""
        return change <= self.change and decrement <= self.decrement


class Direction(NamedTuple):
    """A Newton step, its decrement relative to the objective, and whether it solves the system to the thresholds."""

    step: Floats
    decrement: float
    is_precise: bool


class NewtonSystem:
    """The Hessian of a reduced program: a Laplacian or, for grouped norms, preconditioned by one."""

    def __init__(self, program: Program, objective: SmoothObjective, path: Continuation) -> None:
        self._objective, self._path, self._step = objective, path, np.zeros(len(program.known))
        self._matrix = Laplacian.from_edges(program.size, *program.edges)
        self._inverse = Multigrid(self._matrix)
        self._is_grouped = program.is_grouped

    def solve(self, thresholds: Thresholds, p: float, *, may_end: bool, thorough: bool) -> Direction:
        """Return the step at the present point. Only if it `may_end` the iteration is precision sought."""
        objective, matrix, inverse = self._objective, self._matrix, self._inverse
        matrix.assemble(objective.conductances())
        source = matrix.outflow(objective.gradient())
        source *= -1
        if p > _LEAKY_P or self._path.has_kinks:
            matrix.leak(np.minimum(_LEAK_BY_CURVATURE * matrix.degrees, _LEAK_BY_IMBALANCE * np.abs(source)))
        inverse.update(thorough or self._path.has_kinks or self._path.is_driven)
        iterations = conjugate_gradients(
            self._grouped_hessian if self._is_grouped else matrix, inverse, source
        )
        for now in islice(
            steadied(iterations) if self._is_grouped and p > 2 else iterations, _MOST_ITERATIONS
        ):
            decrement = now.energy / objective.value
            is_precise = (inverse.is_exact and not self._is_grouped) or self._is_precise(now, thresholds)
            is_last = may_end and (self._path.is_linear or thresholds.met_by(now.size, decrement))
            if is_precise or (
                not is_last and self._is_good_enough(now, thresholds, decrement if may_end else 1.0)
            ):
                break
        self._step[: matrix.n] = now.x[:-1]
        return Direction(self._step, decrement, is_precise and not inverse.is_rough)

    def _is_precise(self, now: Progress, thresholds: Thresholds) -> bool:
        share = _RESIDUAL_NEAR_ONE if self._path.least_p < _NEAR_ONE else 1.0
        most_energy = min(thresholds.residual * self._objective.value, share * now.energy)
        return now.last_size <= thresholds.change and now.last_energy <= most_energy

    def _is_good_enough(self, now: Progress, thresholds: Thresholds, decrement: float) -> bool:
        """Stop where the error of the linear solve falls below that of the linearization."""
        path = self._path
        if path.has_kinks or path.is_driven or path.least_p == 1:
            loosest = _LOOSEST_WITH_KINKS
        else:
            loosest = _LOOSEST_BELOW_2 if path.least_p < 2 else _LOOSEST
        share = min(loosest, max(_TIGHTEST, _FORCING * decrement**0.5))
        return (
            now.last_size <= max(share * now.size, thresholds.change)
            and now.last_energy <= share**2 * now.energy
        )

    def _grouped_hessian(self, x: Floats) -> Floats:
        self._step[: self._matrix.n] = x[:-1]
        return self._matrix.outflow(self._objective.response(self._step))

    def flat_nodes(self) -> Mask:
        """Return the nodes whose curvature has underflowed, so that the step says nothing about them."""
        return self._matrix.degrees[:-1] < _FLAT
