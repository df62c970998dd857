"""The length of a Newton step."""

from collections.abc import Callable

Along = Callable[[float], tuple[float, float, float]]


def step_length(along: Along, decrement: float, p: float) -> float:
    """Return about the t that minimizes a convex E, with E(0) = 1 and E′(0) = −decrement.

    `along(t)` gives E, E′ and E″. Newton's method is applied to E^(2/p), which grows like a parabola
    where E itself is a wall, and a bracket keeps it safe.
    """
    low, high, t = 0.0, max(p, 4.0), 1.0
    for _ in range(60):
        value, first, second = along(t)
        if abs(first) <= 0.1 * decrement + 1e-22 and value <= 1 + 1e-12:
            return t
        if first > 0 and 1 - value > 0.35 * decrement * t > 1e-13:
            return t
        low, high = (t, high) if first < 0 else (low, t)
        curvature = second + (2 / max(p, 2) - 1) * first * (first / value) if value > 0 else 0.0
        guess = t - first / curvature if curvature > 0 else high
        if high - low < 0.1 * low:
            break
        if low < guess < high and abs(guess - t) < 0.1 * t and value < 1 and p >= 2:
            return guess
        t = guess if low + 0.02 * (high - low) < guess < high - 0.02 * (high - low) else (low + high) / 2
    return low
