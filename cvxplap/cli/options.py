"""The options that several subcommands share."""

import argparse
import codecs
from collections.abc import Callable
from pathlib import Path


def add_input_options(parser: argparse.ArgumentParser, needs_labels: bool) -> None:
    """Add FILE, and the options for its labels, its coordinates and its graph."""
    parser.add_argument(
        "file", type=Path, metavar="FILE", help="a table: text, .xlsx, .parquet; or a network"
    )
    group = parser.add_argument_group("labels")
    add, task = group.add_argument, group.add_mutually_exclusive_group().add_argument
    add("--label", required=needs_labels, metavar="COLUMN", help="the labels; an empty cell is unlabeled")
    task("--classify", action="store_true", default=None, help="the labels are classes")
    task("--regress", action="store_false", dest="classify", default=None, help="the labels are quantities")
    add("--unlabeled", action="append", default=[], metavar="VALUE", help="a mark of no label, such as -1")
    add("--exact-names", action="store_true", help="allow classes or nodes whose names look like slips")

    add = parser.add_argument_group("coordinates").add_argument
    add("--columns", nargs="+", action="extend", metavar="COLUMN", help="default: as the labels favour")
    add("--ignore", nargs="+", action="extend", metavar="COLUMN", help="columns that are not coordinates")
    add("--scale", choices=["auto", "none", "standard"], default="auto", help="default: as the labels favour")
    add("--metric", type=str.lower, default="auto", help="auto, euclidean, cosine, or precomputed distances")
    add("--fill-missing", action="store_true", help="use the column's median for a missing coordinate")

    group = parser.add_argument_group("graph")
    add, kind = group.add_argument, group.add_mutually_exclusive_group().add_argument
    kind("--neighbors", type=int, metavar="K", help="join each row to its K nearest (the default graph)")
    kind("--epsilon", type=float, metavar="E", help="join rows that are at most E apart")
    kind("--edges", type=Path, metavar="EDGES", help="an edge list, .mtx or .graphml; FILE then lists nodes")
    add("--node", metavar="COLUMN", help="the column of FILE that names the nodes")
    add("--edge-columns", nargs="+", metavar="COLUMN", help="the source, the target and perhaps the weight")
    add("--edge-header", action=argparse.BooleanOptionalAction, help="whether the first line is no edge")
    add("--repeated-edges", choices=["sum", "mean", "max"], help="how to merge an edge's repeated weights")

    add = parser.add_argument_group("spelling").add_argument
    add("--sheet", metavar="NAME", help="of a spreadsheet (default: the one with the labels)")
    add("--encoding", type=_encoding, default="utf-8", help="of the input and the output (default: UTF-8)")
    add("--decimal", choices=["point", "comma"], help="the decimal mark (default: as the cells show)")


def add_model_option(add: Callable[..., object], *others: str) -> None:
    """Add --model. The names are spelled out, since loading the models takes ten times as long as `--help`."""
    choices = ["constrained", "penalized", "improved", *others]
    add("--model", type=str.lower, choices=choices, default=choices[0], help="default: %(default)s")


def _encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise argparse.ArgumentTypeError(f"unknown encoding {name!r}") from None
    return codecs.lookup(name).name


def refuse_without(need: str, is_met: object, args: argparse.Namespace, *options: str) -> None:
    """Refuse options that would have no effect."""
    for option in options:
        if not is_met and getattr(args, option) not in (None, "auto"):
            raise ValueError(f"--{option.replace('_', '-')} applies only with {need}.")
