"""φ(z) = ‖z‖^p, for p ≥ 1."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from cvxplap.arrays import Floats, frozen, largest_size
from cvxplap.logs import LOG_2, exp, log
from cvxplap.program.differences import Differences, norms
from cvxplap.program.functions import power_series
from cvxplap.program.functions.function import SECOND_ORDER, Cones, Function
from cvxplap.program.functions.kink import KinkStandIn
from cvxplap.program.functions.stand_in import FLOOR, HEADROOM, Stage, StandIn, summed
from cvxplap.rounding import widened
from cvxplap.threads import in_pieces

if TYPE_CHECKING:
    import cvxpy as cp

_LEAST_SMOOTHING = 1e-18  # of the range: below rounding, but it keeps 0 out of the logarithm
_EVEN_WEIGHTS = 0.01  # weights within this ratio need not follow the exponent
_STRAYING = 1.001  # the ratio of a secant to its tangent, past which its flow cannot be trusted
_FULL = 1 + 1e-11  # times its limit: a flow that is no larger is beyond it by rounding alone
_LARGEST_FRACTION = 1024  # beyond, CVXPY's second-order cones would round 1/p to 0


@dataclass(frozen=True)
class Power(Function):
    """φ(z) = ‖z‖^p, of one difference or of the Euclidean norm of a group."""

    p: float

    @property
    def formula(self) -> str:
        return "|z|" if self.p == 1 else f"|z|^{{{self.p:g}}}"

    @property
    def slopes(self) -> tuple[float, float]:
        return (-1.0, 1.0) if self.p == 1 else (-math.inf, math.inf)

    @property
    def degree(self) -> float:
        return self.p

    @property
    def stiffness(self) -> float:
        return self.p

    def log_value(self, log_sizes: Floats) -> Floats:
        return self.p * log_sizes

    def log_slope(self, log_sizes: Floats) -> Floats:
        return super().log_slope(log_sizes) if self.p == 1 else math.log(self.p) + (self.p - 1) * log_sizes

    def log_inverse(self, log_slopes: Floats, side: int) -> Floats:
        if self.p == 1:
            return super().log_inverse(log_slopes, side)
        log_p = math.log(self.p)
        return widened((log_slopes - log_p) / (self.p - 1), side, log_p / (self.p - 1))

    def log_conjugate(self, log_slopes: Floats) -> Floats:
        """g*(y) = (1 − 1/p) y s, where g′(s) = y."""
        if self.p == 1:
            return super().log_conjugate(log_slopes)
        log_share = math.log((self.p - 1) / self.p)
        # The margin that `log_inverse` leaves also covers this addition, but for the share's own rounding.
        return self.log_inverse(log_slopes, 1) + widened(np.array([log_share]), 1)

    def log_convexity(self, log_sizes: Floats) -> tuple[Floats, Floats | float]:
        if self.p == 1:
            return super().log_convexity(log_sizes)
        if self.p == 2:
            return np.full(len(log_sizes), LOG_2), math.inf
        if self.p > 2:
            return math.log(self.p / 2) + (self.p - 2) * log_sizes, math.inf
        # The curvature falls with s, so it is least at the far end of the radius.
        log_radius = float(np.max(log_sizes, initial=-math.inf))
        log_radius = log_radius if log_radius > -math.inf else 0.0
        return math.log(self.p * (self.p - 1)) + (self.p - 2) * np.logaddexp(
            log_sizes, log_radius
        ), log_radius

    @property
    def log_growth(self) -> float:
        return math.log(self.p) + (2 - self.p) * LOG_2 if self.p >= 2 and self.is_even else -math.inf

    def stand_in(self, edges: Differences, weights: Floats, log_factor: float, scale: float) -> StandIn:
        log_factor += self.p * math.log(scale)
        if self.p == 1 and edges.width == 1:
            return KinkStandIn(edges, weights, log_factor, self.slopes)
        return PowerStandIn(edges, weights, log_factor, self.p)

    def cones(self, rows: "list[cp.Expression]", units: Floats, log_weights: Floats, encoding: str) -> Cones:
        import cvxpy as cp

        shares = np.exp(log_weights + self.p * np.log(units))
        if self.p == 2 and self.is_even:
            return Cones(cp.sum_squares(cp.hstack([cp.multiply(np.sqrt(shares), row) for row in rows])))
        size, cones = self.envelope(rows)
        if self.p == 1:
            return cones._replace(cost=shares @ size)
        if self.p == 2 or (encoding == SECOND_ORDER and self.p <= _LARGEST_FRACTION):
            return cones._replace(cost=shares @ cp.power(size, self.p))
        power = cp.Variable(len(shares), name="power")
        cone = cp.PowCone3D(power, np.ones(len(shares)), size, 1 / self.p)
        return Cones(shares @ power, [*cones.constraints, cone], cones.dual)


class PowerStandIn(StandIn):
    """The exponent `p` in place of the true one, and √(‖z‖² + smoothing²) in place of each norm.

    It carries the true flow at the difference exp(`_log_length`), which follows the largest flow seen.
    """

    def __init__(self, edges: Differences, weights: Floats, log_factor: float, p: float) -> None:
        super().__init__(edges, weights, log_factor)
        self.exponent = self.p = self._last_p = p
        self._true_weights, self._true_log_factor, self._log_length = self.weights, self.log_factor, 0.0
        self._is_even = edges.width > 1 or self.weights.min() > _EVEN_WEIGHTS
        self._log_weight = math.log(self.weights.sum()) if p < 2 else 0.0
        self._longest = 1.0 if edges.spacing is None else float(np.abs(edges.spacing).max())

    def prepare(self, stage: Stage) -> None:
        super().prepare(stage)
        true = self.exponent
        self.p = p = 2.0 if stage.is_quadratic else float(min(true, stage.p))
        self.log_factor = self._true_log_factor + math.log(true / p) + (true - p) * self._log_length
        self.weights = self._true_weights
        if p < true and not self._is_even:  # edges in series then share a difference as they will in the end
            self.weights = frozen(self.weights ** ((p - 1) / (true - 1)))
        steepest = stage.span / self._longest
        self.smoothing = _LEAST_SMOOTHING * steepest
        if p < 2:
            length = min(exp((stage.log_objective - self.log_factor - self._log_weight) / p), steepest)
            self.smoothing = max(length * stage.smoothing ** (1 / p), self.smoothing)

    def expect(self, log_length: float) -> None:
        self._log_length = log_length

    def move_to(self, values: Floats) -> float:
        z = self.edges(values, out=self.z)
        return self.log_factor + self.p * math.log(max(largest_size(z), self.smoothing))

    def weights_at(self, t: float) -> Floats:
        """Return the weights at z + t dz."""
        return self.weights

    def linearize(self, log_unit: float, dual_unit: float) -> float:
        self._doublings = (self.log_factor - log_unit + math.log(self.p)) / LOG_2 + HEADROOM
        settings = self.weights_at(0.0), self.p, self.smoothing, self._doublings
        predicted = self.flow[0] * dual_unit if self.stage.is_driven and self.p > 2 and dual_unit else None
        dual_unit = dual_unit if self.p < 2 else 0.0
        arguments = self.rows, self.z, *settings, dual_unit, self.flow, self.hessian
        value = sum(in_pieces(power_series.linearize, self.pieces, *arguments))
        self._tangents = None
        if predicted is not None and self.edges.width == 1:
            self._tangents = self.hessian[0].copy()
            if self.p != self._last_p:  # a new exponent changes the size of all flows
                predicted *= np.abs(self.flow).max() / np.abs(predicted).max(initial=2.0**FLOOR)
            power_series.bend_to_secants(
                self.z[0], settings[0], self.p, self._doublings, self.flow[0], predicted, self.hessian[0]
            )
        self._last_p = self.p
        return value / self.p

    def along(self, t: float) -> tuple[float, float, float]:
        settings = self.weights_at(t), self.p, self.smoothing, self._doublings
        return summed(in_pieces(power_series.along, self.pieces, self.rows, self.z, self.dz, t, *settings))

    def conclude(self, log_unit: float, is_full: bool) -> None:
        if self.p < self.exponent:
            log_flow = log(largest_size(self.flow)) + log_unit - HEADROOM * LOG_2
            if math.isfinite(log_flow):
                self._log_length = (log_flow - self._true_log_factor - math.log(self.exponent)) / (
                    self.exponent - 1
                )

    @cached_property
    def _reach(self) -> Floats:
        """The largest norm of each group, for values with a range of 1."""
        return norms(self.edges.on_edges(np.ones(self.edges.shape)))

    def overload(self) -> float:
        if self.exponent > 1:
            return 0.0
        excess = norms(self.flow) - self.weights * (2.0**self._doublings * _FULL)
        return float(np.sum(excess.clip(0) * self._reach)) * self.stage.span

    def dual(self) -> tuple[Floats, Floats]:
        flow, conductances = super().dual()
        least = 2.0**FLOOR * max(self.p, 2)  # no curvature that stems from the floor is above this
        if self.hessian[0].min() <= least:
            flow = np.where(self.hessian[0] <= least, np.nan, flow)
        if self._tangents is not None:  # a secant far from its tangent leads to a flow that is only noise
            flow = np.where(self.hessian[0] > _STRAYING * self._tangents, np.nan, flow)
        return flow, conductances
