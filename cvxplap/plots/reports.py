"""Pictures of a validation, and of a comparison of solvers."""

from matplotlib.axes import Axes

from cvxplap.validation import Comparison, Report


def plot_report(report: Report, ax: Axes | None = None) -> Axes:
    """Draw a row for each case: a mark at its proved error bound, and a line back to its least error."""
    return report.plot(ax)


def plot_comparison(comparison: Comparison, ax: Axes | None = None) -> Axes:
    """Draw each solver's true error against its time, with a dot where it ended."""
    return comparison.plot(ax)
