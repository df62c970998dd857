"""`cvxplap solve`: the model, and its answer on each row."""

import math
import time
import warnings
from argparse import Namespace
from dataclasses import dataclass
from typing import Any

import numpy as np

from cvxplap.answers import solve
from cvxplap.arrays import Floats
from cvxplap.cli.layouts import Layout
from cvxplap.cli.output import say
from cvxplap.consistency.setups import model_class
from cvxplap.graphs import connectivity_radius, nearest_neighbors
from cvxplap.models import GraphModel


@dataclass(frozen=True, eq=False)
class Prediction:
    """A value, or the position of a class, at each node and on each row."""

    model: GraphModel
    nodes: Floats
    rows: Floats


def predict(layout: Layout, args: Namespace) -> Prediction:
    """Solve on the layout's graph."""
    start, targets = time.perf_counter(), layout.targets
    labels = _node_labels(layout)
    p = args.p if args.p is not None else 4.0 if targets.classes is None else 2.0
    options = _model_options(args, p, 1 if targets.classes else np.nanmax(labels) - np.nanmin(labels))
    model = model_class(args.model)(layout.graph, labels, p, unreached="mean", **options)
    shown = [f"{name} = {getattr(model, name):g}" for name in ("p", *options)]
    say("model", ", ".join([args.model, *shown]))
    _check_reach(layout, model, args)
    if targets.classes is None:
        solution = solve(model, args.solver, tol=args.tol, max_iter=args.max_iter)
        nodes, gap = _from_nearest(model, solution.values.copy()), solution.gap
    else:
        nodes, gap = _classify(model, args, options)
    say("solved", f"by {args.solver} in {time.perf_counter() - start:.2f} s, relative gap {gap:.1e}")
    rows = nodes[layout.nodes]
    if args.model != "penalized":  # equal rows may disagree, and each keeps its own label
        rows[targets.labeled] = targets.values[targets.labeled]
    return Prediction(model, nodes, rows)


def _node_labels(layout: Layout) -> Floats:
    """Give each node the mean label of its rows, or their commonest class."""
    targets, labels = layout.targets, np.full(layout.graph.n, np.nan)
    nodes, values = layout.nodes[targets.labeled], targets.values[targets.labeled]
    labels[nodes] = values
    if targets.classes is None:
        shares = (values - labels[nodes]) / np.bincount(nodes)[nodes]  # so that equal labels stay exact
        np.add.at(labels, nodes, shares)
    else:
        votes, counts = np.unique(nodes * len(targets.classes) + values.astype(int), return_counts=True)
        nodes, classes = np.divmod(votes[np.argsort(-counts, kind="stable")], len(targets.classes))
        nodes, winners = np.unique(nodes, return_index=True)
        labels[nodes] = classes[winners]
    return labels


def _model_options(args: Namespace, p: float, span: float) -> dict[str, Any]:
    if args.model == "improved":
        return {"radius": args.radius}
    if args.model == "constrained":
        return {}
    q = 2.0 if args.q is None else args.q
    # With λ = span^(p − q), heights in metres and in feet give the same surface.
    lam = math.exp(np.clip((p - q) * math.log(span or 1), -700, 700)) if p < math.inf else 1.0
    return {"q": q, "lam": lam if args.lam is None else args.lam}


def _check_reach(layout: Layout, model: GraphModel, args: Namespace) -> None:
    """Refuse a graph of the user's choice in which some part has no label, and report one of ours."""
    graph, rows = layout.graph, np.flatnonzero(model.unreached[layout.nodes])
    if not rows.size:
        return
    example = f"the node {graph.names[rows[0]]!r}" if graph.names else f"line {layout.table.lines[rows[0]]}"
    fact = f"{rows.size:,} of the {len(layout.nodes):,} rows, such as {example}"
    if graph.points is None:
        fill = "the mean label" if layout.targets.classes is None else "the commonest class"
    else:
        fill = "the prediction of the nearest row that is reached"
    if args.fill_unreached or (args.epsilon is args.neighbors is args.edges is None):
        say("unreached", f"no label reaches {fact}; they get {fill}")
        return
    remedy = "Label a node in each part of the graph" if args.edges else "Use more --neighbors"
    if args.epsilon is not None and graph.points is not None:
        remedy = (
            f"Use --epsilon {connectivity_radius(graph.points) * (1 + 1e-5):.6g}, which connects all rows"
        )
    raise ValueError(f"No label reaches {fact}. {remedy}, or pass --fill-unreached to give them {fill}.")


def _from_nearest(model: GraphModel, values: Floats) -> Floats:
    """Fill unreached points one by one: a cluster may be a long survey line, which no constant fits."""
    points, unreached = model.graph.points, model.unreached
    if points is not None and unreached.any():
        values[unreached] = values[~unreached][
            nearest_neighbors(points[~unreached], 1, points[unreached])[1][:, 0]
        ]
    return values


def _classify(model: GraphModel, args: Namespace, options: dict[str, Any]) -> tuple[Floats, float]:
    from cvxplap.learn import UnreachedWarning, classify

    if args.max_iter is not None:
        raise ValueError("--max-iter applies only to quantities, and these labels are classes.")
    labels = model.labels.spread(model.graph.n)
    with warnings.catch_warnings(action="ignore", category=UnreachedWarning):  # already reported
        result = classify(
            model.graph, labels, p=model.p, model=args.model, solver=args.solver, tol=args.tol, **options
        )
    return result.labels.astype(float), result.gap
