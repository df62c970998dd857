"""How large the classes are: as the user says, or as the labels suggest."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from cvxplap.arrays import Floats, Mask, as_floats
from cvxplap.learn.walks import TINY

_SWEEPS = 40
_CLOSE_ENOUGH = 2e-3  # of the points, in the size of each class


def read_class_prior(prior: Any, classes: np.ndarray) -> Floats | None:
    """Return each class's share, from "uniform", {class: size} or sizes in the order of `classes`."""
    if prior is None:
        return None
    if isinstance(prior, str):
        if prior != "uniform":
            raise ValueError(
                f"class_prior must be 'uniform', a dict or a share for each class, not {prior!r}."
            )
        prior = np.ones(len(classes))
    if isinstance(prior, Mapping) or hasattr(prior, "to_dict"):
        prior = dict(prior)
        if odd := set(prior) ^ set(classes.tolist()):
            raise ValueError(
                f"class_prior must name exactly the classes that have a label, but differs in {odd}."
            )
        prior = [prior[name] for name in classes.tolist()]
    shares = as_floats(prior, "class_prior")
    if shares.shape != classes.shape or not ((shares > 0) & (shares < np.inf)).all():
        raise ValueError(
            f"class_prior must hold a positive share for each of the {len(classes)} classes, not {prior}."
        )
    return shares / shares.sum()


def to_shares(scores: Floats, shares: Floats, counted: Mask) -> Floats:
    """Shift each column until it is the largest in its share of the `counted` rows, as far as −inf allows."""
    if len(shares) == 1:
        return scores
    rows, offsets = scores[counted], np.zeros(len(shares))
    wanted = shares * len(rows)
    for _ in range(_SWEEPS):
        shifted = rows + offsets
        winners = shifted.argmax(axis=1)
        if np.abs(np.bincount(winners, minlength=len(shares)) - wanted).max() <= _CLOSE_ENOUGH * len(rows):
            break
        second, first = np.partition(shifted, -2, axis=1)[:, -2:].T
        for column, count in enumerate(wanted):
            leads = shifted[:, column] - np.where(winners == column, second, first)
            if (contested := leads[np.isfinite(leads)]).size:
                share = (count - np.count_nonzero(leads == np.inf)) / len(contested)
                offsets[column] -= np.quantile(contested, np.clip(1 - share, 0, 1)) / 2  # its rivals move too
    return scores + offsets


def from_label_counts(counts: Floats, sizes: Floats) -> Floats:
    """Raise the label counts to a power: 1 if they follow the classes' sizes, 0 if they are unrelated.

    Random labels tell how large the classes are, and chosen ones do not. The power is the slope of log size
    on log count, shrunk unless the fit is close. It is doubled since sizes found without priors are too even.
    """
    present = counts > 0

    def centred_logs(table: Floats) -> Floats:
        logs = np.log(np.where(present, table, 1))
        return present * (logs - logs.sum(axis=1, keepdims=True) / present.sum(axis=1, keepdims=True).clip(1))

    x, y = centred_logs(counts), centred_logs(sizes)
    xx, xy, yy = (np.sum(product, axis=1, keepdims=True) for product in (x * x, x * y, y * y))
    slope, r_squared = xy / (xx + TINY), xy**2 / (xx * yy + TINY)
    return np.where(present, counts, 1) ** ((2 * slope).clip(0, 1) * r_squared**2)
