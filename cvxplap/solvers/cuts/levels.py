"""The best single value for a set of nodes, and what their costs can absorb there."""

import math

import numpy as np

from cvxplap.arrays import Indices
from cvxplap.compiled import inner
from cvxplap.rounding import UNIT, two_sum
from cvxplap.solvers.cuts.network import ANCHOR, CURVATURE, GAIN, LEAST, MOST, POWER, SLOPE, Costs

TIE = 2.0**-43
"""Flows that agree to this share are equal, so that rounding does not choose between equally good cuts."""

_RESOLUTION = 1e-18  # of the range: a bracket this narrow is a point
_NEAREST = 1e-15  # within this of its anchor a slope is straight, so that its curvature stays finite
_SCRAMBLE = 2654435761  # 2^32 over the golden ratio, whose multiples spread evenly


@inner
def slopes(costs: Costs, cost: int, level: float) -> tuple[float, float, float]:
    """Return a cost's slope just below the level and just above it, and its curvature."""
    z, gain, power = level - costs.table[cost, ANCHOR], costs.table[cost, GAIN], costs.table[cost, POWER]
    if power == 0:
        below, above, curvature = gain if z > 0 else -gain, -gain if z < 0 else gain, 0.0
    else:
        secant = gain if power == 1 else gain * max(abs(z), _NEAREST) ** (power - 1)
        below, above, curvature = secant * z, secant * z, power * secant
    least, most = costs.table[cost, LEAST], costs.table[cost, MOST]
    return min(max(below, least), most), min(max(above, least), most), curvature * (least <= above <= most)


@inner
def best_level(
    costs: Costs, nodes: Indices, outflow: float, gross: float, low: float, high: float
) -> tuple[float, float]:
    """Return the least best value of `nodes` between `low` and `high`, and what its rounding leaves of it.

    `outflow` leaves them along cut edges, which carry `gross` in all. Newton's method finds the root of the total
    slope. Where it makes poor progress, an anchor within the bracket is tried, or else the bracket is halved.
    """
    under, over = np.nextafter(low, -np.inf), np.nextafter(high, np.inf)
    level, last_step = low / 2 + high / 2, math.inf
    while True:
        below, above, curvature, size = _total_slope(costs, nodes, outflow, level)
        noise, step = TIE * (size + gross) * (not curvature), -above / curvature
        if below < -noise <= above:
            return level, 0.0
        if curvature and abs(step) <= UNIT * (abs(level) + (size + gross) / curvature):
            return level, step
        under, over = (level, over) if above < -noise else (under, level)
        guess = level + step
        if not (under < guess < over and abs(step) < abs(last_step) / 2):
            guess = _anchor_between(costs, nodes, under, over)
        if not under < guess < over or over - under < _RESOLUTION:
            return low if under < low else min(over, high), 0.0
        level, last_step = guess, guess - level


@inner
def _total_slope(
    costs: Costs, nodes: Indices, outflow: float, level: float
) -> tuple[float, float, float, float]:
    """Return the slopes just below the level and just above it, the curvature, and the sum of the slopes' sizes."""
    belows = aboves = outflow
    lost_below = lost_above = curvatures = size = 0.0
    for node in nodes:
        for cost in range(costs.starts[node], costs.starts[node + 1]):
            below, above, curvature = slopes(costs, cost, level)
            (belows, error_below), (aboves, error_above) = two_sum(belows, below), two_sum(aboves, above)
            lost_below, lost_above = lost_below + error_below, lost_above + error_above
            curvatures, size = curvatures + curvature, size + min(abs(below), abs(above))
    return belows + lost_below, aboves + lost_above, curvatures, size


@inner
def _anchor_between(costs: Costs, nodes: Indices, under: float, over: float) -> float:
    """Return one of the anchors strictly between the two, picked as if by chance, or else their mean."""
    picked, least_key = under / 2 + over / 2, 2**32
    for node in nodes:
        for cost in range(costs.starts[node], costs.starts[node + 1]):
            key = int(cost + 1) * _SCRAMBLE % 2**32
            if key < least_key and under < costs.table[cost, ANCHOR] < over:
                picked, least_key = costs.table[cost, ANCHOR], key
    return picked


@inner
def share_out(costs: Costs, node: int, level: float, remainder: float, inflow: float) -> None:
    """Record the flow through each of a node's costs at its final level. Those at a kink take what is left."""
    table, own = costs.table, range(costs.starts[node], costs.starts[node + 1])
    for cost in own:
        below, above, table[cost, CURVATURE] = slopes(costs, cost, level)
        table[cost, SLOPE] = 0.0 if below < above else above + remainder * table[cost, CURVATURE]
        inflow -= table[cost, SLOPE]
    for cost in own:
        below, above, _ = slopes(costs, cost, level)
        if below < above:
            table[cost, SLOPE] = min(max(inflow, below), above)
            inflow -= table[cost, SLOPE]
