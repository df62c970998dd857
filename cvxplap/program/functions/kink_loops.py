"""The compiled loops of a kink's stand-in, whose flow lies between `least` and `most`. kink.py has the method.

Each `linearize` fills in the flow and the Hessian and returns the value. Each `along` returns the value at
z + t dz, and its first two derivatives in t.
"""

import math

from cvxplap.arrays import Floats
from cvxplap.compiled import span, vectorized, vectorized_inner
from cvxplap.program.functions.stand_in import FLOOR, RESIDUAL_CURVATURE

_TINY = 2.0**FLOOR


@vectorized_inner
def _parts(z: float, softness: float) -> tuple[float, float, float]:
    """Return the rounded max(z, 0) and max(−z, 0), and their sum r."""
    r = math.sqrt(z * z + softness * softness)
    far = (r + abs(z)) / 2
    near = softness * softness / (4 * far)  # (r − |z|) / 2, without the cancellation
    return (far, near, r) if z > 0 else (near, far, r)


@vectorized_inner
def _rounded(z: float, least: float, most: float, softness: float) -> tuple[float, float, float, float]:
    """Return the value, the parts u and v of z = u − v that minimize it, and r."""
    up, down, r = _parts(z, softness)
    barrier = (most - least) * softness / 2 * math.log((softness + r) / (2 * softness))
    value = most * (up - softness / 2) - least * (down - softness / 2) - barrier
    return value, up + softness / 2, down + softness / 2, r


@vectorized
def linearize_rounded(
    first: int,
    last: int,
    z: Floats,
    least: Floats,
    most: Floats,
    softness: float,
    dual: Floats,
    flow: Floats,
    hessian: Floats,
) -> float:
    """The value is the least of most · u − least · v, with a logarithmic barrier on each of u and v."""
    total = 0.0
    for edge in span(first, last):
        a, b = least[edge], most[edge]
        value, u, v, r = _rounded(z[edge], a, b, softness)
        flow[edge] = (b * u + a * v) / (u + v)
        resistance = u / (b - dual[edge]) + v / (dual[edge] - a)
        hessian[edge] = max(1 / resistance, RESIDUAL_CURVATURE * b / r, _TINY)
        total += value
    return total


@vectorized
def along_rounded(
    first: int, last: int, z: Floats, dz: Floats, t: float, least: Floats, most: Floats, softness: float
) -> tuple[float, float, float]:
    """See `linearize_rounded`."""
    total = rate = bend = 0.0
    for edge in span(first, last):
        a, b = least[edge], most[edge]
        value, u, v, r = _rounded(z[edge] + t * dz[edge], a, b, softness)
        total += value
        rate += (b * u + a * v) / (u + v) * dz[edge]
        bend += (b - a) * softness / (2 * r * (u + v)) * dz[edge] * dz[edge]
    return total, rate, bend


@vectorized_inner
def _barrier(z: float, up: float, softness: float) -> float:
    """Return the integral of the rounded max(z, 0)."""
    return z * up / 2 + softness * softness / 4 * math.log(2 * up / softness)


@vectorized
def linearize_barrier(
    first: int,
    last: int,
    z: Floats,
    stiffness: Floats,
    softness: float,
    dual: Floats,
    flow: Floats,
    hessian: Floats,
) -> float:
    """The flow is stiffness · max(z, 0), rounded: a logarithmic barrier before the wall, and a spring behind it."""
    total = 0.0
    for edge in span(first, last):
        up, down, _ = _parts(z[edge], softness)
        flow[edge] = stiffness[edge] * up
        hessian[edge] = max(dual[edge] / (down + dual[edge] / stiffness[edge]), _TINY)
        total += stiffness[edge] * _barrier(z[edge], up, softness)
    return total


@vectorized
def along_barrier(
    first: int, last: int, z: Floats, dz: Floats, t: float, stiffness: Floats, softness: float
) -> tuple[float, float, float]:
    """See `linearize_barrier`."""
    total = rate = bend = 0.0
    for edge in span(first, last):
        moved = z[edge] + t * dz[edge]
        up, _, r = _parts(moved, softness)
        total += stiffness[edge] * _barrier(moved, up, softness)
        rate += stiffness[edge] * up * dz[edge]
        bend += stiffness[edge] * up / r * dz[edge] * dz[edge]
    return total, rate, bend


@vectorized_inner
def _spring(
    z: float, least: float, most: float, preload: float, stiffness: float
) -> tuple[float, float, bool]:
    """Return the value, the flow, and whether the spring holds."""
    pull = preload + stiffness * z
    flow, holds = min(max(pull, least), most), (least <= pull) & (pull < most)
    stretch = z if holds else (flow - preload) / stiffness
    return flow * z - stiffness * stretch * stretch / 2, flow, holds


@vectorized
def linearize_sharp(
    first: int,
    last: int,
    z: Floats,
    least: Floats,
    most: Floats,
    preload: Floats,
    stiffness: Floats,
    softness: float,
    predicted: Floats,
    flow: Floats,
    hessian: Floats,
) -> float:
    """A spring that has slipped resists as far as the `predicted` flow says that it should hold."""
    total = 0.0
    for edge in span(first, last):
        value, flow[edge], holds = _spring(z[edge], least[edge], most[edge], preload[edge], stiffness[edge])
        slip = abs(preload[edge] + stiffness[edge] * z[edge] - flow[edge])
        room = max(
            predicted[edge] - flow[edge] if flow[edge] == least[edge] else flow[edge] - predicted[edge], 0.0
        )
        residual = RESIDUAL_CURVATURE * softness / (abs(z[edge]) + softness)
        share = 1.0 if holds else max(residual, room / (room + slip + _TINY))
        hessian[edge] = max(share * stiffness[edge], _TINY)
        total += value
    return total


@vectorized
def along_sharp(
    first: int,
    last: int,
    z: Floats,
    dz: Floats,
    t: float,
    least: Floats,
    most: Floats,
    preload: Floats,
    stiffness: Floats,
) -> tuple[float, float, float]:
    """See `linearize_sharp`."""
    total = rate = bend = 0.0
    for edge in span(first, last):
        moved = z[edge] + t * dz[edge]
        value, flow, holds = _spring(moved, least[edge], most[edge], preload[edge], stiffness[edge])
        total += value
        rate += flow * dz[edge]
        bend += holds * stiffness[edge] * dz[edge] * dz[edge]
    return total, rate, bend
