"""Sources, bounds, lengths and the weights of labels, as users give them."""

import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np

from cvxplap.arrays import Floats, as_floats, as_number, frozen
from cvxplap.graphs import Graph
from cvxplap.models.labels import LARGEST, Labels, by_node

_LONGEST = 1e100  # so that no slope leaves the floating-point range


def read_node_data(graph: Graph, data: Any, name: str, absent: float) -> Floats | None:
    """Read a number, n values or {node: value}. Nodes left out get `absent`, as do NaNs in a bound."""
    if data is None:
        return None
    data, values = by_node(graph, data), np.full(graph.n, absent)
    if isinstance(data, Mapping):
        given = as_floats(list(data.values()), name)
        if given.ndim != 1:
            raise ValueError(
                f"{name} must give each node one number, not an array of shape {given.shape[1:]}."
            )
        values[[graph.index(node) for node in data]] = given
    elif (given := as_floats(data, name)).shape in ((), (graph.n,), (graph.n, 1)):
        values[:] = given.ravel()
    else:
        raise ValueError(
            f"{name} must be a number, a dict or {graph.n} values, one for each node, not of shape {given.shape}."
        )
    if np.isinf(absent):
        values[np.isnan(values) & (np.ndim(given) > 0)] = absent
    if (bad := np.flatnonzero(~(np.abs(values) <= LARGEST) & (values != absent))).size:
        node = graph.names[bad[0]] if graph.names else int(bad[0])
        raise ValueError(
            f"{name} must be finite and at most 1e300 in size, but node {node!r} has {values[bad[0]]}."
        )
    return frozen(values)


def read_lengths(graph: Graph, lengths: Any, p: float) -> Floats | None:
    """Read one positive length for each edge."""
    if lengths is None:
        return None
    if p != np.inf:
        raise ValueError(
            f"lengths are for p = inf. At p = {p:g}, put them into the weights: "
            "graph.reweighted(graph.weights / lengths**p)."
        )
    if (values := as_floats(lengths, "lengths")).shape != graph.heads.shape:
        raise ValueError(
            f"lengths must have one entry for each of the {len(graph.heads)} edges, in the order of graph.edges, "
            f"not shape {values.shape}."
        )
    if (bad := np.flatnonzero(~((values >= 1 / _LONGEST) & (values <= _LONGEST)))).size:
        raise ValueError(
            f"lengths must be positive, between {1 / _LONGEST:g} and {_LONGEST:g}, but edge {bad[0]} has "
            f"{values[bad[0]]}." + " Merge points that coincide." * bool(values[bad[0]] == 0)
        )
    return frozen(values)


def read_lam(graph: Graph, lam: Any, labels: Labels, given: Any) -> float | Floats:
    """Return one λ, or one for each of `labels`. A list of them follows the order in which labels were `given`."""
    if isinstance(lam, numbers.Real | str) or lam is None or np.ndim(lam) == 0 == isinstance(lam, Mapping):
        return as_number(lam.item() if isinstance(lam, np.ndarray) else lam, "lam", above=0)
    given = by_node(graph, given)
    order = (
        np.array([graph.index(node) for node in given], np.intp)
        if isinstance(given, Mapping)
        else labels.nodes
    )
    values = np.full(graph.n, np.nan)
    if hasattr(lam, "dropna") and (
        graph.names or (set(lam.index) == set(order.tolist()) and len(order) < graph.n)
    ):
        lam = lam.to_dict()
    if isinstance(lam, Mapping):
        values[[graph.index(node) for node in lam]] = as_floats(list(lam.values()), "lam")
    elif (array := as_floats(lam, "lam")).shape == order.shape:
        if len(order) == graph.n and (order != labels.nodes).any() and np.ptp(array):
            raise ValueError(
                "lam could follow the order of the labels or of the nodes, which differ. Pass {node: lam}."
            )
        values[order] = array
    elif array.shape == values.shape:
        values = array
    else:
        raise ValueError(
            f"lam must be a number, a dict, or one value for each of the {len(labels)} labels, "
            f"not of shape {array.shape}."
        )
    if (bad := labels.nodes[~((values > 0) & (values < np.inf))[labels.nodes]]).size:
        node = graph.names[bad[0]] if graph.names else int(bad[0])
        raise ValueError(
            f"lam must be finite and greater than 0 for each label, but node {node!r} has {values[bad[0]]}."
        )
    return frozen(values[labels.nodes])
