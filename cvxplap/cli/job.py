"""`cvxplap solve`: from the input files to the output files."""

import time
from argparse import Namespace
from contextlib import ExitStack
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from cvxplap.atomic import replacing
from cvxplap.cli.layouts import Layout, from_coordinates
from cvxplap.cli.networks import from_edge_list
from cvxplap.cli.output import check_picture_format, say
from cvxplap.cli.predict import Prediction, predict
from cvxplap.files.tables import heading, read_table, write_table

_MARKS = {"point": ".", "comma": ",", None: None}


def run(args: Namespace) -> None:
    """Read, solve and write. No file changes unless every step succeeds."""
    start = time.perf_counter()
    _check_options(args)
    _check_paths(args)
    with ExitStack() as drafts:  # opened first, so that a bad path fails before the work
        output = drafts.enter_context(replacing(args.output))
        picture = args.plot and drafts.enter_context(replacing(args.plot))
        layout = _read(args)
        prediction = predict(layout, args)
        cells = _spell(layout, prediction)
        write_table(output, layout.table, args.output_column, cells, args.encoding or "utf-8")
        if picture:
            _draw(picture, layout, prediction, args.label)
    written = " and ".join(str(path) for path in (args.output, args.plot) if path)
    say("wrote", f"{written}, {time.perf_counter() - start:.2f} s in all")


def _check_options(args: Namespace) -> None:
    """Refuse an option that would have no effect."""
    needs = {
        "--model penalized": (args.model == "penalized", ["q", "lam"]),
        "--model improved": (args.model == "improved", ["radius"]),
        "--edges": (args.edges, ["node", "edge_columns", "repeated_edges"]),
    }
    for need, (met, options) in needs.items():
        for option in options:
            if not met and getattr(args, option) is not None:
                raise ValueError(f"--{option.replace('_', '-')} applies only with {need}.")
    if args.edges and (args.columns or args.ignore or args.scale != "auto" or args.model == "improved"):
        raise ValueError("--columns, --ignore, --scale and --model improved need coordinates, not --edges.")
    if args.edge_columns and len(args.edge_columns) not in (2, 3):
        raise ValueError("--edge-columns takes two or three names: SOURCE TARGET [WEIGHT].")


def _check_paths(args: Namespace) -> None:
    pairs = [*product((args.output, args.plot), (args.file, args.edges)), (args.plot, args.output)]
    for written, other in pairs:
        if written and other and _same_file(written, other):
            raise ValueError(f"Writing {written} would overwrite {other}. Choose another name.")
    if args.output.suffix.lower() in (".xlsx", ".xls", ".ods", ".parquet", ".json", ".gz", ".zip"):
        raise ValueError(f"The output is delimited text, so name it .csv or .tsv, not {args.output.suffix}.")
    if args.plot:
        check_picture_format(args.plot)


def _same_file(first: Path, second: Path) -> bool:
    return (
        first.samefile(second) if first.exists() and second.exists() else first.resolve() == second.resolve()
    )


def _read(args: Namespace) -> Layout:
    encoding = "utf-8-sig" if args.encoding in (None, "utf-8") else args.encoding
    table = read_table(args.file, args.label, encoding, _MARKS[args.decimal])
    label = table.find(args.label)
    if heading(args.output_column) in map(heading, table.header):
        raise ValueError(
            f"{args.file} already has a column {args.output_column!r}. Name the new one with --output-column."
        )
    say("rows", f"{len(table):,}, from line {table.lines[0]} of {args.file}")
    if args.edges:
        return from_edge_list(table, label, args, encoding, _MARKS[args.decimal])
    return from_coordinates(table, label, args)


def _spell(layout: Layout, prediction: Prediction) -> list[str]:
    """Return each row's prediction as the table would write it."""
    if layout.targets.classes is not None:
        return np.array(layout.targets.classes, object)[prediction.rows.astype(int)].tolist()
    cells = list(map(repr, prediction.rows.tolist()))
    return cells if layout.table.decimal == "." else [cell.replace(".", ",") for cell in cells]


def _draw(path: Path, layout: Layout, prediction: Prediction, label: str) -> None:
    from matplotlib.figure import Figure

    from cvxplap.plots import plot_solution

    figure = Figure(layout="constrained")
    ax = figure.add_subplot()
    options: dict[str, Any] = {"title": f"{label}, p = {prediction.model.p:g}", "values": prediction.nodes}
    if layout.targets.classes is not None:
        options["classes"] = np.array(layout.targets.classes)[options.pop("values").astype(int)]
    plot_solution(prediction.model, ax, positions=layout.positions, **options)
    if 1 <= len(layout.axes) <= 2:
        ax.set_xlabel(layout.axes[0], parse_math=False)
        ax.set_ylabel([*layout.axes, label][1], parse_math=False)
    for colorbar in figure.axes[1:]:
        colorbar.set_ylabel(label, parse_math=False)
    figure.savefig(path, dpi=150)
