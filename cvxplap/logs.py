"""Numbers that can leave the floating-point range, such as ε^-(p+d) and the objective, are kept as logarithms."""

import math
from collections.abc import Iterable

import numpy as np

from cvxplap.arrays import Floats

LOG_2 = math.log(2)
_LOG_LARGEST = math.log(np.finfo(float).max)
_MOST_DOUBLINGS = 2**29  # a few such exponents still add up within 32 bits


def log(value: float) -> float:
    """Return the logarithm, which is −inf at and below 0."""
    return math.log(value) if value > 0 else -math.inf


def exp(value: float) -> float:
    """Return the exponential, which is inf past the floating-point range."""
    return math.inf if value > _LOG_LARGEST else math.exp(value)


def log_sum(logs: Iterable[float]) -> float:
    """Return the logarithm of the sum of the exponentials."""
    logs = list(logs)
    if not math.isfinite(top := max(logs, default=-math.inf)):
        return top
    return top + math.log(math.fsum(math.exp(each - top) for each in logs))


def split(log_number: float) -> tuple[float, int]:
    """Return m and k with m · 2^k = exp(log_number). m is near 1, or NaN if there is no such pair."""
    if not abs(log_number) < _MOST_DOUBLINGS * LOG_2:
        return math.nan, 0
    doublings = round(log_number / LOG_2)
    return math.exp(log_number - doublings * LOG_2), doublings


def split_each(logs: Floats) -> tuple[Floats, np.ndarray]:
    """Return arrays m and k with m · 2^k = exp(logs)."""
    doublings = (
        np.where(logs > -np.inf, logs / LOG_2, 0).clip(-_MOST_DOUBLINGS, _MOST_DOUBLINGS).astype(np.int32)
    )
    return np.exp(logs - doublings * LOG_2), doublings
