"""Classes and dominant sets, drawn on their points."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes

from cvxplap.arrays import Indices
from cvxplap.graphs import Graph
from cvxplap.models import Constrained
from cvxplap.plots.solutions import plot_solution

if TYPE_CHECKING:
    from cvxplap.learn import Classification, DominantSets


def plot_classification(result: "Classification", ax: Axes | None = None) -> Axes:
    """Colour each point by its class, with a diamond at each label."""
    title = f"{len(result.labeled):,} labels, p = {result.p:g}"
    return plot_solution(_marking(result.graph, result.labeled), ax, classes=result.labels, title=title)


def plot_dominant_sets(sets: "DominantSets", ax: Axes | None = None) -> Axes:
    """Colour each cluster, with a diamond at its representative, and draw the outliers in grey."""
    if not len(sets.cohesion):
        raise ValueError("There is no cluster to draw.")
    colours = np.where(sets.labels < 0, 7, sets.labels % 7)  # the palette's eighth colour is grey
    title = f"{len(sets.cohesion):,} dominant sets, {len(sets.outliers):,} outliers"
    on_a_line = sets.graph.points is not None and sets.graph.points.shape[1] == 1
    style = (
        {"values": sets.labels}
        if on_a_line
        else {"values": colours, "cmap": "tab10", "vmin": -0.5, "vmax": 9.5}
    )
    return plot_solution(_marking(sets.graph, sets.leaders), ax, title=title, colorbar=False, **style)  # type: ignore[arg-type]


def _marking(graph: Graph, nodes: Indices) -> Constrained:
    """Return a model whose labels, which get the diamonds, are `nodes`."""
    marks = np.full(graph.n, np.nan)
    marks[nodes] = 0
    return Constrained(graph, marks, unreached="mean")
