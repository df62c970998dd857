"""Classical tests of whether a column depends on the labels, or on another column."""

import numpy as np
from scipy.special import betainc, chdtrc

from cvxplap.arrays import Floats, Indices

_BINS = 5


def spreads_of(points: Floats) -> Floats:
    """Return the standard deviations, without squaring a number that would overflow or vanish."""
    ranges = np.ptp(points, axis=0)
    return ranges * (points / np.where(ranges > 0, ranges, 1)).std(axis=0)


def standardized(points: Floats) -> Floats:
    """Return the points with mean 0 and standard deviation 1 on each axis that varies."""
    spreads = spreads_of(points)
    return (points - points.mean(axis=0)) / np.where(spreads > 0, spreads, np.inf)


def memberships(labels: Floats, classes: bool) -> Floats:
    """Return a 0/1 column for each class, or for each of a few ranges of a quantity."""
    groups = labels if classes else _bins(labels, min(_BINS, int(np.sqrt(len(labels)))))
    return (groups[:, None] == np.unique(groups)).astype(float)


def p_values_of_means(rows: Floats, members: Floats) -> Floats:
    """Return each column's p-value in the F-test that all groups of rows have one mean."""
    count, groups = members.shape
    if not 1 < groups < count:
        return np.ones(rows.shape[1])
    explained = ((members.T @ standardized(rows)) ** 2 / members.sum(axis=0)[:, None]).sum(axis=0) / count
    return betainc((count - groups) / 2, (groups - 1) / 2, np.clip(1 - explained, 0, 1))


def p_values_of_pairs(rows: Floats, tested: Indices, partners: Indices) -> Floats:
    """Return each tested column's least p-value in a χ² test of its independence from a partner."""
    members = np.eye(_BINS)[np.column_stack([_bins(column, _BINS) for column in rows.T])]
    first, second = members[:, tested], members[:, partners]
    observed = np.tensordot(first, second, axes=(0, 0))
    expected = np.multiply.outer(first.sum(axis=0), second.mean(axis=0))
    chi_squared = ((observed - expected) ** 2 / np.where(expected > 0, expected, 1)).sum(axis=(1, 3))
    chi_squared[tested[:, None] == partners] = 0
    return chdtrc((_BINS - 1) ** 2, chi_squared.max(axis=1, initial=0))


def _bins(values: Floats, count: int) -> Indices:
    """Deal values to `count` bins by their mean rank. Equal values share a bin."""
    ordered = np.sort(values)
    twice_ranks = ordered.searchsorted(values) + ordered.searchsorted(values, "right")
    return twice_ranks * count // (2 * len(values))
