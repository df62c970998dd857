"""The path from a quadratic problem, which one linear solve minimizes, to the true one."""

import math

from cvxplap.program.functions.stand_in import Stage, StandIn

# The exponent grows with each step: solving a stage well would only take the values further from the next.
_GROWTH, _LATE_GROWTH, _LATE = 1.45, 1.2, 20
_SKIP = 1.1  # a stage this near to the last is not worth a step
_PATIENT = 10  # from this exponent on, growth waits for values that have fallen behind
_KEEPING_UP = 0.7, 0.01  # a step longer than the first, or a decrement below the second

_COLD_SMOOTHING, _WARM_SMOOTHING, _SHRINKAGE = 0.1, 1e-4, 0.02
_GOOD_STEP = 0.5
# A norm at p = 1 has a flow of limited size. Where f is flat that flow settles long after the values, and only while
# there is smoothing. So the smoothing falls gently, and waits until the flow oversteps by no more than it.
_SHRINKAGE_AT_1 = 0.1
_CONVERGED = 1e-13  # with a lesser decrement, only nodes that the energy cannot see are left to move
_FINAL_SMOOTHING = 0.1, 0.01  # as shares of the gap and of the accuracy, so that it spoils neither

# The softness of kinks, as a share of the range. They are rounded until few can be on the wrong side, and no faster
# than the decrement falls: what is left on the wrong side of a spring comes over only a few edges at a step.
_WARM_SOFTNESS, _LEAST_ROUNDING, _SOFTENING, _SLOWEST_SOFTENING = 1e-2, 1e-9, 0.2, 0.6
_LONGEST_WAIT = 6  # steps for a good one: a wall follows the flows, so a stage need not converge
# Springs start soft enough to hold all that the rounding held. They harden while full steps gain little.
_SOFTEST_SPRING, _HARDEST_SPRING, _HARDENING = 1e-6, 1e-9, 0.1
_FULL_STEP, _SLUGGISH, _ROUNDING = 0.9, 0.01, 1e-24


class Continuation:
    """Raises the exponent, and lowers the smoothing of exponents below 2 and the softness of kinks."""

    def __init__(self, stand_ins: list[StandIn], is_warm: bool, is_driven: bool) -> None:
        exponents = [each.exponent for each in stand_ins]
        self.least_p, self.greatest_p = min(exponents, default=2), max(exponents, default=2)
        self.has_kinks = any(each.needs_sharpening for each in stand_ins)
        self.is_driven, self._last_decrement = is_driven, math.inf
        self.restart()
        if is_warm:
            self._p, self._smoothing, self._is_quadratic = self.greatest_p, _WARM_SMOOTHING, False
            self._softness = _WARM_SOFTNESS

    def restart(self) -> None:
        """Go back to the quadratic problem."""
        self._p, self._smoothing, self._is_quadratic = 2.0, _COLD_SMOOTHING, True
        self._softness, self._is_sharp, self._waited = 1.0, False, 0

    def aim(self, gap: float, accuracy: float) -> None:
        """Choose the final smoothing."""
        for_gap, for_accuracy = _FINAL_SMOOTHING[0] * gap, _FINAL_SMOOTHING[1] * accuracy
        self._final_smoothing = min(for_gap, for_accuracy**self.least_p) if self.least_p < 2 else math.inf

    def stage(self, span: float) -> Stage:
        """Return the present stage, for values with this range."""
        return Stage(
            self._p,
            self._is_quadratic,
            self._smoothing,
            self._softness * span,
            self._is_sharp,
            self.is_driven,
            span,
        )

    @property
    def is_linear(self) -> bool:
        """Whether the true problem is the quadratic one."""
        return self.least_p == self.greatest_p == 2 and not self.has_kinks

    @property
    def is_final(self) -> bool:
        """Whether the present stage is the true problem."""
        if self._is_quadratic or (self.has_kinks and not self._is_sharp):
            return self.is_linear
        return self._p >= self.greatest_p and self._smoothing <= self._final_smoothing

    def advance(self, decrement: float, t: float, overload: float) -> None:
        """Move on, after a step of length t with this relative decrement and overload."""
        is_centred = overload <= self._smoothing
        if not self._is_quadratic and is_centred and (t > _GOOD_STEP or decrement < self._smoothing):
            # A decrement far below the smoothing shows that few differences are small enough to feel it.
            shrinkage = min(_SHRINKAGE, max(min(decrement / self._smoothing, 1), _SHRINKAGE) ** 2)
            shrinkage = _SHRINKAGE_AT_1 if self.least_p == 1 else shrinkage
            self._smoothing = max(self._smoothing * shrinkage, min(self._final_smoothing, self._smoothing))
        if self.has_kinks:
            self._sharpen(decrement, t)
        if t > _KEEPING_UP[0] or decrement < _KEEPING_UP[1] or self._p < _PATIENT:
            grown = self._p * (_GROWTH if self._p < _LATE else _LATE_GROWTH)
            self._p = grown if grown * _SKIP < self.greatest_p else self.greatest_p
        self._is_quadratic = False

    def _sharpen(self, decrement: float, t: float) -> None:
        progress, self._last_decrement = decrement / self._last_decrement, decrement or math.inf
        self._waited += 1
        if self._is_sharp:
            if t > _FULL_STEP and progress > _SLUGGISH and decrement > _ROUNDING:
                self._softness = max(self._softness * _HARDENING, _HARDEST_SPRING)
        elif t > _GOOD_STEP or decrement < _CONVERGED or self._waited > _LONGEST_WAIT:
            self._waited, is_tail = 0, _CONVERGED < decrement < 1
            if self._softness > _LEAST_ROUNDING:
                self._softness *= (
                    min(max(progress, _SOFTENING), _SLOWEST_SOFTENING) if is_tail else _SOFTENING
                )
            elif self._p >= self.greatest_p:
                self._softness, self._is_sharp, self._last_decrement = _SOFTEST_SPRING, True, math.inf
