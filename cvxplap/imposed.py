"""Which values of an answer are settled before anything is solved."""

from cvxplap.arrays import Mask
from cvxplap.program import Program


def imposed_nodes(program: Program) -> Mask:
    """Return the model's own fixed nodes. A pin is not one: it is fixed only until its part is centred."""
    imposed = ~program.free[: program.size]
    if program.centring is not None:
        imposed[program.centring.pins] = False
    return imposed
