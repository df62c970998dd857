"""The stand-in of every function that is linear on either side of 0, with a flow between two ends.

At first the corner is rounded: max(z, 0) becomes (z + r) / 2, with r = √(z² + softness²). As in an interior-point
method, the Hessian comes from a dual that nears the ends of its range by a limited factor at each step.

In the sharp stages it is an augmented Lagrangian: a stiff spring that carries the last flow at z = 0, and slips
at either end. Flows at an end are then exact, and the other differences fall to rounding in a few steps.

Both are scaled to the flow that can reach an edge, so that a kink is no stiffer, and a wall pushes no harder,
than the nodes beside it can bear.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from cvxplap.arrays import Floats, Mask, largest_size
from cvxplap.logs import LOG_2, log
from cvxplap.program.differences import Differences
from cvxplap.program.functions import kink_loops as loops
from cvxplap.program.functions.stand_in import FLOOR, HEADROOM, StandIn, Supply, summed
from cvxplap.threads import in_pieces

_RESERVE = 4.0  # times the supply: room for the flows to grow within one step
_APPROACH = 0.1  # of its distance from an end, which the dual keeps at the least
_WALL_STIFFNESS = 8  # so that a usual flow passes a rounded wall by a fraction of its softness
_FARTHEST = 1e30  # a bound further off than this is as good as none, and its square must not overflow


class KinkStandIn(StandIn):
    """`slopes` are the ends of the flow for a weight of 1."""

    needs_sharpening = needs_supply = True

    def __init__(
        self, edges: Differences, weights: Floats, log_factor: float, slopes: tuple[float, float]
    ) -> None:
        super().__init__(edges, weights, log_factor)
        self._slopes, self.is_wall = slopes, slopes[1] == math.inf
        self._log_largest_flow = -math.inf if self.is_wall else self.log_factor
        self._dual = np.zeros(len(weights))
        self._renews_preload = True

    def move_to(self, values: Floats) -> float:
        self.edges(values, out=self.z).clip(-_FARTHEST, _FARTHEST, out=self.z)
        return self._log_largest_flow + math.log(self.stage.span)

    def offer(self, dual_unit: float) -> Floats:
        if self.is_wall:  # walls only pass on what the others drive
            return np.zeros_like(self.flow)
        return np.abs(self.flow) * dual_unit if dual_unit else np.full_like(self.flow, 2.0**HEADROOM)

    def take(self, supply: Supply) -> None:
        self._supply = supply

    def linearize(self, log_unit: float, dual_unit: float) -> float:
        weights, supply = self.scaled_weights(log_unit), self._supply
        self._least, self._most = (slope * weights for slope in self._slopes)
        self._dual *= dual_unit
        reach = np.minimum(self._most, np.maximum(_RESERVE * supply.most, 2.0**FLOOR))
        method = self._sharp if self.stage.is_sharp else self._barrier if self.is_wall else self._rounded
        return method(reach, self.flow[0] * dual_unit if dual_unit else None)

    def _rounded(self, reach: Floats, predicted: Floats | None) -> float:
        least, most = self._least, self._most = np.maximum(self._least, -reach), reach
        if predicted is None:
            self._dual = (least + most) / 2
        else:
            last = self._dual.clip(least, most)
            self._dual = predicted.clip(least + _APPROACH * (last - least), most - _APPROACH * (most - last))
        settings = least, most, self.stage.softness
        self._along: tuple[Callable[..., Any], tuple[Any, ...]] = loops.along_rounded, settings
        return self._linearized(loops.linearize_rounded, *settings, self._dual)

    def _barrier(self, reach: Floats, predicted: Floats | None) -> float:
        usual, softness = np.maximum(self._supply.usual, 2.0**FLOOR), self.stage.softness
        stiffness, width = (
            usual * (_WALL_STIFFNESS / softness),
            softness * math.sqrt(self._supply.share / _WALL_STIFFNESS),
        )
        self._dual = (
            stiffness * width
            if predicted is None
            else np.maximum(predicted, _APPROACH * self._dual).clip(2.0**FLOOR, reach)
        )
        settings = stiffness, width
        self._along = loops.along_barrier, settings
        return self._linearized(loops.linearize_barrier, *settings, self._dual)

    def _sharp(self, reach: Floats, predicted: Floats | None) -> float:
        predicted = np.zeros(len(reach)) if predicted is None else predicted
        self._dual = (predicted if self._renews_preload else self._dual).clip(
            np.maximum(self._least, -reach), reach
        )
        if self.is_wall:
            reach = np.maximum(_RESERVE * np.maximum(self._supply.near, self._dual), 2.0**FLOOR)
        self._stiffness = reach / self.stage.softness
        settings = self._least, self._most, self._dual, self._stiffness
        self._along = loops.along_sharp, settings
        return self._linearized(loops.linearize_sharp, *settings, self.stage.softness, predicted)

    def _linearized(self, loop: Callable[..., float], *settings: Any) -> float:
        return sum(in_pieces(loop, self.pieces, self.z[0], *settings, self.flow[0], self.hessian[0]))

    def along(self, t: float) -> tuple[float, float, float]:
        loop, settings = self._along
        return summed(in_pieces(loop, self.pieces, self.z[0], self.dz[0], t, *settings))

    def conclude(self, log_unit: float, is_full: bool) -> None:
        self._renews_preload = is_full or not self.stage.is_sharp
        if (largest := log(largest_size(self.flow))) > -math.inf and not self.is_wall:
            self._log_largest_flow = min(largest + log_unit - HEADROOM * LOG_2, self.log_factor)

    def stretch(self) -> float:
        return float(np.abs((self.z + self.dz)[self._holds()]).max(initial=0))

    def _holds(self) -> Mask:
        pull = self._dual + self._stiffness * self.z
        return (self._least <= pull) & (pull < self._most)

    def grip(self) -> Floats:
        return self.dual()[1] * self.stage.softness

    def dual(self) -> tuple[Floats, Floats]:
        if not self.stage.is_sharp:
            return super().dual()
        holds = self._holds()
        flow = np.where(holds, self.flow, self._dual + self._stiffness * self.z).clip(self._least, self._most)
        # An edge can take up an imbalance only as far as its flow is from both ends.
        room = np.maximum(np.minimum(flow - self._least, self._most - flow) / self.stage.softness, 2.0**FLOOR)
        return self.edges.on_edges(flow), np.minimum(self.hessian, room) * holds
