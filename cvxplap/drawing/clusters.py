"""Classes and clusters on the nodes of a graph."""

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from cvxplap.arrays import Indices, tolerates_underflow
from cvxplap.drawing.canvas import axes_or_new
from cvxplap.drawing.networks import draw_graph
from cvxplap.drawing.shading import Shading
from cvxplap.graphs import Graph

_PALETTE = {"cmap": "tab10", "vmin": -0.5, "vmax": 9.5}
_GREY = 7  # its place in the palette; the clusters take the colours before it in turn


def draw_classes(ax: Axes | None, graph: Graph, classes: ArrayLike, marked: Indices, title: str) -> Axes:
    """Colour each node by its class, with a legend, and a diamond at each `marked` node."""
    return _draw(ax, graph, Shading.of_classes(classes), marked, title)


def draw_clusters(ax: Axes | None, graph: Graph, clusters: Indices, marked: Indices, title: str) -> Axes:
    """Colour each node by the number of its cluster, and grey where that is −1."""
    if graph.points is not None and graph.points.shape[1] == 1:  # heights, unlike colours, do not run out
        shading = Shading(clusters.astype(float), colorbar="cluster")
    else:
        shading = Shading(np.where(clusters < 0, _GREY, clusters % _GREY), _PALETTE, colorbar=False)
    return _draw(ax, graph, shading, marked, title)


@tolerates_underflow
def _draw(ax: Axes | None, graph: Graph, shading: Shading, marked: Indices, title: str) -> Axes:
    ax = axes_or_new(ax)
    draw_graph(ax, graph, shading, marked)
    ax.set_title(title, parse_math=False)
    return ax
