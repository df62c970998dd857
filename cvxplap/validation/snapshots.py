"""Independent copies of a model that was read from CVXPY, each with a problem and variables of its own."""

import io
import pickle
from typing import Any

import cvxpy as cp
import numpy as np

from cvxplap.models.reading import Stated
from cvxplap.models.reading.tree import dense


class Snapshot:
    """A model as it was read. CVXPY's own deep copy would not do: it alters the original, and fails once solved."""

    def __init__(self, model: Stated) -> None:
        _Pickler(stream := io.BytesIO(), pickle.HIGHEST_PROTOCOL).dump(model)
        self._bytes = stream.getvalue()

    def copy(self) -> Stated:
        """Return the model with empty variables and duals, and with its Parameters at the values that were read."""
        model: Stated = pickle.loads(self._bytes)
        for parameter, value in model._reading.layout.parameters.values():
            if parameter.value is None or not np.array_equal(dense(parameter.value), value):
                parameter.value = value.copy()
        # An earlier answer left in them would let a solver pass by doing nothing.
        constraints = model.curved if model.problem is None else model.problem.constraints
        for variable in (*model.variables, *(dual for each in constraints for dual in each.dual_variables)):
            variable.save_value(None)
        return model


class _Pickler(pickle.Pickler):
    def reducer_override(self, item: Any) -> Any:
        if isinstance(item, cp.Problem):  # without its status, and the solvers that it keeps alive
            return cp.Problem, (item.objective, item.constraints)
        if isinstance(item, cp.CallbackParam):  # its function would follow the user's own Parameters
            return _parameter, (item.shape, item.name(), item.value, item.is_nonneg(), item.is_nonpos())
        return NotImplemented


def _parameter(shape: tuple[int, ...], name: str, value: Any, nonneg: bool, nonpos: bool) -> cp.Parameter:
    return cp.Parameter(shape, name, value, nonneg=nonneg, nonpos=nonpos and not nonneg)
