"""The models of the paper, each of which lowers to a program."""

from cvxplap.models.continuum import Continuum
from cvxplap.models.graph_models import Constrained, GraphModel, Improved, Penalized, energy
from cvxplap.models.labels import Labels
from cvxplap.models.model import Model

__all__ = ["Constrained", "Continuum", "GraphModel", "Improved", "Labels", "Model", "Penalized", "energy"]
