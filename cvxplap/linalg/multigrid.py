"""An approximate inverse of a Laplacian: aggregation multigrid, down to a level that is cheap to factorize.

On a narrow graph that level is the first, and the inverse is exact.
"""

from itertools import islice

import numpy as np

from cvxplap.arrays import Floats, Indices
from cvxplap.compiled import ONE, in_place, span
from cvxplap.linalg.aggregation import aggregate
from cvxplap.linalg.cg import conjugate_gradients
from cvxplap.linalg.cholesky import Cholesky
from cvxplap.linalg.laplacian import Laplacian, add_by_slot
from cvxplap.threads import in_pieces

_CYCLE_WORK = 20  # a cycle takes as long as this many of a factorization's multiplications, for each edge
OVERHEAD = 3000  # and Python's part in it, as long as this many edges
_FEW_CYCLES, _MANY_CYCLES = 5, 12  # that a solve is expected to take, and that show one group to be too few
_WIDE = 0.15  # the share of all nodes in the average row of an expander's envelope
_STALE = 0.125  # groups are formed anew once a tie has fallen to this part of its share of the degree
_STALE_NODES = 0.1  # until the end draws near, this share of the ties may have fallen so


class Multigrid:
    """One level, with the coarser ones below it. Call `update` after each change of the conductances.

    `allowance` is the work that the finer level would gladly spend on a factorization of this one.
    """

    def __init__(self, matrix: Laplacian, allowance: float = 0.0) -> None:
        self.matrix, self._direct = matrix, Cholesky(matrix)
        self._cycle_work = _CYCLE_WORK * (len(matrix.tails) + OVERHEAD)
        self._allowance, self._cycles = allowance, 0
        self._coarse: Multigrid | None = None
        self._ties: tuple[Indices, Floats]
        self.is_exact = False
        # With a wide front the graph is an expander: coarse levels are dense, and seldom needed.
        self._is_one_group = self.is_rough = not allowance and self._direct.width > _WIDE * matrix.n
        if self._is_one_group:
            self._grounded = np.flatnonzero(matrix.tails == matrix.n)

    def update(self, thorough: bool = True) -> None:
        """Factorize, if that costs less than the cycles did last time. Otherwise bring the groups up to date.

        Unless `thorough`, an expander's nodes all form one group, and other groups may be out of date. It then
        `is_rough`, and may miss a weakly attached cluster.
        """
        self.is_exact |= (
            self._direct.work <= self._allowance + max(self._cycles, _FEW_CYCLES) * self._cycle_work
        )
        self._is_one_group &= not (thorough or self.is_exact or self._cycles > _MANY_CYCLES)
        self._cycles, self.is_rough, matrix = 0, self._is_one_group, self.matrix
        if self.is_exact:
            self._direct.factorize()
        elif self._is_one_group:
            self._grounding = matrix.conductances.take(self._grounded).sum() + matrix.leaks.sum()
        else:
            stale = (
                matrix.n
                if self._coarse is None
                else _count_stale(*self._ties, matrix.conductances, matrix.degrees)
            )
            if self._coarse is None or stale > (0 if thorough else _STALE_NODES * matrix.n):
                (self._groups, count, ties), stale = aggregate(matrix), 0
                self._ties = ties, _STALE * matrix.conductances.take(ties) / matrix.degrees[:-1]
                self._coarse = Multigrid(matrix.contracted(self._groups, count), self._cycle_work / 2)
            coarse = self._coarse.matrix
            coarse.assemble(matrix.conductances, add_by_slot(matrix.leaks, self._groups, coarse.n))
            self._coarse.update(thorough)
            self.is_rough = stale > 0 or self._coarse.is_rough

    def __call__(self, source: Floats, budget: float = 0.0) -> Floats:
        """Solve roughly. `budget` is the work of the nearest finer level that iterates."""
        if self.is_exact:
            return self._direct(source)
        self._cycles += 1
        matrix, coarse, budget = self.matrix, self._coarse, budget or self._cycle_work
        arrays = matrix.conductances, matrix.degrees
        x, residual = np.zeros(len(source)), np.zeros(len(source))
        if coarse is None:
            _sweep_both_ways(matrix.starts, matrix.tails, *arrays, source, self._grounding, x, residual)
            return x
        self._sweep_down(source, x, residual)
        coarse_source = add_by_slot(residual, self._groups, coarse.matrix.n)
        if coarse.is_exact or coarse._cycle_work > budget / 3:
            correction = coarse(coarse_source, budget)
        else:  # Notay's K-cycle: without it, each level would slow the convergence further
            *_, last = islice(conjugate_gradients(coarse.matrix, coarse, coarse_source), 2)
            correction = last.x
        pull = residual
        _correct(correction, self._groups, source, x, pull)
        for seam in matrix.seams:  # the next body is swept before the seam, and needs its old values
            _cross(*seam, matrix.starts, matrix.tails, matrix.conductances, x, pull, True)
        matrix.run(_sweep_up, *arrays, x, pull)
        return x

    def _sweep_down(self, source: Floats, x: Floats, residual: Floats) -> None:
        """Seams go first, and learn of the next body's values afterwards."""
        matrix = self.matrix
        arrays = matrix.starts, matrix.tails, matrix.conductances
        for seam in matrix.seams:
            _sweep_down(*seam, *arrays, matrix.degrees, source, x, residual)
        in_pieces(_sweep_down, matrix.bodies, *arrays, matrix.degrees, source, x, residual)
        for seam in matrix.seams:
            _cross(*seam, *arrays, x, residual, False)


@in_place
def _count_stale(ties: Indices, least_shares: Floats, conductances: Floats, degrees: Floats) -> int:
    count = 0
    for node in range(len(ties)):
        count += conductances[ties[node]] < least_shares[node] * degrees[node]
    return count


@in_place
def _sweep_down(
    first: int,
    last: int,
    starts: Indices,
    tails: Indices,
    conductances: Floats,
    degrees: Floats,
    source: Floats,
    x: Floats,
    residual: Floats,
) -> None:
    """Make a Gauss–Seidel sweep from zero, last node first, and add up its residual."""
    for place in range(last - 1, first - 1, -1):
        node = np.uint64(place)
        total, inverse = source[node], 1 / degrees[node]
        for edge in range(starts[node], starts[node + ONE]):
            total += conductances[edge] * x[tails[edge]]
        x[node] = own = total * inverse
        for edge in range(starts[node], starts[node + ONE]):
            if tails[edge] < len(x) - 1:
                residual[tails[edge]] += conductances[edge] * own


@in_place
def _correct(correction: Floats, groups: Indices, source: Floats, x: Floats, pull: Floats) -> None:
    for node in range(len(x) - 1):
        x[node] += correction[groups[node]]
        pull[node] = source[node]


@in_place
def _sweep_up(
    first: int,
    last: int,
    starts: Indices,
    tails: Indices,
    conductances: Floats,
    degrees: Floats,
    x: Floats,
    pull: Floats,
) -> None:
    """Sweep in the other direction. `pull` is the source, plus what lower nodes have added."""
    for node in span(first, last):
        total, inverse = 0.0, 1 / degrees[node]
        for edge in range(starts[node], starts[node + ONE]):
            total += conductances[edge] * x[tails[edge]]
        x[node] = own = (pull[node] + total) * inverse
        for edge in range(starts[node], starts[node + ONE]):
            if tails[edge] < len(x) - 1:
                pull[tails[edge]] += conductances[edge] * own


@in_place
def _cross(
    first: int,
    last: int,
    starts: Indices,
    tails: Indices,
    conductances: Floats,
    x: Floats,
    pull: Floats,
    up: bool,
) -> None:
    """Add the pull along each edge that leaves a seam, on its higher end or on its lower one."""
    for node in range(first, last):
        for edge in range(starts[node], starts[node + 1]):
            tail = np.int64(tails[edge])
            if tail >= last:
                pull[tail if up else node] += conductances[edge] * x[node if up else tail]


@in_place
def _sweep_both_ways(
    starts: Indices,
    tails: Indices,
    conductances: Floats,
    degrees: Floats,
    source: Floats,
    grounding: float,
    x: Floats,
    pull: Floats,
) -> None:
    """Find the best constant plus two sweeps, which take half the work with no correction between them."""
    constant = 0.0
    for node in range(len(source) - 2, -1, -1):
        total = source[node]
        constant += total
        for edge in range(starts[node], starts[node + 1]):
            total += conductances[edge] * x[tails[edge]]
        x[node] = total * (1 / degrees[node])
    constant /= grounding
    for node in range(len(source) - 1):
        own = x[node] + pull[node] * (1 / degrees[node])
        x[node] = own + constant
        for edge in range(starts[node], starts[node + 1]):
            pull[tails[edge]] += conductances[edge] * own
