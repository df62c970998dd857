"""The delayed Hopfield network of notebook 8: its equilibria and its trajectories.

    x_i' = −μ_i x_i + Σ_j [a_ij g(x_j(t)) + b_ij g(x_j(t − τ_ij))] + I_i,   with g = tanh.

A box is an (n, 2) array: the least and the greatest value of each neuron.
"""

from itertools import pairwise, product

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import brentq

Floats = NDArray[np.float64]


def zeros(mu: float, gain: float, offset: float) -> list[float]:
    """Return the points at which −mu s + gain tanh(s) + offset changes sign, in rising order."""

    def function(s: float) -> float:
        return -mu * s + gain * np.tanh(s) + offset

    reach = (abs(gain) + abs(offset)) / mu + 1
    turn = np.arccosh(np.sqrt(max(gain / mu, 1)))
    ends = [-reach, -turn, turn, reach] if turn else [-reach, reach]  # it is monotone between these
    pieces = [(low, high) for low, high in pairwise(ends) if function(low) * function(high) < 0]
    return [brentq(function, low, high, xtol=1e-15) for low, high in pieces]


class Network:
    """n neurons: `mu` and `inputs` have n entries, and `a`, `b` and `tau` n by n. A number fills them all."""

    def __init__(self, mu: ArrayLike, a: ArrayLike, b: ArrayLike, inputs: ArrayLike, tau: ArrayLike) -> None:
        self.n = n = len(np.asarray(a))
        self.mu, self.inputs = (np.full(n, each, float) for each in (mu, inputs))
        self.a, self.b, self.tau = (np.full((n, n), each, float) for each in (a, b, tau))
        if not (np.all(self.mu > 0) and np.all(self.tau >= 0)):
            raise ValueError("mu must be positive, and tau must not be negative.")
        self.gains = np.diag(self.a + self.b)
        self.coupling = self.a + self.b - np.diag(self.gains)
        self.everywhere = np.full((n, 2), [-np.inf, np.inf])

    def offsets(self, box: Floats) -> Floats:
        """Return the least and the greatest input I_i + Σ_{j≠i} (a_ij + b_ij) g(x_j), for x in a box."""
        terms = self.coupling[:, :, None] * np.tanh(box)
        return self.inputs[:, None] + np.sort(terms, axis=2).sum(axis=1)

    def intervals(self, i: int, box: Floats) -> Floats:
        """Return the intervals in which neuron i can rest while the others are in a box.

        There are three if both of its bounds have three zeros. Otherwise one interval spans all the zeros.
        """
        lower, upper = (zeros(self.mu[i], self.gains[i], offset) for offset in self.offsets(box)[i])
        if len(lower) == len(upper) == 3:
            return np.sort(np.column_stack([lower, upper]), axis=1)
        return np.array([[min(lower + upper), max(lower + upper)]])

    def boxes(self) -> Floats:
        """Return 3^k boxes. Each holds an equilibrium, and there is none outside them."""
        return np.array(list(product(*(self.intervals(i, self.everywhere) for i in range(self.n)))))

    def contract(self, box: Floats) -> Floats:
        """Tighten each interval in turn with the others' current ranges, and lose no equilibrium.

        `box` is one of `boxes()`, or an earlier result.
        """
        box = box.copy()
        for i in range(self.n):
            found = self.intervals(i, box)
            if len(first := self.intervals(i, self.everywhere)) == 3:
                dividers = (first[:-1, 1] + first[1:, 0]) / 2
                box[i] = found[np.searchsorted(dividers, box[i].mean())]
            else:  # narrower bounds may have three zeros, and the box must keep them all
                box[i] = found.min(), found.max()
        return box

    def simulate(self, starts: ArrayLike, duration: float, step: float = 0.05) -> tuple[Floats, Floats]:
        """Integrate by Heun's method from (m, n) starts, each held constant for t ≤ 0.

        Returns the times, and the states with shape (times, m, n). Each delay must be a multiple of `step`.
        """
        lags = np.rint(self.tau / step).astype(int)
        if not np.allclose(lags * step, self.tau):
            raise ValueError(f"Each delay must be a multiple of the step, {step}.")
        past, count, senders = lags.max(), round(duration / step), np.arange(self.n)
        x = np.tile(np.transpose(starts).astype(float), (past + count + 1, 1, 1))  # time, neuron, start

        def velocity(now: int) -> Floats:
            delayed = np.einsum("ij,ijm->im", self.b, np.tanh(x[now - lags, senders]))
            return -self.mu[:, None] * x[now] + self.a @ np.tanh(x[now]) + delayed + self.inputs[:, None]

        for now in range(past, past + count):
            first = velocity(now)
            x[now + 1] = x[now] + step * first
            x[now + 1] = x[now] + step * (first + velocity(now + 1)) / 2
        return np.linspace(0, count * step, count + 1), x[past:].transpose(0, 2, 1)
