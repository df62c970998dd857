"""Where a minimizer lies.

Call a fixed value a level if an edge can pull a free node up to it, or down to it. Moving every value that lies
beyond all levels back to the last of them lengthens no edge, so it raises no term, unless that term drives the
ends of an edge apart. An offset does that by at most its size at each node, and a source without limit.
"""

import math
from typing import NamedTuple

import numpy as np

from cvxplap.arrays import Floats, Mask, gather
from cvxplap.program.term import Term
from cvxplap.rounding import ROUNDING


class Enclosure(NamedTuple):
    """What the terms say about the values before anything is solved.

    Attributes
    ----------
    levels : (float, float)
        The range of the labels and other data. It is a scale, and proves nothing.
    drive : float
        The largest offset that drives two free nodes apart.
    low, high : float
        Some minimizer is proved to have all its free values between these, which may be infinite.
    lower, upper : numbers or arrays over the nodes
        The same, narrowed by the bounds on single nodes.
    """

    levels: tuple[float, float]
    drive: float
    low: float
    high: float
    lower: Floats | float
    upper: Floats | float


def driving(term: Term) -> Mask:
    """Return the edges of a term that would rather not have equal ends."""
    offsets = term.upward()[2]
    if term.function.is_linear:
        return np.ones(len(offsets), bool)
    return offsets != 0 if term.function.is_even else offsets < 0


def node_bounds(terms: tuple[Term, ...], known: Floats) -> tuple[Floats, Floats]:
    """Return the lower and the upper bound that walls to fixed nodes put on each node."""
    lower, upper = np.full(len(known), -np.inf), np.full(len(known), np.inf)
    for term in terms:
        if term.function.is_constraint:
            heads, tails, offsets = term.subset(term.touching(~np.isnan(known))).upward()
            # The value of a free node is NaN, which these pass over.
            np.fmin.at(upper, heads, known[tails] + offsets)
            np.fmax.at(lower, tails, known[heads] - offsets)
    return lower, upper


def enclose(terms: tuple[Term, ...], known: Floats, size: int) -> Enclosure:
    """Return the enclosure of a program."""
    free = np.isnan(known)
    if all(term.is_plain for term in terms) and not free.all():
        low, high = float(known[~free].min()), float(known[~free].max())
        return Enclosure((low, high), 0.0, low, high, low, high)
    own = known[:size][~free[:size]]
    low, high, drive = own.min(initial=math.inf), own.max(initial=-math.inf), 0.0
    for term in terms:
        if term.function.is_linear:
            continue
        heads, tails, offsets = term.subset(term.touching(~free)).upward()
        above, below = free[heads] & ~free[tails], free[tails] & ~free[heads]
        ceilings, floors = known[tails[above]] + offsets[above], known[heads[below]] - offsets[below]
        if term.function.is_even:
            ceilings = floors = np.r_[ceilings, floors]
        low, high = min(low, ceilings.min(initial=math.inf)), max(high, floors.max(initial=-math.inf))
        if term.offsets is not None:
            is_inner = gather(free, term.heads) & gather(free, term.tails)
            drive = max(drive, np.abs(term.offsets * (is_inner & driving(term))).max(initial=0))
    if low > high:  # nothing pulls against anything else, so any level in between will do
        low = high = next((level for level in (high, low) if math.isfinite(level)), 0.0)
    reach = float(drive * np.count_nonzero(free))
    if any(term.offsets is not None for term in terms):
        reach += ROUNDING * (reach + max(-low, high))
    if any(term.function.is_linear and len(term.touching(free)) for term in terms):
        reach = math.inf
    proved, (lower, upper) = (float(low - reach), float(high + reach)), node_bounds(terms, known)
    return Enclosure(
        (float(low), float(high)), float(drive), *proved, lower.clip(*proved), upper.clip(*proved)
    )
