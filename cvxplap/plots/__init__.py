"""Pictures. Each function takes matplotlib axes `ax`, or makes them, and returns them."""

from cvxplap.plots.solutions import plot_solution

__all__ = ["plot_solution"]
