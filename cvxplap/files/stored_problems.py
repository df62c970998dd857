"""A CVXPY problem, as it was read, as variables of the stored format, and back."""

import json
import math
import sys
from typing import Any

import numpy as np
import scipy.sparse as sp

from cvxplap.arrays import frozen
from cvxplap.files.restored import Restored, Statement
from cvxplap.files.stored_terms import program_variables, read_finite, read_program
from cvxplap.files.stored_variables import Variables
from cvxplap.program.rows import Rows

_OUTER = ("sign", "constant", "log_scale", "shift", "exponent")


def is_stated(model: Any) -> bool:
    """Whether a model came from a CVXPY problem. CVXPY is not imported to find out."""
    reading = sys.modules.get("cvxplap.models.reading")
    return isinstance(model, Restored) or (reading is not None and isinstance(model, reading.Stated))


def problem_variables(model: Any) -> dict[str, Any]:
    """Return the terms and the rows of such a model, and the way back to the user's values and objective."""
    if model.curved:
        raise TypeError(
            f"The problem cannot be saved: a file holds only affine constraints and bounds on values and on "
            f"differences, not {model.curved[0]!s:.80}."
        )
    if isinstance(model, Restored):
        variables, scales, outer = model.statement
    else:
        variables = [(each.name(), each.shape) for each in model.variables]
        scales, outer = model.scales, model.outer
    return {
        **program_variables(model.program),
        "variables": json.dumps([[name, list(map(int, shape))] for name, shape in variables]),
        "scales": scales,
        **{f"objective_{name}": getattr(outer, name) for name in _OUTER},
        **_row_variables(model.rows),
        "caveat": model.caveat,
    }


def read_problem(stored: Variables, n: int) -> Restored:
    """Build such a model again."""
    from cvxplap.models.outer import Outer

    outer = Outer(**{name: read_finite(stored, f"objective_{name}", 1).item() for name in _OUTER})
    if abs(outer.sign) != 1 or outer.shift < 0 or outer.exponent <= 0:
        raise ValueError(
            "objective_sign must be 1 or -1, objective_shift at least 0, and objective_exponent above 0."
        )
    scales = frozen(read_finite(stored, "scales", n)) if "scales" in stored else None
    if scales is not None and not scales.all():
        raise ValueError("the variable scales must not be 0.")
    variables, rows = _read_shapes(stored.text("variables"), n), _read_rows(stored, n)
    program = read_program(stored, n, elsewhere=0 if rows is None else rows.matrix.nnz)
    if not outer.is_plain and any(term.function.is_linear for term in program.terms):
        raise ValueError("a sum with linear terms can be negative, so it cannot be raised to a power.")
    caveat = stored.text("caveat") if "caveat" in stored else ""
    return Restored(program, Statement(variables, scales, outer), rows, caveat)


def _read_shapes(text: str, n: int) -> list[tuple[str, tuple[int, ...]]]:
    complaint = f"variables must be a JSON list of [name, shape], with {n} entries in all."
    try:
        variables = [(str(name), tuple(shape)) for name, shape in json.loads(text)]
    except (TypeError, ValueError):
        raise ValueError(complaint) from None
    are_counts = all(type(side) is int and side > 0 for _, shape in variables for side in shape)
    if not are_counts or sum(math.prod(shape) for _, shape in variables) != n:
        raise ValueError(complaint)
    return variables


def _row_variables(rows: Rows | None) -> dict[str, Any]:
    if rows is None:
        return {}
    entries = rows.matrix.tocoo()
    return {
        "row_numbers": entries.row + 1,
        "row_nodes": entries.col + 1,
        "row_coefficients": entries.data,
        "row_limits": rows.limits,
        "row_is_equality": rows.is_equality,
    }


def _read_rows(stored: Variables, n: int) -> Rows | None:
    if not any(f"row_{part}" in stored for part in ("numbers", "nodes", "coefficients", "limits")):
        return None
    limits = read_finite(stored, "row_limits")
    numbers, nodes = stored.nodes("row_numbers", len(limits)), stored.nodes("row_nodes", n)
    if len(numbers) != len(nodes):
        raise ValueError(f"there are {len(numbers)} row_numbers but {len(nodes)} row_nodes.")
    coefficients = read_finite(stored, "row_coefficients", len(nodes))
    matrix = sp.csr_array((coefficients, (numbers, nodes)), shape=(len(limits), n))
    if not len(limits) or not abs(matrix).sum(axis=1).all():
        raise ValueError("each row must have an entry of row_coefficients that is not 0.")
    if not np.isin(is_equality := stored.vector("row_is_equality", len(limits)), (0, 1)).all():
        raise ValueError("the variable row_is_equality must hold 0 or 1.")
    return Rows(matrix, limits, is_equality == 1)
