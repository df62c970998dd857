"""Which columns of a table count, and in which units: those under which the labels are likeliest.

The merit of a reading is the `evidence` of the labels plus a prior, which decides where the labels are too few to
tell. The prior looks at the values, and never at a column's name. It is against strays: columns that number the
rows, or are related neither to the labels nor to another column.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from cvxplap.arrays import Floats, Mask, tolerates_underflow
from cvxplap.learn.dependence import memberships, p_values_of_means, p_values_of_pairs, spreads_of
from cvxplap.learn.evidence import LEAST_LABELS, evidence
from cvxplap.learn.words import is_bag_of_words

_MOST_ROWS, _MOST_LABELS = 600, 200  # a sample of this size weighs one reading in milliseconds
_MOST_TRIALS = 10  # of single columns, the widest first
_MOST_COMPARED = 40  # among more columns, each rightly says little: think of words or pixels
_SAME_UNIT = 2.0  # the ratio of spreads up to which columns seem to share a unit
_SLIGHT = 0.25  # of the widest spread: in the file's units, a narrower column hardly changes the neighbours

# Above these p-values a column may be a stray, is tried out alone, and is tried out with all others like it.
_RELATED, _USEFUL, _SILENT = 0.001, 0.005, 0.2

# The prior, in the units of `evidence`.
_PER_DOUBLING = 1.0  # of the columns: losing one of two takes more evidence than losing one of ten
_PER_LOSS = 0.1  # times the root of the columns lost, since the same labels choose them and judge the choice
_PER_STRAY, _PER_CODE = 1.2, 3.0  # a stray of whole numbers is a code, and would cut the graph to pieces
_PER_UNEVENNESS, _EVEN = 0.25, 2.0  # the units stand until the widest spread is e² times the typical one
_CLEAR_LEAD = 1.2  # a suspect column that gains less is for the user to judge


@dataclass(frozen=True, eq=False)
class Reading:
    """Which columns to use, whether to standardize them, and which columns merely number the rows.

    `undecided` is a kept column that may as well be a stray as an axis, if there is one.
    """

    kept: Mask
    standardize: bool
    counting: Mask
    undecided: int | None = None


class _Verdict(NamedTuple):
    merit: float
    standardize: bool


_Judge = Callable[[Mask], _Verdict]


@tolerates_underflow
def choose_columns(points: Floats, labels: Floats, classes: bool, drop: str = "any") -> Reading:
    """Return the reading of (n, d) points that the labels favour. NaN marks the unlabeled rows.

    `drop` says which columns may go: "any", "none", or only "strays". A stray is left out unless the labels speak
    for it. Classes never speak for row numbers, since tables are often sorted by class.
    """
    spreads = spreads_of(points)
    varies = spreads > 0
    counting = np.array([_counts_rows(column) for column in points.T])
    counting &= (varies & ~counting).any()  # alone, a count is a position on a line
    rows, known = _sample(points, labels)
    members = memberships(known, classes)
    p_values = np.where(varies, p_values_of_means(rows[: len(known)], members), 0)
    is_word = (rows == 0).any(axis=0)
    is_text = is_bag_of_words(rows[:, is_word])

    measured = varies & ~counting & ~(is_text & is_word)
    unrelated, lone = _independent_columns(rows, spreads, p_values > _RELATED, measured)
    strays = (counting | unrelated) & (drop != "none")
    doubtful = (strays | (p_values > _USEFUL) & (drop == "any")) & ~(counting & classes)
    if is_text or not varies.any():  # the learners weigh words themselves
        return Reading(~strays & (is_word | ~doubtful), False, counting)
    if len(spreads) > _MOST_COMPARED:  # only a column that outweighs the useful ones can do harm
        doubtful &= strays | (spreads > spreads[~doubtful & ~strays].max(initial=0))

    usual = varies & ~strays
    judge = _judge(rows, members if classes else known[:, None], spreads, usual)
    without_silent, with_strays = usual & ~(doubtful & (p_values > _SILENT)), usual | strays & ~counting
    kept = max(usual, without_silent, with_strays, key=judge)
    for column in sorted(np.flatnonzero(doubtful).tolist(), key=lambda column: -spreads[column])[
        :_MOST_TRIALS
    ]:
        kept = max(kept, _toggled(kept, column), key=judge)
    may_ask = drop == "any" and len(known) >= LEAST_LABELS
    undecided = _find_undecided(judge, kept, spreads, strays & ~counting, lone) if may_ask else None
    return Reading(kept | ~varies, judge(kept).standardize, counting, undecided)


def _judge(rows: Floats, targets: Floats, spreads: Floats, usual: Mask) -> _Judge:
    """Return a function from the kept columns to their merit, on the better of the two scales."""
    fees = ~usual * np.where(_is_whole(rows), _PER_CODE, _PER_STRAY)

    @cache
    def weigh(columns: tuple[int, ...]) -> _Verdict:
        used = list(columns)
        lost = usual.sum() - usual[used].sum()
        prior = _PER_DOUBLING * np.log2(len(used)) - _PER_LOSS * np.sqrt(lost) - fees[used].sum()
        unevenness = np.log(spreads[used].max()) - np.log(spreads[used]).mean()
        lead_of_units = _PER_UNEVENNESS * (_EVEN - unevenness)
        as_given = evidence(rows[:, used] / spreads[used].max(), targets) + min(lead_of_units, 0)
        rescaled = evidence(rows[:, used] / spreads[used], targets) - max(lead_of_units, 0)
        return _Verdict(prior + max(as_given, rescaled), bool(rescaled > as_given))

    return lambda kept: weigh(tuple(np.flatnonzero(kept))) if kept.any() else _Verdict(-np.inf, False)


def _independent_columns(rows: Floats, spreads: Floats, unproven: Mask, measured: Mask) -> tuple[Mask, Mask]:
    """Return the unproven columns that depend on no other one: those that are strays, and those that may be axes.

    On a map, x and y are independent too. So a stray holds whole numbers, as codes do, or stands beside columns
    that are related; and two measured columns remain. In a wide table only codes are tested, and if there
    are many, which are then counts, only the widest.
    """
    is_whole, tested = _is_whole(rows), np.flatnonzero(measured)
    if len(measured) > _MOST_COMPARED:
        codes = np.flatnonzero(measured & is_whole)
        tested = codes if len(codes) <= _MOST_TRIALS else codes[[spreads[codes].argmax()]]
    p_values = p_values_of_pairs(rows, tested, np.flatnonzero(measured))
    independent = unproven & np.isin(np.arange(len(measured)), tested[p_values >= _RELATED])
    has_relations = (
        p_values * len(tested) ** 2 < _RELATED
    ).any()  # among many pairs, one is related by chance
    strays = independent & (is_whole | has_relations)
    strays &= (measured & ~strays).sum() >= 2
    return strays, independent & ~strays


def _find_undecided(judge: _Judge, kept: Mask, spreads: Floats, strays: Mask, lone: Mask) -> int | None:
    """Return a column that is only narrowly kept, and whose unit sets it apart from the axes of a space."""
    if _share_a_unit(spreads[kept]):
        return None
    for column in np.flatnonzero(kept & (strays | lone)).tolist():
        others = _toggled(kept, column)
        is_odd_one = others.sum() >= 2 and _share_a_unit(spreads[others])
        matters = spreads[column] > _SLIGHT * spreads[others].max()
        is_suspect = strays[column] or (is_odd_one and matters)
        if is_suspect and judge(kept).merit - judge(others).merit < _CLEAR_LEAD:
            return column
    return None


def _share_a_unit(spreads: Floats) -> bool:
    return bool(spreads.max() <= _SAME_UNIT * spreads.min())


def _toggled(kept: Mask, column: int) -> Mask:
    return kept ^ (np.arange(len(kept)) == column)


def _is_whole(rows: Floats) -> Mask:
    return (rows == rows.round()).all(axis=0)


def _counts_rows(column: Floats) -> bool:
    """Tell whether whole numbers rise from row to row, or are consecutive in some order."""
    return bool(_is_whole(column) and ((np.diff(column) > 0).all() or (np.diff(np.sort(column)) == 1).all()))


def _sample(points: Floats, labels: Floats) -> tuple[Floats, Floats]:
    """Return some rows, and the labels of the first of them."""
    order = np.random.default_rng(0).permutation(len(points))
    known = order[~np.isnan(labels[order])][:_MOST_LABELS]
    others = order[~np.isin(order, known)]
    return points[np.r_[known, others][:_MOST_ROWS]], labels[known]
