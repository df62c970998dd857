"""From the input files to labels, and to points or a graph."""

from argparse import Namespace
from dataclasses import dataclass
from typing import Any

from cvxplap.arrays import Floats
from cvxplap.cli.coordinates import choose_axes, read_axes
from cvxplap.cli.networks import read_network
from cvxplap.cli.options import refuse_without
from cvxplap.cli.output import say
from cvxplap.cli.targets import Targets, read_targets
from cvxplap.files.formats import NETWORKS, kind_of
from cvxplap.files.tables import Table, heading, read_table
from cvxplap.graphs import Graph


@dataclass(frozen=True, eq=False)
class Inputs:
    """A table, its labels, the points or the graph for a learner, and the coordinates in the file's units."""

    table: Table
    targets: Targets
    data: Any
    axes: dict[str, Floats]


def read_inputs(args: Namespace) -> Inputs:
    """Read the files as the options say, and report each choice."""
    if kind_of(args.file) in NETWORKS and not args.edges:
        args.edges, args.node = args.file, "node"
    refuse_without("--edges", args.edges, args, "node", "edge_columns", "edge_header", "repeated_edges")
    refuse_without("coordinates, not --edges", not args.edges, args, "columns", "ignore", "scale", "metric")
    encoding = "utf-8-sig" if args.encoding == "utf-8" else args.encoding
    decimal = {"point": ".", "comma": ","}.get(args.decimal)
    table = read_table(args.file, args.label, encoding, decimal, args.sheet)
    label = table.find(args.label) if args.label else None
    if heading(args.output_column) in map(heading, table.header):
        raise ValueError(
            f"{args.file} already has a column {args.output_column!r}. Name the new one with --output-column."
        )
    say("rows", f"{len(table):,}, from line {table.lines[0]} of {args.file}")
    if args.edges:
        table, graph = read_network(table, label, args, encoding, decimal)
        return Inputs(table, read_targets(table, label, args, dimension=0), graph, {})
    axes = read_axes(table, label, args)
    targets = read_targets(table, label, args, dimension=len(axes))
    points, used = choose_axes(table, axes, targets, args)
    if args.epsilon is None:
        return Inputs(table, targets, points, used)
    metric, args.metric = args.metric.replace("auto", "euclidean"), "auto"  # the learner gets no distances
    return Inputs(table, targets, Graph.from_points(points, args.epsilon, metric=metric), used)
