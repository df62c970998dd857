"""The harmonic extension of known values."""

from itertools import islice

import numpy as np

from cvxplap.arrays import Floats, Indices, Mask
from cvxplap.linalg.cg import conjugate_gradients
from cvxplap.linalg.laplacian import Laplacian
from cvxplap.linalg.multigrid import Multigrid
from cvxplap.program import Power, Program, Term
from cvxplap.solvers.presolve import Reduction


class HarmonicExtension:
    """Minimizes Σ c (f_head − f_tail)² for any values on the nodes `fixed`. Threads may share one."""

    def __init__(self, heads: Indices, tails: Indices, conductances: Floats, fixed: Mask) -> None:
        term = Term(
            Power(2.0),
            heads.astype(np.int32),
            tails.astype(np.int32),
            conductances / conductances.max(initial=0),
        )
        # Stand-ins that are distinct and in order, so that the reduction suits all values.
        known = np.full(len(fixed), np.nan)
        known[fixed] = np.linspace(0, 0.75, np.count_nonzero(fixed))
        self._fixed, self._reduction = fixed, Reduction(Program((term,), known, len(known)))
        if n := self._reduction.program.size:
            (self._term,) = self._reduction.program.terms
            self._inverse = Multigrid(Laplacian.from_edges(n, self._term.heads, self._term.tails))
            self._inverse.matrix.assemble(self._term.weights.copy())
            self._inverse.update()

    def __call__(self, labels: Floats, tol: float) -> Floats:
        """Extend `labels`, one for each fixed node, to about `tol` of their range."""
        n, low, span = self._reduction.program.size, labels.min(), np.ptp(labels) or 1.0
        values = np.concatenate([np.full(n, np.mean((labels - low) / span)), (labels - low) / span])
        if n:
            matrix = self._inverse.matrix
            source = -matrix.outflow(self._term.weights * self._term.differences(values)[0])
            for progress in islice(conjugate_gradients(matrix, self._inverse, source), 500):
                if progress.last_size <= tol:
                    break
            values[:n] += progress.x[:n]
        values = low + span * self._reduction.restore(values)
        values[self._fixed] = labels
        return values


def solve_laplacian(
    heads: Indices, tails: Indices, conductances: Floats, known: Floats, tol: float = 1e-10
) -> Floats:
    """Minimize Σ c (f_head − f_tail)² where `known` is NaN, to about `tol` of the known values' range."""
    fixed = ~np.isnan(known)
    return HarmonicExtension(heads, tails, conductances, fixed)(known[fixed], tol)
