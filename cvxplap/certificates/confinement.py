"""How far from given values any others can lie that meet the constraints and cost little more.

Bounds, rows and budgets confine some nodes directly. Powers confine the differences, within the cost that the linear
terms leave them, and equations then confine the level of what still floats.
"""

import math
from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components, dijkstra

from cvxplap.arrays import Floats, joined
from cvxplap.logs import log, log_sum
from cvxplap.program import Power, Program, Steepest
from cvxplap.program.enclosure import node_bounds
from cvxplap.program.rows import Budget, Rows

ROOM = 0.5
"""By this share of its size, the objective of the others may be above that of the given values."""

_LOG_SHORTEST = -600  # a length is rounded up to this, so that its edge stays stored
_DOUBLINGS = 50
_MARGIN = 1e-6  # far more than the rounding of any of these steps
_MOST_ENTRIES, _WORST_CONDITION = 10**6, 1e6  # of the matrix that takes levels to equations


def furthest(program: Program, rows: Rows, budgets: Sequence[Budget], values: Floats) -> Floats:
    """Bound that distance for each of the program's own nodes. It is infinite where nothing is proved."""
    own, direct = values[: program.size], _by_bounds(program, rows, values)
    for budget in budgets:
        if not any(term.function.is_linear for term in budget.program.terms):
            links = _links(budget.program, max(log(budget.limit), budget.spent(own).log_size))
            direct = np.minimum(direct, _along(links, direct))
    log_pull = log_sum(log(t.weights.sum()) + t.log_factor for t in program.terms if t.function.is_linear)
    # On the way to values whose powers cost more lie some at which they cost just this, which no source can pay for.
    log_cost = program.objective(values).log_size + math.log(2 * (1 + ROOM))
    for _ in range(_DOUBLINGS):
        reach = _with_levels(_links(program, log_cost), direct, rows, own) * (1 + _MARGIN)
        log_gain = log_pull + log(8 * reach.max()) if log_pull > -math.inf else -math.inf
        if log_gain <= log_cost:
            return reach
        if log_gain == math.inf:
            break
        log_cost = log_gain + 1
    return direct * (1 + _MARGIN)


@np.errstate(invalid="ignore")
def _by_bounds(program: Program, rows: Rows, values: Floats) -> Floats:
    """Return the distance to the further end of each node's range, which a row may close if the others' are."""
    free, own = program.free[: program.size], values[: program.size]
    lower, upper = (
        np.where(free, end[: program.size], own) for end in node_bounds(program.terms, program.known)
    )
    both = sp.coo_array(sp.vstack([rows.matrix, -rows.matrix[rows.is_equality]]))
    both.eliminate_zeros()
    limits, (lines, nodes), slopes = (
        np.r_[rows.limits, -rows.limits[rows.is_equality]],
        both.coords,
        both.data,
    )
    least = slopes * np.where(slopes > 0, lower[nodes], upper[nodes])
    total, size = (np.bincount(lines, part, len(limits)) for part in (least, np.abs(least)))
    room = limits - total + _MARGIN * (np.abs(limits) + size)
    down, up = own - lower, upper - own
    ends = (least + room[lines]) / slopes  # NaN where nothing is implied
    np.fmin.at(up, nodes[slopes > 0], (ends - own[nodes])[slopes > 0])
    np.fmin.at(down, nodes[slopes < 0], (own[nodes] - ends)[slopes < 0])
    return np.maximum(np.abs(down), np.abs(up)) + free * np.spacing(np.abs(own))


def _links(program: Program, log_cost: float) -> sp.csr_array:
    """Bound the change of each difference, if no summand costs more than this. Anchors are one last node."""
    lengths = []
    for term in program.terms:
        longest = np.full(term.differences.shape, np.inf)
        if type(term.function) in (Power, Steepest):
            logs = (log_cost - term.log_factor - np.log(term.weights)) / term.function.degree
            longest[:] = np.exp(logs.clip(_LOG_SHORTEST)) * (
                1 if term.spacing is None else np.abs(term.spacing)
            )
        lengths.append(2 * longest.ravel())
    length = joined(lengths)
    ends = tuple(np.minimum(each[length < np.inf], program.size) for each in program.edges)
    return sp.csr_array((length[length < np.inf], ends), shape=(program.size + 1,) * 2)


def _along(links: sp.csr_array, direct: Floats) -> Floats:
    """Carry the bounds that are known to the nodes that links join to those, or to an anchor."""
    held = np.r_[direct, 0.0]
    paths, _, sources = dijkstra(links, False, np.flatnonzero(held < np.inf), True, min_only=True)
    by_anchor = dijkstra(links, False, np.flatnonzero(held == 0), min_only=True)
    return np.minimum(paths + held[sources.clip(0)], by_anchor)[:-1]


def _with_levels(links: sp.csr_array, direct: Floats, rows: Rows, own: Floats) -> Floats:
    """Add the bound on parts that float, if the equations determine all their levels."""
    reach = _along(links, direct)
    nodes = np.flatnonzero(reach == np.inf)
    _, firsts, parts = np.unique(connected_components(links, False)[1][nodes], True, True)
    matrix, limits = rows.matrix[rows.is_equality], rows.limits[rows.is_equality]
    if not 0 < len(firsts) <= len(limits) <= _MOST_ENTRIES / max(len(firsts), 1):
        return reach
    members, sizes = (
        sp.csr_array((np.ones(len(nodes)), (nodes, parts)), shape=(len(own), len(firsts))),
        abs(matrix),
    )
    scales = 1 / sizes.sum(axis=1)
    weakest = np.linalg.svd(scales[:, None] * (matrix @ members).toarray(), compute_uv=False)[-1]
    if not weakest > 1 / _WORST_CONDITION:
        return reach
    reach[nodes] = dijkstra(links, False, nodes[firsts], min_only=True)[nodes]
    misses = np.abs(matrix @ own - limits) + sizes @ (reach + _MARGIN * np.abs(own))
    reach[nodes] += 2 * np.linalg.norm(scales * misses) / weakest
    return reach
