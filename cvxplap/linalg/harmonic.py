"""The harmonic extension of known values."""

from itertools import islice

import numpy as np

from cvxplap.arrays import Floats, Indices
from cvxplap.linalg.cg import conjugate_gradients
from cvxplap.linalg.laplacian import Laplacian
from cvxplap.linalg.multigrid import Multigrid
from cvxplap.program import Program, Reduction, Term


def solve_laplacian(
    heads: Indices, tails: Indices, conductances: Floats, known: Floats, tol: float = 1e-10
) -> Floats:
    """Minimize Σ c (f_head − f_tail)² where `known` is NaN, to about `tol` of the known values' range."""
    term = Term(heads.astype(np.int32), tails.astype(np.int32), conductances.astype(float), 2.0)
    reduction = Reduction(Program((term,), known, len(known)))
    n = reduction.program.size
    values = np.nan_to_num(reduction.program.known)
    if n:
        (term,) = reduction.program.terms
        matrix = Laplacian.from_edges(n, term.heads, term.tails)
        matrix.assemble(term.weights.copy())
        inverse = Multigrid(matrix)
        inverse.update()
        source = -matrix.outflow(term.weights * term.differences(values)[0])
        for progress in islice(conjugate_gradients(matrix, inverse, source), 500):
            if progress.last_size <= tol:
                break
        values[:n] = progress.x[:n]
    return reduction.restore(values)
