"""A smooth stand-in for a program's objective, which continuation brings ever closer to the true one."""

import math

import numpy as np

from cvxplap.arrays import Floats, frozen
from cvxplap.program import Flow, Program, Term
from cvxplap.program.program import exp, joined, log
from cvxplap.solvers import powers

HEADROOM = 400  # the objective is kept near 2^400, which leaves flat regions more of the floating-point range
LEAST_SMOOTHING = 1e-18


class SmoothTerm:
    """A term with the exponent `p` in place of its own, and √(‖z‖² + smoothing²) in place of each norm."""

    def __init__(self, term: Term) -> None:
        self.term, self._rows = term, (0,) * term.width
        self.z, self.dz, self.flow = np.zeros((3, term.width, len(term.weights)))
        self.hessian = np.empty((term.width**2, len(term.weights)))
        self.p, self.log_factor, self.smoothing = term.p, term.log_factor, LEAST_SMOOTHING
        self.weights = term.weights
        self._is_even = term.width > 1 or term.weights.min() > 0.01
        self.log_weight = math.log(term.weights.sum())
        self.length = 1.0 if term.spacing is None else float(term.spacing.max())

    def set_exponent(self, p: float, log_objective: float) -> None:
        """Change the exponent, keeping the length at which the term would reach exp(log_objective).

        The weights follow, so that edges in series go on sharing a difference as they will in the end.
        """
        true, self.p = self.term, p
        self.log_factor = true.log_factor + (p / true.p - 1) * (true.log_factor - log_objective)
        self.weights = (
            true.weights if self._is_even or p >= true.p else frozen(true.weights ** ((p - 1) / (true.p - 1)))
        )

    def move_to(self, values: Floats) -> float:
        """Take the differences of `values`, and return the logarithm of about the largest summand."""
        z = self.term.differences(values, out=self.z)
        return self.log_factor + self.p * math.log(max(z.max(), -z.min(), self.smoothing))

    def linearize(self, log_unit: float, dual_unit: float) -> float:
        """Compute the gradient and the Hessian, and return the value, in the unit exp(log_unit) / 2^HEADROOM."""
        self._offset = (self.log_factor - log_unit + math.log(self.p)) / math.log(2) + HEADROOM
        settings = self.weights, self.p, self.smoothing, self._offset
        dual_unit = dual_unit if self.p < 2 else 0.0
        value = powers.linearize(self._rows, self.z, *settings, dual_unit, self.flow, self.hessian)
        return value / self.p

    def along(self, t: float) -> tuple[float, float, float]:
        """Return the value after t times the step `dz`, and its first two derivatives."""
        return powers.along(
            self._rows, self.z, self.dz, t, self.weights, self.p, self.smoothing, self._offset
        )

    def respond(self, step: Floats, flow: Floats) -> Floats:
        """Make `step` the current one, and add to `flow` the change that it predicts."""
        powers.respond(self._rows, self.hessian, self.term.differences(step, out=self.dz), flow)
        return flow

    def on_edges(self, array: Floats) -> Floats:
        """Turn a derivative in z into one in f[head] − f[tail]."""
        return array if self.term.spacing is None else array / self.term.spacing

    def conductances(self) -> Floats:
        """Return the Hessian's diagonal, in f[head] − f[tail]."""
        return self.on_edges(self.on_edges(self.hessian[:: self.term.width + 1]))


class SmoothObjective:
    """The sum of the smooth terms, linearized at the last point given. `value` is in the terms' unit."""

    def __init__(self, program: Program) -> None:
        self.terms = [SmoothTerm(term) for term in program.terms]
        self.log_unit, self.value, self._has_dual = 0.0, 0.0, False

    @property
    def log_value(self) -> float:
        """The logarithm of the value, in the program's units."""
        return self.log_unit + log(self.value) - HEADROOM * math.log(2)

    def set_exponents(self, least: float, greatest: float, log_objective: float) -> None:
        """Keep every exponent within two bounds."""
        for smooth in self.terms:
            smooth.set_exponent(float(min(max(smooth.term.p, least), greatest)), log_objective)

    def set_smoothing(self, share: float) -> None:
        """Smooth each term with p < 2 by so much as would add about `share` of the present value."""
        for smooth in self.terms:
            if smooth.p < 2:
                log_length = (self.log_value - smooth.log_factor - smooth.log_weight) / smooth.p
                length = min(exp(log_length), 1 / smooth.length)
                smooth.smoothing = max(length * share ** (1 / smooth.p), LEAST_SMOOTHING / smooth.length)

    def linearize(self, values: Floats) -> None:
        """Compute the value, the gradient and the Hessian at `values`."""
        log_unit = max(smooth.move_to(values) for smooth in self.terms)
        dual_unit = exp(min(self.log_unit - log_unit, 100)) if self._has_dual else 0.0
        self.value = sum(smooth.linearize(log_unit, dual_unit) for smooth in self.terms)
        self.log_unit = log_unit

    def gradient(self) -> Floats:
        """Return the flow along each edge."""
        return joined([smooth.on_edges(smooth.flow) for smooth in self.terms])

    def conductances(self) -> Floats:
        """Return the curvature along each edge."""
        return joined([smooth.conductances() for smooth in self.terms])

    def response(self, step: Floats) -> Floats:
        """Return the change of each edge's flow under a step."""
        return joined(
            [smooth.on_edges(smooth.respond(step, np.zeros_like(smooth.z))) for smooth in self.terms]
        )

    def aim(self, step: Floats) -> None:
        """Set the direction for `along`. The flow becomes the one that the step predicts, which balances."""
        for smooth in self.terms:
            smooth.respond(step, smooth.flow)
        self._has_dual = True

    def along(self, t: float) -> tuple[float, float, float]:
        """Return the value after t times the step, and its first two derivatives, all relative to `value`."""
        value, first, second = map(sum, zip(*(smooth.along(t) for smooth in self.terms), strict=True))
        return value / self.value, first / self.value, second / self.value

    def dual(self) -> Flow:
        """Return the flow as a dual point, but 2^HEADROOM times too large."""
        return Flow(self.gradient(), self.conductances(), self.log_unit)
