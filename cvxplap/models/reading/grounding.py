"""The level of each connected part that nothing holds."""

import numpy as np
import scipy.sparse as sp

from cvxplap.arrays import Floats, Indices, Mask, joined
from cvxplap.graphs.edges import label_components
from cvxplap.models.unlabeled import BALANCED, pin_parts
from cvxplap.program import Program
from cvxplap.program.centring import Centring
from cvxplap.program.rows import Rows


def centring_for_floating(program: Program, is_touched: Mask, source: Floats) -> Centring | None:
    """Centre the parts that reach no fixed or touched node. One with an unbalanced source is left to be refused."""
    size, is_held = program.size, ~program.free
    is_held[:size] |= is_touched
    terms = [term for term in program.terms if not term.function.is_linear]
    heads, tails = joined([t.heads for t in terms], np.int32), joined([t.tails for t in terms], np.int32)
    parts = label_components(len(is_held), heads, tails)
    is_open = np.ones(len(parts), bool)
    is_open[parts[is_held]] = False
    if not is_open[parts := parts[:size]].any():
        return None
    net, gross = (np.bincount(parts, part, len(is_open)) for part in (source, np.abs(source)))
    if not (nodes := np.flatnonzero((is_open & (np.abs(net) <= BALANCED * gross))[parts])).size:
        return None
    members, pins = pin_parts(nodes, np.unique(parts[nodes], return_inverse=True)[1], source)
    return Centring(members, np.ones(size), pins, np.zeros(len(pins)))


def level_by_rows(
    program: Program, rows: Rows | None, source: Floats, is_curved: Mask
) -> tuple[Centring | None, Rows | None]:
    """Turn the rows into a centring if each just sets a mean of one part that nothing else holds.

    Their multipliers are then 0. Return the centring and no rows, or else no centring and the rows.
    """
    floating = None if rows is None else centring_for_floating(program, is_curved, source)
    if rows is None or floating is None or not rows.is_equality.all():
        return None, rows
    sums, sizes = rows.matrix.sum(axis=1), abs(rows.matrix).sum(axis=1)
    counts = sp.coo_array((rows.matrix != 0).astype(float) @ floating.members)
    is_whole = counts.nnz == len(sums) and np.array_equal(
        counts.data, (rows.matrix != 0).sum(axis=1)[counts.row]
    )
    if (
        not is_whole
        or len(set(counts.row)) < len(sums)
        or len(set(counts.col)) < len(sums)
        or (np.abs(sums) != sizes).any()
    ):
        return None, rows
    members = floating.members[:, counts.col]
    weights = np.where(members.sum(axis=1) > 0, abs(rows.matrix).sum(axis=0), 1)
    return Centring(members, weights, floating.pins[counts.col], (rows.limits / sums)[counts.row]), None


def release(centring: Centring, is_named: Mask) -> tuple[Centring | None, Indices, Rows | None]:
    """Split a model's centring by the nodes that constraints name, which may be more than the model has.

    A part that they name cannot be moved afterwards, so its pin is freed and its mean becomes a row.
    Return the centring of the other parts, the freed pins and those rows.
    """
    members, weights = centring.members.copy(), np.ones(len(is_named))
    weights[: len(centring.weights)] = centring.weights
    members.resize(len(is_named), len(centring.pins))
    is_freed = members.T @ is_named.astype(float) > 0
    kept, freed = (
        Centring(members[:, parts], weights, centring.pins[parts], centring.levels[parts])
        if len(parts)
        else None
        for parts in map(np.flatnonzero, (~is_freed, is_freed))
    )
    rows = None if freed is None else Rows(freed.means, freed.levels, np.ones(len(freed.pins), bool))
    return kept, centring.pins[is_freed], rows


def both(first: Centring | None, second: Centring | None) -> Centring | None:
    """Return one centring for two that share no node. The weights of the first must suit the second."""
    if first is None or second is None:
        return first or second
    members = sp.csr_array(sp.hstack([first.members, second.members]))
    return Centring(
        members, first.weights, np.r_[first.pins, second.pins], np.r_[first.levels, second.levels]
    )
