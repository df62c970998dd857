"""Watching for steps that have stopped shrinking, though the energy has all but converged."""

import math
from typing import NamedTuple

import numpy as np

from cvxplap.arrays import Floats, Mask
from cvxplap.linalg.multigrid import OVERHEAD
from cvxplap.solvers.newton.direction import Thresholds

# Newton's method does far better than this rate once it is that close.
_SLOW_RATE, _SLOW_DECREMENT = 0.3, 1e-3
_SLOW_STEPS = 3
_ROUNDING_CHANGE = 1e-13
_QUIET_DECREMENT, _QUIET_STEPS = 1e-12, 4
_STRAGGLING = 0.05  # of the largest move
_FEW = 0.25  # of the nodes
_ZOOM_COST = 8 * OVERHEAD  # of setting one up, in edges of a step


class Move(NamedTuple):
    """How far each node wanted to go, the relative decrement, the length taken, and whether the solve was precise."""

    moves: Floats
    decrement: float
    t: float
    is_precise: bool


class Pace:
    """The record of the last few steps."""

    def __init__(self) -> None:
        self.change, self.slow_steps, self._quiet_steps, self.is_rounding = math.inf, 0, 0, False

    def note(self, step: Move, is_final: bool, span: float) -> None:
        """Record a step."""
        change = float(step.moves.max())
        is_slow = is_final and change >= _SLOW_RATE * self.change and step.decrement < _SLOW_DECREMENT
        self.change, self.slow_steps = change, self.slow_steps + 1 if is_slow else 0
        self._quiet_steps += is_slow and step.decrement <= _QUIET_DECREMENT
        self.is_rounding = self.slow_steps > _SLOW_STEPS and change < _ROUNDING_CHANGE * span

    @property
    def is_quiet(self) -> bool:
        """Whether the values have moved for a while at no gain."""
        return self._quiet_steps >= _QUIET_STEPS

    def stragglers(self, step: Move, thresholds: Thresholds, step_work: int, any_number: bool) -> Mask:
        """Return the nodes that are worth solving for alone: soon if they are few, and a whole step is dear."""
        moving = step.moves > max(thresholds.change, _STRAGGLING * self.change)
        are_few = np.count_nonzero(moving) < _FEW * len(moving)
        return moving & (
            (self.slow_steps > _SLOW_STEPS and (any_number or are_few))
            or (are_few and self.slow_steps * step_work > _ZOOM_COST)
        )
