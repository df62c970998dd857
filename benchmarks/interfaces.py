"""The time of everything else that users call. speed.py runs it."""

import contextlib
import io
import tempfile
import time
from pathlib import Path

import numpy as np

import cvxplap as cl
from cvxplap import cli

PAPER = {(0.2, 0.5): 0, (0.8, 0.5): 1}


def best_time(call):
    times = []
    while len(times) < 2 or (len(times) < 7 and sum(times) < 1):
        began = time.perf_counter()
        call()
        times.append(time.perf_counter() - began)
    return min(times)


def calls(n, seed, folder):
    rng = np.random.default_rng(seed)
    points, wide = rng.random((n, 2)), rng.normal(size=(n // 5, 50))
    epsilon, labels = (8 / n) ** 0.5, {0: 0.0, 1: 1.0}
    graph = cl.Graph.from_points(points, epsilon)
    matrix, network = graph.matrix, cl.Graph.from_neighbors(points).to_networkx()
    model = cl.Constrained(graph, labels, 4)
    values = cl.solve(model).values
    table = Path(folder, "points.csv")
    rows = [f"{x},{y},{x + y if row < 50 else ''}" for row, (x, y) in enumerate(points.tolist())]
    table.write_text("\n".join(["x,y,height", *rows]))

    def command():
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            assert not cli.main(
                ["solve", str(table), "--label", "height", "--p", "4", "-o", f"{folder}/out.csv"]
            )

    return {
        "Graph.from_points": lambda: cl.Graph.from_points(points, epsilon),
        "Graph.from_neighbors": lambda: cl.Graph.from_neighbors(points),
        "the same, n/5 in 50-D": lambda: cl.Graph.from_neighbors(wide),
        "Graph.from_edges": lambda: cl.Graph.from_edges(graph.edges),
        "Graph.from_matrix": lambda: cl.Graph.from_matrix(matrix),
        "Graph.from_networkx (10-NN)": lambda: cl.Graph.from_networkx(network),
        "connectivity_radius": lambda: cl.connectivity_radius(points),
        "solve Constrained": lambda: cl.solve(cl.Constrained(graph, labels, 4)),
        "solve Penalized": lambda: cl.solve(cl.Penalized(graph, labels, 4, lam=3.0)),
        "solve Improved": lambda: cl.solve(cl.Improved(graph, labels, 4)),
        "solve at p = inf": lambda: cl.solve(cl.Constrained(graph, labels, np.inf)),
        "solve Continuum, n cells": lambda: cl.solve(cl.Continuum(PAPER, 4, resolution=int(n**0.5))),
        "reference from Newton": lambda: cl.reference(model, "newton"),
        "certify": lambda: cl.certify(model, values),
        "cvxplap solve, in process": command,
    }


def interfaces(seed):
    """Other calls, in ms, on 1,000 and 100,000 points of the plane with 12 edges each, at p = 4"""
    with tempfile.TemporaryDirectory() as small, tempfile.TemporaryDirectory() as large:
        sizes = calls(1000, seed, small), calls(100_000, seed, large)
        for name in sizes[0]:
            print(f"{name:30}", *(f"{1e3 * best_time(each[name]):9.1f}" for each in sizes), flush=True)
    began = time.perf_counter()
    report = cl.validate(lambda model: cl.solve(model).values)
    print(
        f"validate, {len(cl.catalogue())} cases: {time.perf_counter() - began:.2f} s, passed: {report.passed}"
    )
    began = time.perf_counter()
    table = cl.sweep(cl.PAPER_2D, 1280, cl.epsilon_grid(0.05, 0.2), p=4, samples=20, seed=seed)
    print(f"sweep, {len(table)} solves at n = 1280: {time.perf_counter() - began:.2f} s")
