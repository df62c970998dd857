"""The package as a whole: its layers, what importing it loads, and its use from threads and processes."""

import ast
import hashlib
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import cvxplap as cl

SOURCE = Path(cl.__file__).parent
LAYERS = [
    ["arrays", "atomic", "compiled", "extras", "threads"],
    ["graphs"],
    ["program"],
    ["linalg"],
    ["models"],
    ["certificates"],
    ["solvers"],
    ["solving"],
    ["baselines", "consistency"],
    ["learn", "sweeps", "validation"],
    ["testing", "files", "plots"],
    ["cli"],
]
RANKS = {name: rank for rank, names in enumerate(LAYERS) for name in names}


def imported_parts(node):
    """Yield the parts of the package imported under `node`, except by a result's `plot` method."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.ImportFrom) and child.module.startswith("cvxplap."):
            yield child.module.split(".")[1]
        elif not (isinstance(child, ast.FunctionDef) and child.name == "plot"):
            yield from imported_parts(child)


def test_imports_follow_the_layers():
    wrong = [
        f"{path.relative_to(SOURCE)} imports {other}"
        for path in SOURCE.rglob("*.py")
        if (part := path.relative_to(SOURCE).parts[0].removesuffix(".py")) in RANKS
        for other in imported_parts(ast.parse(path.read_text(encoding="utf-8")))
        if RANKS[other] > RANKS[part]
    ]
    assert wrong == []


def run(code, **environment):
    command = [sys.executable, "-c", f"import sys, hashlib, cvxplap as cl\n{code}"]
    return subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, check=True
    ).stdout


def test_a_solve_loads_no_heavy_library():
    heavy = {"cvxpy", "matplotlib", "networkx", "pandas", "sklearn"}
    assert run(f"cl.solve(cl.paper_2d(100)); print(sorted({heavy} & set(sys.modules)))") == "[]\n"


@pytest.mark.parametrize("name", [*cl.__all__, "baselines", "learn", "plots", "testing"])
def test_each_public_name_exists(name):
    assert getattr(cl, name) is not None


def test_the_same_bits_in_every_thread_and_process():
    def digest(_=None):
        return hashlib.sha256(cl.solve(cl.paper_2d(4000, 0.05)).values.tobytes()).hexdigest()

    with ThreadPoolExecutor(4) as pool:
        digests = {digest(), *pool.map(digest, range(4))}
    code = "print(hashlib.sha256(cl.solve(cl.paper_2d(4000, 0.05)).values.tobytes()).hexdigest())"
    assert digests == {run(code, OMP_NUM_THREADS="1").strip()}
