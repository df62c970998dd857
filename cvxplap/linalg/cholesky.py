"""Gaussian elimination inside the envelope of a Laplacian.

Each pivot is a sum of conductances and never a difference (Grassmann, Taksar and Heyman), so the factor is
accurate entry by entry, however widely the conductances range.
"""

from functools import cached_property

import numpy as np

from cvxplap.arrays import Floats, Indices
from cvxplap.compiled import ONE, in_place
from cvxplap.linalg.laplacian import Laplacian


class Cholesky:
    """A direct solver. `work` counts the multiplications that `factorize` would take."""

    def __init__(self, matrix: Laplacian) -> None:
        self.matrix = matrix
        self._widths = matrix.reach - np.arange(
            matrix.n
        )  # row i of the factor holds columns i + 1 to reach[i]
        self.work = float(np.square(self._widths, dtype=float).sum()) / 2
        self.width = int(self._widths.sum()) / max(matrix.n, 1)

    @cached_property
    def _offsets(self) -> Indices:
        return np.concatenate([[0], self._widths.cumsum()])

    def factorize(self) -> None:
        """Factorize the matrix with its present conductances."""
        matrix = self.matrix
        self._rows, self._pivots = np.zeros(self._offsets[-1]), matrix.leaks[:-1].copy()
        _eliminate(matrix.starts, matrix.tails, matrix.conductances, self._offsets, self._rows, self._pivots)

    def __call__(self, source: Floats) -> Floats:
        x = source.copy()
        _substitute(self._offsets, self._rows, self._pivots, x)
        return x


@in_place
def _eliminate(
    starts: Indices, tails: Indices, conductances: Floats, offsets: Indices, rows: Floats, pivots: Floats
) -> None:
    """Fill in the factor's rows, with their signs changed, and the inverse of its diagonal.

    Until its turn, a pivot holds the way to the ground.
    """
    n = len(starts) - 1
    for node in range(n):
        for edge in range(starts[node], starts[node + 1]):
            if tails[edge] == n:
                pivots[node] += conductances[edge]
            else:
                rows[offsets[node] + tails[edge] - node - 1] += conductances[edge]
    for node in range(n):
        start, end, ground = np.uint64(offsets[node]), np.uint64(offsets[node + 1]), pivots[node]
        pivot = ground
        for place in range(start, end):
            pivot += rows[place]
        # Dividing each of two factors by the root keeps a weak conductance from underflowing beside a strong one.
        pivots[node] = inverse = 1 / np.sqrt(pivot)
        for place in range(start, end):
            rows[place] *= inverse
        other = np.uint64(node)
        for place in range(start, end):
            other += ONE
            share, later = rows[place], np.uint64(offsets[other])
            pivots[other] += share * (ground * inverse)
            for step in range(end - place - ONE):
                rows[later + step] += share * rows[place + ONE + step]


@in_place
def _substitute(offsets: Indices, rows: Floats, pivots: Floats, x: Floats) -> None:
    for node in range(len(pivots)):
        start, later, own = np.uint64(offsets[node]), np.uint64(node + 1), x[node] * pivots[node]
        x[node] = own
        for step in range(np.uint64(offsets[node + 1]) - start):
            x[later + step] += rows[start + step] * own
    for node in range(len(pivots) - 1, -1, -1):
        end, last, total = (
            np.uint64(offsets[node + 1] - 1),
            np.uint64(node + offsets[node + 1] - offsets[node]),
            x[node],
        )
        for step in range(np.uint64(offsets[node + 1] - offsets[node])):  # the newest value comes last
            total += rows[end - step] * x[last - step]
        x[node] = total * pivots[node]
    x[-1] = 0.0
