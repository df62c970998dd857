"""How the rows of a table become the nodes of a graph, by their coordinates."""

from argparse import Namespace
from dataclasses import dataclass, field

import numpy as np

from cvxplap.arrays import Floats, Indices
from cvxplap.cli.coordinates import needs_standardizing, read_coordinates, standardized
from cvxplap.cli.output import say
from cvxplap.cli.targets import Targets, read_targets
from cvxplap.files.tables import Table, listing
from cvxplap.graphs import Graph


@dataclass(frozen=True, eq=False)
class Layout:
    """A table, its labels, and the graph on which to solve. Row i is the node `nodes[i]`.

    A picture puts the nodes at `positions`, along `axes`.
    """

    table: Table
    targets: Targets
    graph: Graph
    nodes: Indices
    positions: Floats | None = None
    axes: list[str] = field(default_factory=list)


def from_coordinates(table: Table, label: int, args: Namespace) -> Layout:
    """Join the rows that are close to each other."""
    coordinates = read_coordinates(table, label, args.columns, args.ignore, args.fill_missing)
    points = coordinates.points
    say("coordinates", listing(coordinates.names, most=40))
    if coordinates.left_out:
        say("left out", listing(coordinates.left_out))
    if coordinates.filled:
        say("filled", f"{coordinates.filled:,} missing coordinates, with their column's median")
    setting = "features" if points.shape[1] > 3 else "spatial" if args.epsilon is None else "epsilon"
    targets = labels_of(table, label, args, setting)
    has_length = args.epsilon is not None or args.radius is not None
    if args.scale == "standard" or (
        args.scale == "auto" and not has_length and needs_standardizing(coordinates, targets)
    ):
        points = standardized(points)
        say("scale", "each column standardized (to keep the units: --scale none)")
    else:
        say("scale", "as in the file (for columns in different units: --scale standard)")
    if args.epsilon is None:
        rows, nodes = _distinct_rows(points)
        graph = _neighbor_graph(points[rows], args.neighbors, targets)
        kind = "nearest neighbours" + (", with equal rows as one node" if graph.n < len(table) else "")
    else:
        rows = nodes = np.arange(len(points))
        graph, kind = Graph.from_points(points, args.epsilon), f"epsilon = {args.epsilon:g}"
    say("graph", f"{graph.n:,} nodes, {len(graph.heads):,} edges, {kind}")
    positions = coordinates.points[rows] if points.shape[1] <= 2 else None
    return Layout(table, targets, graph, nodes, positions, coordinates.names)


def _distinct_rows(points: Floats) -> tuple[Indices, Indices]:
    """Return the first row at each place, and each row's place. Copies would crowd out true neighbours."""
    order = np.lexsort(points.T)
    starts = np.r_[True, np.diff(points[order], axis=0).any(axis=1)]
    first = np.empty(len(points), np.intp)
    first[order] = order[starts][np.cumsum(starts) - 1]
    is_first = first == np.arange(len(points))
    return np.flatnonzero(is_first), (np.cumsum(is_first) - 1)[first]


def _neighbor_graph(points: Floats, k: int | None, targets: Targets) -> Graph:
    if k is not None and not 1 <= k < len(points):
        raise ValueError(f"--neighbors must be between 1 and {len(points) - 1:,} for this table, not {k}.")
    if k is None and points.shape[1] == 1 and len(points) > 30:
        k = 30  # on a line, one gap in 3^k is crossed by no edge
    if targets.classes is None:
        return Graph.from_neighbors(points, k)
    from cvxplap.learn import neighbor_graph

    return neighbor_graph(points, k)


def labels_of(table: Table, label: int, args: Namespace, setting: str) -> Targets:
    """Read the labels as the options say, and report them."""
    targets = read_targets(table, label, args.classify, setting, args.unlabeled, args.exact_names)
    say("labels", targets.describe())
    if targets.labeled.all():
        say("note", "every row has a label; if some value means unlabeled, name it with --unlabeled")
    return targets
