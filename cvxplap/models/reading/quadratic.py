"""A quadratic form as a sum of squares of differences and of single values.

For any positive v, and with s_ij the sign of P_ij,

    xᵀ P x = Σ_{i<j} |P_ij| v_i v_j (x_i / v_i + s_ij x_j / v_j)² + Σ_i (M v)_i / v_i · x_i²,

where M is P with −|P_ij| off its diagonal. So we need a v with M v ≥ 0. For a Laplacian it is 1, and for the
symmetric normalized one it is the root of the degrees.
"""

from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import splu

from cvxplap.arrays import Floats
from cvxplap.models.reading.tree import UnreadableError
from cvxplap.rounding import ROUNDING, UNIT

_REASON = "its matrix is not a Laplacian, plain or normalized, plus a nonnegative diagonal"


def as_squares(matrix: Any) -> tuple[sp.csr_array, Floats]:
    """Return rows R and weights w with xᵀ P x = Σ w (R x)². The weights are negative if P's diagonal is."""
    matrix = sp.csr_array(matrix, dtype=float)
    if not np.isfinite(matrix.data).all():
        raise ValueError("The matrix of a quad_form holds a NaN or an infinity.")
    sign = -1.0 if matrix.diagonal().sum() < 0 else 1.0
    diagonal, upper = sign * matrix.diagonal(), sp.triu((matrix + matrix.T) * (sign / 2), 1, format="csr")
    upper.eliminate_zeros()
    links = abs(upper + upper.T)
    # A degree was itself added up in floating point. What that leaves over is not meant as a penalty.
    noise = (ROUNDING + 2 * UNIT * np.diff(links.indptr)) * np.abs(diagonal)
    v = np.ones(len(diagonal))
    if (diagonal - links @ v < -noise).any():
        v, noise = _balancing(sp.csr_array(sp.diags_array(diagonal) - links), noise)
    excess = diagonal - links @ v / v
    if not ((v > 0).all() and (excess >= -noise).all()):
        raise UnreadableError("quad_form", _REASON)
    pairs, singles = upper.tocoo(), np.flatnonzero(excess > noise)
    count, (i, j) = pairs.nnz, pairs.coords
    rows = np.r_[:count, :count, count : count + len(singles)]
    slopes = np.r_[1 / v[i], np.sign(pairs.data) / v[j], np.ones(len(singles))]
    squares = sp.csr_array((slopes, (rows, np.r_[i, j, singles])), shape=(count + len(singles), len(v)))
    return squares, sign * np.r_[np.abs(pairs.data) * v[i] * v[j], excess[singles]]


def _balancing(comparison: sp.csr_array, noise: Floats) -> tuple[Floats, Floats]:
    """Return v, and the noise in M v / v. Solving M v = 0 at all but one node of each part leaves the rest there."""
    diagonal, parts = comparison.diagonal(), connected_components(comparison, directed=False)[1]
    pins, v = np.unique(parts, return_index=True)[1], np.zeros(len(parts))
    v[pins] = 1
    _solve(comparison, v, np.zeros(len(v)))
    noise = noise.copy()
    noise[pins] = np.bincount(parts, noise * v**2)
    # Where M is regular that v fades with the distance from the pin, and an even load gives a far better one.
    is_regular = ((comparison @ v)[pins] > noise[pins])[parts]
    v[is_regular] = 0
    return _solve(comparison, v, diagonal, is_regular), noise


def _solve(comparison: sp.csr_array, v: Floats, load: Floats, free: Any = None) -> Floats:
    """Make M v = load at the free nodes, which by default are those where v is 0, in place."""
    if (nodes := np.flatnonzero(v == 0 if free is None else free)).size:
        try:
            factors = splu(
                comparison[nodes][:, nodes].tocsc(), "MMD_AT_PLUS_A", 0.0, options={"SymmetricMode": True}
            )
        except RuntimeError:
            raise UnreadableError("quad_form", _REASON) from None
        for _ in range(2):  # the second pass brings the residual down to rounding
            v[nodes] += factors.solve((load - comparison @ v)[nodes])
    return v
