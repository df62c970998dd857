"""`cvxplap solve`: from the inputs to the output files."""

import time
import warnings
from argparse import Namespace
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from cvxplap.atomic import replacing
from cvxplap.cli.inputs import Inputs, read_inputs
from cvxplap.cli.options import refuse_without
from cvxplap.cli.output import check_outputs, say
from cvxplap.files.tables import heading, write_table
from cvxplap.graphs import connectivity_radius
from cvxplap.learn import UnreachedWarning, classify, regress

_NEIGHBORS = 10  # for quantities, as in `Graph.from_neighbors`: more cost time and gain nothing


def run(args: Namespace) -> int:
    """Read, solve and write. No file changes unless every step succeeds."""
    start = time.perf_counter()
    refuse_without("--model penalized", args.model == "penalized", args, "q", "lam")
    refuse_without("--model improved", args.model == "improved", args, "radius")
    check_outputs(args, args.plot)
    with ExitStack() as drafts:  # opened first, so that a bad path fails before the work
        output = drafts.enter_context(replacing(args.output))
        picture = args.plot and drafts.enter_context(replacing(args.plot))
        inputs = read_inputs(args)
        result = _learn(inputs, args)
        _check_reach(inputs, result, args)
        write_table(output, inputs.table, _new_columns(inputs, result, args.output_column), args.encoding)
        if picture:
            _draw(picture, inputs, result, args.label)
    written = " and ".join(str(path) for path in (args.output, args.plot) if path)
    say("wrote", f"{written}, {time.perf_counter() - start:.2f} s in all")
    return 0


def _learn(inputs: Inputs, args: Namespace) -> Any:
    if np.isnan(inputs.targets.values).all():
        raise ValueError(f"There is no label under {args.label!r}. `cvxplap suggest` names rows to label.")
    names = ("p", "model", "q", "lam", "radius", "metric", "solver", "tol", "max_iter")
    options = {name: value for name in names if (value := getattr(args, name)) is not None}
    options["k"] = args.neighbors
    if inputs.targets.classes is None:
        if _has_default_graph(args) and len(inputs.axes) > 1:
            options["k"] = _NEIGHBORS
        options.setdefault("tol", 1e-4 if args.solver == "scs" else 1e-8)
    learner = regress if inputs.targets.classes is None else classify
    start = time.perf_counter()
    with warnings.catch_warnings(action="ignore", category=UnreachedWarning):  # reported below
        result = learner(inputs.data, inputs.targets.values, unlabeled=None, **options)
    kind = f", nearest neighbours by the {result.metric} metric" if result.metric else ""
    say("graph", f"{result.graph.n:,} nodes, {len(result.graph.heads):,} edges{kind}")
    settings = {"penalized": ("p", "q", "lam"), "improved": ("p", "radius")}.get(args.model, ("p",))
    say("model", ", ".join([args.model, *(f"{name} = {getattr(result.model, name):g}" for name in settings)]))
    say("solved", f"by {args.solver} in {time.perf_counter() - start:.2f} s, relative gap {result.gap:.1e}")
    return result


def _has_default_graph(args: Namespace) -> bool:
    return args.neighbors is None and args.epsilon is None and args.edges is None


def _check_reach(inputs: Inputs, result: Any, args: Namespace) -> None:
    """Refuse a graph of the user's choice in which some part has no label, and report one of ours."""
    graph, rows = result.graph, np.flatnonzero(result.unreached)
    if not rows.size:
        return
    example = f"the node {graph.names[rows[0]]!r}" if graph.names else f"line {inputs.table.lines[rows[0]]}"
    fact = f"{rows.size:,} of the {graph.n:,} rows, such as {example}"
    fill = "the mean label or the commonest class" if graph.points is None else "the nearest row's prediction"
    if args.fill_unreached or _has_default_graph(args):
        say("unreached", f"no label reaches {fact}; they get {fill}")
        return
    remedy = "Label a row in each part of the graph"
    if args.epsilon is not None and graph.points is not None:
        remedy = f"Use --epsilon {connectivity_radius(graph.points) * (1 + 1e-5):.6g}, which joins all rows"
    raise ValueError(f"No label reaches {fact}. {remedy}, or pass --fill-unreached to give them {fill}.")


def _new_columns(inputs: Inputs, result: Any, name: str) -> dict[str, list[str]]:
    """Return the predictions, and for classes their probabilities, as the table would write them."""
    table, classes = inputs.table, inputs.targets.classes
    numbers = result.values if classes is None else result.confidence.round(4)
    cells = [repr(number).replace(".", table.decimal) for number in numbers.tolist()]
    if classes is None:
        return {name: cells}
    is_plain = name == "prediction" and "confidence" not in map(heading, table.header)
    predictions = [classes[int(code)] for code in result.labels.tolist()]
    return {name: predictions, "confidence" if is_plain else f"{name}_confidence": cells}


def _draw(path: Path, inputs: Inputs, result: Any, label: str) -> None:
    from matplotlib.figure import Figure

    from cvxplap.plots import plot_solution

    figure, classes = Figure(layout="constrained"), inputs.targets.classes
    ax = figure.add_subplot()
    shown = (
        {"classes": np.array(classes)[result.labels.astype(int)]} if classes else {"values": result.values}
    )
    if is_flat := 1 <= len(inputs.axes) <= 2:
        shown["positions"] = np.column_stack(list(inputs.axes.values()))
    plot_solution(result.model, ax, title=f"{label}, p = {result.p:g}", colorbar=label, **shown)
    if is_flat:
        ax.set_xlabel([*inputs.axes, label][0], parse_math=False)
        ax.set_ylabel([*inputs.axes, label][1], parse_math=False)
    figure.savefig(path, dpi=150)
