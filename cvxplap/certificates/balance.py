"""Repairing a flow so that it balances exactly at every free node, and keeps to the range of each edge."""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from cvxplap.arrays import Floats, Indices, Mask, gather
from cvxplap.certificates import routing
from cvxplap.logs import LOG_2, split
from cvxplap.program import Flow, Program, Term
from cvxplap.rounding import log_factor_error, widened

AT_LEAST, INSIDE, AT_MOST, OUTSIDE = -1, 0, 1, 2
"""Where an edge's flow lies in its range. A linear term's is both the least and the most, and counts as the most."""

_NEAR = 1e-11  # a solver's flow this near to an end of its range is meant to be at it
_RETRIES = 4  # of the tree, without the edges that the last one overloaded
_MOST_LIMBS = 2**25  # over all nodes: 256 MB
_ALL_DOUBLES = 2200  # digits, within which every end of a range is kept whatever the memory


class BalancedFlow(NamedTuple):
    """An exactly balanced flow agrees with `flow` off the `tree`, and to all its digits on it.

    Each of `flow.amounts` is 0, or between 1/2 and 1 in size. `states` holds INSIDE and so on for each edge.
    """

    flow: Flow
    tree: Indices
    states: Indices


def balance(program: Program, flow: Flow, depth: float = math.inf) -> BalancedFlow | None:
    """Keep the flow off a spanning tree of well-conducting edges, which then has just one way to balance it.

    Flows more than `depth` binary digits below the largest may be dropped. All fixed nodes count as one.
    """
    if math.isnan(split(flow.log_unit)[0]):
        return None
    names = np.arange(1, len(program.known) + 1, dtype=np.uint32) * program.free
    heads, tails = (gather(names, ends) for ends in program.edges)
    size, wanted = len(names) + 1, int(np.count_nonzero(names))
    hint = _pinned(program, flow) if (is_limited := any(map(has_ends, program.terms))) else flow
    lightest = [
        term.subset(np.array([term.weights.argmin()])) for term in program.terms if _has_capacity(term)
    ]
    ends = [int(_capacities(term, hint.log_unit)[1][0]) for term in lightest]
    lowest_end = min(ends, default=math.inf) - 2  # a fraction may be as low as a quarter
    for _ in range(_RETRIES):
        tree = routing.spanning_tree(heads, tails, hint.conductances, hint.exponents, size, wanted)
        flow = hint._replace(amounts=hint.amounts.copy(), exponents=hint.exponents.copy())
        flow.amounts[tree] = 0
        least, top = routing.normalize(heads, tails, flow.amounts, flow.exponents)
        kept = max(min(depth, _MOST_LIMBS // size * routing.LIMB), min(top - lowest_end, _ALL_DOUBLES))
        base = int(max(least, top - kept)) - routing.DIGITS
        is_cut = routing.route(heads, tails, flow.amounts, flow.exponents, tree, size, base, top)
        if not is_limited:
            states: Indices = np.full(len(heads), INSIDE, np.int8)
            break
        states = _states(program, flow, tree[is_cut])
        overloaded = tree[states[tree] == OUTSIDE]
        if not overloaded.size or not hint.conductances[overloaded].any():
            break
        hint.amounts[overloaded], hint.exponents[overloaded] = (
            flow.amounts[overloaded],
            flow.exponents[overloaded],
        )
        hint.conductances[overloaded] = 0
        hint = _pinned(program, hint)
    return BalancedFlow(flow, tree, states) if len(tree) == wanted else None


def has_ends(term: Term) -> bool:
    """Whether the flow along each edge has a range with a finite end."""
    return term.width == 1 and term.function.is_bounded and len(term.weights) > 0


def _has_capacity(term: Term) -> bool:
    return has_ends(term) and term.function.slopes[1] == 1


def _capacities(term: Term, log_unit: float) -> tuple[Floats, Indices]:
    """Return each weight in the flow's unit, as a fraction and an exponent: exactly, or else a little too low."""
    fractions, exponents = np.frexp(term.weights)
    if term.log_factor == log_unit:
        return fractions, exponents
    factor, doublings = split(term.log_factor - log_unit)
    return fractions * (factor * (1 - unit_doubt(term, log_unit))), exponents + doublings


def unit_doubt(term: Term, log_unit: float) -> float:
    """Bound the relative error of a term's factor in a unit that may be another term's factor."""
    return 2 * (log_factor_error(term.log_factor) + log_factor_error(log_unit))


def _pinned(program: Program, flow: Flow) -> Flow:
    """Return a copy in which each flow that is near or past an end of its range is at it.

    The ends are exact only in the unit of their own term. A linear term has no room for less, so it chooses.
    """
    choosers = sorted(filter(_has_capacity, program.terms), key=lambda term: not term.function.is_linear)
    flow = flow.in_unit(choosers[0].log_factor if choosers else flow.log_unit)
    for term, *parts in zip(program.terms, *map(program.split, flow[:3]), strict=True):
        if has_ends(term):
            term.map_blocks(partial(_pin_block, parts, flow.log_unit))
    return flow


def _pin_block(parts: list[Any], log_unit: float, groups: slice, block: Term) -> None:
    (amounts, conductances, exponents), (least, most) = (
        (part[0, groups] for part in parts),
        block.function.slopes,
    )
    if block.spacing is not None:
        amounts *= block.spacing[0]
    if most == 1:
        fractions, doublings = _capacities(block, log_unit)
        loads = np.ldexp(amounts, exponents - doublings) / fractions
        full = np.flatnonzero(~(np.abs(loads) < 1 - _NEAR) | (least == most))
        shifts, exponents[full] = exponents[full] - doublings[full], doublings[full]
        conductances[full] = np.ldexp(conductances[full], shifts) * (least < most)
        amounts[full] = np.where(loads[full] < 0, least, most) * fractions[full]
    if least == 0:
        amounts.clip(0, out=amounts)
    if block.spacing is not None:
        amounts *= block.spacing[0]


def _states(program: Program, flow: Flow, cut: Indices) -> Indices:
    """Place each flow in its range. On the edges `cut` it is larger than its digits say."""
    states = np.zeros(len(flow.amounts), np.int8)
    is_cut: Mask = np.zeros(len(states), bool)
    is_cut[cut] = True
    arrays = map(program.split, (flow.amounts, flow.exponents, is_cut, states))
    for term, *parts in zip(program.terms, *arrays, strict=True):
        if has_ends(term):
            term.map_blocks(partial(_place_block, parts, flow.log_unit))
    return states


def _place_block(parts: list[Any], log_unit: float, groups: slice, block: Term) -> None:
    amounts, exponents, is_cut, states = (part[0, groups] for part in parts)
    amounts, (least, most) = block.differences.on_edges(amounts).ravel(), block.function.slopes
    if most == 1:
        fractions, doublings = _capacities(block, log_unit)
        sizes = np.ldexp(np.abs(amounts), exponents - doublings)
        is_full = sizes == fractions
        np.multiply(np.sign(amounts), is_full, out=states, casting="unsafe")
        states[(sizes > fractions) | (is_full & is_cut)] = OUTSIDE
    if least == 0:
        states[np.flatnonzero(amounts == 0)], states[amounts < 0] = AT_LEAST, OUTSIDE
    if least == most:
        states[(states != AT_MOST) | (block.log_factor != log_unit)] = OUTSIDE


def log_loads(
    term: Term, sizes: Floats, exponents: Indices, log_unit: float, doubt: float, side: int
) -> Floats:
    """Bound from above (side 1) or below (−1) the logarithm of each flow's size over its group's coefficient.

    That is the slope of φ which carries it. `doubt` is the relative error of the term's factor in the flow's unit.
    """
    fractions, doublings = np.frexp(term.weights)
    shift = log_unit - term.log_factor
    whole = round(shift / LOG_2)  # kept apart, so that large exponents cancel without rounding
    loads = np.log(sizes / fractions)
    loads += (exponents - doublings + float(whole)) * LOG_2
    loads += shift - whole * LOG_2 + side * doubt
    return widened(loads, side, 1.0)


def by_group(term: Term, amounts: Floats, exponents: Indices) -> tuple[Floats, Indices]:
    """Return the flow on each group as a derivative in z, with one exponent for the group."""
    if term.spacing is None:
        return amounts, exponents[0]
    fractions, doublings = np.frexp(amounts * term.spacing)
    doublings = np.where(amounts == 0, np.iinfo(np.int32).min // 2, doublings + exponents)
    common = doublings.max(axis=0)
    return np.ldexp(fractions, doublings - common), common
