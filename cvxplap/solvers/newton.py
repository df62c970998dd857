"""Newton's method with continuation: in p above 2, and in a smoothing length below 2."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from cvxplap.arrays import Floats, Mask
from cvxplap.program import Flow, Program, Reduction
from cvxplap.solvers.continuation import Continuation
from cvxplap.solvers.direction import NewtonSystem, Targets
from cvxplap.solvers.iterate import Iterate
from cvxplap.solvers.line_search import step_length
from cvxplap.solvers.smooth import HEADROOM, SmoothObjective

Observer = Callable[[float, float, float], None]
"""Called after each step with the exponent, the logarithm of the objective, and the largest change."""

_OVERHEAD = 3000  # Python's part of a step takes as long as this many edges


def newton_iterates(
    program: Program, *, gap: float, accuracy: float, start: Floats | None, max_iter: int, observe: Observer
) -> Iterator[Iterate]:
    """Yield an iterate that should meet the targets, and then, on request, ones that aim ever higher.

    `gap` is relative, and `accuracy` is the error of a value as a share of the label range.
    """
    reduction = Reduction(program)
    if not reduction.program.size:
        nothing = reduction.restore_flow(Flow(np.empty(0), np.empty(0), -math.inf))
        yield Iterate(reduction.restore(reduction.program.known), nothing, "newton")
        return
    newton = Newton(reduction.program, None if start is None else reduction.reduce(start), max_iter, observe)
    gap, accuracy = max(gap, 1e-20), max(accuracy, 1e-15)  # doubles allow no higher aim
    while gap > 1e-24:
        # Near p = 1 the dual settles after the values, and less smoothing would only unsettle it again.
        for _ in range(4 if newton.continuation.least_p < 1.2 else 1):
            stopped = "" if newton.run(gap, accuracy) else "max_iter"
            flow = reduction.restore_flow(newton.objective.dual(), 2.0**-HEADROOM)
            yield Iterate(reduction.restore(newton.values), flow, "newton", stopped)
            if stopped:
                return
        gap, accuracy = gap / 100, accuracy / 10


class Newton:
    """The state of the iteration on a reduced program."""

    def __init__(
        self, program: Program, start: Floats | None, max_iter: int, observe: Observer | None
    ) -> None:
        self.program, self._steps_left, self._observe = program, max_iter, observe
        self._step_work = len(program.edges[0]) + _OVERHEAD
        self._work_left = 2 * max_iter * self._step_work  # shared with the regions that are solved alone
        self.values = (
            np.where(program.free, sum(program.bounds) / 2, program.known) if start is None else start
        )
        self.objective = SmoothObjective(program)
        self.continuation = Continuation(program, warm=start is not None)
        self._system = NewtonSystem(program, self.objective)
        self._is_warm = start is not None
        if self._is_warm and self.continuation.least_p < 2:  # the smoothing goes by the objective
            self.objective.linearize(self.values)

    def run(self, gap: float, accuracy: float) -> bool:
        """Iterate to these targets, and say whether the steps sufficed."""
        continuation, p = self.continuation, self.continuation.greatest_p
        continuation.aim(gap, accuracy)
        # Where a region is nearly flat, a step covers only 1 / (p − 1) of the way.
        targets = Targets(
            max(0.4 * accuracy / max(p - 2, 1), 1e-15), max(gap / 4, 1e-15), max(gap / 1000, 1e-16)
        )
        is_quadratic = continuation.least_p == p == 2
        change, slow_steps, quiet_steps = math.inf, 0, 0
        while self._steps_left:
            is_final = continuation.prepare(self.objective, self.values)
            previous, near_end = change, is_final and (is_quadratic or change < 100 * targets.change)
            moves, decrement, t, is_precise = self._step(targets, is_final, near_end)
            change = float(moves.max())
            if not is_final:
                continuation.advance(decrement, t)
            elif is_precise and (is_quadratic or targets.met_by(change, decrement)):
                self._settle(self._system.flat_nodes(), accuracy)
                return True
            elif self._is_warm and p > 2 and (decrement > 0.5 or t < 0.1):  # a cold start is quicker
                self._is_warm = False
                continuation.restart()
            else:
                slow_steps = slow_steps + 1 if change > 0.3 * previous and decrement < 1e-3 else 0
                moving = moves > max(targets.change, 0.05 * change)
                quiet_steps += decrement <= max(targets.decrement, 1e-13)
                # What still moves is rounding or, with q = 1, a drift among equally good values.
                if (slow_steps > 3 and change < 1e-13) or (quiet_steps > 12 and continuation.least_p == 1):
                    return True
                is_worthwhile = slow_steps * self._step_work > 8 * _OVERHEAD and 4 * moving.sum() < len(
                    moving
                )
                if p > 2 and (slow_steps > 3 or is_worthwhile):
                    slow_steps *= not self._settle(moving, accuracy)
        return False

    def _step(self, targets: Targets, may_end: bool, thorough: bool) -> tuple[Floats, float, float, bool]:
        """Take one step. Return how far each node wanted to go, the decrement, the length, and the precision."""
        self._steps_left -= 1
        self._work_left -= self._step_work
        self.objective.linearize(self.values)
        step, decrement, is_precise = self._system.solve(targets, may_end=may_end, thorough=thorough)
        self.objective.aim(step)
        t = (
            1.0
            if self.continuation.is_quadratic
            else step_length(self.objective.along, decrement, self.continuation.p)
        )
        low, high = self.program.bounds
        np.minimum(np.maximum(self.values + t * step, low), high, out=self.values)
        moves = np.abs(step[: self.program.size])
        moves[self._system.flat_nodes()] = 0
        if self._observe:
            self._observe(self.continuation.p, self.objective.log_value, t * moves.max())
        return moves, decrement, t, is_precise

    def _settle(self, nodes: Mask, accuracy: float) -> bool:
        """Solve for some nodes alone: at large p a flat region is invisible in the energy of the whole."""
        if not nodes.any() or nodes.all() or self._work_left < 4 * self._step_work:
            return False
        part, kept = self.program.restricted(np.pad(nodes, (0, len(self.values) - len(nodes))), self.values)
        reduction = Reduction(part)
        values = reduction.reduce(self.values[kept])
        if reduction.program.size:
            newton = Newton(reduction.program, values, 40, None)
            newton._work_left = allowed = self._work_left // 2
            newton.run(1e-6, min(accuracy / reduction.scale, 1e-2))
            values = newton.values
            self._work_left -= allowed - newton._work_left
        self.values[kept] = reduction.restore(values)
        return True
