"""Newton's method with continuation: in p above 2, and in a smoothing length below 2."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from cvxplap.arrays import Floats, Mask
from cvxplap.linalg import Laplacian, Multigrid, conjugate_gradients
from cvxplap.program import Flow, Program, Reduction
from cvxplap.solvers.iterate import Iterate
from cvxplap.solvers.line_search import step_length
from cvxplap.solvers.powers import LEAST_SLOPE
from cvxplap.solvers.smooth import SmoothObjective

LAG, FIRST, STOP = 0.0, 0.1, 0.01
GROW, ETA, SHRINK, GAIN, CUT = 1.5, 0.5, 0.02, 1e-3, 0.01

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
        nothing = Flow(np.empty(0), np.empty(0), -math.inf)
        yield Iterate(
            reduction.restore(reduction.program.known), reduction.restore_flow(nothing), "newton"
        )
        return
    newton = Newton(reduction.program, None if start is None else reduction.reduce(start), max_iter, observe)
    while True:
        stopped = newton.run(gap, accuracy)
        flow = reduction.restore_flow(newton.objective.dual())
        yield Iterate(reduction.restore(newton.values), flow, "newton", stopped)
        if stopped or gap < 1e-24:
            return
        gap, accuracy = gap / 100, max(accuracy / 10, 1e-15)


class Newton:
    """The state of the iteration on a reduced program."""

    def __init__(
        self,
        program: Program,
        start: Floats | None,
        max_iter: int,
        observe: Observer | None = None,
        depth: int = 0,
    ) -> None:
        self.program, self.steps_left, self.observe, self.depth = program, max_iter, observe, depth
        self.objective = SmoothObjective(program)
        self.matrix = Laplacian.from_edges(program.size, *program.edges)
        self.inverse = Multigrid(self.matrix)
        exponents = [term.p for term in program.terms]
        self.least_p, self.greatest_p = min(exponents), max(exponents)
        self.grouped = any(term.width > 1 for term in program.terms)
        self.warm = start is not None
        self.values = (
            np.where(program.free, sum(program.bounds) / 2, program.known) if start is None else start
        )
        self.stage = math.inf if self.warm else 2.0  # no exponent is above this yet
        self.smoothing = 1e-4 if self.warm else FIRST  # the share of the objective that it may add
        self.log_best = math.inf if len(exponents) > 1 else 0.0
        if self.warm:
            self.objective.linearize(self.values)

    def run(self, gap: float, accuracy: float) -> str:
        """Iterate to these targets. Return why that failed, or nothing."""
        threshold = max(0.6 * accuracy / max(self.greatest_p - 2, 1.5), 1e-15)
        final_smoothing = min(0.1 * gap, (0.01 * accuracy) ** self.least_p) if self.least_p < 2 else math.inf
        previous, slow_steps = math.inf, 0
        while self.steps_left:
            self.steps_left -= 1
            exact = self._set_stage() and self.smoothing <= final_smoothing
            step, decrement = self._direction(gap, threshold, exact, thorough=exact and (previous < 100 * threshold or self._is_quadratic()))
            t = step_length(self.objective.along, decrement, min(self.stage, self.greatest_p))
            flat = self._flat_nodes()
            moves = self._move(step, t)
            moves[flat] = 0
            change = float(moves.max())
            if not exact:
                self._next_stage(decrement, t, final_smoothing)
                previous = change if self.stage > GROW * self.greatest_p else math.inf
            elif (
                self._is_quadratic() and self.solved or (change <= threshold and decrement <= max(STOP * gap, 1e-15))
            ):
                if not self.inverse.is_rough:
                    self._settle(flat, gap, accuracy)
                    return ""
                previous = change
            elif self.warm and decrement > 0.3 and self.greatest_p > 4:  # too poor a start
                self.stage = 2.0
            else:
                slow_steps = slow_steps + 1 if change > 0.3 * previous and decrement < 1e-3 else 0
                moving = moves > max(threshold, CUT * change)
                if slow_steps and self.greatest_p > 2 and (4 * moving.sum() < len(moving) or slow_steps > 3):
                    self._settle(moving, gap, accuracy)
                    slow_steps = 0
                elif slow_steps > 3 and change < 1e-13:
                    return ""
                previous = change
            self.warm = False
        return "it reached max_iter"

    def _set_stage(self) -> bool:
        """Linearize the present stage's objective, and say whether its exponents are the true ones."""
        least = 2.0 if self.stage == 2 else 1.0
        exact = least <= self.least_p and self.greatest_p <= self.stage
        if not exact and len(self.program.terms) > 1:
            self.log_best = min(self.log_best, self.program.log_objective(self.values))
        self.objective.set_exponents(least, self.stage, 0.0 if exact else self.log_best)
        self.objective.set_smoothing(self.smoothing)
        self.objective.linearize(self.values)
        return exact

    def _next_stage(self, decrement: float, t: float, final_smoothing: float) -> None:
        if self.stage > 2 and (t > 0.5 or decrement < self.smoothing):
            wanted = min(max(decrement * LAG, self.smoothing * SHRINK), max(decrement**2 / self.smoothing, self.smoothing * SHRINK**2), self.smoothing * 0.3)
            self.smoothing = max(wanted, min(final_smoothing, self.smoothing))
        self.stage *= GROW

    def _is_quadratic(self) -> bool:
        return self.least_p == self.greatest_p == 2

    def _direction(self, gap: float, threshold: float, exact: bool, thorough: bool) -> tuple[Floats, float]:
        """Solve Newton's system, no better than is of use. Return the step and the relative decrement."""
        objective, matrix, n = self.objective, self.matrix, self.program.size
        matrix.assemble(objective.conductances())
        source = -matrix.outflow(objective.gradient())
        if objective.terms[0].p > 3:
            # A cluster may be held by far less than the rounding of its inner flows, which would fling it away.
            matrix.leak(np.minimum(1e-14 * matrix.degrees, 1e-3 * np.abs(source)))
        self.inverse.update(thorough)
        step = np.zeros(len(self.values))

        def hessian(x: Floats) -> Floats:
            step[:n] = x[:n]
            return matrix.outflow(objective.response(step))

        self.solved = True
        for count, now in enumerate(
            conjugate_gradients(hessian if self.grouped else matrix, self.inverse, source)
        ):
            if self.inverse.is_exact and not self.grouped:
                break
            decrement = now.energy / objective.value
            if now.last_size <= threshold and now.last_energy <= GAIN * gap * objective.value:
                break
            last = exact and (self._is_quadratic() or (now.size <= threshold and decrement <= max(STOP * gap, 1e-15)))
            eta = min(ETA, max(0.01, 10 * decrement**0.5)) if exact else ETA
            if (
                not last
                and now.last_size <= max(eta * now.size, threshold)
                and now.last_energy <= eta**2 * now.energy
            ):
                break
            if count == 100:
                self.solved = False
                break
        step[:n] = now.x[:n]
        objective.aim(step)
        return step, now.energy / objective.value

    def _flat_nodes(self) -> Mask:
        """Return the nodes whose curvature has underflowed, so that the step says nothing about them."""
        return self.matrix.degrees[:-1] < 2.0 ** (LEAST_SLOPE + 60)

    def _move(self, step: Floats, t: float) -> Floats:
        """Take the step, and return how far each free node wanted to go."""
        self.values += t * step
        self.values.clip(*self.program.bounds, out=self.values)
        moves = np.abs(step[: self.program.size])
        if self.observe:
            self.observe(min(self.stage, self.greatest_p), self.objective.log_value, t * moves.max())
        return moves

    def _settle(self, nodes: Mask, gap: float, accuracy: float) -> None:
        """Solve for some nodes alone: at large p a flat region is invisible in the energy of the whole."""
        if nodes.all() or not nodes.any() or self.depth == 12:
            return
        part, kept = self.program.restricted(np.pad(nodes, (0, len(self.values) - len(nodes))), self.values)
        reduction = Reduction(part)
        values = reduction.reduce(self.values[kept])
        if reduction.program.size:
            newton = Newton(reduction.program, values, 40, depth=self.depth + 1)
            newton.run(max(gap, 1e-6), min(accuracy / reduction.scale, 1e-2))
            values = newton.values
        self.values[kept] = reduction.restore(values)
