"""Sweeps over n, ε, p, model and sample, and the scaling laws that they show."""

from cvxplap.sweeps.plan import epsilon_grid
from cvxplap.sweeps.running import read_sweep, sweep
from cvxplap.sweeps.scaling import critical_radii, fit_exponents

__all__ = ["critical_radii", "epsilon_grid", "fit_exponents", "read_sweep", "sweep"]
