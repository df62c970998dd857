"""Running a sweep: in parallel, with progress, and from where it was stopped."""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

from cvxplap.answers.calls import as_solver
from cvxplap.arrays import as_number, tolerates_underflow
from cvxplap.consistency.setups import Setup
from cvxplap.extras import require
from cvxplap.sweeps.folder import Folder
from cvxplap.sweeps.plan import Plan
from cvxplap.sweeps.sample import Method, Row, run_sample

if TYPE_CHECKING:
    import pandas as pd

_WORTH_WORKERS = 300_000  # the nodes, over all solves, that take longer than starting processes does


@tolerates_underflow
def sweep(
    setup: Setup,
    n: int | Iterable[int],
    epsilon: float | Iterable[float] | Callable[[int], Any] | None = None,
    p: float | Iterable[float] = 2,
    model: Any = "constrained",
    *,
    samples: int = 10,
    seed: int = 0,
    solver: str | Callable[..., Any] = "newton",
    tol: float | None = None,
    norm: str | float = "lp",
    unreached: str = "mean",
    folder: str | os.PathLike[str] | None = None,
    n_jobs: int | None = None,
    progress: bool | str = True,
) -> "pd.DataFrame":
    """Measure the consistency error for every model, p, n, sample and ε.

    Parameters
    ----------
    setup : Setup
    n, p : a number, or several
    epsilon : a number, several, or a function of n that returns either
        By default, a geometric grid from below the connectivity radius to 25 times its neighbours.
    model : a name, a class, a function, a list of these, or {name: any of these}
        A function is called as `model(graph, labels, p, unreached=...)`, and returns a graph model.
    samples, seed : int
        The results depend on these alone, and not on the number of workers.
    solver : a name that `solve` knows, or `solver(model) -> values`
        If it has an argument `start`, it gets the values at the ε before, or None.
    tol : float, optional
        The relative gap, for a named solver.
    norm : str or float
        As for `consistency_error`. For p ≤ d and no `setup.truth`, errors are from the best constant.
    unreached : "mean" or "nearest"
        The fill of the nodes that no label reaches, below the connectivity radius.
    folder : path, optional
        Where each sample is kept as it finishes. The same call then resumes from there.
    n_jobs : int, optional
        The number of workers. By default, as `joblib.parallel_config` says, or else all cores unless the
        sweep is small.
    progress : bool or str
        Whether to show a bar, or its title.

    Returns
    -------
    DataFrame
        One row for each solve: model, p, n, sample, epsilon, eps_conn, edges, connected, filled, error, gap,
        failed and message. A failed solve keeps its row, with the error NaN, and draws a warning.
    """
    from tqdm.auto import tqdm

    if unreached not in ("mean", "nearest"):
        raise ValueError(f"unreached must be 'mean' or 'nearest' in a sweep, not {unreached!r}.")
    solver = solver if callable(solver) else as_solver(solver)
    if callable(solver) and tol is not None:
        raise ValueError("tol= serves only a named solver. Bind it to your own with functools.partial.")
    method = Method(solver, None if tol is None else as_number(tol, "tol", above=0), norm, unreached)
    plan = Plan(setup, n, epsilon, p, model, samples, seed, method)
    store, finished = None if folder is None else Folder(folder), {}
    if store is not None:
        store.claim(plan.describe())
        finished = store.load()
    # Sample by sample, so that the bar moves evenly and a stopped sweep has some results for every n.
    keys = [(size, number) for number in range(plan.samples) for size in reversed(plan.sizes)]
    waiting = [key for key in keys if key not in finished]
    title = progress if isinstance(progress, str) else "Sweep"
    with tqdm(desc=title, total=len(keys), initial=len(finished), disable=not progress, delay=1) as bar:
        for rows in _run(plan, waiting, n_jobs):
            if store is not None:
                store.save(rows)
            finished[rows[0]["n"], rows[0]["sample"]] = rows
            bar.update()
    return _tabulate(finished.values(), list(plan.models))


@tolerates_underflow
def read_sweep(folder: str | os.PathLike[str]) -> "pd.DataFrame":
    """Return the table of the samples that are finished in a sweep's folder."""
    store = Folder(folder)
    models = [name for name, _ in store.experiment()["model"]]
    if not (finished := store.load()):
        raise ValueError(f"No sample in {folder} is finished yet.")
    return _tabulate(finished.values(), models)


def _run(plan: Plan, keys: list[tuple[int, int]], n_jobs: int | None) -> Iterator[list[Row]]:
    if not keys:
        return iter(())
    joblib = require("joblib", extra="sweeps")
    plan.solve_limits()
    if n_jobs is None:
        backend, n_jobs = joblib.parallel.get_active_backend()
        small = sum(n * plan.solves(n) for n, _ in keys) < _WORTH_WORKERS
        n_jobs = n_jobs or (backend.default_n_jobs if small else -1)
    parallel = joblib.Parallel(n_jobs, return_as="generator_unordered", batch_size=1, max_nbytes=None)
    return parallel(joblib.delayed(run_sample)(plan.sample(*key)) for key in keys)


def _tabulate(samples: Iterable[list[Row]], models: list[str]) -> "pd.DataFrame":
    import pandas as pd

    rows = [row for sample in samples for row in sample]
    rows.sort(key=lambda row: (models.index(row["model"]), row["p"], row["n"], row["sample"], row["epsilon"]))
    if failed := [row for row in rows if row["failed"]]:
        first = ", ".join(f"{key}={failed[0][key]}" for key in ("model", "p", "n", "sample", "epsilon"))
        warnings.warn(
            f"{len(failed):,} of {len(rows):,} solves failed: see the columns 'failed' and 'message'. "
            f"The first, at {first}: {failed[0]['message']}",
            RuntimeWarning,
            stacklevel=4,
        )
    return pd.DataFrame(rows)
