"""The continuum limit of the graph models, by finite differences on a grid."""

from cvxplap.models.continuum.model import Continuum

__all__ = ["Continuum"]
