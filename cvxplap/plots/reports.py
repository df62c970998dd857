"""Pictures of a validation, and of a comparison of solvers."""

import math

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

from cvxplap.validation import Comparison, Report
from cvxplap.validation.report import COLORS

_MARKERS = {"passed": "o", "failed": "X", "inconclusive": "D"}
_ROUNDING = 1e-16


def plot_report(report: Report, ax: Axes | None = None) -> Axes:
    """Draw a row for each case: a mark at its proved error bound, and a line back to its least error."""
    if ax is None:
        ax = plt.subplots(figsize=(7, 1.4 + 0.19 * len(report)), layout="constrained")[1]
    for row, result in enumerate(report):
        color = COLORS[result.verdict]
        if result.error_bound < math.inf:
            ends = np.clip([result.error_at_least, result.error_bound], _ROUNDING, 1e16)
            ax.plot(
                ends, [row, row], color=color, marker=_MARKERS[result.verdict], markevery=[1], linewidth=1
            )
        else:
            words = f"{result.verdict}: {result.reason or 'by its objective'}"[:80]
            place = ax.get_yaxis_transform()
            ax.text(0.01, row, words, color=color, size=8, va="center", transform=place, parse_math=False)
    for verdict, count in report.counts.items():
        ax.plot([], [], _MARKERS[verdict], color=COLORS[verdict], label=f"{count} {verdict}")
    ax.axvline(report.tol, color="0.3", linestyle="--", linewidth=1, label="tolerance")
    ax.set_yticks(range(len(report)), [result.name for result in report], size=8, parse_math=False)
    ax.set(xscale="log", ylim=(len(report) - 0.3, -0.7), xlabel="largest error / label range")
    ax.grid(axis="y", color="0.93")
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=4, frameon=False, fontsize=9)
    return ax


def plot_comparison(comparison: Comparison, ax: Axes | None = None) -> Axes:
    """Draw each solver's true error against its time, with a dot where it ended."""
    if ax is None:
        ax = plt.subplots(figsize=(6.4, 4), layout="constrained")[1]
    floor = max(comparison.resolution, _ROUNDING)
    lines = [
        ax.loglog(seconds, np.maximum(errors, floor), marker="o", markevery=[-1])[0]
        for seconds, errors in comparison.traces.values()
    ]
    lines.append(ax.axhline(floor, color="0.5", linestyle=":", linewidth=1))
    for text in ax.legend(lines, [*comparison.traces, "bound of the reference"], fontsize=9).get_texts():
        text.set_parse_math(False)
    ax.set(xlabel="seconds", ylabel="largest error / label range")
    ax.grid(color="0.93")
    return ax
