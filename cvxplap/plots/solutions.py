"""A solution on a line, in the plane, on a network or on a continuum's grid."""

from typing import TYPE_CHECKING, Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke
from numpy.typing import ArrayLike

from cvxplap.arrays import Floats, Indices, as_number, as_points
from cvxplap.consistency.errors import truth_at
from cvxplap.graphs import Graph
from cvxplap.models.continuum import Continuum
from cvxplap.models.graph_models import GraphModel

if TYPE_CHECKING:
    from cvxplap.solving import Solution

_MOST_EDGES = 20_000
_MOST_LEGEND_ROWS = 20
_LABEL_STYLE: dict[str, Any] = {"marker": "D", "edgecolors": "crimson", "zorder": 3, "clip_on": False}


def plot_solution(
    solution: "Solution | GraphModel | Continuum",
    ax: Axes | None = None,
    *,
    values: ArrayLike | None = None,
    classes: ArrayLike | None = None,
    positions: ArrayLike | None = None,
    edges: bool | None = None,
    truth: Any = None,
    height: float | None = None,
    title: str | None = None,
    colorbar: bool | str = True,
    **style: Any,
) -> Axes:
    """Draw a solution, with a diamond at each label, and return the axes.

    Points on a line give a curve, and points in the plane are coloured. Points with more coordinates are
    projected on their two principal axes, and a graph without points is laid out as a network.

    Parameters
    ----------
    solution : Solution
        With `values` or `classes`, its model will do.
    values : one number for each node, optional
        Shown in place of the solution's own.
    classes : one name or number for each node of a graph, optional
        Shown in place of the values, with a legend.
    positions : (n, d) array, optional
        Where to draw a graph's nodes, such as an embedding.
    edges : bool, optional
        Whether to draw the edges. By default, only for a graph without points that has at most 20,000.
    truth : a continuum Solution or a function, optional
        In 1-D, a dashed curve to compare with.
    height : float, optional
        For a 3-D continuum, the last coordinate of the slice shown. By default, that of the first label.
    colorbar : bool or str
        Whether to draw one, or what to call it.
    **style
        Passed to matplotlib: `cmap`, `vmin` and `vmax`, or for a curve `color` and `label`, among others.
    """
    model: Any = getattr(solution, "model", solution)
    if not isinstance(model, GraphModel | Continuum) or (model is solution and values is classes is None):
        raise TypeError(f"solution must be a Solution, from cl.solve, not {solution!r:.80}.")
    if values is not None and classes is not None:
        raise ValueError("Pass values= or classes=, not both.")
    if classes is None:
        names, shown = None, model.read_values(solution.values if values is None else values)  # type: ignore[union-attr]
    else:
        names, shown = _number_classes(classes, model)
        style = _class_colours(len(names)) | style
    places = model.grid.points if isinstance(model, Continuum) else _places(model.graph, positions)
    if truth is not None and places.shape[1] != 1:
        raise ValueError("truth= can be drawn only in 1-D. Plot it on axes of its own.")
    ax = ax or plt.subplots(layout="constrained")[1]
    if places.shape[1] == 1:
        line_style = {key: style[key] for key in style.keys() - {"cmap", "vmin", "vmax"}}
        _draw_curve(ax, model, places[:, 0], shown, truth, line_style)
        ax.set_ylabel(colorbar if isinstance(colorbar, str) else "f")
        if names is not None:
            ax.set_yticks(range(len(names)), names, parse_math=False)
            ax.set_ylabel("class")
    else:
        style.setdefault("norm", Normalize(style.pop("vmin", shown.min()), style.pop("vmax", shown.max())))
        if isinstance(model, Continuum):
            artist = _draw_field(ax, model, shown, height, style)
        else:
            artist = _draw_nodes(ax, model, places, shown, edges, style)
        if names is not None:
            _class_legend(ax, artist, names)
        elif colorbar:
            ax.figure.colorbar(artist, ax=ax, label=colorbar if isinstance(colorbar, str) else "f")
    ax.set_title(f"{type(model).__name__}, p = {model.p:g}" if title is None else title, parse_math=False)
    return ax


def _draw_curve(ax: Axes, model: Any, x: Floats, shown: Floats, truth: Any, style: dict[str, Any]) -> None:
    order = np.argsort(x, kind="stable")
    dots = {"marker": ".", "markersize": np.sqrt(_dot_area(len(x))) + 1, "linestyle": "none"}
    defaults: dict[str, Any] = {} if isinstance(model, Continuum) else dots | {"rasterized": len(x) > 5000}
    ax.plot(x[order], shown[order], **defaults | style)
    if truth is not None:
        line = np.linspace(x.min(), x.max(), 500)
        ax.plot(line, truth_at(truth, line[:, None]), "--", color="black", linewidth=1, label="continuum")
    nodes = model.labels.nodes
    ax.scatter(x[nodes], shown[nodes], c="white", **_label_style(len(nodes)))
    ax.set_xlabel("x")
    if "label" in style:
        ax.legend()


def _draw_nodes(
    ax: Axes, model: GraphModel, places: Floats, shown: Floats, edges: bool | None, style: dict[str, Any]
) -> Any:
    graph, nodes = model.graph, model.labels.nodes
    if places.shape[1] > 2:
        places = _principal_plane(places)
        ax.set(xlabel="principal axis 1", ylabel="principal axis 2")
    if edges or (edges is None and graph.points is None and len(graph.heads) <= _MOST_EDGES):
        ax.add_collection(LineCollection(places[graph.edges], colors="0.75", linewidths=0.5, zorder=0))  # type: ignore[arg-type]
    dots: dict[str, Any] = {"s": _dot_area(graph.n), "linewidths": 0, "rasterized": graph.n > 5000}
    artist = ax.scatter(places[:, 0], places[:, 1], c=shown, **dots | style)
    _mark_labels(ax, places[nodes], shown[nodes], artist)
    if graph.points is None:
        ax.set(xticks=[], yticks=[])
    else:
        _keep_shape(ax, places)
    if graph.names and graph.n <= 50:
        for name, place in zip(graph.names, places.tolist(), strict=True):
            ax.annotate(str(name), place, (5, 5), textcoords="offset points", fontsize=8, parse_math=False)
    return artist


def _draw_field(
    ax: Axes, model: Continuum, shown: Floats, height: float | None, style: dict[str, Any]
) -> Any:
    grid, nodes = model.grid, model.labels.nodes
    x, y = (np.linspace(low, high, 400) for low, high in model.bounds[:2])
    points = np.column_stack([coordinates.ravel() for coordinates in np.meshgrid(x, y)])
    if len(model.bounds) == 3:
        if height is None:
            height = grid.points[nodes[0], 2] if len(nodes) else model.bounds[2].mean()
        points = np.column_stack([points, np.full(len(points), as_number(height, "height"))])
        nodes = nodes[np.abs(grid.points[nodes, 2] - height) <= 1e-3 * np.ptp(model.bounds[2])]
        ax.set_xlabel(f"the slice at z = {height:g}")
    table = model.interpolate(shown, points).reshape(len(y), len(x))
    artist = ax.imshow(table, origin="lower", extent=(x[0], x[-1], y[0], y[-1]), aspect="auto", **style)
    if np.ptp(table) > 1e-9 * np.abs(table).max():
        ax.contour(x, y, table, levels=14, colors="white", linewidths=0.5, alpha=0.6, linestyles="solid")
    _mark_labels(ax, grid.points[nodes, :2], shown[nodes], artist)
    _keep_shape(ax, points[:, :2])
    return artist


def _dot_area(count: int) -> float:
    return float(np.clip(30_000 / max(count, 1), 1.5, 60))


def _label_style(count: int) -> dict[str, Any]:
    area = _dot_area(10 * count)
    return _LABEL_STYLE | {"s": max(area, 6), "linewidths": max(area / 45, 0.5)}


def _mark_labels(ax: Axes, places: Floats, shown: Floats, artist: Any) -> None:
    style = _label_style(len(places))
    halo = [withStroke(linewidth=2.2 * style["linewidths"], foreground="white")]
    ax.scatter(
        places[:, 0], places[:, 1], c=shown, cmap=artist.cmap, norm=artist.norm, path_effects=halo, **style
    )


def _keep_shape(ax: Axes, places: Floats) -> None:
    """Give both axes one scale, unless that would leave a sliver."""
    extents = np.ptp(places, axis=0)
    if extents.max() < 5 * extents.min():
        ax.set_aspect("equal")


def _number_classes(classes: ArrayLike, model: Any) -> tuple[list[str], Floats]:
    """Return the names of the classes, and the number of each node's."""
    if isinstance(model, Continuum):
        raise ValueError("classes= needs a graph model.")
    given = np.asarray(classes)
    names, numbers = np.unique(given.astype(str) if given.dtype == object else given, return_inverse=True)
    return [str(name) for name in names], model.read_values(numbers, "classes")


def _class_colours(count: int) -> dict[str, Any]:
    palette, size = ("tab10", 10) if count <= 10 else ("tab20", 20) if count <= 20 else ("turbo", count)
    return {"cmap": palette, "vmin": -0.5, "vmax": size - 0.5}


def _class_legend(ax: Axes, artist: Any, names: list[str]) -> None:
    listed = names[:_MOST_LEGEND_ROWS]
    dots = [Line2D([], [], marker="o", linestyle="none", color=artist.to_rgba(k)) for k in range(len(listed))]
    title = "class" if listed == names else f"{len(listed)} of {len(names):,} classes"
    legend = ax.legend(dots, ["class"] * len(dots), title=title, loc="center left", bbox_to_anchor=(1, 0.5))
    for text, name in zip(legend.get_texts(), listed, strict=True):  # a legend would drop "_name"
        text.set(text=name, parse_math=False)


def _places(graph: Graph, positions: ArrayLike | None) -> Floats:
    if positions is None:
        return _network_layout(graph) if graph.points is None else graph.points
    if len(places := as_points(positions, "positions")) != graph.n:
        raise ValueError(f"positions must have a row for each of the {graph.n} nodes, not {len(places)}.")
    return places


def _principal_plane(points: Floats) -> Floats:
    centred = points - points.mean(axis=0)
    # Subspace iteration costs a few passes over the points, however many coordinates they have.
    basis = np.random.default_rng(0).normal(size=(points.shape[1], 8))
    for _ in range(4):
        basis = np.linalg.qr(centred.T @ (centred @ basis))[0]
    reduced = centred @ basis
    return reduced @ np.linalg.eigh(reduced.T @ reduced)[1][:, :-3:-1]


def _network_layout(graph: Graph) -> Floats:
    """Lay a small graph out by springs, and a large one by its nodes' distances to a few far-flung pivots."""
    if graph.n < 500:
        import networkx as nx

        network = nx.empty_graph(graph.n)
        network.add_edges_from(graph.edges.tolist())
        return np.array(list(nx.spring_layout(network, iterations=100, seed=0).values()))
    from scipy.sparse.csgraph import dijkstra

    matrix, nearest, columns = graph.matrix, np.full(graph.n, np.inf), []
    pivot: Indices | int = int(np.bincount(graph.components)[graph.components].argmax())
    for _ in range(12):
        hops = dijkstra(matrix, unweighted=True, indices=pivot)
        reached = np.isfinite(hops)
        columns.append(np.where(reached, hops, 1.3 * hops[reached].max()))
        nearest = np.minimum(nearest, np.where(reached, hops, 0))
        pivot = int(nearest.argmax())
    # The jitter parts nodes that have the same distances.
    return _principal_plane(np.column_stack(columns) + np.random.default_rng(0).uniform(size=(graph.n, 12)))
