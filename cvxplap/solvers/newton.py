"""Newton's method with continuation: in p above 2, and in a smoothing length below 2."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from cvxplap.arrays import Floats, Mask
from cvxplap.linalg.multigrid import OVERHEAD
from cvxplap.program import Flow, Program, Reduction
from cvxplap.solvers.continuation import Continuation
from cvxplap.solvers.direction import NewtonSystem, Targets
from cvxplap.solvers.iterate import Iterate
from cvxplap.solvers.line_search import step_length
from cvxplap.solvers.smooth import HEADROOM, SmoothObjective

Observer = Callable[[float, float, float], None]
"""Called after each step with the exponent, the logarithm of the objective, and the largest change."""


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
        self._step_work = len(program.edges[0]) + OVERHEAD
        self._work_left = 2 * max_iter * self._step_work  # shared with the regions that are solved alone
        middle = sum(program.bounds) / 2
        self.values = np.where(program.free, middle, program.known) if start is None else start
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
        targets, is_linear = Targets.of(gap, accuracy, p), continuation.least_p == p == 2
        pace = _Pace(targets)
        while self._steps_left:
            is_final = continuation.prepare(self.objective, self.values)
            near_end = is_final and (is_linear or pace.change < 100 * targets.change)
            moves, decrement, t, is_precise = self._step(targets, is_final, near_end)
            pace.note(float(moves.max()), decrement, is_final)
            if not is_final:
                continuation.advance(decrement, t)
            elif is_precise and (is_linear or targets.met_by(pace.change, decrement)):
                self._settle(self._system.flat_nodes(), accuracy)
                return True
            elif self._is_warm and p > 2 and (decrement > 0.5 or t < 0.1):  # a cold start is quicker
                self._is_warm = False
                continuation.restart()
            elif pace.is_rounding or (pace.is_drifting and continuation.least_p == 1):
                return True
            elif p > 2 and self._settle(pace.stragglers(moves, self._step_work), accuracy):
                pace.slow_steps = 0
        return False

    def _step(self, targets: Targets, may_end: bool, thorough: bool) -> tuple[Floats, float, float, bool]:
        """Take one step. Return how far each node wanted to go, the decrement, the length, and the precision."""
        self._steps_left -= 1
        self._work_left -= self._step_work
        self.objective.linearize(self.values)
        step, decrement, is_precise = self._system.solve(targets, may_end=may_end, thorough=thorough)
        self.objective.aim(step)
        t = 1.0
        if not self.continuation.is_quadratic:
            t = step_length(self.objective.along, decrement, self.continuation.p)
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


class _Pace:
    """Watches for steps that have stopped shrinking, though the energy has all but converged."""

    def __init__(self, targets: Targets) -> None:
        self._targets, self.change, self.slow_steps, self._quiet_steps = targets, math.inf, 0, 0

    def note(self, change: float, decrement: float, is_final: bool) -> None:
        """Record a step's largest move and its decrement."""
        is_slow = is_final and change > 0.3 * self.change and decrement < 1e-3
        self.change, self.slow_steps = change, self.slow_steps + 1 if is_slow else 0
        self._quiet_steps += is_final and decrement <= max(self._targets.decrement, 1e-13)

    @property
    def is_rounding(self) -> bool:
        """Whether only rounding still moves the values."""
        return self.slow_steps > 3 and self.change < 1e-13

    @property
    def is_drifting(self) -> bool:
        """Whether the values have long moved at no gain, as they may among the minimizers at q = 1."""
        return self._quiet_steps > 12

    def stragglers(self, moves: Floats, step_work: int) -> Mask:
        """Return the nodes that are worth solving for alone: soon if they are few, and a whole step is dear."""
        moving = moves > max(self._targets.change, 0.05 * self.change)
        are_few = 4 * np.count_nonzero(moving) < len(moving)
        return moving & (self.slow_steps > 3 or (are_few and self.slow_steps * step_work > 8 * OVERHEAD))
