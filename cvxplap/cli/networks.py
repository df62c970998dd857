"""How the rows of a table become the nodes of an edge list."""

from argparse import Namespace
from dataclasses import replace

import numpy as np

from cvxplap.arrays import Mask
from cvxplap.cli.layouts import Layout, labels_of
from cvxplap.cli.output import say
from cvxplap.files.edge_lists import EdgeFile, node_name, read_edges
from cvxplap.files.spelling import TOTAL, fold, lookalikes
from cvxplap.files.tables import Table, listing
from cvxplap.graphs import Graph


def from_edge_list(table: Table, label: int, args: Namespace, encoding: str, decimal: str | None) -> Layout:
    """Find each row's node in the edge list, and add a row for each node that the table lacks."""
    columns = [table.find(args.node)] if args.node else [c for c in range(len(table.header)) if c != label]
    names = {column: [node_name(cell) for cell in table.column(column)] for column in columns}
    known = set().union(*names.values())
    edges = read_edges(args.edges, known, args.edge_columns, args.repeated_edges, encoding, decimal)
    column = _node_column(table, names, edges, args)
    listed = set(names[column])
    added = [name for name in edges.names if name not in listed]
    numbers = {name: number for number, name in enumerate(names[column] + added)}
    pairs = np.array([numbers[name] for name in edges.names])[edges.pairs]
    graph = replace(Graph.from_edges(pairs, edges.weights, len(numbers)), names=tuple(numbers))
    say("nodes", table.name(column) + (f", and {len(added):,} more rows from {args.edges}" if added else ""))
    table = _with_rows(table, column, added)
    layout = Layout(table, labels_of(table, label, args, "spatial"), graph, np.arange(graph.n))
    if not args.exact_names:
        _refuse_slips(layout, column, set(added), np.bincount(pairs.ravel(), minlength=graph.n) == 0)
    kind = f"weights from the column {edges.weight_column}" if edges.weight_column else "unweighted"
    say("graph", f"{len(graph.heads):,} edges, from line {edges.first_line} of {args.edges}, {kind}")
    return layout


def _node_column(table: Table, names: dict[int, list[str]], edges: EdgeFile, args: Namespace) -> int:
    """Return the column that names the most nodes of the edge list. It must name each only once."""
    if not names:
        raise ValueError(f"{table.path} has only labels. It needs a column that names each row's node.")
    nodes = set(edges.names)
    merits = {
        column: (len(nodes.intersection(cells)), len(set(cells)), bool(table.header[column].strip()))
        for column, cells in names.items()
    }
    best = max(merits, key=merits.__getitem__)
    if not merits[best][0]:
        searched = listing(map(table.name, names))
        raise ValueError(f"No node of {args.edges} is named in {table.path}, under {searched}.")
    seen = {""}
    for row, name in enumerate(names[best]):
        if name in seen:
            again = ", as an earlier row does" if name else ""
            raise ValueError(f"{table.place(row, best)}{again}. Each row must name a node of its own.")
        seen.add(name)
    return best


def _with_rows(table: Table, column: int, names: list[str]) -> Table:
    cells = np.full((len(names), len(table.header)), "", object)
    cells[:, column] = names
    lines = np.pad(table.lines, (0, len(names)))
    return replace(table, cells=np.concatenate([table.cells, cells]), lines=lines)


def _refuse_slips(layout: Layout, column: int, added: set[str], alone: Mask) -> None:
    """Refuse a name that is probably mistyped, and so would split a node or lose a label."""
    names = [str(name) for name in layout.graph.names or ()]
    for first, second in lookalikes(names if added else ()):
        if second in added:
            raise ValueError(
                f"The nodes {first!r} and {second!r} look like one. Spell them alike, or pass --exact-names."
            )
    for row in np.flatnonzero(alone & layout.targets.labeled).tolist():
        if added or TOTAL.fullmatch(fold(names[row])):
            raise ValueError(
                f"{layout.table.place(row, column)}, which has a label but is in no edge. "
                "Correct or remove the row, or pass --exact-names."
            )
