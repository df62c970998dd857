"""Reading which points carry a class, and which class."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from cvxplap.arrays import Indices
from cvxplap.graphs import Graph


def by_position(graph: Graph, labels: Any) -> Any:
    """Turn {node: label}, or a pandas Series indexed by node name, into n entries with None for the rest."""
    if graph.names is not None and hasattr(labels, "dropna") and labels.ndim == 1:
        labels = labels.dropna().to_dict()
    if not isinstance(labels, Mapping):
        return labels
    entries = np.full(graph.n, None)
    for node, label in labels.items():
        entries[graph.index(node)] = label
    return entries


def check_keys(data: Any, labels: Any) -> None:
    """Refuse {row: label} for a DataFrame in which a key is the index of one row and the number of another."""
    if isinstance(labels, Mapping) and hasattr(data, "iloc"):
        for position, key in enumerate(data.index):
            if key in labels and key != position:
                raise ValueError(
                    f"The keys of the labels are row numbers, but {key!r} is also the index of row {position}. "
                    "For row numbers, pass the table's .to_numpy(); for its index, pass the labels as "
                    "table.index.map(labels)."
                )


def as_entries(labels: Any) -> np.ndarray:
    """Return an array in which neither a marker has become text nor a whole number a float."""
    if isinstance(labels, list | tuple):
        return np.array(labels, dtype=object)
    if isinstance(labels, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(labels), np.array(None), labels.data)
    if hasattr(labels, "isna") and (missing := np.asarray(labels.isna())).any():
        return np.where(missing, np.array(None), np.asarray(labels.astype(object)))
    return np.asarray(labels)


def find_labeled(entries: np.ndarray, unlabeled: Any) -> Indices:
    """Return the positions that hold neither NaN, None, "" nor the marker, be it as a number or as text."""
    markers = {None, "", unlabeled}
    if entries.dtype.kind == "U":  # NumPy turns a NaN among strings into text
        markers.add("nan")
    if unlabeled is not None:
        markers.add(str(unlabeled))
    if isinstance(unlabeled, int | np.integer):
        markers.add(str(float(unlabeled)))
    # NaN and pandas' NA are the values that do not equal themselves.
    known = [entry not in markers and (entry == entry) in _TRUE for entry in entries.tolist()]
    return np.flatnonzero(known)


_TRUE = {True}  # a set, because NA refuses to be cast to a truth value


def plain(entries: np.ndarray) -> np.ndarray:
    """Give an object array of numbers its natural type."""
    if entries.dtype == object and all(
        isinstance(entry, int | float | np.number | np.bool_) for entry in entries
    ):
        return np.array(entries.tolist())
    return entries


def read_classes(graph: Graph, labels: Any, unlabeled: Any) -> tuple[Indices, np.ndarray, Indices]:
    """Return the labeled nodes, the sorted classes, and each labeled node's place among the classes."""
    entries = as_entries(by_position(graph, labels))
    if entries.shape != (graph.n,):
        raise ValueError(
            f"The labels must be a dict, or an entry for each of the {graph.n} points, not {entries.shape}."
        )
    if str(unlabeled) == "auto":
        marked = isinstance(labels, Mapping) or len(find_labeled(entries, None)) < graph.n
        unlabeled = None if marked else -1
    nodes = find_labeled(entries, unlabeled)
    if not nodes.size:
        raise ValueError("There is no label: at least one point must be labeled.")
    try:
        classes, codes = np.unique(plain(entries[nodes]), return_inverse=True)
    except TypeError:
        kinds = sorted({type(entry).__name__ for entry in entries[nodes]})
        raise TypeError(
            f"The classes mix {' and '.join(kinds)}. If one marks unlabeled points, pass it as unlabeled=."
        ) from None
    return nodes, classes, codes
