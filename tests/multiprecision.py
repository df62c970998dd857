"""Minimizers of the paper's models on small graphs, to 30 digits. No code is shared with the package's solvers."""

import json
from pathlib import Path

import composite_truth
import mpmath as mp
import numpy as np
from composite_truth import Problem, Term

import cvxplap as cl

STATEMENT_DIGITS = 120  # of the weights, whose factor no float holds exactly
STORED = sorted(Path(__file__).with_name("exact").glob("*.json"))


def stored_problem(path):
    """Return the model of a file in STORED, with its minimizer and minimum, rounded to double precision."""
    data = json.loads(path.read_text())
    if "points" in data:
        graph = cl.Graph.from_points(data["points"], data["epsilon"])
    else:
        graph = cl.Graph.from_edges(data["edges"], data["weights"], data["n"])
    options = {name: data[name] for name in ("q", "lam") if name in data}
    model = getattr(cl, data["model"].title())(graph, dict(data["labels"]), data["p"], **options)
    return model, np.array(data["values"]), data["objective"]


def state(model):
    """Return the Problem of a Constrained, Penalized or Improved model, from the paper's formulas."""
    graph, p = model.graph, mp.mpf(model.p)
    factor = mp.mpf(1)
    if graph.epsilon is not None:
        epsilon = mp.mpf(graph.epsilon)
        factor = 2 * epsilon ** -graph.points.shape[1] / (graph.n**2 * epsilon**p)
    terms = [Term("power", p, graph.heads, graph.tails, [factor * eta for eta in graph.affinities.tolist()])]
    known, nodes, values = np.full(graph.n, np.nan), model.labels.nodes, model.labels.values
    if isinstance(model, cl.Improved):
        for node, point in enumerate(graph.points):
            distances = [mp.norm((point - centre).tolist()) for centre in graph.points[nodes]]
            if min(distances) < model.radius:
                known[node] = values[np.argmin(distances)]
    if isinstance(model, cl.Penalized):
        anchors = graph.n + np.arange(len(nodes))
        terms.append(Term("power", model.q, nodes, anchors, np.broadcast_to(model.lam, len(nodes))))
        known = np.r_[known, values]
    else:
        known[nodes] = values
    return Problem(terms, known, graph.n)


def minimize(model):
    """Return the Truth of a model that `state` takes."""
    with mp.workdps(STATEMENT_DIGITS):
        return composite_truth.minimize(state(model))
