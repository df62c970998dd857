"""The length of a Newton step."""

from collections.abc import Callable

Along = Callable[[float], tuple[float, float, float]]

_TRIALS = 60
_LONGEST = 4.0  # or p, if that is more: where a region is flat, a step covers only 1 / (p − 1) of the way
_LEVEL = 0.1  # a slope this share of the first is level enough
_ENOUGH_GAIN = 0.35  # of what the first slope promises. A parabola gives 0.5
_CLOSE = 0.1  # lengths this close, relatively, are as good as each other
_MARGIN = 0.02  # a trial keeps this share of the bracket from its ends
_SLOPE_NOISE, _GAIN_NOISE, _VALUE_NOISE = 1e-22, 1e-13, 1e-12  # what rounding hides


def step_length(along: Along, decrement: float, p: float) -> float:
    """Return about the t that minimizes a convex E, with E(0) = 1 and E′(0) = −decrement.

    `along(t)` gives E, E′ and E″. Newton's method is applied to E^(2/p), which grows like a parabola
    where E itself is a wall, and a bracket keeps it safe.
    """
    low, high, t = 0.0, max(p, _LONGEST), 1.0
    for _ in range(_TRIALS):
        value, first, second = along(t)
        if abs(first) <= _LEVEL * decrement + _SLOPE_NOISE and value <= 1 + _VALUE_NOISE:
            return t
        if first > 0 and 1 - value > _ENOUGH_GAIN * decrement * t > _GAIN_NOISE:
            return t
        low, high = (t, high) if first < 0 else (low, t)
        if high - low < _CLOSE * low:
            break
        curvature = second + (2 / max(p, 2) - 1) * first * (first / value) if value > 0 else 0.0
        guess, margin = t - first / curvature if curvature > 0 else high, _MARGIN * (high - low)
        if low < guess < high and abs(guess - t) < _CLOSE * t and value < 1 and p >= 2:
            return guess
        t = guess if low + margin < guess < high - margin else (low + high) / 2
    return low
