"""How the rows of a table become the nodes of a graph: by their coordinates, or by an edge list."""

from argparse import Namespace
from dataclasses import dataclass, field, replace

import numpy as np

from cvxplap.arrays import Floats, Indices
from cvxplap.cli.coordinates import needs_standardizing, read_coordinates, standardized
from cvxplap.cli.output import say
from cvxplap.cli.targets import Targets, read_targets
from cvxplap.files.edge_lists import node_name, read_edges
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
    targets = _read_targets(table, label, args, setting)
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
    _say_graph(graph, kind)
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


def from_edge_list(table: Table, label: int, args: Namespace, encoding: str, decimal: str | None) -> Layout:
    """Find each row's node in the edge list, and add a row for each node that the table lacks."""
    columns = [table.find(args.node)] if args.node else [c for c in range(len(table.header)) if c != label]
    names = {column: [node_name(cell) for cell in table.column(column)] for column in columns}
    keys = {column: found for column in columns if len(found := set(names[column]) - {""}) == len(table)}
    if not keys:
        raise ValueError(_no_key(table, names))
    known = set().union(*keys.values())
    edges = read_edges(args.edges, known, args.edge_columns, args.repeated_edges, encoding, decimal)
    column = _node_column(table, {c: len(keys[c].intersection(edges.names)) for c in keys}, args)
    added = [name for name in edges.names if name not in keys[column]]
    numbers = {name: number for number, name in enumerate(names[column] + added)}
    pairs = np.array([numbers[name] for name in edges.names])[edges.pairs]
    graph = replace(Graph.from_edges(pairs, edges.weights, len(numbers)), names=tuple(numbers))
    say("nodes", table.name(column) + (f", and {len(added):,} more rows from {args.edges}" if added else ""))
    table = _with_rows(table, column, added)
    targets = _read_targets(table, label, args, "spatial")
    _say_graph(
        graph, f"weights from the column {edges.weight_column}" if edges.weight_column else "unweighted"
    )
    return Layout(table, targets, graph, np.arange(graph.n))


def _no_key(table: Table, names: dict[int, list[str]]) -> str:
    rule = "A column must give each row the name of its own node"
    for column, cells in names.items():
        seen = {""}
        for row, name in enumerate(cells):
            if name in seen:
                return f"{table.place(row, column)}{', as an earlier row does' if name else ''}. {rule}."
            seen.add(name)
    return f"{table.path} has only labels. {rule}."


def _node_column(table: Table, matches: dict[int, int], args: Namespace) -> int:
    """Return the column that names the most nodes of the edge list."""
    best = max(matches, key=lambda column: (matches[column], bool(table.header[column].strip())))
    if not matches[best]:
        raise ValueError(
            f"No node of {args.edges} is named in {table.path}, under {listing(map(table.name, matches))}."
        )
    return best


def _with_rows(table: Table, column: int, names: list[str]) -> Table:
    cells = np.full((len(names), len(table.header)), "", object)
    cells[:, column] = names
    return replace(
        table, cells=np.concatenate([table.cells, cells]), lines=np.pad(table.lines, (0, len(names)))
    )


def _read_targets(table: Table, label: int, args: Namespace, setting: str) -> Targets:
    targets = read_targets(table, label, args.classify, setting, args.unlabeled, args.exact_classes)
    say("labels", targets.describe())
    if targets.labeled.all():
        say("note", "every row has a label; if some value means unlabeled, name it with --unlabeled")
    return targets


def _say_graph(graph: Graph, kind: str) -> None:
    say("graph", f"{graph.n:,} nodes, {len(graph.heads):,} edges, {kind}")
