"""The one form to which every model lowers: convex functions of differences."""

from cvxplap.program.flow import Flow
from cvxplap.program.functions import Function, Huber, Linear, OneSided, Power, Steepest, Wall
from cvxplap.program.program import Program
from cvxplap.program.term import Term, Total

__all__ = [
    "Flow",
    "Function",
    "Huber",
    "Linear",
    "OneSided",
    "Power",
    "Program",
    "Steepest",
    "Term",
    "Total",
    "Wall",
]
