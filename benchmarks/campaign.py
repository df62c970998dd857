"""Does `solve` give values within 1e-5 of the range, or else raise ConvergenceError, at any p?

python benchmarks/campaign.py                        1,000 seeded random problems
python benchmarks/campaign.py --only 17 230          two of them
python benchmarks/campaign.py --models improved      those of one model

The judge reads the values only, never a gap or a certificate. It takes the largest of:
  - the distance to the minimizer, on labeled chains and on manufactured problems, where that is known;
  - half the furthest that a node, a cluster or a level set wants to move alone (shifts.py);
  - half the distance to the answer from another start. At q = 1 only differences are unique, and compared.

None exceeds the true error, so each quiet miss is real, though it may be the other start's. But "right" is a proof
only where the minimizer is known. Elsewhere the judge finds at best half of an error, and it is blind to one that
both starts share, if that is spread so smoothly over many edges that no set it tries is out of place.
"""

import argparse
import math
import time
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from families import dyadic, hops_from, log_uniform, random_graph
from shifts import Statement, least_error
from tqdm import tqdm

import cvxplap as cl

TOLERANCE = 1e-5
BANDS = ((1.05, 2), (2, 20), (20, 100), (100, 300), (300, 1000))
PENALTIES = {"penalized q=1": 1, "penalized q=1.5": 1.5, "penalized q=2": 2, "penalized q=p": None}
# Their number is prime to that of BANDS, so consecutive problems pass through every pair.
MODELS = ("constrained", "improved", *PENALTIES, "source", "obstacle", "manufactured")
STARTS = ("default", "constant", "random")


class Problem(NamedTuple):
    model: cl.Constrained | cl.Penalized | cl.Improved
    statement: Statement
    labels: dict
    exact: np.ndarray | None
    starts: list  # the one on trial, and another to compare with
    traits: str


class Trial(NamedTuple):
    number: int
    outcome: str  # "right", "raised" or "quiet miss"
    error: float  # as a share of the range
    is_exact: bool
    seconds: float
    story: str


def model_of(number):
    return MODELS[number % len(MODELS)]


def band_of(number):
    return BANDS[number % len(BANDS)]


def state(model, source=0.0, lower=-np.inf, upper=np.inf):
    """Return the Statement of a graph model, from the paper's formulas and the keywords that it was given."""
    graph, log_weights = model.graph, np.log(model.graph.affinities)
    if graph.epsilon is not None:
        log_weights += math.log(2 / graph.n**2) - (model.p + graph.points.shape[1]) * math.log(graph.epsilon)
    source, lower, upper, y = (np.full(graph.n, entry, float) for entry in (source, lower, upper, np.nan))
    energy = graph.heads, graph.tails, log_weights, model.p
    if isinstance(model, cl.Penalized):
        y[model.labels.nodes] = model.labels.values
        return Statement(*energy, source, lower, upper, y, model.q, model.lam)
    fixed = model.imposed if isinstance(model, cl.Improved) else model.labels
    lower[fixed.nodes] = upper[fixed.nodes] = fixed.values
    return Statement(*energy, source, lower, upper, y)


def chain_minimizer(statement):
    """Between two fixed nodes the flow is constant, so each rise is in proportion to w^(−1/(p−1))."""
    fixed, log_weights = np.flatnonzero(statement.lower == statement.upper), statement.log_weights
    f = np.interp(np.arange(len(statement.y)), fixed, statement.lower[fixed])
    for first, last in pairwise(fixed):
        between = log_weights[first:last]
        rises = np.cumsum(np.exp((between.min() - between) / (statement.p - 1)))
        f[first + 1 : last] = f[first] + (f[last] - f[first]) * rises[:-1] / rises[-1]
    return f


def manufacture(rng, graph, p):
    """Return values, and a source and an obstacle of which they are exactly the minimizer.

    Every difference is 0 or ±1, so its powers are exact at any p, and so are the sums of the dyadic flows.
    """
    f = hops_from(graph, rng.choice(graph.n, rng.integers(1, 6)))
    flows = p * graph.affinities * (f[graph.heads] - f[graph.tails])
    source = np.bincount(graph.heads, flows, graph.n) - np.bincount(graph.tails, flows, graph.n)
    if rng.random() < 0.5:
        return f, {"source": source}
    touching = rng.random(graph.n) < 0.2
    return f, {"source": source - touching * rng.integers(3, size=graph.n), "lower": f - ~touching / 4}


def random_obstacles(rng, n, labels):
    """Return bounds on a tenth of the unlabeled nodes each, within and a little beyond the labels' range."""
    low, high = min(labels.values()), max(labels.values())
    heights, side = low + (high - low) * rng.uniform(-0.2, 1.2, n), rng.integers(10, size=n)
    side[list(labels)] = -1
    return {"lower": np.where(side == 0, heights, -np.inf), "upper": np.where(side == 1, heights, np.inf)}


def random_source(rng, graph, p):
    """Return a source that sums to exactly 0, whose flows make differences of about 1 or less."""
    size = 2.0 ** round(math.log2(p * np.median(graph.affinities) * log_uniform(rng, 0.01, 1)))
    count = min(int(rng.integers(1, 6)), graph.n // 2) if rng.random() < 0.5 else graph.n // 2
    amounts = dyadic(rng.uniform(0.1, 1, count) / math.sqrt(count), 20)
    return size * rng.permutation(np.r_[amounts, -amounts, np.zeros(graph.n - 2 * count)])


def problem(number, seed=0):
    """Return problem `number` of the family `seed`, which depends on nothing else."""
    rng, name = np.random.default_rng([seed, number]), model_of(number)
    p, n = round(float(log_uniform(rng, *band_of(number))), 2), round(log_uniform(rng, 20, 2000))
    graph, traits = random_graph(rng, n)
    while name == "improved" and graph.points is None:
        graph, traits = random_graph(rng, n)
    nodes = rng.choice(graph.n, int(rng.integers(2, 11)), replace=False)
    heights = rng.normal(size=len(nodes)) if rng.random() < 0.5 else np.arange(len(nodes)) % 2.0
    q, lam = PENALTIES.get(name, 2) or p, float(log_uniform(rng, 1e-4, 10))
    form, exact, extras = name.split()[0], None, {}
    if name == "manufactured":
        p, weights = math.ceil(16 * p) / 16, dyadic(graph.affinities, 10) + 2.0**-10
        graph = cl.Graph.from_edges(graph.edges, weights, graph.n)
        exact, extras = manufacture(rng, graph, p)
        heights = exact[nodes]
    labels = dict(zip(nodes.tolist(), heights.tolist(), strict=True))
    if name == "obstacle":
        form = rng.choice(["constrained", "penalized"])
        extras = random_obstacles(rng, graph.n, labels)
    if name == "source":
        # With an ε the energy's factor would put a source of equal force outside the floating-point range.
        graph = cl.Graph.from_edges(graph.edges, graph.affinities, graph.n, graph.points)
        form = rng.choice(
            ["constrained", "penalized", "unlabeled", "improved"][: 3 + (graph.points is not None)]
        )
        labels, extras = {} if form == "unlabeled" else labels, {"source": random_source(rng, graph, p)}
    if form == "penalized":
        model = cl.Penalized(graph, labels, p, q, lam, **extras)
    else:
        model = (cl.Improved if form == "improved" else cl.Constrained)(graph, labels, p, **extras)
    statement = state(model, **extras)
    if traits.startswith("chain") and name in ("constrained", "improved"):
        exact = chain_minimizer(statement)
    low, high, start = heights.min(), heights.max(), int(rng.integers(len(STARTS)))
    guesses = None, np.full(graph.n, rng.choice([0, low, high])), rng.uniform(low, high, graph.n)
    starts = [guesses[start], guesses[0 if start else 2]]
    return Problem(model, statement, labels, exact, starts, f"{name}; {traits}; {STARTS[start]} start")


def judge(case, values):
    """Return the errors that each test finds, as shares of the range."""
    if not np.isfinite(values).all():
        return {"not finite": math.inf}
    span = np.ptp(np.r_[values if case.exact is None else case.exact, list(case.labels.values())]) or 1
    errors = {"shifts": least_error(case.statement, values, span)}
    if case.exact is not None:
        return errors | {"exact": np.abs(values - case.exact).max() / span}
    if not case.labels:
        errors["mean"] = abs(np.average(values, weights=case.model.graph.matrix.sum(axis=1))) / span
    try:
        apart = values - cl.solve(case.model, start=case.starts[1]).values
    except cl.ConvergenceError:
        return errors
    distance = np.ptp(apart) / 2 if case.statement.q == 1 else np.abs(apart).max()
    return errors | {"one of two starts": distance / 2 / span}


def attempt(number, seed):
    case = problem(number, seed)
    story, is_exact, began = f"{case.model!r}; {case.traits}", case.exact is not None, time.perf_counter()
    try:
        values = cl.solve(case.model, start=case.starts[0]).values
    except cl.ConvergenceError as error:
        return Trial(number, "raised", 0.0, is_exact, time.perf_counter() - began, f"{story}. {error}")
    seconds, errors = time.perf_counter() - began, judge(case, values)
    worst, found = max(errors.values()), ", ".join(f"{test} {error:.1e}" for test, error in errors.items())
    outcome = "right" if worst <= TOLERANCE else "quiet miss"
    return Trial(number, outcome, worst, is_exact, seconds, f"{story}. Errors: {found}")


def show_row(title, trials):
    if trials:
        counts = (
            sum(trial.outcome == outcome for trial in trials) for outcome in ("right", "raised", "quiet miss")
        )
        worst, seconds = max(trial.error for trial in trials), sum(trial.seconds for trial in trials)
        print("", title, len(trials), *counts, f"{worst:.1e}", f"{seconds:.1f} |", sep=" | ")


def summarize(trials, verbose):
    print(" | | Problems | Right | Raised | Quiet misses | Worst error | Seconds |\n " + "|---" * 7 + "|")
    for low, high in BANDS:
        show_row(
            f"p from {low} to {high}", [trial for trial in trials if band_of(trial.number) == (low, high)]
        )
    for name in MODELS:
        show_row(name, [trial for trial in trials if model_of(trial.number) == name])
    show_row("minimizer known", [trial for trial in trials if trial.is_exact])
    show_row("all", trials)
    for outcome in ("raised", "quiet miss"):
        numbers = [trial.number for trial in trials if trial.outcome == outcome]
        print(f"{outcome.capitalize()}:", *numbers or ["none"])
    for trial in trials:
        if verbose or trial.outcome != "right":
            print(f"  problem {trial.number}: {trial.outcome} in {trial.seconds:.2f} s, {trial.story}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0, help="chooses the family of problems")
    parser.add_argument("--only", type=int, nargs="+", metavar="NUMBER", help="run just these problems")
    names = list(dict.fromkeys(name.split()[0] for name in MODELS))
    parser.add_argument("--models", nargs="+", choices=names, default=names, help="skip the other models")
    args = parser.parse_args()
    numbers = [
        number for number in args.only or range(args.count) if model_of(number).split()[0] in args.models
    ]
    trials = [attempt(number, args.seed) for number in tqdm(numbers, unit="problem", disable=None)]
    summarize(trials, verbose=bool(args.only))


if __name__ == "__main__":
    main()
