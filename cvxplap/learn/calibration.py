"""From class weights to probabilities that come true as often as they say.

With c classes and weights w, the probabilities are (1 − doubt) softmax(sharpness · log w) + doubt / c, which keeps the
order of the classes. Few labels say little about the two numbers, so each is a posterior mean: the prior is their
spread over public tables, texts and networks, and the evidence is the weights that hidden labels were given.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit, logit, softmax

from cvxplap.arrays import Floats

_SHARPNESS, _SHARPNESS_SPREAD = 1.1, 0.5  # the prior's median, and the standard deviation of its logarithm
_DOUBT, _DOUBT_SPREAD = 0.03, 1.5  # and of its log odds
_FLOOR = 0.005  # shared among the classes, so that no weight is 0
_GRID = np.linspace(-3, 3, 19)  # in standard deviations


@dataclass(frozen=True)
class Calibration:
    """A map from rows of class weights to probabilities."""

    sharpness: float
    doubt: float

    @classmethod
    def from_hidden(cls, weights: Floats, truths: Floats) -> Self:
        """Fit to the weights of points whose labels, the one-hot rows of `truths`, were hidden. There may be none."""
        sharpnesses = _SHARPNESS * np.exp(_SHARPNESS_SPREAD * _GRID)
        doubts = expit(logit(_DOUBT) + _DOUBT_SPREAD * _GRID)
        log_posterior = -(_GRID[:, None] ** 2 + _GRID**2) / 2
        for row, sharpness in enumerate(sharpnesses):
            chances = np.sum(cls(sharpness, 0.0)(weights) * truths, axis=1, keepdims=True)
            log_posterior[row] += np.log((1 - doubts) * chances + doubts / truths.shape[1]).sum(axis=0)
        posterior = softmax(log_posterior)
        log_sharpness = posterior.sum(axis=1) @ np.log(sharpnesses)
        return cls(float(np.exp(log_sharpness)), float(posterior.sum(axis=0) @ doubts))

    def __call__(self, weights: Floats) -> Floats:
        classes = weights.shape[1]
        powers = (weights + _FLOOR / classes) ** self.sharpness
        return (1 - self.doubt) * powers / powers.sum(axis=1, keepdims=True) + self.doubt / classes
