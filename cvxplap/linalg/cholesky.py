"""Gaussian elimination inside the envelope of a Laplacian.

Each pivot is a sum of conductances and never a difference (Grassmann, Taksar and Heyman), so the factor is
accurate entry by entry, however widely the conductances range.
"""

import numpy as np

from cvxplap.arrays import Floats, Indices
from cvxplap.compiled import compiled
from cvxplap.linalg.laplacian import Laplacian

_ONE = np.uint64(1)  # a plain 1 would turn an unsigned index into a float


class Cholesky:
    """A direct solver. `work` counts the multiplications that `factorize` would take."""

    def __init__(self, matrix: Laplacian) -> None:
        self.matrix = matrix
        self.offsets, self.work = _envelope(matrix.starts, matrix.tails)
        self.width = self.offsets[-1] / max(matrix.n, 1)

    def factorize(self) -> None:
        """Factorize the matrix with its present conductances."""
        matrix = self.matrix
        self.rows, self.pivots = _eliminate(
            matrix.starts, matrix.tails, matrix.conductances, matrix.leaks, self.offsets
        )

    def __call__(self, source: Floats) -> Floats:
        return _substitute(self.offsets, self.rows, self.pivots, source)


@compiled
def _envelope(starts: Indices, tails: Indices) -> tuple[Indices, float]:
    """Row i of the factor holds the columns from i + 1 to the furthest that it or an earlier row reaches."""
    n = len(starts) - 1
    offsets, furthest, work = np.zeros(n + 1, np.int64), 0, 0.0
    for node in range(n):
        furthest = max(furthest, node)
        for edge in range(starts[node], starts[node + 1]):
            furthest = max(furthest, tails[edge] * np.int64(tails[edge] < n))
        offsets[node + 1] = offsets[node] + furthest - node
        work += (furthest - node) ** 2 / 2
    return offsets, work


@compiled
def _eliminate(
    starts: Indices, tails: Indices, conductances: Floats, leaks: Floats, offsets: Indices
) -> tuple[Floats, Floats]:
    """Return the factor's rows, with their signs changed, and the inverse of its diagonal."""
    n = len(starts) - 1
    # Until its turn, a pivot holds the way to the ground.
    rows, pivots = (np.zeros(offsets[n]), leaks[:n].copy())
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
            other += _ONE
            share, later = rows[place], np.uint64(offsets[other])
            pivots[other] += share * (ground * inverse)
            for step in range(end - place - _ONE):
                rows[later + step] += share * rows[place + _ONE + step]
    return rows, pivots


@compiled
def _substitute(offsets: Indices, rows: Floats, pivots: Floats, source: Floats) -> Floats:
    x = source.copy()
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
    return x
