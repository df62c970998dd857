"""`cvxplap solve`: its options."""

import argparse
import codecs
from pathlib import Path
from typing import Any

from cvxplap.cli.model_option import add_model_option

_DESCRIPTION = """\
Predict the empty cells of a table's label column. The output holds the input's rows, in order, and a column
`prediction`. The command says what it took for coordinates, and whether it took the labels for classes."""
_EXAMPLES = """\
examples:
  cvxplap solve survey.csv --label height --p 4 -o heights.csv --plot heights.png
  cvxplap solve flowers.csv --label species --ignore year -o named.csv
  cvxplap solve members.csv --label club --edges friendships.txt -o clubs.csv"""


def add_parser(subparsers: Any) -> None:
    """Register the subcommand."""
    parser = subparsers.add_parser(
        "solve",
        help="predict the missing labels of a table or a network",
        usage="%(prog)s FILE --label COLUMN -o OUT.csv [options]",
        description=_DESCRIPTION,
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument(
        "file", type=Path, metavar="FILE", help="a CSV or other delimited text, with a header"
    )
    _add_labels(parser.add_argument_group("labels"))
    _add_coordinates(parser.add_argument_group("coordinates"))
    _add_graph(parser.add_argument_group("graph"))
    _add_model(parser.add_argument_group("model"))
    _add_files(parser.add_argument_group("files"))
    parser.set_defaults(run=_run)


def _add_labels(group: Any) -> None:
    add = group.add_argument
    add("--label", required=True, metavar="COLUMN", help="the column of labels; an empty cell is unlabeled")
    task = group.add_mutually_exclusive_group().add_argument
    task("--classify", action="store_true", default=None, help="the labels are classes")
    task("--regress", action="store_false", dest="classify", default=None, help="the labels are quantities")
    add("--unlabeled", metavar="VALUE", help="another mark of an unlabeled row, such as -1")
    add("--exact-names", action="store_true", help="allow classes or nodes whose names look like slips")


def _add_coordinates(group: Any) -> None:
    add = group.add_argument
    names = {"nargs": "+", "action": "extend", "metavar": "COLUMN", "default": []}
    add("--columns", **names, help="the coordinates (default: the numeric columns, less identifiers)")
    add("--ignore", **names, help="columns that are not coordinates")
    add(
        "--scale",
        choices=["auto", "none", "standard"],
        default="auto",
        help="auto standardizes columns in different units, but never with --epsilon or --radius",
    )
    add("--fill-missing", action="store_true", help="use the column's median for a missing coordinate")


def _add_graph(group: Any) -> None:
    add, kind = group.add_argument, group.add_mutually_exclusive_group().add_argument
    kind("--neighbors", type=int, metavar="K", help="join each row to its K nearest (the default graph)")
    kind("--epsilon", type=float, metavar="E", help="join rows that are at most E apart")
    kind("--edges", type=Path, metavar="EDGES", help="read the graph from an edge list; FILE lists nodes")
    add("--node", metavar="COLUMN", help="the column of FILE that names the nodes")
    add("--edge-columns", nargs="+", metavar="COLUMN", help="the source, the target and perhaps the weight")
    add("--repeated-edges", choices=["sum", "mean", "max"], help="how to merge an edge's repeated weights")
    add("--fill-unreached", action="store_true", help="accept parts of your graph that hold no label")


def _add_model(group: Any) -> None:
    add = group.add_argument
    add("--p", "-p", type=float, help="the exponent, from 1 to inf (default: 4; for classes 2)")
    add_model_option(group)
    add("--q", type=float, help="penalized: the exponent of the penalty (default: 2)")
    add("--lam", type=float, help="penalized: its weight (default: 1 for labels that span 1)")
    add("--radius", type=float, help="improved: how far each label is imposed")
    add("--solver", type=str.lower, choices=["newton", "clarabel", "scs"], default="newton")
    add("--tol", type=float, help="the largest relative duality gap (default: 1e-8; for classes or scs 1e-4)")
    add("--max-iter", type=int, metavar="N", help="the most steps that a solve for quantities may take")


def _add_files(group: Any) -> None:
    add = group.add_argument
    add("-o", "--output", type=Path, required=True, metavar="OUT.csv", help="where to write the table")
    add("--output-column", default="prediction", metavar="NAME", help="(default: prediction)")
    add("--plot", type=Path, metavar="PICTURE", help="also save a picture: .png, .pdf or .svg")
    add("--encoding", type=_encoding, help="of the input and the output (default: UTF-8)")
    add("--decimal", choices=["point", "comma"], help="the decimal mark (default: as the cells show)")


def _encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise argparse.ArgumentTypeError(f"unknown encoding {name!r}") from None
    return codecs.lookup(name).name


def _run(args: argparse.Namespace) -> int:
    from cvxplap.cli.job import run

    run(args)
    return 0
