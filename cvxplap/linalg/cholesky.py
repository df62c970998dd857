"""Gaussian elimination inside the envelope of a Laplacian.

Each pivot is a sum of conductances and never a difference (Grassmann, Taksar and Heyman), so the factor is
accurate entry by entry, however widely the conductances range.
"""

import numpy as np

from cvxplap.arrays import Floats, Indices
from cvxplap.compiled import compiled
from cvxplap.linalg.laplacian import Laplacian


class Cholesky:
    """A direct solver. `work` counts the multiplications that `factorize` would take."""

    def __init__(self, matrix: Laplacian) -> None:
        self.matrix = matrix
        self.offsets, self.work = _envelope(matrix.starts, matrix.tails)

    def factorize(self) -> None:
        """Factorize the matrix with its present conductances."""
        matrix = self.matrix
        self.rows, self.pivots = _eliminate(matrix.starts, matrix.tails, matrix.conductances, matrix.leaks, self.offsets)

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
    n = len(starts) - 1
    rows, pivots = np.zeros(offsets[n]), leaks[:n].copy()  # until its turn, a pivot holds the way to the ground
    for node in range(n):
        for edge in range(starts[node], starts[node + 1]):
            if tails[edge] == n:
                pivots[node] += conductances[edge]
            else:
                rows[offsets[node] + tails[edge] - node - 1] += conductances[edge]
    for node in range(n):
        row, ground = rows[offsets[node] : offsets[node + 1]], pivots[node]
        pivot = ground
        for column in range(len(row)):
            pivot += row[column]
        pivots[node] = pivot
        for column in range(len(row)):
            if row[column] > 0:
                share = row[column] / pivot
                pivots[node + 1 + column] += share * ground
                later, rest = rows[offsets[node + 1 + column] :], row[column + 1 :]
                for place in range(len(rest)):
                    later[place] += share * rest[place]
    return rows, pivots


@compiled
def _substitute(offsets: Indices, rows: Floats, pivots: Floats, source: Floats) -> Floats:
    x = source.copy()
    for node in range(len(pivots)):
        row, later, own = rows[offsets[node] : offsets[node + 1]], x[node + 1 :], x[node] / pivots[node]
        for column in range(len(row)):
            later[column] += row[column] * own
    for node in range(len(pivots) - 1, -1, -1):
        row, later, total = rows[offsets[node] : offsets[node + 1]], x[node + 1 :], x[node]
        for column in range(len(row)):
            total += row[column] * later[column]
        x[node] = total / pivots[node]
    x[-1] = 0.0
    return x
