"""Where each affine condition goes: to a fixed value, to a wall, or to the rows beside the program."""

from typing import NamedTuple

import numpy as np

from cvxplap.arrays import Floats, Indices, Mask
from cvxplap.models.reading.affine import Affine
from cvxplap.models.reading.edges import Edges, as_edges
from cvxplap.models.reading.layout import Layout
from cvxplap.program.rows import Rows
from cvxplap.rounding import ROUNDING


class Placement(NamedTuple):
    """The conditions in the program's form, with the way back from each multiplier to its condition.

    Attributes
    ----------
    fixing, fixed, fixing_slopes
        The conditions that fix a node, those nodes, and their slopes there.
    walling, wall_slopes
        The condition behind each of the `walls`, which is that multiple of the wall's difference.
    general
        The condition behind each of the `rows`.
    """

    known: Floats
    walls: Edges
    rows: Rows | None
    fixing: Indices
    fixed: Indices
    fixing_slopes: Floats
    walling: Indices
    wall_slopes: Floats
    general: Indices


def place(z: Affine, is_equality: Mask, labels: Floats, layout: Layout) -> Placement:
    """Sort the conditions z ≤ 0 and z = 0. `labels` holds the values that are fixed already, and else NaN."""
    (edges, is_edge), known = as_edges(z), labels.copy()
    fixing = np.flatnonzero(is_equality & (z.counts == 1))
    fixed, firsts = np.unique(z.nodes[z.starts[fixing]], return_index=True)
    is_new = np.isnan(labels[fixed])
    fixing, fixed = fixing[firsts[is_new]], fixed[is_new]
    slopes = z.slopes[z.starts[fixing]]
    known[fixed] = 0.0 - z.constant[fixing] / slopes

    is_asked = z.constant > -np.inf
    is_open = np.bincount(z.rows, np.isnan(known)[z.nodes], len(z)) > 0
    _refuse_broken(z, is_equality, is_asked & ~is_open, known, labels, layout)
    one_way = np.flatnonzero(is_asked & is_open & is_edge)
    walling = np.concatenate([one_way, one_way[is_equality[one_way]]])
    walls, back = edges.take(walling), slice(len(one_way), None)
    walls.heads[back], walls.tails[back] = walls.tails[back].copy(), walls.heads[back].copy()
    walls.offsets[back] *= -1
    wall_slopes = walls.sizes.copy()
    wall_slopes[back] *= -1
    _refuse_crossed(walls, layout)

    general, rows = np.flatnonzero(is_asked & is_open & ~is_edge), None
    if len(general):
        rows = Rows(z.take(general).matrix(len(known)), 0.0 - z.constant[general], is_equality[general])
    return Placement(known, walls, rows, fixing, fixed, slopes, walling, wall_slopes, general)


def _refuse_broken(
    z: Affine, is_equality: Mask, is_settled: Mask, known: Floats, labels: Floats, layout: Layout
) -> None:
    """Test the conditions that hold no free node."""
    parts = z.slopes * known[z.nodes]
    misses = np.bincount(z.rows, parts, len(z)) + z.constant
    noise = ROUNDING * (np.bincount(z.rows, np.abs(parts), len(z)) + np.abs(z.constant))
    if (is_broken := is_settled & (np.where(is_equality, np.abs(misses), misses) > noise)).any():
        if not len(nodes := np.unique(z.nodes[is_broken[z.rows]])):
            raise ValueError("The constraints are infeasible: one of them holds no variable, and is false.")
        what = "values fixed" if np.isnan(labels[nodes]).all() else "labels"
        raise ValueError(
            f"The constraints are infeasible: they contradict the {what} at {layout.listed(nodes)}."
        )


def _refuse_crossed(walls: Edges, layout: Layout) -> None:
    """Test the bounds on single nodes against each other."""
    if not len(walls.heads):
        return
    lower, upper = np.full(layout.size, -np.inf), np.full(layout.size, np.inf)
    is_lower, is_upper = walls.heads < 0, walls.tails < 0
    np.maximum.at(lower, walls.tails[is_lower], -walls.offsets[is_lower])
    np.minimum.at(upper, walls.heads[is_upper], walls.offsets[is_upper])
    if (nodes := np.flatnonzero(lower - upper > ROUNDING * np.abs(upper))).size:
        raise ValueError(
            f"The constraints are infeasible: the lower bound is above the upper one at {layout.listed(nodes)}."
        )
