"""The radii ε_conn, ε_* and ε_upper of a sweep, and their power laws in n, with bootstrap intervals."""

import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from cvxplap.arrays import Floats, as_count, as_number, tolerates_underflow

if TYPE_CHECKING:
    import pandas as pd

RADII = ("eps_conn", "eps_star", "eps_upper")
QUANTITIES = (*RADII, "least_error")
SMOOTHING = 0.2
_COLUMNS = ("model", "p", "n", "sample", "epsilon", "eps_conn", "connected", "error", "failed")


class _Estimate(NamedTuple):
    """The `QUANTITIES` at one n, and a row of them for each resampling."""

    n: int
    values: Floats
    replicas: Floats


@tolerates_underflow
def critical_radii(
    table: "pd.DataFrame", *, smoothing: float = SMOOTHING, confidence: float = 0.95, resamples: int = 1000
) -> "pd.DataFrame":
    """Return eps_conn, eps_star, eps_upper and least_error for each model, p and n of a sweep.

    ε_conn is the samples' mean connectivity radius. ε_* minimizes the mean error over ε ≥ 0.75 ε_conn.
    ε_upper is the ε ≥ ε_* at which minus the second derivative of the mean error is greatest, after smoothing
    over a width of `smoothing` in log ε. A radius that the grid of ε does not bracket is NaN. The columns
    `..._low` and `..._high` bound an interval that comes from resampling whole samples.
    """
    import pandas as pd

    rows = []
    for model, p, estimates in _estimates(table, smoothing, resamples):
        for n, values, replicas in estimates:
            row: dict[str, Any] = {"model": model, "p": p, "n": n} | dict(
                zip(QUANTITIES, values, strict=True)
            )
            for name, value, draws in zip(QUANTITIES, values, replicas.T, strict=True):
                row[f"{name}_low"], row[f"{name}_high"] = _interval(value, draws, confidence)
            rows.append(row)
    return pd.DataFrame(rows)


@tolerates_underflow
def fit_exponents(
    table: "pd.DataFrame",
    *,
    largest: int = 5,
    smoothing: float = SMOOTHING,
    confidence: float = 0.95,
    resamples: int = 1000,
) -> "pd.DataFrame":
    """Fit quantity ≈ constant · n^exponent to each quantity of `critical_radii`, on the `largest` n.

    `low` and `high` bound the exponent's bootstrap interval, which covers the noise of sampling and not the
    bias of finite n. `sizes` counts the n at which the quantity was found, of which a fit needs two.
    """
    import pandas as pd

    rows, largest = [], as_count(largest, "largest", least=2)
    for model, p, estimates in _estimates(table, smoothing, resamples):
        for place, quantity in enumerate(QUANTITIES):
            found = [estimate for estimate in estimates[-largest:] if estimate.values[place] > 0]
            slopes = intercepts = np.full(2, np.nan)
            if len(found) > 1:
                logs = np.log([np.r_[at.values[place], at.replicas[:, place]] for at in found])
                slopes, intercepts = np.linalg.pinv(np.vander(np.log([at.n for at in found]), 2)) @ logs
            low, high = _interval(slopes[0], slopes[1:], confidence)
            fit = {"exponent": slopes[0], "low": low, "high": high, "constant": np.exp(intercepts[0])}
            rows.append({"model": model, "p": p, "quantity": quantity} | fit | {"sizes": len(found)})
    return pd.DataFrame(rows)


def check_table(table: "pd.DataFrame") -> None:
    """Refuse what is not the table of one sweep, and warn of failed solves, which no mean can include."""
    if missing := [name for name in _COLUMNS if name not in getattr(table, "columns", ())]:
        raise ValueError(f"table must be the DataFrame of a sweep, but it lacks the columns {missing}.")
    if table.empty:
        raise ValueError("The table has no rows.")
    if table.duplicated(list(_COLUMNS[:5])).any():
        raise ValueError("The table repeats a solve. Give joined sweeps different models or sample numbers.")
    if failed := int(table["failed"].sum()):
        message = f"{failed:,} of the {len(table):,} solves failed, and are missing from the mean errors."
        warnings.warn(message, RuntimeWarning, stacklevel=1)  # from one place, so that it shows once


def _estimates(table: "pd.DataFrame", smoothing: float, resamples: int) -> Iterator[tuple[Any, Any, list]]:
    check_table(table)
    smoothing, resamples = (
        as_number(smoothing, "smoothing", above=0),
        as_count(resamples, "resamples", least=0),
    )
    for (model, p), rows in table.groupby(["model", "p"], sort=False):
        yield model, p, [_estimate(int(n), at, smoothing, resamples) for n, at in rows.groupby("n")]


def _estimate(n: int, rows: "pd.DataFrame", smoothing: float, resamples: int) -> _Estimate:
    curves = rows.pivot(index="sample", columns="epsilon", values="error").dropna(axis=1, how="all")
    radii = rows.groupby("sample")["eps_conn"].first().to_numpy()
    # Far below the connectivity radius, the error is only that of the fill. Neighbour graphs have no such radius.
    curves = curves.loc[:, ~(curves.columns < 0.75 * radii.mean())]
    errors, count = curves.to_numpy(), len(radii)
    # How often each sample is drawn. The first row is the sweep itself; one sample says nothing of its noise.
    draws = np.random.default_rng(n).multinomial(count, np.full(count, 1 / count), resamples * (count > 1))
    draws = np.vstack([np.ones(count), draws])
    found = np.full((resamples + 1, len(QUANTITIES)), np.nan)
    found[: len(draws), 0] = draws @ radii / count
    if errors.size:
        solved = draws @ np.isfinite(errors)
        means = draws @ np.nan_to_num(errors) / np.maximum(solved, 1)
        means = np.where(solved > 0, means, means[0])
        logs = np.log(curves.columns.to_numpy(float))
        found[: len(draws), 1] = np.exp(_lowest_points(logs, means))
        found[: len(draws), 2] = np.exp(_sharpest_bends(logs, means, smoothing))
        found[: len(draws), 3] = means.min(axis=1)
    return _Estimate(n, found[0], found[1:])


def _lowest_points(logs: Floats, means: Floats) -> Floats:
    """Return the log ε at which each curve is least, from a parabola through its three lowest points.

    At an end of the grid the first curve gets NaN. The replicas keep the end, which widens the interval.
    """
    lowest = means.argmin(axis=1)
    inner = np.flatnonzero((lowest > 0) & (lowest < len(logs) - 1))
    places, middles = logs[lowest], (logs[1:] + logs[:-1]) / 2
    slopes, at = np.diff(means) / np.diff(logs), lowest[inner]
    falls, rises = slopes[inner, at - 1], slopes[inner, at]
    places[inner] = middles[at - 1] + (middles[at] - middles[at - 1]) * falls / (falls - rises)
    if 0 not in inner:
        places[0] = np.nan
    return places


def _sharpest_bends(logs: Floats, means: Floats, smoothing: float) -> Floats:
    """Return the log ε, past each curve's least value, at which it is most concave in ε.

    The steep fall before the least value is left out of the smoothing, into which it would leak.
    """
    lowest, places = means.argmin(axis=1), np.full(len(means), np.nan)
    for first in np.unique(lowest[lowest < len(logs) - 4]):
        known, chosen = logs[first:], np.flatnonzero(lowest == first)
        fine = np.linspace(known[0], known[-1], 400)
        widths = np.maximum(smoothing, 0.75 * np.interp(fine, known, np.gradient(known)))
        bends = -means[chosen, first:] @ _second_derivative(known, fine, widths).T
        places[chosen] = fine[bends.argmax(axis=1)]
        # Near the end of the grid the fits are one-sided, and any rise seems to have a peak.
        if chosen[0] == 0 and not (bends[0].max() > 0 and known[0] < places[0] < known[-1] - 2 * widths[-1]):
            places[0] = np.nan
    return places


def _second_derivative(known: Floats, wanted: Floats, widths: Floats) -> Floats:
    """Return the matrix from g at the log ε `known` to d²g/dε² at `wanted`, by local parabolas."""
    offsets = known - wanted[:, None]
    roots = np.exp(-((offsets / widths[:, None]) ** 2) / 4) * np.sqrt(np.gradient(known))
    fits = np.linalg.pinv(roots[..., None] * offsets[..., None] ** np.arange(3)) * roots[:, None]
    return (2 * fits[:, 2] - fits[:, 1]) * np.exp(-2 * wanted)[:, None]


def _interval(value: float, replicas: Floats, confidence: float) -> tuple[float, float]:
    if not 0 < as_number(confidence, "confidence") < 1:
        raise ValueError(f"confidence must lie between 0 and 1, not {confidence}.")
    replicas = replicas[np.isfinite(replicas)]
    if np.isnan(value) or not replicas.size:
        return np.nan, np.nan
    low, high = np.quantile(replicas, [(1 - confidence) / 2, (1 + confidence) / 2])
    return low, high
