"""The compiled loops that evaluate Σ_g w_g (‖z_g‖² + μ²)^(p/2) and its derivatives.

A call to the C library's `pow` would cost more than all the rest of a Newton step, because it keeps a loop
from being vectorized. So powers are taken by two short series, good to about 1e-13. No certificate uses them.

`rows` is a tuple with one entry for each row of z: its length is known to the compiler, which unrolls it.
"""

import math

import numpy as np

from cvxplap.arrays import Floats
from cvxplap.compiled import span, vectorized, vectorized_inner
from cvxplap.program.functions.stand_in import CEILING, FLOOR

_KINK_CURVATURE = 1e-6  # at p = 1 a norm has no curvature along z, so it gets this share of that across
_TANGENTIAL = 1e-6  # a secant this short, relatively, would be mostly rounding
_LIGHTEST_ROOT = 1e-150
_ROOT_HALF = int(np.float64(math.sqrt(0.5)).view(np.int64))
_ATANH = tuple(2 / math.log(2) / (2 * power + 1) for power in range(8))
_EXP = tuple(math.log(2) ** power / math.factorial(power) for power in range(12))


@vectorized_inner
def _polynomial(coefficients: tuple[float, ...], x: float) -> float:
    """Horner's rule on four coefficients at a time, which the processor can work on at once."""
    total, square = 0.0, x * x
    for first in range(len(coefficients) - 4, -1, -4):
        low = coefficients[first] + x * coefficients[first + 1]
        high = coefficients[first + 2] + x * coefficients[first + 3]
        total = low + square * high + (square * square * total if first + 4 < len(coefficients) else 0.0)
    return total


@vectorized_inner
def _slope(square: float, p: float, offset: float) -> float:
    """Return 2^offset · square^(p/2 − 1), for a positive square."""
    bits = np.float64(square).view(np.int64)
    exponent = (bits - _ROOT_HALF) >> 52
    mantissa = np.int64(bits - (exponent << 52)).view(np.float64)  # between √½ and √2
    t = (mantissa - 1) / (mantissa + 1)
    y = (p / 2 - 1) * (np.int32(exponent) + t * _polynomial(_ATANH, t * t)) + offset
    y = min(max(y, FLOOR), CEILING)
    whole = np.floor(y + 0.5)
    return _polynomial(_EXP, y - whole) * np.int64((np.int64(np.int32(whole)) + 1023) << 52).view(np.float64)


@vectorized
def linearize(
    first: int,
    last: int,
    rows: tuple[int, ...],
    z: Floats,
    weights: Floats,
    p: float,
    smoothing: float,
    offset: float,
    dual_unit: float,
    flow: Floats,
    hessian: Floats,
) -> float:
    """Fill in the gradient `flow` and the Hessian of each group, and return p times the value.

    Below p = 2 Newton's method overshoots small differences. There the Hessian is that of the primal-dual
    method of Chan, Golub and Mulet, whose dual is `dual_unit` times the `flow` passed in; 0 turns that off.
    """
    total = 0.0
    for group in span(first, last):
        square, dual_square = smoothing * smoothing, 0.0
        for row in range(len(rows)):
            square += z[row, group] * z[row, group]
        slope = max(weights[group] * _slope(square, p, offset), 2.0**FLOOR)
        total += slope * square
        to_length = dual_unit / slope
        for row in range(len(rows)):
            dual_square += (flow[row, group] * to_length) ** 2
        to_length *= math.sqrt(square / max(square, dual_square))
        bend = (p - 2) * (1 - _KINK_CURVATURE * (p == 1)) / (2 * square)
        for row in range(len(rows)):
            flow[row, group] = flow[row, group] * to_length if dual_unit else z[row, group]
        for row in range(len(rows)):
            for column in range(len(rows)):
                outer = flow[row, group] * z[column, group] + z[row, group] * flow[column, group]
                hessian[row * len(rows) + column, group] = slope * ((row == column) + bend * outer)
        for row in range(len(rows)):
            flow[row, group] = slope * z[row, group]
    return total


@vectorized
def along(
    first: int,
    last: int,
    rows: tuple[int, ...],
    z: Floats,
    dz: Floats,
    t: float,
    weights: Floats,
    p: float,
    smoothing: float,
    offset: float,
) -> tuple[float, float, float]:
    """Return the value at z + t dz, and its first two derivatives in t."""
    value = rate = bend = 0.0
    for group in span(first, last):
        square, inner, speed = smoothing * smoothing, 0.0, 0.0
        for row in range(len(rows)):
            moved = z[row, group] + t * dz[row, group]
            square += moved * moved
            inner += moved * dz[row, group]
            speed += dz[row, group] * dz[row, group]
        slope = max(weights[group] * _slope(square, p, offset), 2.0**FLOOR)
        value += slope * square
        rate += slope * inner
        bend += slope * (speed + (p - 2) * inner * inner / square)
    return value / p, rate, bend


@vectorized
def bend_to_secants(
    z: Floats, weights: Floats, p: float, offset: float, flow: Floats, predicted: Floats, hessian: Floats
) -> None:
    """Replace each tangent by the secant to the point that carries the `predicted` flow, for plain edges and p > 2.

    Where a source dictates the flow, the tangent at too small a z overshoots by many powers of ten, and the
    tangent at too large a z covers only 1 / (p − 1) of the way. The secant lands on the answer.
    """
    for edge in range(len(z)):
        root = math.sqrt(max(abs(predicted[edge]), 2.0**FLOOR) / max(weights[edge], _LIGHTEST_ROOT))
        reach = math.copysign(_slope(root, 2 + 4 / (p - 1), -offset / (p - 1)), predicted[edge]) - z[edge]
        secant = (predicted[edge] - flow[edge]) / reach
        if abs(reach) > _TANGENTIAL * abs(z[edge]) and abs(predicted[edge]) > 2.0**FLOOR and secant > 0:
            hessian[edge] = max(secant, 2.0**FLOOR)
