"""The stand-in of every function that is linear on either side of 0, with a flow between two ends a < b.

At first the corner is rounded: max(z, 0) becomes (z + r) / 2, with r = √(z² + softness²). The Hessian is that of
Chan, Golub and Mulet's primal-dual method. An end is cut back to a few times the flow that can reach the edge,
which makes a wall a kink like any other, and keeps its push in scale with the nodes that it pushes.

In the sharp stages it is an augmented Lagrangian: a stiff spring that carries the last flow at z = 0, and slips
at either end. Flows at an end are then exact, and the other differences fall to rounding in a few steps.
"""

import math

import numpy as np

from cvxplap.arrays import Floats
from cvxplap.compiled import vectorized
from cvxplap.logs import LOG_2, log
from cvxplap.program.differences import Differences
from cvxplap.program.functions.stand_in import FLOOR, HEADROOM, RESIDUAL_CURVATURE, StandIn

_RESERVE = 4.0  # times the supply: room for the flows to grow within one step
_FARTHEST = 1e30  # a bound further off than this is as good as none, and its square must not overflow


class KinkStandIn(StandIn):
    """`slopes` are the ends of the flow for a weight of 1."""

    needs_sharpening = needs_supply = True

    def __init__(
        self, edges: Differences, weights: Floats, log_factor: float, slopes: tuple[float, float]
    ) -> None:
        super().__init__(edges, weights, log_factor)
        self._slopes, self._is_wall = slopes, slopes[1] == math.inf
        self._log_largest_flow = -math.inf if self._is_wall else self.log_factor
        self._preload, self._renews_preload = np.zeros(len(weights)), True

    def move_to(self, values: Floats) -> float:
        self.edges(values, out=self.z).clip(-_FARTHEST, _FARTHEST, out=self.z)
        return self._log_largest_flow + math.log(self.stage.span)

    def offer(self, dual_unit: float) -> Floats:
        if self._is_wall:  # walls only pass on what the others drive
            return np.zeros_like(self.flow)
        return np.abs(self.flow) * dual_unit if dual_unit else np.full_like(self.flow, 2.0**HEADROOM)

    def linearize(self, log_unit: float, dual_unit: float) -> float:
        weights, predicted = self.scaled_weights(log_unit), self.flow[0] * dual_unit
        self._least, self._most = (slope * weights for slope in self._slopes)
        reach = np.minimum(self._most, np.maximum(_RESERVE * self.supply, 2.0**FLOOR))
        if self._is_wall and not self.stage.is_sharp:
            reach = np.maximum(_RESERVE * self.demand, 2.0**FLOOR)
        if self.stage.is_sharp:
            self._preload = predicted if self._renews_preload else self._preload * dual_unit
            self._preload.clip(np.maximum(self._least, -reach), reach, out=self._preload)
            self._stiffness = reach / self.stage.softness
            settings = self._least, self._most, self._preload, self._stiffness
            return _linearize_sharp(self.z[0], *settings, self.stage.softness, self.flow[0], self.hessian[0])
        self._least, self._most = np.maximum(self._least, -reach), reach
        settings = self._least, self._most, predicted, self.stage.softness
        return _linearize_rounded(self.z[0], *settings, bool(dual_unit), self.flow[0], self.hessian[0])

    def along(self, t: float) -> tuple[float, float, float]:
        line = self.z[0], self.dz[0], t, self._least, self._most
        if self.stage.is_sharp:
            return _along_sharp(*line, self._preload, self._stiffness)
        return _along_rounded(*line, self.stage.softness)

    def conclude(self, log_unit: float, is_full: bool) -> None:
        self._renews_preload = is_full or not self.stage.is_sharp
        if (largest := log(np.abs(self.flow).max())) > -math.inf and not self._is_wall:
            self._log_largest_flow = min(largest + log_unit - HEADROOM * LOG_2, self.log_factor)

    def dual(self) -> tuple[Floats, Floats]:
        if not self.stage.is_sharp:
            return super().dual()
        pull = self._preload + self._stiffness * self.z
        holds = (self._least <= pull) & (pull < self._most)
        flow = np.where(holds, self.flow, pull).clip(self._least, self._most)
        return self.edges.on_edges(flow), self.hessian * holds


@vectorized
def _rounded(z: float, least: float, most: float, softness: float) -> tuple[float, float, float, float]:
    """Return the value, the rounded max(z, 0) and max(−z, 0), and their sum r."""
    r = math.sqrt(z * z + softness * softness)
    far = (r + abs(z)) / 2
    near = softness * softness / (4 * far)  # (r − |z|) / 2, without the cancellation
    up, down = (far, near) if z > 0 else (near, far)
    return most * (up - softness / 2) - least * (down - softness / 2), up, down, r


@vectorized
def _linearize_rounded(
    z: Floats,
    least: Floats,
    most: Floats,
    predicted: Floats,
    softness: float,
    has_dual: bool,
    flow: Floats,
    hessian: Floats,
) -> float:
    total = 0.0
    for edge in range(len(z)):
        a, b = least[edge], most[edge]
        value, up, down, r = _rounded(z[edge], a, b, softness)
        flow[edge] = (b * up + a * down) / r
        dual = min(max(predicted[edge], a), b) if has_dual else (a + b) / 2
        curvature = ((b - dual) * up + (dual - a) * down) / (r * r)
        hessian[edge] = max(curvature, RESIDUAL_CURVATURE * b / r, 2.0**FLOOR)
        total += value
    return total


@vectorized
def _along_rounded(
    z: Floats, dz: Floats, t: float, least: Floats, most: Floats, softness: float
) -> tuple[float, float, float]:
    total = first = second = 0.0
    for edge in range(len(z)):
        a, b = least[edge], most[edge]
        value, up, down, r = _rounded(z[edge] + t * dz[edge], a, b, softness)
        total += value
        first += (b * up + a * down) / r * dz[edge]
        second += 2 * (b - a) * (up * down) / (r * r * r) * dz[edge] * dz[edge]
    return total, first, second


@vectorized
def _sharp(
    z: float, least: float, most: float, preload: float, stiffness: float
) -> tuple[float, float, bool]:
    """Return the value, the flow, and whether the spring holds."""
    pull = preload + stiffness * z
    flow, holds = min(max(pull, least), most), (least <= pull) & (pull < most)
    stretch = z if holds else (flow - preload) / stiffness
    return flow * z - stiffness * stretch * stretch / 2, flow, holds


@vectorized
def _linearize_sharp(
    z: Floats,
    least: Floats,
    most: Floats,
    preload: Floats,
    stiffness: Floats,
    softness: float,
    flow: Floats,
    hessian: Floats,
) -> float:
    total = 0.0
    for edge in range(len(z)):
        value, flow[edge], holds = _sharp(z[edge], least[edge], most[edge], preload[edge], stiffness[edge])
        share = 1.0 if holds else RESIDUAL_CURVATURE * softness / (abs(z[edge]) + softness)
        hessian[edge] = max(share * stiffness[edge], 2.0**FLOOR)
        total += value
    return total


@vectorized
def _along_sharp(
    z: Floats, dz: Floats, t: float, least: Floats, most: Floats, preload: Floats, stiffness: Floats
) -> tuple[float, float, float]:
    total = first = second = 0.0
    for edge in range(len(z)):
        moved = z[edge] + t * dz[edge]
        value, flow, holds = _sharp(moved, least[edge], most[edge], preload[edge], stiffness[edge])
        total += value
        first += flow * dz[edge]
        second += holds * stiffness[edge] * dz[edge] * dz[edge]
    return total, first, second
