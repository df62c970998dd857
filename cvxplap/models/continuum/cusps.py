"""Cell weights that make finite differences exact for the cusp at a point label.

Near a label f − y_i is a multiple of φ = r^α, with α = (p − d) / (p − 1). Differences overstate the energy
of φ, and by much the same share on any grid when p is near d. So each cell's weight is multiplied by the true
energy of the nearest label's φ in that cell, over its energy by differences. The factor is 1 + O(h²/r²).
"""

import itertools
import math

import numpy as np

from cvxplap.arrays import Floats, Indices
from cvxplap.graphs import nearest_neighbors
from cvxplap.graphs.grids import Grid, product

# The trapezoid rule in log t for r^(−2β) = ∫ t^β exp(−t r²) d(log t) / Γ(β): six digits for 1e-12 < r < 2.
_LOG_STEP = 0.6
_RATES = np.exp(np.arange(-30, 62, _LOG_STEP))


def log_cusp_factors(grid: Grid, nodes: Indices, p: float, at_corners: bool) -> Floats:
    """Return the logarithm of each cell's factor, for labels at `nodes` of a grid in 2-D or 3-D."""
    d, unit = len(grid.shape), np.diff(grid.bounds).max()
    alpha = (p - d) / (p - 1)
    axes = [lines / unit for lines in grid.offsets]
    places = zip(axes, np.unravel_index(nodes, grid.shape), strict=True)
    tips = np.column_stack([lines[place] for lines, place in places])
    for axis in np.flatnonzero(grid.periodic):  # a cell may be nearest to a tip's image
        step = axes[axis][-1] * np.eye(d)[axis]
        tips = np.concatenate([tips, tips - step, tips + step])
    lows, highs = product([lines[:-1] for lines in axes]), product([lines[1:] for lines in axes])
    owners = nearest_neighbors(tips, 1, (lows + highs) / 2)[1][:, 0]
    means = _integrals(axes, tips, owners, d - alpha) / (highs - lows).prod(axis=1)
    log_exact = p * math.log(alpha) + np.log(means)  # ‖∇φ‖^p = α^p r^(α − d)
    squares = _squared_slopes(lows - tips[owners], highs - tips[owners], alpha)
    if at_corners:
        return log_exact - np.logaddexp.reduce(p / 2 * np.log(squares)) + d * math.log(2)
    return log_exact - p / 2 * np.log(squares.mean(axis=0))


def _squared_slopes(lows: Floats, highs: Floats, alpha: float) -> Floats:
    """Return ‖∇φ‖² by differences, at each corner of each cell."""
    d = lows.shape[1]
    corners = itertools.product(*zip(lows.T**2, highs.T**2, strict=True))
    cusp = np.reshape([sum(squares) ** (alpha / 2) for squares in corners], (2,) * d + (-1,))
    squares = sum((np.diff(cusp, axis=axis) / (highs - lows)[:, axis]) ** 2 for axis in range(d))
    return np.reshape(squares, (2**d, -1))


def _integrals(axes: list[Floats], tips: Floats, owners: Indices, decay: float) -> Floats:
    """Return ∫ r^−decay over each cell, with r measured from the tip that owns it."""
    integrals, shape = np.empty(len(owners)), [len(lines) - 1 for lines in axes]
    by_owner = np.argsort(owners, kind="stable")
    for cells in np.split(by_owner, np.flatnonzero(np.diff(owners[by_owner])) + 1):
        places, tip = np.array(np.unravel_index(cells, shape)), tips[owners[cells[0]]]
        firsts, lasts = places.min(axis=1), places.max(axis=1)
        block = [lines[firsts[axis] : lasts[axis] + 2] - tip[axis] for axis, lines in enumerate(axes)]
        integrals[cells] = _block_integrals(block, decay)[tuple(places - firsts[:, None])]
    return integrals


def _block_integrals(axes: list[Floats], decay: float) -> Floats:
    """Return ∫ ‖x‖^−decay over each cell of a grid. As a sum of Gaussians it splits by axis."""
    from scipy.special import erf

    roots = np.sqrt(_RATES)[:, None]
    weights = _LOG_STEP / math.gamma(decay / 2) * roots**decay
    # Narrower Gaussians lie wholly in the cells at the origin, where their integrals form a geometric series.
    weights[-1] /= -math.expm1((decay - len(axes)) / 2 * _LOG_STEP)
    *firsts, last = (np.diff(erf(roots * lines)) * (math.sqrt(math.pi) / 2 / roots) for lines in axes)
    for factor in firsts:
        weights = (weights[:, :, None] * factor[:, None]).reshape(len(roots), -1)
    return (weights.T @ last).reshape([len(lines) - 1 for lines in axes])
