"""Labels on the nodes of a graph, and the nodes that they do not reach."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from cvxplap.arrays import Floats, Indices, Mask, as_floats, frozen
from cvxplap.graphs import Graph, connectivity_radius

LARGEST = 1e300  # so that no difference of two values overflows


@dataclass(frozen=True, eq=False)
class Labels:
    """The positions of the labeled nodes, in increasing order, and their values."""

    nodes: Indices
    values: Floats

    def __len__(self) -> int:
        return len(self.nodes)

    def spread(self, n: int) -> Floats:
        """Return n values, with NaN for "unlabeled"."""
        values = np.full(n, np.nan)
        values[self.nodes] = self.values
        return values


def read_labels(graph: Graph, labels: Any, *, required: bool = True) -> Labels:
    """Read {node: value}, or one value for each node with NaN for "unlabeled"."""
    if isinstance(labels, Labels):
        labels = labels.spread(max(graph.n, labels.nodes.max(initial=0) + 1))
    labels = {} if labels is None and not required else by_node(graph, labels)
    if isinstance(labels, Mapping):
        nodes = np.array([graph.index(node) for node in labels], np.intp)
        values = as_floats(list(labels.values()), "The labels")
        if values.ndim != 1:
            raise ValueError(f"Each label must be one number, not an array of shape {values.shape[1:]}.")
        order = np.argsort(nodes)
        order = order[~np.isnan(values[order])]
        nodes, values = nodes[order], values[order]
    else:
        values = as_floats(labels, "The labels")
        if values.shape not in ((graph.n,), (graph.n, 1)):
            raise ValueError(
                f"labels must be a dict, or {graph.n} values with NaN for unlabeled nodes, not of shape {values.shape}."
            )
        nodes = np.flatnonzero(~np.isnan(values))
        values = values.ravel()[nodes]
    if required and not nodes.size:
        raise ValueError("There is no label: at least one node must be labeled, unless there is a source.")
    if (bad := np.flatnonzero(~(np.abs(values) <= LARGEST))).size:
        node = graph.names[nodes[bad[0]]] if graph.names else int(nodes[bad[0]])
        raise ValueError(
            f"Labels must be finite and at most 1e300 in size, but node {node!r} has {values[bad[0]]}."
        )
    return Labels(frozen(nodes), frozen(values))


def by_node(graph: Graph, series: Any) -> Any:
    """Flatten an image. A pandas Series is a column of the points' table if it fits, or else a dict."""
    if not hasattr(series, "dropna") or series.ndim != 1:
        return graph.flattened(series)
    if graph.names or len(series) != graph.n:
        return series.dropna().to_dict()
    nodes = np.arange(graph.n)
    if (
        series.notna().all()
        and series.index.is_unique
        and series.index.isin(nodes).all()
        and (series.index != nodes).any()
    ):
        raise ValueError(
            "The index of the Series lists the nodes out of order. "
            "Pass its .to_numpy() to go by position, or its .to_dict() to go by the index."
        )
    return series


def find_unreached(graph: Graph, labels: Labels) -> Mask:
    """Return the nodes that no path joins to a label."""
    reached = np.zeros(graph.n, bool)
    reached[graph.components[labels.nodes]] = True
    return frozen(~reached[graph.components])


def fill_unreached(
    graph: Graph, labels: Labels, unreached: Mask, rule: str, is_driven: bool = False
) -> Floats:
    """Return a level for each unreached node, which is constant on each component. Without labels it is 0."""
    if rule not in ("raise", "mean", "nearest"):
        raise ValueError(f"unreached must be 'raise', 'mean' or 'nearest', not {rule!r}.")
    if not unreached.any() or not len(labels):
        return np.zeros(np.count_nonzero(unreached))
    if rule == "mean":
        mean = labels.values.mean().clip(labels.values.min(), labels.values.max())
        return np.full(np.count_nonzero(unreached), mean)
    if rule == "raise":
        cause = " With a source on them, the model is unbounded or leaves their level open." * is_driven
        raise ValueError(_unreached_message(graph, unreached) + cause)
    if graph.points is None:
        raise ValueError("unreached='nearest' needs a graph with points. Use unreached='mean'.")
    distances, nearest = graph.nearest(unreached, labels.nodes)
    by_distance = np.argsort(distances, kind="stable")
    parts = graph.components[unreached]
    numbers, closest = np.unique(parts[by_distance], return_index=True)
    return labels.values[nearest[by_distance[closest]]][np.searchsorted(numbers, parts)]


def _unreached_message(graph: Graph, unreached: Mask) -> str:
    examples = [graph.names[node] if graph.names else node for node in np.flatnonzero(unreached)[:3].tolist()]
    if graph.points is not None and graph.kernel is not None:
        radius = connectivity_radius(graph.points, graph.period) / min(graph.kernel.support, 1)
        remedy = f"Use epsilon={radius * (1 + 1e-5):.6g} or more, which connects the points"
    else:
        remedy = "Add edges" if graph.points is None else "Use more neighbours (a larger k)"
    fills = "unreached='mean'" if graph.points is None else "unreached='mean' or unreached='nearest'"
    return (
        f"No label reaches {np.count_nonzero(unreached)} of the {graph.n} nodes, such as {examples}: they are not "
        f"connected to a labeled node. {remedy}; or label a node in each component; or fill them with {fills}."
    )
