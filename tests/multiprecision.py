"""Minimizers of small graph models, to some 25 digits. No code is shared with the package's solvers.

Each |z|^p becomes (z² + δ²)^(p/2), which damped Newton steps minimize as p rises and δ falls.
"""

import json
from pathlib import Path
from typing import NamedTuple

import mpmath as mp
import numpy as np

import cvxplap as cl

SMOOTHING_DIGITS = 40
STORED = sorted(Path(__file__).with_name("exact").glob("*.json"))


class Truth(NamedTuple):
    values: list
    objective: mp.mpf

    def distance(self, values):
        """The largest difference from `values`, rounded only after the subtraction."""
        return max(abs(mp.fsub(float(a), b, exact=True)) for a, b in zip(values, self.values, strict=True))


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
    """Return the terms (i, j, c, p) of Σ c |f_i − f_j|^p, and f with None where it is unknown."""
    graph, p = model.graph, mp.mpf(model.p)
    factor = mp.mpf(1)
    if graph.epsilon is not None:
        epsilon = mp.mpf(graph.epsilon)
        factor = 2 * epsilon ** -graph.points.shape[1] / (graph.n**2 * epsilon**p)
    pairs = zip(graph.edges.tolist(), graph.affinities.tolist(), strict=True)
    terms = [(i, j, factor * eta, p) for (i, j), eta in pairs]
    known = [None] * graph.n
    labels = dict(zip(model.labels.nodes.tolist(), map(mp.mpf, model.labels.values.tolist()), strict=True))
    if isinstance(model, cl.Improved):
        for node, point in enumerate(graph.points):
            distance, nearest = min((mp.norm((point - graph.points[i]).tolist()), i) for i in labels)
            if distance < model.radius:
                known[node] = labels[nearest]
    for node, label in labels.items():
        if isinstance(model, cl.Penalized):
            terms.append((node, len(known), mp.mpf(model.lam), mp.mpf(model.q)))
            known.append(label)
        else:
            known[node] = label
    return terms, known


def total(terms, f, delta):
    return mp.fsum(c * ((f[i] - f[j]) ** 2 + delta**2) ** (p / 2) for i, j, c, p in terms)


def newton_step(terms, f, delta, free):
    """Return −H⁻¹g at every node, by Gaussian elimination on the rows of the free nodes."""
    rows = {node: dict.fromkeys([*free, "right"], mp.mpf(0)) for node in free}
    for i, j, c, p in terms:
        z = f[i] - f[j]
        square = z * z + delta**2
        common = c * p * square ** (p / 2 - 1)
        slope, curvature = common * z, common * ((p - 1) * z * z + delta**2) / square
        for node, other, sign in ((i, j, 1), (j, i, -1)):
            if node in rows:
                rows[node]["right"] -= sign * slope
                rows[node][node] += curvature
                if other in rows:
                    rows[node][other] -= curvature
    for k, pivot in enumerate(free):
        for node in free[k + 1 :]:
            if ratio := rows[node][pivot] / rows[pivot][pivot]:
                for column in [*free[k + 1 :], "right"]:
                    rows[node][column] -= ratio * rows[pivot][column]
    step = [mp.mpf(0)] * len(f)
    for k, node in reversed(list(enumerate(free))):
        row = rows[node]
        step[node] = (row["right"] - mp.fsum(row[other] * step[other] for other in free[k + 1 :])) / row[node]
    return step


def moved(f, step, length):
    return [value + length * change for value, change in zip(f, step, strict=True)]


def descend(terms, f, delta, free, accuracy):
    """Take damped Newton steps until one is shorter than `accuracy`."""
    level = total(terms, f, delta)
    for _ in range(5000):
        step = newton_step(terms, f, delta, free)
        if max(map(abs, step)) < accuracy:
            return moved(f, step, 1)
        length, ceiling = mp.mpf(1), level * (1 + 1000 * mp.eps)
        while (level := total(terms, moved(f, step, length), delta)) > ceiling:
            length /= 2
        # Across the kink of a low power, a step can land as high as it began.
        while (shorter := total(terms, moved(f, step, length / 2), delta)) < level * (1 - 1000 * mp.eps):
            length, level = length / 2, shorter
        f = moved(f, step, length)
    raise ArithmeticError("The multiprecision solve did not converge.")


def minimize(model):
    """Return the minimizer of a Constrained, Penalized or Improved model with p > 1, and the minimum."""
    highest = max(model.p, getattr(model, "q", 1))
    with mp.workdps(3 * SMOOTHING_DIGITS + int(4 * highest)):
        terms, known = state(model)
        fixed = [value for value in known if value is not None]
        span = max(fixed) - min(fixed)
        free = [node for node, value in enumerate(known) if value is None]
        f = [fixed[0] if value is None else value for value in known]
        if span > 0 and free:
            f = follow_path(terms, f, free, span, highest)
        return Truth(f[: model.graph.n], total(terms, f, 0))


def follow_path(terms, f, free, span, highest):
    least = span / mp.mpf(10) ** SMOOTHING_DIGITS
    kinked = min(p for *_, p in terms) < 2
    delta, cap = (span / 10 if kinked else least), 2
    while True:
        eased = [(i, j, c * span ** (p - min(p, cap)), min(p, cap)) for i, j, c, p in terms]
        f = descend(eased, f, delta, free, span / 10_000)
        if cap >= highest:
            break
        cap *= 1.5
    guess = f
    while delta > least:
        # The path is nearly linear in δ, so the last two points predict the next.
        before, f = f, descend(terms, guess, delta, free, delta / 1000)
        guess, delta = [now + (now - then) / 100 for now, then in zip(f, before, strict=True)], delta / 100
    return descend(terms, guess, delta, free, least)
