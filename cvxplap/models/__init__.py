"""The models of the paper, each of which lowers to a program."""

from cvxplap.models.continuum import Continuum
from cvxplap.models.graph_energy import energy
from cvxplap.models.graph_models import Constrained, GraphModel, Improved, Penalized
from cvxplap.models.labels import Labels
from cvxplap.models.model import Composite, Model

__all__ = [
    "Composite",
    "Constrained",
    "Continuum",
    "GraphModel",
    "Improved",
    "Labels",
    "Model",
    "Penalized",
    "energy",
]
