"""Seeded composite problems with unique minimizers, and for three in five the minimizer itself."""

import sys
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import mpmath as mp
import numpy as np
from families import dyadic, geometric_graph, hops_from, log_uniform

import cvxplap as cl

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))  # the judge is the test suite's
import composite_truth

KINDS = (
    "poisson",
    "obstacle",
    "total variation",
    "denoise",
    "isotonic",
    "double-phase",
    "huber-ranking",
    "torsion",
    "directed",
)
TRUTHS = ("manufactured", None, "manufactured", None, "multiprecision")  # in turn; five is prime to nine
SMALL = 60  # the most nodes that multiprecision solves in seconds
# The bits of manufactured values and weights. A flow at p = 4 then has 3 · 12 + 4, which leaves room for sums.
VALUE_BITS, WEIGHT_BITS = 12, 4


class Composite(NamedTuple):
    case: dict  # laid out like the files in tests/exact-models
    problem: composite_truth.Problem
    exact: np.ndarray | None
    truth_by: str | None
    traits: str

    @property
    def least_exponent(self):
        powers = [term.parameter for term in self.problem.terms if term.kind in ("power", "one-sided")]
        return min(powers)

    def model(self):
        """Return the public graph model where there is one, and else the sum of terms."""
        case, kind = self.case, self.case["model"]
        if kind not in ("poisson", "obstacle", "denoise"):
            return composite_truth.as_model(self.problem)
        graph = cl.Graph.from_edges(case["edges"], case["weights"], case["n"])
        extras = {name: case[name] for name in ("source", "lower", "upper") if name in case}
        if kind == "denoise":
            return cl.Penalized(graph, case["y"], case["p"], 2, case["lam"], **extras)
        return cl.Constrained(graph, dict(case["labels"]), case["p"], **extras)

    def span(self, values):
        return np.ptp(np.r_[values, self.case.get("y", [])])

    def error(self, values):
        """Return an error that `values` are known to have, or None where the minimizer is not known."""
        if self.truth_by == "manufactured":
            return composite_truth.Truth(self.exact.tolist(), mp.nan).distance(values)
        if self.truth_by == "multiprecision":
            truth = composite_truth.minimize(self.problem)
            doubt = composite_truth.DOUBT * composite_truth.span(self.problem, truth.values)
            return max(truth.distance(values) - doubt, 0)
        return None


def random_case(rng, kind, graph, p):
    """Return data on the scale at which every term matters."""
    x, n, m, (heads, tails) = graph.points, graph.n, len(graph.edges), graph.edges.T
    step = float(np.median(np.linalg.norm(x[heads] - x[tails], axis=1)))  # of a function of slope 1
    case = {"model": "denoise" if kind == "total variation" else kind, "p": p, "n": n, "labels": []}
    case |= {"edges": graph.edges, "weights": graph.affinities * np.exp(0.5 * rng.normal(size=m))}
    if case["model"] in ("denoise", "isotonic", "directed"):
        return case | {"y": (x[:, 0] > 0.5) + 0.3 * rng.normal(size=n), "lam": log_uniform(rng, 1, 30, n)}
    if kind == "huber-ranking":
        offsets = x[heads, 0] - x[tails, 0] + 0.05 * rng.standard_cauchy(m)
        return case | {"M": 0.25, "offsets": offsets, "labels": [(0, 0.0)]}
    outermost = np.argsort(-np.abs(x - 0.5).max(axis=1))[: max(n // 10, 2)]
    nodes = outermost if rng.random() < 0.5 else rng.choice(n, rng.integers(2, 11), replace=False)
    heights = x[nodes, 0] * (kind == "double-phase" or (kind != "torsion" and rng.random() < 0.5))
    case["labels"] = list(zip(nodes.tolist(), heights.tolist(), strict=True))
    if kind == "double-phase":
        return case | {"second": step ** (p - 1.5) * rng.random(m)}
    if kind == "obstacle":
        # Each bound is built round a node, so that the lower one always lifts the values.
        peak, pit = (
            ((x - x[node]) ** 2).sum(axis=1) for node in rng.permutation(np.delete(range(n), nodes))[:2]
        )
        lower = np.maximum(1 - 12 * peak, -1)
        upper = np.maximum(0.2 + 12 * pit, lower + 0.05)
        lower[nodes], upper[nodes] = -1, 2
        return case | {"lower": lower, "upper": upper}
    case["source"] = 30 * step**p * (1 + rng.normal(size=n))
    return case | {"slope": step} if kind == "torsion" else case


def chosen_values(rng, kind, graph, case):
    """Return dyadic values with the plateaus or the steepest slopes that the kind of problem makes."""
    x = graph.points[:, 0]
    if kind in ("total variation", "isotonic"):
        return dyadic(x, int(rng.integers(2, 7)))
    if kind == "torsion":
        hops = hops_from(graph, [node for node, _ in case["labels"]])
        return case["slope"] * np.minimum(hops, hops.max() // 2 + dyadic(rng.random(graph.n), 6))
    # No two are equal, since at p > 2 a difference of exactly 0 is a case of its own.
    return np.sort(rng.choice(2**VALUE_BITS, graph.n, replace=False)) / 2**VALUE_BITS


def subgradient(rng, term, z):
    """Return a slope of φ at z, exactly. At a kink it is one of five, the ends of the range among them."""
    share = Fraction(int(rng.integers(5)), 4)
    if term.kind == "huber":
        return max(-1, min(z / Fraction(term.parameter), 1))
    if z < 0 and term.kind != "power":
        return 0
    if term.kind == "wall":
        if z > 0:
            raise ArithmeticError("The chosen values are not feasible.")
        return share
    p = int(term.parameter)
    return 2 * share - 1 if z == 0 and p == 1 else p * abs(z) ** (p - 1) * (1 if z > 0 else -1)


def manufacture(rng, kind, graph, case):
    """Return the case with dyadic data and the source that makes chosen values its minimizer, and those values."""
    case = {name: entry for name, entry in case.items() if name != "source"}
    for name in {"weights", "lam", "second", "slope"} & set(case):
        case[name] = dyadic(case[name], WEIGHT_BITS) + 2.0**-WEIGHT_BITS
    for name in {"y", "offsets"} & set(case):
        case[name] = dyadic(case[name], VALUE_BITS)
    f = chosen_values(rng, kind, graph, case)
    case |= {"labels": [(node, float(f[node])) for node, _ in case["labels"]], "second_p": 2}
    if kind == "obstacle":
        side = rng.integers(5, size=graph.n)
        case |= {"lower": f - (side != 0) / 8, "upper": f + (side != 1) / 8}
    problem = composite_truth.from_case(case)
    values = [Fraction(value) for value in np.r_[f, problem.known[graph.n :]]]
    net = [Fraction(0)] * len(values)
    for term in problem.terms:
        offsets = np.zeros(len(term.heads)) if term.offsets is None else term.offsets
        for head, tail, weight, offset in zip(term.heads, term.tails, term.weights, offsets, strict=True):
            flow = Fraction(weight) * subgradient(rng, term, values[head] - values[tail] - Fraction(offset))
            net[head] += flow
            net[tail] -= flow
    if any(float(amount) != amount for amount in net[: graph.n]):
        raise ArithmeticError("The source is not exact in floating point.")
    return case | {"source": np.array(net[: graph.n], float)}, f


def problem(number, seed=0):
    """Return problem `number` of the family `seed`, which depends on nothing else."""
    rng = np.random.default_rng([seed, number])
    kind, truth_by = KINDS[number % len(KINDS)], TRUTHS[number % len(TRUTHS)]
    n, d = (
        round(log_uniform(rng, 50, SMALL if truth_by == "multiprecision" else 2000)),
        int(rng.integers(1, 4)),
    )
    points = rng.random((n, d))
    # Every edge then runs from left to right, which is the order of isotonic and directed problems.
    graph, family = geometric_graph(rng, points[np.argsort(points[:, 0])])
    p = round(float(rng.uniform(1.2, 2) if rng.random() < 1 / 3 else log_uniform(rng, 2, 20)), 2)
    if truth_by == "manufactured":
        p = int(rng.integers(2, 5))
    p = {"total variation": 1, "huber-ranking": 2}.get(kind, p)
    case, exact = random_case(rng, kind, graph, p), None
    if truth_by == "manufactured":
        case, exact = manufacture(rng, kind, graph, case)
    traits = f"{truth_by or 'random'} {kind}, p={p:g}, on a {d}-D {family} graph of {n:,} nodes"
    return Composite(case, composite_truth.from_case(case), exact, truth_by, traits)
