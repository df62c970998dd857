"""Which columns of a table count, and in which units: those under which the labels are likeliest.

Each reading of the table gives a neighbour graph, and the graph a Gaussian field that is smooth on it. The
evidence for the reading is the likelihood of the labels under that field. So the unlabeled rows have a say too:
a column that only cuts the clusters to pieces lowers it, and one that keeps two classes apart raises it.
Where the labels are too few to tell, a prior decides. It looks at the values, and never at a column's name.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.linalg import solve
from scipy.special import betainc, chdtrc

from cvxplap.arrays import Floats, Indices, Mask, tolerates_underflow
from cvxplap.graphs import nearest_neighbors
from cvxplap.learn.words import is_bag_of_words

_MOST_ROWS, _MOST_LABELS = 600, 200  # a sample of this size weighs one reading in milliseconds
_MOST_TRIALS = 10  # of single columns, the widest first
_MOST_COMPARED = 40  # among more columns, each rightly says little: think of words or pixels
_LEAST_LABELS, _FEW_LABELS = 4, 15  # below these, the evidence is nil, and discounted
_NEIGHBORS, _BINS = 8, 5
_LEAK = 0.02  # the field forgets over about 50 steps of a random walk
_NOISES = np.geomspace(0.01, 10, 7)  # the variances of the labels about the field that are tried

# Above these p-values a column may be a stray, is tried out alone, and is tried out with all others like it.
_RELATED, _USEFUL, _SILENT = 0.001, 0.005, 0.2

# The prior, in the units of `_evidence`.
_PER_DOUBLING = 1.0  # of the columns: losing one of two takes more evidence than losing one of ten
_PER_LOSS = 0.1  # times the root of the columns lost, since the same labels choose them and judge the choice
_PER_STRAY, _PER_CODE = 1.2, 3.0  # a stray of whole numbers is a code, and would cut the graph to pieces
_PER_UNEVENNESS, _EVEN = 0.25, 2.0  # the units stand until the widest spread is e² times the typical one


@dataclass(frozen=True, eq=False)
class Reading:
    """Which columns to use, whether to standardize them, and which columns merely number the rows."""

    kept: Mask
    standardize: bool
    counting: Mask


def standardized(points: Floats) -> Floats:
    """Return the points with mean 0 and standard deviation 1 on each axis that varies."""
    return (points - points.mean(axis=0)) / np.where((spreads := _spreads(points)) > 0, spreads, np.inf)


def _spreads(points: Floats) -> Floats:
    """Return the standard deviations, without squaring a number that would overflow or vanish."""
    ranges = np.ptp(points, axis=0)
    return ranges * (points / np.where(ranges > 0, ranges, 1)).std(axis=0)


@tolerates_underflow
def choose_columns(points: Floats, labels: Floats, classes: bool, drop: str = "any") -> Reading:
    """Return the reading of (n, d) points that the labels favour. NaN marks the unlabeled rows.

    `drop` says which columns may go: "any", "none", or only "strays". A stray numbers the rows, or is related
    neither to the labels nor to another column. It is left out unless the labels speak for it. Classes never
    speak for row numbers, since tables are often sorted by class.
    """
    varies = (spreads := _spreads(points)) > 0
    counting = np.array([_counts_rows(column) for column in points.T])
    counting &= (varies & ~counting).any()  # alone, a count is a position on a line
    rows, known = _sample(points, labels)
    groups = known if classes else _bins(known, min(_BINS, int(np.sqrt(len(known)))))
    members = (groups[:, None] == np.unique(groups)).astype(float)
    chances = np.where(varies, _chance_of_means(rows[: len(known)], members), 0)
    strays = (counting | _unrelated(rows, chances > _RELATED, varies & ~counting)) & (drop != "none")
    doubtful = (strays | (chances > _USEFUL) & (drop == "any")) & ~(counting & classes)
    is_word = (rows == 0).any(axis=0)
    if not varies.any() or is_bag_of_words(rows[:, is_word]):  # the learners weigh words themselves
        return Reading(~strays & (is_word | ~doubtful), False, counting)
    if len(spreads) > _MOST_COMPARED:  # only a column that outweighs the useful ones can do harm
        doubtful &= strays | (spreads > spreads[~doubtful & ~strays].max(initial=0))
    usual = varies & ~strays
    merit = _judge(rows, members if classes else known[:, None], spreads, usual)
    kept = max(usual, usual & ~(doubtful & (chances > _SILENT)), usual | strays & ~counting, key=merit)
    for column in sorted(np.flatnonzero(doubtful), key=lambda column: -spreads[column])[:_MOST_TRIALS]:
        kept = max(kept, kept ^ (np.arange(len(kept)) == column), key=merit)
    return Reading(kept | ~varies, merit(kept)[1], counting)


def _judge(
    rows: Floats, targets: Floats, spreads: Floats, usual: Mask
) -> Callable[[Mask], tuple[float, bool]]:
    """Return a function from the kept columns to their evidence plus prior, and whether to standardize them."""
    fees = ~usual * np.where((rows == rows.round()).all(axis=0), _PER_CODE, _PER_STRAY)

    @cache
    def weigh(columns: tuple[int, ...]) -> tuple[float, bool]:
        used, lost = list(columns), usual.sum() - usual[list(columns)].sum()
        prior = _PER_DOUBLING * np.log2(len(used)) - _PER_LOSS * np.sqrt(lost) - fees[used].sum()
        lead = _PER_UNEVENNESS * (_EVEN - np.log(spreads[used].max()) + np.log(spreads[used]).mean())
        as_given = _evidence(rows[:, used] / spreads[used].max(), targets) + min(lead, 0)
        rescaled = _evidence(rows[:, used] / spreads[used], targets) - max(lead, 0)
        return prior + max(as_given, rescaled), bool(rescaled > as_given)

    return lambda kept: weigh(tuple(np.flatnonzero(kept))) if kept.any() else (-np.inf, False)


def _counts_rows(column: Floats) -> bool:
    """Tell whether whole numbers rise from row to row, or are consecutive in some order."""
    whole = (column == column.round()).all()
    return bool(whole and ((np.diff(column) > 0).all() or (np.diff(np.sort(column)) == 1).all()))


def _sample(points: Floats, labels: Floats) -> tuple[Floats, Floats]:
    """Return some rows, and the labels of the first of them."""
    order = np.random.default_rng(0).permutation(len(points))
    known = order[~np.isnan(labels[order])][:_MOST_LABELS]
    return points[np.r_[known, order[~np.isin(order, known)]][:_MOST_ROWS]], labels[known]


def _bins(values: Floats, count: int) -> Indices:
    """Deal values to `count` bins by their rank. Equal values share a bin."""
    ordered = np.sort(values)
    return (ordered.searchsorted(values) + ordered.searchsorted(values, "right")) * count // (2 * len(values))


def _chance_of_means(rows: Floats, members: Floats) -> Floats:
    """Return each column's p-value in the F-test that all groups of rows have one mean."""
    count, groups = members.shape
    if not 1 < groups < count:
        return np.ones(rows.shape[1])
    explained = ((members.T @ standardized(rows)) ** 2 / members.sum(axis=0)[:, None]).sum(axis=0) / count
    return betainc((count - groups) / 2, (groups - 1) / 2, np.clip(1 - explained, 0, 1))


def _unrelated(rows: Floats, unproven: Mask, others: Mask) -> Mask:
    """Return the unproven columns that, by a χ² test, depend on no other one.

    So do x and y on a map. Hence they must hold whole numbers, as codes do, or stand beside columns that are
    related; and two of the `others` must remain.
    """
    n, d = rows.shape
    if d > _MOST_COMPARED:
        return np.zeros(d, bool)
    members = np.hstack([np.eye(_BINS)[_bins(column, _BINS)] for column in rows.T])
    expected = np.outer(members.sum(axis=0), members.sum(axis=0)) / n
    misfits = (members.T @ members - expected) ** 2 / np.where(expected > 0, expected, 1)
    chi_squared = misfits.reshape(d, _BINS, d, _BINS).sum(axis=(1, 3)) * np.outer(others, others)
    np.fill_diagonal(chi_squared, 0)
    related = chdtrc((_BINS - 1) ** 2, chi_squared.max(axis=1)) < _RELATED
    unrelated = unproven & ~related & (related.any() | (rows == rows.round()).all(axis=0))
    return unrelated & ((others & ~unrelated).sum() >= 2)


def _evidence(rows: Floats, targets: Floats) -> float:
    """Return the log-likelihood of the targets of the first rows, in units of its own spread by chance.

    The field has the correlations of (L + leak · D)⁻². Its mean, its size and the noise are fitted.
    """
    n, (count, width) = len(rows), targets.shape
    if count < _LEAST_LABELS or not np.ptp(targets, axis=0).any():
        return 0.0
    weights = np.zeros((n, n))
    np.put_along_axis(weights, nearest_neighbors(rows, min(_NEIGHBORS, n - 1))[1], 1, axis=1)
    weights += weights.T
    sources = solve(np.diag((1 + _LEAK) * weights.sum(axis=1)) - weights, np.eye(n, count), assume_a="pos")
    sources /= np.linalg.norm(sources, axis=0)
    sources -= sources.mean(axis=1, keepdims=True)
    variances, modes = np.linalg.eigh(sources.T @ sources)  # the first is the constant
    powers = ((modes.T @ standardized(targets))[1:] ** 2).sum(axis=1)
    noisy = variances[1:] + _NOISES[:, None]
    likelihoods = -(count - 1) * np.log((powers / noisy).sum(axis=1)) - np.log(noisy).sum(axis=1)
    return float(likelihoods.max() / 2 * np.sqrt(max(width - 1, 1) / max(count, _FEW_LABELS)))
