"""The kernel η, which turns a distance into a weight."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from cvxplap.arrays import Floats, as_floats, as_number, tolerates_underflow


@dataclass(frozen=True)
class Kernel:
    """A non-increasing function η with η(0) > 0, taken as zero beyond `support`.

    Parameters
    ----------
    profile : callable
        Maps an array of distances t = ‖x − y‖ / ε to an array of weights.
    support : float
        The largest t that makes an edge.
    """

    profile: Callable[[Floats], Any]
    support: float = 1.0

    @tolerates_underflow
    def __post_init__(self) -> None:
        heights = self(np.linspace(0, as_number(self.support, "support", above=0), 257))
        if heights[0] <= 0:
            raise ValueError(f"A kernel must be positive at 0, but this one is {heights[0]}.")
        if (rises := np.flatnonzero(np.diff(heights) > 1e-12 * heights[0])).size:
            place = rises[0] * self.support / 256
            raise ValueError(f"A kernel must not increase, but this one does near t = {place:.3g}.")

    @tolerates_underflow
    def __call__(self, t: Floats) -> Floats:
        heights = _evaluate(self.profile, t)
        heights[t > self.support] = 0
        if (bad := np.flatnonzero(~((heights >= 0) & (heights < np.inf)))).size:
            raise ValueError(
                f"A kernel must be finite and non-negative, but at t = {t[bad[0]]:.6g} it is {heights[bad[0]]}."
            )
        return heights

    @tolerates_underflow
    def sigma(self, p: float, d: int) -> float:
        """Return σ = ∫ η(‖x‖) |x₁|^p dx over R^d, the constant of the continuum energy."""
        from scipy.integrate import quad

        # With s = (t / support)^(p + d), the radial integral has a bounded integrand for every p.
        mean, _ = quad(lambda s: self(np.array([self.support * s ** (1 / (p + d))]))[0], 0, 1, **_QUADRATURE)
        sphere = 2 * math.pi ** ((d - 1) / 2) * math.exp(math.lgamma((p + 1) / 2) - math.lgamma((p + d) / 2))
        return sphere * self.support ** (p + d) * mean / (p + d)


_QUADRATURE: dict[str, Any] = {
    "epsabs": 0,
    "epsrel": 1e-10,
    "limit": 500,
    "points": 0.5 ** np.arange(1, 200, 4),
}


def _evaluate(profile: Callable[[Floats], Any], t: Floats) -> Floats:
    try:
        heights = profile(t)
    except (TypeError, ValueError):  # written for one number at a time, with `math` or `if`
        heights = np.vectorize(profile, otypes=[float])(t)
    return as_floats(np.broadcast_to(heights, t.shape), "The kernel's values")


def _indicator(t: Floats) -> Floats:
    return np.ones_like(t)


def _gaussian(t: Floats) -> Floats:
    return np.exp(-4 * t * t)


NAMED_KERNELS = {"indicator": Kernel(_indicator), "gaussian": Kernel(_gaussian)}
KernelLike = str | Kernel | Callable[[Floats], Any]


def as_kernel(kernel: KernelLike) -> Kernel:
    """Return the kernel with that name, or wrap a function, whose support ends where it becomes negligible."""
    if isinstance(kernel, Kernel):
        return kernel
    if isinstance(kernel, str):
        if kernel not in NAMED_KERNELS:
            raise ValueError(
                f"Unknown kernel {kernel!r}: choose from {list(NAMED_KERNELS)}, or pass a function."
            )
        return NAMED_KERNELS[kernel]
    if not callable(kernel):
        raise TypeError(f"kernel must be a name, a function or a Kernel, not {kernel!r}.")
    return Kernel(kernel, _support(kernel))


def _support(profile: Callable[[Floats], Any]) -> float:
    """Bisect for the last t at which the profile is not lost in the rounding of η(0)."""
    negligible = np.finfo(float).eps * _evaluate(profile, np.zeros(1))[0]

    def matters(t: float) -> bool:
        return not abs(_evaluate(profile, np.array([t]))[0]) <= negligible

    inside, outside = 0.0, 1.0
    with np.errstate(all="ignore"):
        while matters(outside) and outside < 1e18:
            inside, outside = outside, 2 * outside
        for _ in range(64):
            middle = (inside + outside) / 2
            inside, outside = (middle, outside) if matters(middle) else (inside, middle)
    return inside or 1.0
