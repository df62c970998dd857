"""The timings of docs/measurements.md that have no script of their own: speed.py [SECTION ...] [--seed N].

Run it on an idle machine. It needs the extra `benchmarks`.
"""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import interfaces
import networkx as nx
import numpy as np
from composite import CASES as COMPOSITES
from peers import Case, ball_case, knn_case
from problems import problem, random_case
from race import EVERY, ITERATIVE, LARGE, SMALL, measure, product, race

import cvxplap as cl

HERE = Path(__file__).parent


def summarize(ratios):
    print(f"geometric mean {np.exp(np.log(ratios).mean()):.2f}x, worst {min(ratios):.2f}x")


def ball_of_degree(n, d, degree, p, seed):
    volume = {1: 2, 2: np.pi, 3: 4 * np.pi / 3}[d]
    return ball_case(n, d, (degree / n / volume) ** (1 / d), p, seed)


def yardstick(seed):
    """race.py --large"""
    summarize(race(SMALL + LARGE, seed))


def variety(seed):
    """The same race on other sizes, dimensions and p"""
    cases = [
        ("1-D n=5000 p=3", partial(ball_of_degree, 5000, 1, 40, 3), EVERY),
        ("2-D n=600 p=2.5", partial(ball_of_degree, 600, 2, 25, 2.5), EVERY),
        ("2-D n=3000 p=1.7", partial(ball_of_degree, 3000, 2, 25, 1.7), EVERY),
        ("2-D n=20000 p=2", partial(ball_of_degree, 20_000, 2, 25, 2), ITERATIVE),
        ("2-D n=20000 p=10", partial(ball_of_degree, 20_000, 2, 25, 10), ITERATIVE),
        ("3-D n=4000 p=1.4", partial(ball_of_degree, 4000, 3, 40, 1.4), ITERATIVE),
        ("3-D kNN n=10000 p=6", partial(knn_case, 10_000, 3, 6), ITERATIVE),
        ("5-D kNN n=20000 p=1.5", partial(knn_case, 20_000, 5, 1.5), ITERATIVE),
        ("20-D kNN n=5000 p=4", partial(knn_case, 5000, 20, 4), ITERATIVE),
    ]
    summarize(race(cases, seed))


def network_case(network, p, seed):
    edges = np.array(network(seed).edges)
    n = edges.max() + 1
    return Case(n, edges, np.ones(len(edges)), np.array([0, n // 2, n - 1]), np.array([0.0, 0.3, 1.0]), p)


def with_spread_weights(build, decades, seed):
    case = build(seed)
    return case._replace(weights=10 ** np.random.default_rng(seed).uniform(0, decades, len(case.edges)))


def awkward(seed):
    """Hubs, long paths, and weights spanning 1e8"""
    hubs = partial(network_case, partial(nx.barabasi_albert_graph, 30_000, 3))
    path = partial(network_case, lambda _: nx.path_graph(100_000), 3)
    plane = partial(ball_of_degree, 5000, 2, 25, 3)
    cases = [
        ("hubs n=30000 p=3", partial(hubs, 3), ITERATIVE),
        ("hubs n=30000 p=1.5", partial(hubs, 1.5), ITERATIVE),
        ("path n=100000 p=3", partial(with_spread_weights, path, 1), ("direct",)),
        ("2-D weights 1e8 p=3", partial(with_spread_weights, plane, 8), ("direct", "approx-chol")),
        ("kNN weights 1e8 p=4", partial(with_spread_weights, partial(knn_case, 5000, 10, 4), 8), ITERATIVE),
    ]
    summarize(race(cases, seed))


def untuned(seed):
    """The same race on small graphs of the plane, and on neighbour graphs in 3-D and 30-D"""
    cases = [
        ("2-D n=640 p=4", partial(ball_case, 640, 2, 0.1, 4), EVERY),
        ("2-D n=640 p=1.5", partial(ball_case, 640, 2, 0.11, 1.5), EVERY),
        ("3-D kNN n=2000 p=4", partial(knn_case, 2000, 3, 4), EVERY),
        ("3-D kNN n=30000 p=3", partial(knn_case, 30_000, 3, 3), ITERATIVE),
        ("30-D kNN n=2000 p=5", partial(knn_case, 2000, 30, 5), ITERATIVE),
        ("30-D kNN n=10000 p=1.5", partial(knn_case, 10_000, 30, 1.5), ITERATIVE),
    ]
    summarize(race(cases, seed))


def large(seed):
    """The same race at a million edges"""
    race([("2-D n=80000 p=5", partial(ball_case, 80_000, 2, 0.01, 5), ITERATIVE)], seed)


def clarabel(seed):
    """solve(model, "clarabel") against the peer's CVXPY program"""
    subprocess.run([sys.executable, HERE / "conic.py", "--seed", str(seed)], check=True)


def in_new_process(code, **environment):
    """Return the seconds that a new interpreter takes, its peak memory in GB, and what it printed."""
    # A child's peak starts at its parent's size, so a small process stands between.
    watcher = (
        "import resource, subprocess, sys, time; began = time.perf_counter();"
        "subprocess.run([sys.executable, '-c', sys.argv[1]], check=True);"
        "print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-c", watcher, code]
    *printed, usage = subprocess.check_output(
        command, cwd=HERE, env=os.environ | environment, text=True
    ).splitlines()
    seconds, peak = map(float, usage.split())
    return seconds, peak * (1 if sys.platform == "darwin" else 1024) / 1e9, " ".join(printed)


def million(seed):
    """A million points in 2-D at p = 4, from points to certified answer"""
    code = f"import cvxplap as cl; m = cl.paper_2d(10**6, 0.00277, seed={seed}); print(m, cl.solve(m))"
    print("{:.1f} s, {:.2f} GB: {}".format(*in_new_process(code)))


def time_thrice(case):
    """Print the edges, and the best time: the first run also pays for memory that the machine has never used."""
    product(SMALL[1][1](0))
    print(len(case.edges), min(measure(product, case)[0] for _ in range(3)))


def growth(seed):
    """From 100,000 to 10 million edges, at p = 4"""
    kinds = {
        "2-D": "ball_of_degree({} // 14, 2, 28, 4, {})",
        "3-D": "ball_of_degree({} // 22, 3, 48, 4, {})",
        "5-D kNN": "knn_case({} // 6, 5, 4, {})",
    }
    for name, builder in kinds.items():
        rows = []
        for edges in (10**5, 10**6, 10**7):
            _, memory, printed = in_new_process(
                f"from speed import *; time_thrice({builder.format(edges, seed)})"
            )
            rows.append([*map(float, printed.split()), memory])
        edges, seconds, memory = np.transpose(rows)
        exponent = np.polyfit(np.log(edges), np.log(seconds), 1)[0]
        per_edge = " then ".join(f"{each:.0f}" for each in 1e9 * np.diff(memory) / np.diff(edges))
        print(
            f"{name:8} {seconds.round(3)} s: exponent {exponent:.2f}; {per_edge} bytes for each further edge"
        )


def image(seed):
    """A noisy photograph of 1024 by 1024 pixels, denoised by total variation and proved, in a new process"""
    code = f"""
import time, numpy as np, cvxplap as cl, skimage.data, skimage.transform
photograph = skimage.transform.resize(skimage.data.camera(), (1024, 1024))
noisy = photograph + 0.1 * np.random.default_rng({seed}).normal(size=photograph.shape)
def denoise(y, lam):
    pixels = cl.Graph.from_image(np.zeros(y.shape))
    return cl.reference(cl.Penalized(pixels, y.ravel(), p=1, q=2, lam=lam), "newton")
denoise(noisy[:9, :9], 1)
for lam in (20, 5, 1):
    began = time.perf_counter()
    print(f"lam={{lam}}: bound {{denoise(noisy, lam).error_bound:.0e}}, {{time.perf_counter() - began:.1f}} s;")
"""
    print("{2} at most {1:.2f} GB".format(*in_new_process(code)))


def shapes(seed):
    """Total variation on a path and on a star, which are hard for a maximum flow, at 100,000 and a million edges"""
    for name, heads in (("path", np.arange), ("star", partial(np.zeros, dtype=int))):
        times = []
        for m in (100, 10**5, 10**6):  # the first compiles
            graph = cl.Graph.from_edges(np.column_stack([heads(m), np.arange(1, m + 1)]))
            noisy = np.sin(np.linspace(0, 9, m + 1)) + np.random.default_rng(seed).normal(size=m + 1)
            times.append(
                cl.solve(cl.Penalized(graph, noisy, p=1, lam=20 / m if name == "path" else 0.5)).seconds
            )
        print(f"{name} {times[1]:.2f} s, {times[2]:.2f} s")


def solve_composite(model, p, nodes, seed):
    """Return the edges, the seconds, and the longest time for which Ctrl-C would have gone unanswered."""
    cl.solve(problem(random_case(model, p, 300, seed))[0])
    case = random_case(model, p, nodes, seed)
    stated, answers = problem(case)[0], [time.perf_counter()]
    signal.signal(signal.SIGALRM, lambda *_: answers.append(time.perf_counter()))
    signal.setitimer(signal.ITIMER_REAL, 0.02, 0.02)
    cl.solve(stated)
    signal.setitimer(signal.ITIMER_REAL, 0)
    answers.append(time.perf_counter())
    return len(case["edges"]), answers[-1] - answers[0], np.diff(answers).max()


def composites(seed):
    """The problems of composite.py, from 100,000 to a million edges"""
    for model, p in COMPOSITES:
        rows = []
        for nodes in (8700, 87_000):
            code = f"from speed import *; print(*solve_composite({model!r}, {p}, {nodes}, {seed}))"
            _, memory, printed = in_new_process(code)
            rows.append([*map(float, printed.split()), memory])
        edges, seconds, waits, memory = np.transpose(rows)
        print(
            f"{model:14}p={p:<3}{seconds.round(2)} s: exponent {np.polyfit(np.log(edges), np.log(seconds), 1)[0]:.2f}; "
            f"{1e9 * np.ptp(memory) / np.ptp(edges):.0f} bytes an edge; Ctrl-C within {waits.max():.2f} s",
            flush=True,
        )


def startup(seed):
    """A new process that imports cvxplap and solves 1,280 points"""
    code = f"import cvxplap as cl; cl.solve(cl.paper_2d(1280, seed={seed}))"
    with tempfile.TemporaryDirectory() as cache:
        times = [in_new_process(code, NUMBA_CACHE_DIR=cache)[0] for _ in range(4)]
    print(f"the first run ever {times[0]:.1f} s, later ones {min(times[1:]):.2f} s")


SECTIONS = [
    yardstick,
    untuned,
    variety,
    large,
    awkward,
    clarabel,
    million,
    image,
    shapes,
    growth,
    composites,
    startup,
    interfaces.interfaces,
]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=", ".join(section.__name__ for section in SECTIONS))
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    by_name = {section.__name__: section for section in SECTIONS}
    for section in [by_name[name] for name in args.sections] or SECTIONS:
        print(f"\n== {section.__doc__}", flush=True)
        section(args.seed)
