"""The paper's numerical experiments as sweeps, and our exponents beside the published ones."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from cvxplap.arrays import Floats
from cvxplap.consistency.setups import PAPER_1D, PAPER_2D, Setup
from cvxplap.graphs import Graph
from cvxplap.models import Improved
from cvxplap.sweeps.plan import epsilon_grid
from cvxplap.sweeps.running import sweep
from cvxplap.sweeps.scaling import RADII, fit_exponents

if TYPE_CHECKING:
    import pandas as pd

TOL = 1e-6
"""The gap of every solve, which settles the values to about 1e-4: far below the noise between samples."""


def improved_within(graph: Graph, labels: Any, p: float, *, multiple: float, unreached: str) -> Improved:
    """Return the improved model whose radius is a `multiple` of ε."""
    return Improved(graph, labels, p, multiple * (graph.epsilon or 0), unreached=unreached)


IMPROVED = {
    f"improved, R = {name}": partial(improved_within, multiple=multiple)
    for name, multiple in (("2ε", 2), ("ε", 1), ("ε/2", 0.5))
}


class Experiment(NamedTuple):
    """One sweep of the paper.

    The grid of ε starts where hardly a sample is connected. It ends at `reach` · n^(-1/p), far enough
    past ε_upper for the smoothing, and no further, because the widest graphs take nearly all the time. At the
    n that the figures show, it goes on to `widest`. Without a `reach` only that n is run.
    """

    setup: Setup
    p: float
    model: Any
    widest: float
    reach: float | None = None

    def grid(self, n: int, shown: int) -> Floats:
        """Return the ε for n points."""
        d = self.setup.d
        lowest = 0.6 * (math.log(n) / n / (1 if d == 1 else 2)) ** (1 / d)
        highest = max((self.reach or 0) * n ** (-1 / self.p), self.widest if n == shown else 0)
        return epsilon_grid(lowest, max(highest, 4 * lowest), 6 if d == 1 else 8)


EXPERIMENTS = {
    "1d-p1.5": Experiment(PAPER_1D, 1.5, "constrained", widest=0.06, reach=4.5),
    "1d-p2": Experiment(PAPER_1D, 2, "constrained", widest=0.125, reach=3.2),
    "1d-p2-improved": Experiment(PAPER_1D, 2, "improved", widest=0.125, reach=1.4),
    "2d-p2": Experiment(PAPER_2D, 2, "constrained", widest=0.2),
    "2d-p4": Experiment(PAPER_2D, 4, "constrained", widest=0.4, reach=2.4),
    "2d-p4-improved": Experiment(PAPER_2D, 4, IMPROVED, widest=0.14),
}

_PUBLISHED = {
    "1d-p1.5": {"eps_conn": -0.879},
    "1d-p2": {"eps_conn": -0.879},
    "2d-p4": {"eps_conn": -0.452, "eps_upper": -0.270},
}


@dataclass
class Protocol:
    """The paper's experiments, each run when it is first needed and kept in a subfolder of `folder`."""

    folder: Path
    sizes: tuple[int, ...] = (80, 160, 320, 640, 1280, 2560, 5120)
    samples: int = 100
    seed: int = 0
    n_jobs: int | None = None
    tables: "dict[str, pd.DataFrame]" = field(default_factory=dict, init=False, repr=False)

    @property
    def shown(self) -> int:
        """The n of the figures that show one n."""
        return min(1280, max(self.sizes))

    def table(self, name: str) -> "pd.DataFrame":
        """Return the table of one of the `EXPERIMENTS`."""
        if name not in self.tables:
            experiment = EXPERIMENTS[name]
            self.tables[name] = sweep(
                experiment.setup,
                self.sizes if experiment.reach else self.shown,
                partial(experiment.grid, shown=self.shown),
                experiment.p,
                experiment.model,
                samples=self.samples,
                seed=self.seed,
                tol=TOL,
                folder=self.folder / name,
                n_jobs=self.n_jobs,
                progress=name,
            )
        return self.tables[name]


def compare_exponents(tables: "Mapping[str, pd.DataFrame]") -> "pd.DataFrame":
    """Return our exponents, the published ones and the theory's, for those of `tables` that have any.

    The theory's are the limits for large n: −1/d for ε_conn, less a logarithm, and −1/p for ε_upper.
    """
    import pandas as pd

    rows = []
    for name in (name for name in _PUBLISHED if name in tables):
        d, p = EXPERIMENTS[name].setup.d, EXPERIMENTS[name].p
        theory = {"eps_conn": -1 / d, "eps_upper": -1 / p}
        for fit in fit_exponents(tables[name]).to_dict("records"):
            if (radius := fit["quantity"]) in RADII:
                theirs = {"published": _PUBLISHED[name].get(radius), "theory": theory.get(radius)}
                ours = {key: fit[key] for key in ("exponent", "low", "high", "constant", "sizes")}
                rows.append({"d": d, "p": p, "radius": radius} | ours | theirs)
    return pd.DataFrame(rows)
