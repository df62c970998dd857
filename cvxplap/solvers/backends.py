"""Running a CVXPY problem on Clarabel or SCS, so that Ctrl-C stops it.

Neither can be stopped while it sets up: Clarabel holds the GIL, and SCS catches the signal and forgets it.
After that Clarabel can be stopped at each iteration, and SCS at every 25th. So a problem on which these take
long is solved in a process of its own, which can be killed.
"""

import os
import signal
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from types import SimpleNamespace
from typing import Any

import cvxpy as cp
import numpy as np

from cvxplap.solvers import worker

_COMPILING = threading.Lock()  # the filters of `warnings` belong to the whole process
# The entries of the constraint matrix at which Clarabel sets up in about 0.5 s, and SCS in 0.1 s. A process
# takes about 0.2 s to start, which is little beside a solve of that size.
_MOST_ENTRIES_IN_PROCESS = {"clarabel": 150_000, "scs": 15_000}


def run(problem: cp.Problem, solver: str, tol: float, max_iter: int) -> tuple[bool, str]:
    """Solve `problem`. Return whether its variables now hold an iterate, and what went wrong, if anything.

    Unlike `problem.solve`, this neither warns nor raises on a failure, and keeps the last iterate of a stall.
    """
    with _COMPILING, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        data, chain, inverse = problem.get_problem_data(solver.upper(), solver_opts={})
    answer: Any
    if not isinstance(data, dict):  # with no variable, CVXPY evaluates the problem itself
        answer = chain.solve_via_data(problem, data, solver_opts={})
        status, x = ("solved" if answer.status == cp.OPTIMAL else "infeasible"), []
    else:
        try:
            answer = _solve(_as_task(data, solver, tol, max_iter))
        except ChildProcessError as error:
            return False, f"{solver} broke down ({error})"
        status, x = (answer["info"] if solver == "scs" else answer)["status"], answer["x"]
        if solver == "clarabel":
            answer = SimpleNamespace(**answer | {"status": "Solved"})
    if "infeasible" in status.lower() or "unbounded" in status:
        return False, f"{solver} found no feasible point"
    solution = chain.invert(answer, inverse)
    if solution.status not in cp.settings.SOLUTION_PRESENT or not np.isfinite(x).all():
        return False, f"{solver} broke down ({status})"
    with np.errstate(all="ignore"):
        problem.unpack(solution)
    return True, "" if status.lower() in ("solved", "almostsolved") else f"{solver} stalled ({status})"


def _as_task(data: dict[str, Any], solver: str, tol: float, max_iter: int) -> worker.Task:
    """Return the problem in types that load without CVXPY."""
    arrays = {name: data[name] for name in ("P", "c", "A", "b") if name in data}
    coefficients = [arrays["c"], *(arrays[name].data for name in ("P", "A") if name in arrays)]
    if np.isnan(arrays["b"]).any() or not all(np.isfinite(part).all() for part in coefficients):
        raise ValueError("The problem's data contain NaN or an infinite coefficient. Check its constants.")
    cones = {kind: getattr(data["dims"], kind) for kind in worker.CONES}
    return {"solver": solver, "arrays": arrays, "cones": cones, "tol": tol, "max_iter": max_iter}


def _solve(task: worker.Task) -> worker.Answer:
    large = task["arrays"]["A"].nnz > _MOST_ENTRIES_IN_PROCESS[task["solver"]]
    if large and (answer := _in_a_process(task)) is not None:
        return answer
    return _in_a_thread(task) if task["solver"] == "clarabel" else worker.solve(task)


def _in_a_thread(task: worker.Task) -> worker.Answer:
    """Leave this thread free to take the signal, whose exception Clarabel's callback would swallow."""
    abandoned, pool = threading.Event(), ThreadPoolExecutor(1)
    try:
        return pool.submit(worker.solve, task, abandoned.is_set).result()
    finally:
        abandoned.set()
        pool.shutdown(wait=False)


def _in_a_process(task: worker.Task) -> worker.Answer | None:
    """Return None if no worker can start or if it raises. The caller then meets any error at first hand."""
    if not sys.executable or getattr(sys, "frozen", False):  # the executable is not Python
        return None
    command = [sys.executable, "-P", worker.__file__]  # -P keeps the worker's neighbours off its path
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
    pipe = subprocess.PIPE
    try:
        child: Any = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=environment
        )
    except OSError:
        return None
    try:
        with suppress(OSError, EOFError):  # the worker has ended early
            worker.send(task, child.stdin)
            return worker.receive(child.stdout)
    except BaseException:
        child.kill()
        raise
    finally:
        child.communicate()  # closes its input, on which it ends
    if (
        child.returncode == -signal.SIGINT
    ):  # a terminal signals the worker too, but no thread save the main one
        raise KeyboardInterrupt
    if child.returncode < 0:
        raise ChildProcessError(
            f"its process was ended by signal {-child.returncode}, perhaps for lack of memory"
        )
    return None
