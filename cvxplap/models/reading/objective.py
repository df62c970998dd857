"""An objective as batches of weighted functions of affine rows, a linear part, and an outer function."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np

from cvxplap.arrays import Floats, Indices, joined
from cvxplap.models.outer import Outer
from cvxplap.models.reading.affine import Affine, spans
from cvxplap.models.reading.layout import Layout
from cvxplap.models.reading.summands import Summands, SummandWalk, chosen
from cvxplap.models.reading.tree import UnreadableError, atom_name
from cvxplap.program import Power

_WIDEST = 16  # the solver's loops over the rows of a group are unrolled


class Batch(NamedTuple):
    """exp(log_factor) Σ weights φ(gains · z), where each group is `width` consecutive entries of z."""

    function: Any
    width: int
    log_factor: float
    z: Affine
    gains: Floats
    weights: Floats
    atoms: list[tuple[Any, int]]  # each atom that was read, with its number of entries


class Objective(NamedTuple):
    """The program minimizes the batches plus linear · f. The entries of `domains` must be at most 0."""

    batches: list[Batch]
    linear: Floats
    outer: Outer
    domains: list[Affine]


def read_objective(objective: cp.Minimize | cp.Maximize, layout: Layout) -> Objective:
    """Read an objective, with one batch for each function."""
    walk, outer = SummandWalk(layout), Outer(1.0 if isinstance(objective, cp.Minimize) else -1.0)
    total = _finite(walk(objective.args[0]).times(outer.sign).tidy())
    outer = outer._replace(constant=float(total.constant[0]))
    while len(total.nodes) == 1 and not walk.is_affine(total) and total.slopes[0] > 0 and not outer.shift:
        ((block, _, entry),) = walk.by_block(total.nodes)
        if not block.root:
            break
        p = block.function.p
        log_scale = math.log(total.slopes[0]) + block.log_factor + p * math.log(block.gains[entry[0]])
        total = _finite(block.z.take(entry))
        outer = outer._replace(
            log_scale=outer.log_scale + outer.exponent * log_scale,
            shift=float(total.constant[0]),
            exponent=outer.exponent * p / block.root,
        )
    count, linear = np.searchsorted(total.nodes, layout.size), np.zeros(layout.size)
    linear[total.nodes[:count]] = total.slopes[:count]
    alike = defaultdict(list)
    for batch in _batches(walk, total.nodes[count:], total.slopes[count:]):
        alike[batch[:3]].append(batch)
    return Objective(list(map(_merged, alike.values())), linear, outer, walk.domains)


def _batches(walk: SummandWalk, nodes: Indices, all_weights: Floats) -> Iterator[Batch]:
    for block, items, entries in walk.by_block(nodes):
        if (weights := all_weights[items]).min() < 0:
            raise ValueError(
                f"The problem is not convex: {atom_name(block.atom)} has a negative weight in what is minimized, "
                "or a positive one in what is maximized."
            )
        z, gains = chosen(block.z, entries), block.gains[entries]
        if block.root:
            yield from _groups(walk, block._replace(z=_finite(z.tidy()), gains=gains), weights)
        else:
            yield Batch(block.function, 1, block.log_factor, z, gains, weights, [(block.atom, len(z))])


def _groups(walk: SummandWalk, block: Summands, weights: Floats) -> Iterator[Batch]:
    """Read powers of sums of a few squares as powers of Euclidean norms."""
    assert block.root
    sums, p = block.z, 2 * block.function.p / block.root
    squares = list(walk.by_block(sums.nodes))
    if (
        p < 1
        or sums.constant.any()
        or any(each.root or each.function != Power(2.0) for each, _, _ in squares)
    ):
        raise UnreadableError(
            block.atom, "beside other terms, a norm other than a 2-norm must be raised to its own power p"
        )
    if (widest := sums.counts.max()) > _WIDEST:
        raise UnreadableError(
            block.atom,
            f"beside other terms a 2-norm can have at most {_WIDEST} entries, not {widest:,}. Square it, or make "
            "it a constraint",
        )
    rows = Affine.stacked([chosen(each.z, entries) for each, _, entries in squares])
    places, gains = np.empty(len(rows), np.intp), np.sqrt(sums.slopes)
    places[joined([items for _, items, _ in squares], np.intp)] = np.arange(len(rows))
    for each, items, entries in squares:
        gains[items] *= each.gains[entries] * np.exp(each.log_factor / 2)
    gains *= block.gains[sums.rows] ** (block.root / 2)
    for width in np.flatnonzero(np.bincount(sums.counts)[1:]) + 1:
        groups = np.flatnonzero(sums.counts == width)
        items = spans(sums.starts[groups], sums.counts[groups])
        z = chosen(rows, places[items])
        atoms = [(block.atom, len(z))]
        yield Batch(Power(p), int(width), block.log_factor, z, gains[items], weights[groups], atoms)


def _merged(batches: list[Batch]) -> Batch:
    return batches[0]._replace(
        z=_finite(Affine.stacked([batch.z for batch in batches]).tidy()),
        gains=joined([batch.gains for batch in batches]),
        weights=joined([batch.weights for batch in batches]),
        atoms=[batch.atoms[0] for batch in batches],
    )


def atom_at(batch: Batch, entry: int) -> Any:
    """Return the atom from which an entry of a merged batch came."""
    ends = np.cumsum([count for _, count in batch.atoms])
    return batch.atoms[np.searchsorted(ends, entry, "right")][0]


def _finite(entries: Affine) -> Affine:
    if not (np.isfinite(entries.slopes).all() and np.isfinite(entries.constant).all()):
        raise ValueError("The objective holds a NaN or an infinity.")
    return entries
