"""Newton's linear system, solved no better than is of use."""

from itertools import islice
from typing import NamedTuple, Self

import numpy as np

from cvxplap.arrays import Floats, Mask
from cvxplap.linalg import Laplacian, Multigrid, conjugate_gradients
from cvxplap.linalg.cg import Progress
from cvxplap.program import Program
from cvxplap.solvers.powers import LEAST_SLOPE
from cvxplap.solvers.smooth import SmoothObjective

_MOST_ITERATIONS = 100


class Targets(NamedTuple):
    """The iteration ends with a step that moves no value further than `change`, with a lesser `decrement`."""

    change: float
    decrement: float
    residual: float  # the share of the objective that the last linear solve may leave: its flow must balance

    @classmethod
    def of(cls, gap: float, accuracy: float, p: float) -> Self:
        """Aim at a gap and an accuracy. Where a region is nearly flat, a step covers only 1 / (p − 1) of the way."""
        return cls(max(0.4 * accuracy / max(p - 2, 1), 1e-15), max(gap / 4, 1e-15), max(gap / 1000, 1e-16))

    def met_by(self, change: float, decrement: float) -> bool:
        """Say whether a step is that small."""
        return change <= self.change and decrement <= self.decrement


class Direction(NamedTuple):
    """A Newton step, its decrement relative to the objective, and whether it solves the system to the targets."""

    step: Floats
    decrement: float
    is_precise: bool


class NewtonSystem:
    """The Hessian of a reduced program: a Laplacian or, for grouped norms, preconditioned by one."""

    def __init__(self, program: Program, objective: SmoothObjective) -> None:
        self._objective, self._step = objective, np.zeros(len(program.known))
        self._matrix = Laplacian.from_edges(program.size, *program.edges)
        self._inverse = Multigrid(self._matrix)
        self._is_grouped = program.is_grouped

    def solve(self, targets: Targets, *, may_end: bool, thorough: bool) -> Direction:
        """Return the step at the present point. Only if it `may_end` the iteration is precision sought."""
        objective, matrix, inverse = self._objective, self._matrix, self._inverse
        matrix.assemble(objective.conductances())
        source = matrix.outflow(objective.gradient())
        source *= -1
        if objective.terms[0].p > 3:
            # A flat cluster may be held by less than the rounding of its inner flows, which would fling it away.
            matrix.leak(np.minimum(1e-14 * matrix.degrees, 1e-3 * np.abs(source)))
        inverse.update(thorough)
        is_quadratic = all(term.p == 2 for term in objective.terms)
        iterations = conjugate_gradients(
            self._grouped_hessian if self._is_grouped else matrix, inverse, source
        )
        for now in islice(iterations, _MOST_ITERATIONS):
            decrement = now.energy / objective.value
            is_precise = (inverse.is_exact and not self._is_grouped) or self._is_precise(now, targets)
            is_last = may_end and (is_quadratic or targets.met_by(now.size, decrement))
            if is_precise or (
                not is_last and self._is_good_enough(now, targets, decrement if may_end else 1.0)
            ):
                break
        self._step[: matrix.n] = now.x[:-1]
        return Direction(self._step, decrement, is_precise and not inverse.is_rough)

    def _is_precise(self, now: Progress, targets: Targets) -> bool:
        # Near p = 1 a flow can overload an edge at next to no energy, so there the error must also be relatively small.
        share = 1e-8 if self._objective.terms[0].p < 1.15 else 1.0
        most_energy = min(targets.residual * self._objective.value, share * now.energy)
        return now.last_size <= targets.change and now.last_energy <= most_energy

    def _is_good_enough(self, now: Progress, targets: Targets, decrement: float) -> bool:
        """Stop where the error of the linear solve falls below that of the linearization."""
        loosest = 0.25 if self._objective.terms[0].p < 2 else 0.5
        share = min(loosest, max(0.1, 10 * decrement**0.5))
        return (
            now.last_size <= max(share * now.size, targets.change)
            and now.last_energy <= share**2 * now.energy
        )

    def _grouped_hessian(self, x: Floats) -> Floats:
        self._step[: self._matrix.n] = x[:-1]
        return self._matrix.outflow(self._objective.response(self._step))

    def flat_nodes(self) -> Mask:
        """Return the nodes whose curvature has underflowed, so that the step says nothing about them."""
        return self._matrix.degrees[:-1] < 2.0 ** (LEAST_SLOPE + 60)
