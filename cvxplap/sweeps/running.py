"""Running a sweep: in parallel, with progress, and from where it was stopped."""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from cvxplap.answers.calls import as_solver
from cvxplap.arrays import as_number, tolerates_underflow
from cvxplap.consistency.setups import Setup
from cvxplap.consistency.wiring import chosen_size
from cvxplap.extras import require
from cvxplap.sweeps.description import describe
from cvxplap.sweeps.folder import Folder
from cvxplap.sweeps.plan import Plan
from cvxplap.sweeps.sample import Method, Row, Sample, run_sample

if TYPE_CHECKING:
    import pandas as pd

_WORTH_WORKERS = 300_000  # the nodes, over all solves, that take longer than starting processes does
_BATCH = 4  # samples for each worker
_SAME_ERROR = 1e-4, 1e-12  # by this share, and this rounding, two machines or releases may differ


@tolerates_underflow
def sweep(
    setup: Setup,
    n: int | Iterable[int],
    epsilon: float | Iterable[float] | Callable[[int], Any] | None = None,
    p: float | Iterable[float] = 2,
    model: Any = "constrained",
    *,
    k: int | Iterable[int] | Callable[[int], Any] | None = None,
    alpha: float = 0.0,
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
        A function is called as `model(graph, labels, p, unreached=...)`, and with the set-up's `source`, `lower`
        and `upper` if it has them. It returns a graph model.
    k : as `epsilon`, and in its place
        Join each point to its k nearest neighbours. A function's k is rounded. The limit has the density power 1 − p/d.
    alpha : float
        Divide the weights by (d_i d_j)^α. The limit of ε-graphs then has the density power 2 − 2α.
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
        One row for each solve: model, p, n, sample, k if that was given, epsilon, eps_conn, edges, connected, filled,
        error, gap, failed and message. A failed solve keeps its row, with the error NaN, and draws a warning.
    """
    if not isinstance(setup, Setup):
        raise TypeError(f"setup must be a Setup, such as PAPER_1D or PAPER_2D, not {setup!r}.")
    if unreached not in ("mean", "nearest"):
        raise ValueError(f"unreached must be 'mean' or 'nearest' in a sweep, not {unreached!r}.")
    solver = solver if callable(solver) else as_solver(solver)
    if callable(solver) and tol is not None:
        raise ValueError("tol= serves only a named solver. Bind it to your own with functools.partial.")
    method = Method(solver, None if tol is None else as_number(tol, "tol", above=0), norm, unreached)
    wiring = setup.wiring(k is not None, alpha)
    plan = Plan(setup, n, wiring, chosen_size(epsilon, k), p, model, samples, seed, method)
    store = None if folder is None else Folder(folder)
    return _tabulate(_run(plan, store, n_jobs, progress), list(plan.models))


def _run(plan: Plan, store: Folder | None, n_jobs: int | None, progress: bool | str) -> Iterable[list[Row]]:
    """Return the rows of every sample, and solve those that the folder lacks."""
    from tqdm.auto import tqdm

    finished = {}
    if store is not None:
        if not store.manifest.exists():  # a limit that is refused must leave nothing behind
            plan.solve_limits()
        store.claim(describe(plan))
        finished = store.load()
        if finished and plan.has_own_code:
            plan.solve_limits()
            _check_answers(plan, store, finished)
    # Sample by sample, so that the bar moves evenly and a stopped sweep has some results for every n.
    keys = [(size, number) for number in range(plan.samples) for size in reversed(plan.counts)]
    if not (waiting := [key for key in keys if key not in finished]):
        return finished.values()
    plan.solve_limits()
    is_small = sum(n * plan.solves(n) for n, _ in waiting) < _WORTH_WORKERS
    title = progress if isinstance(progress, str) else "Sweep"
    with tqdm(desc=title, total=len(keys), initial=len(finished), disable=not progress, delay=1) as bar:
        for rows in _in_parallel((plan.sample(*key) for key in waiting), n_jobs, is_small=is_small):
            if store is not None:
                store.save(rows)
            finished[rows[0]["n"], rows[0]["sample"]] = rows
            bar.update()
    return finished.values()


@tolerates_underflow
def read_sweep(folder: str | os.PathLike[str]) -> "pd.DataFrame":
    """Return the table of the samples that are finished in a sweep's folder."""
    store = Folder(folder)
    models = [name for name, _ in store.experiment()["model"]]
    if not (finished := store.load()):
        raise ValueError(f"No sample in {folder} is finished yet.")
    return _tabulate(finished.values(), models)


def _check_answers(plan: Plan, store: Folder, finished: dict[tuple[int, int], list[Row]]) -> None:
    """Refuse to resume if the user's code no longer gives a stored row.

    Its fingerprint cannot see everything on which it depends, such as a list, a file or another module.
    """
    probe = plan.sample(*max(finished)).probe()
    (rows,) = _in_parallel([probe], None, is_small=True)
    for row, stored in zip(rows, finished[max(finished)][(probe.only or 0) * len(rows) :], strict=False):
        if not np.isclose(row["error"], stored["error"], *_SAME_ERROR, equal_nan=True):
            raise store.refusal(
                f"the solver or the model {row['model']!r}. At n={row['n']}, sample={row['sample']} and "
                f"epsilon={row['epsilon']:g} the error is now {row['error']:.6g}, and was {stored['error']:.6g}. "
                "A solver that draws random numbers needs a seed"
            )


def _in_parallel(samples: Iterable[Sample], n_jobs: int | None, *, is_small: bool) -> Iterator[list[Row]]:
    """Yield the rows of each sample as it finishes."""
    joblib = require("joblib", extra="sweeps")
    backend, configured = joblib.parallel.get_active_backend()
    n_jobs = n_jobs or configured or (backend.default_n_jobs if is_small else -1)
    options = {"n_jobs": n_jobs, "batch_size": 1, "max_nbytes": None}
    if backend.supports_return_generator:
        yield from joblib.Parallel(return_as="generator_unordered", **options)(
            map(joblib.delayed(run_sample), samples)
        )
        return
    # This backend returns only whole batches, and its pickler knows no lambda.
    jobs = (
        joblib.delayed(run_sample)(joblib.wrap_non_picklable_objects(each, keep_wrapper=False))
        for each in samples
    )
    with joblib.Parallel(**options) as parallel:
        while batch := list(islice(jobs, _BATCH * joblib.effective_n_jobs(n_jobs))):
            yield from parallel(batch)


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
