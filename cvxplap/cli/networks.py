"""How the rows of a table become the nodes of an edge list."""

from argparse import Namespace
from dataclasses import replace

import numpy as np

from cvxplap.cli.output import say
from cvxplap.files.edge_lists import node_name, read_edges
from cvxplap.files.spelling import TOTAL, fold, lookalikes
from cvxplap.files.tables import Table, listing
from cvxplap.graphs import Graph


def read_network(
    table: Table, label: int | None, args: Namespace, encoding: str, decimal: str | None
) -> tuple[Table, Graph]:
    """Return the table, with a further row for each node that it lacks, and the graph of its rows."""
    if args.edge_columns and len(args.edge_columns) not in (2, 3):
        raise ValueError("--edge-columns takes two or three names: SOURCE TARGET [WEIGHT].")
    columns = [table.find(args.node)] if args.node else [c for c in range(len(table.header)) if c != label]
    names = {column: [node_name(cell) for cell in table.column(column)] for column in columns}
    known = set().union(*names.values())
    edges = read_edges(
        args.edges, known, args.edge_columns, args.repeated_edges, args.edge_header, encoding, decimal
    )
    column = _node_column(table, names, edges.names)
    nodes = dict.fromkeys(names[column] + edges.names)
    numbers, added = {name: number for number, name in enumerate(nodes)}, list(nodes)[len(table) :]
    if not args.exact_names:
        _refuse_slips(table, column, label, names[column], edges.names)
    pairs = np.array([numbers[name] for name in edges.names])[edges.pairs]
    say("nodes", table.name(column) + (f", and {len(added):,} more rows from {args.edges}" if added else ""))
    say("weights", f"from the column {edges.weight_column}" if edges.weight_column else "none")
    cells = np.full((len(added), len(table.header)), "", object)
    cells[:, column] = added
    table = replace(table, cells=np.r_[table.cells, cells], lines=np.pad(table.lines, (0, len(added))))
    return table, replace(Graph.from_edges(pairs, edges.weights, len(nodes)), names=tuple(nodes))


def _node_column(table: Table, names: dict[int, list[str]], nodes: list[str]) -> int:
    """Return the column that names the most nodes of the edge list. It must name each only once."""
    merits = {c: (len({*names[c]} & {*nodes}), len({*names[c]}), bool(table.header[c])) for c in names}
    if not any(matches for matches, *_ in merits.values()):
        raise ValueError(f"No column of {table.path} names a node of the edges: {listing(nodes, most=5)}.")
    best, *rivals = tied = [column for column in merits if merits[column] == max(merits.values())]
    if any(names[column] != names[best] for column in rivals):
        raise ValueError(f"{listing(map(table.name, tied))} may each name the nodes. Choose with --node.")
    seen = {""}
    for row, name in enumerate(names[best]):
        if name in seen:
            again = ", as an earlier row does" if name else ""
            raise ValueError(f"{table.place(row, best)}{again}. Each row must name a node of its own.")
        seen.add(name)
    return best


def _refuse_slips(table: Table, column: int, label: int | None, names: list[str], nodes: list[str]) -> None:
    """Refuse a name that is probably mistyped, and so would split a node or lose a label."""
    joined, added = set(nodes), set(nodes).difference(names)
    for first, second in lookalikes(names + nodes if added else ()):
        if second in added:
            raise ValueError(f"{first!r} and {second!r} look like one node. Fix that, or pass --exact-names.")
    for row, name in enumerate(names):
        matters = name == "0" or (label is not None and table.cells[row, label].strip())
        if name not in joined and matters and (added or TOTAL.fullmatch(fold(name))):
            hint = "Perhaps the edges count from 1" if name == "0" else "Correct or remove the row"
            raise ValueError(f"{table.place(row, column)}, but is in no edge. {hint}; or pass --exact-names.")
