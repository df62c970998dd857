"""How often, and how tightly, `reference` proves its values.

python benchmarks/proofs.py                    500 seeded random problems
python benchmarks/proofs.py --only 17 230      two of them
python benchmarks/proofs.py --composite        500 with sources, bounds, kinks and second energies
python benchmarks/proofs.py --million          a proof on a million edges
"""

import argparse
import math
import time
from typing import NamedTuple

import numpy as np
from families import geometric_graph, log_uniform, with_dangling_parts, with_spread_weights
from tqdm import tqdm

import cvxplap as cl

MODELS = ("constrained", "penalized", "improved")


class Problem(NamedTuple):
    model: cl.Constrained | cl.Penalized | cl.Improved
    traits: str


class Trial(NamedTuple):
    number: int
    p: float  # of a composite problem, the least exponent
    bound: float  # as a share of the range of the values and labels
    seconds: float
    story: str
    is_wrong: bool | None = None  # None where the bound was not checked against a minimizer

    @property
    def target(self):
        return 1e-9 if self.p >= 2 else 1e-6


def problem(number, seed=0):
    """Return problem `number` of the family `seed`, which depends on nothing else."""
    rng = np.random.default_rng([seed, number])
    n, d = round(log_uniform(rng, 50, 5000)), int(rng.integers(1, 11))
    spread, dangling = rng.random(2) < 1 / 3
    extra = n // 10 if dangling else 0
    graph, kind = geometric_graph(rng, rng.random((n - extra, d)))
    nodes = rng.choice(graph.n, int(rng.integers(2, 11)), replace=False)
    heights = rng.normal(size=len(nodes)) if rng.random() < 0.5 else np.arange(len(nodes)) % 2
    labels = dict(zip(nodes.tolist(), heights.tolist(), strict=True))
    if dangling:
        graph, kind = with_dangling_parts(rng, graph, extra), kind + ", dangling parts"
    if spread:
        graph, kind = with_spread_weights(rng, graph), kind + ", spread weights"
    p = round(float(rng.uniform(1.2, 2) if rng.random() < 1 / 3 else log_uniform(rng, 2, 20)), 2)
    return Problem(build_model(rng, MODELS[number % 3], graph, labels, p), f"{d}-D {kind}")


def build_model(rng, name, graph, labels, p):
    if name == "constrained":
        return cl.Constrained(graph, labels, p)
    if name == "improved":
        return cl.Improved(graph, labels, p)
    q = float(rng.choice([1.5, 2, 2, 3, p]))
    return cl.Penalized(graph, labels, p, q, float(log_uniform(rng, 0.01, 100)))


def attempt(number, seed, solver):
    model, traits = problem(number, seed)
    began = time.perf_counter()
    try:
        exact = cl.reference(model, solver=solver)
        bound, note = exact.error_bound / np.ptp(model.labels.values), exact.note
    except cl.ConvergenceError as error:
        bound, note = math.inf, str(error)
    return Trial(number, model.p, bound, time.perf_counter() - began, f"{model!r}; {traits}. {note}")


def attempt_composite(number, seed, solver):
    import known_minimizers  # it needs mpmath, which the other problems do not

    case = known_minimizers.problem(number, seed)
    model, began = case.model(), time.perf_counter()
    try:
        exact = cl.reference(model, solver=solver)
    except cl.ConvergenceError as error:
        return Trial(
            number, case.least_exponent, math.inf, time.perf_counter() - began, f"{case.traits}. {error}"
        )
    seconds, span, story = (
        time.perf_counter() - began,
        case.span(exact.values),
        f"{case.traits}. {exact.note}",
    )
    is_wrong = None
    if exact.error_bound < math.inf and (error := case.error(exact.values)) is not None:
        is_wrong, story = bool(error > exact.error_bound), f"true error {float(error) / span:.1e}, {story}"
    return Trial(number, case.least_exponent, exact.error_bound / span, seconds, story, is_wrong)


def show(trial):
    print(f"  problem {trial.number}: {trial.bound:.1e} in {trial.seconds:.2f} s, {trial.story}")


def summarize(trials):
    misses = [trial for trial in trials if not trial.bound <= trial.target]
    proved, seconds = len(trials) - len(misses), sum(trial.seconds for trial in trials)
    print(f"Proved within target: {proved} of {len(trials)} ({proved / len(trials):.1%}) in {seconds:.0f} s")
    for title, target in (("p < 2", 1e-6), ("2 <= p <= 20", 1e-9)):
        if bounds := sorted(trial.bound for trial in trials if trial.target == target):
            worst = ", ".join(f"{bound:.1e}" for bound in bounds[:-4:-1])
            print(
                f"{title}: {sum(bound <= target for bound in bounds)} of {len(bounds)} within {target:g}; "
                f"median {bounds[len(bounds) // 2]:.1e}; worst {worst}"
            )
    if checked := [trial for trial in trials if trial.is_wrong is not None]:
        wrong = [trial for trial in checked if trial.is_wrong]
        print(f"Bounds checked against the true minimizer: {len(checked)}, of which wrong: {len(wrong)}")
        for trial in wrong:
            show(trial)
    print("Slowest:")
    show(max(trials, key=lambda trial: trial.seconds))
    print("Misses:", *(trial.number for trial in misses) if misses else ["none"])
    for trial in misses:
        show(trial)


def prove_million_edges(seed):
    points = np.random.default_rng(seed).random((100_000, 2))
    points[:2] = (0.2, 0.5), (0.8, 0.5)
    graph = cl.Graph.from_points(points, max(0.0085, 1.01 * cl.connectivity_radius(points)))
    for p in (1.5, 4):
        model = cl.Constrained(graph, {0: 0.0, 1: 1.0}, p)
        began = time.perf_counter()
        exact = cl.reference(model, solver="newton")
        print(f"{model!r}: error bound {exact.error_bound:.1e} in {time.perf_counter() - began:.1f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--count", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0, help="chooses the family of problems")
    parser.add_argument("--solver", choices=["clarabel", "newton"], default="clarabel")
    parser.add_argument("--only", type=int, nargs="+", metavar="NUMBER", help="run just these problems")
    parser.add_argument("--composite", action="store_true", help="draw composite problems instead")
    parser.add_argument("--million", action="store_true", help="prove a million-edge problem instead")
    args = parser.parse_args()
    if args.million:
        prove_million_edges(args.seed)
    else:
        numbers = tqdm(args.only or range(args.count), unit="problem", disable=None)
        run = attempt_composite if args.composite else attempt
        summarize([run(number, args.seed, args.solver) for number in numbers])


if __name__ == "__main__":
    main()
