"""Decision rules: from each class's minimizer to class weights at each node.

With few labels a minimizer is nearly constant, at a level that says more about where the class's labels
happen to sit than about any other node. A good rule takes that level out.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import softmax

from cvxplap.arrays import Floats, Indices, Mask
from cvxplap.learn import priors
from cvxplap.learn.walks import TINY, Walk

RULES = ("auto", "mass", "argmax")
_VOTING_STEPS, _NETWORK_STEPS = 12, 18
_STRIDE = 2  # steps between two looks at the variance
_MIXED = 0.12  # of the ballots' variance: with less left, further steps only lose the classes
_MASS_SHARE = 0.05  # orders the nodes on which the vote is unanimous
_OWN_HEIGHT = 0.25  # a tight class stands higher, so each gives up this share of its mean excess
_SHARPNESS = 8.0  # of a node's ballot in its damped excess


@dataclass(frozen=True)
class Decision:
    """A rule, for labels that are rows of `targets` on the `nodes`, and that are imposed if `is_exact`.

    `is_network` says that many edges join different classes, as they do in networks and among texts.
    `shares` are the classes' sizes, if the user knows them.
    """

    rule: str
    walk: Walk
    nodes: Indices
    targets: Floats
    is_exact: bool
    is_network: bool
    shares: Floats | None

    def from_minimizers(self, scores: Floats) -> Floats:
        """Return (n, classes) weights, whose rows sum to 1, given each class's minimizer."""
        scores = scores.clip(0, None if self.is_network else 1)
        if self.rule == "argmax":
            return self._with_shares(normalized(scores))
        levels = np.maximum(self.walk.means(scores), TINY)
        by_mass = normalized(scores / levels)
        if self.rule == "mass":
            return self._with_shares(by_mass)
        votes = self._vote(self._ballots(self._excess(scores, levels)))
        return self._with_shares((1 - _MASS_SHARE) * normalized(votes) + _MASS_SHARE * by_mass)

    def from_potentials(self, potentials: Floats) -> Floats:
        """Return weights in the order of Poisson learning's solutions."""
        damped = self._damped(np.where(self._counts[self.walk.parts] > 0, potentials, -np.inf))
        if self.shares is not None:
            damped = priors.to_shares(damped, self.shares, self._reached)
        return _softmax(damped)

    @cached_property
    def _counts(self) -> Floats:
        """The number of labels of each class in each component."""
        counts = np.zeros((self.walk.parts.max() + 1, self.targets.shape[1]))
        np.add.at(counts, self.walk.parts[self.nodes], self.targets)
        return counts

    @property
    def _reached(self) -> Mask:
        return self._counts.sum(axis=1)[self.walk.parts] > 0

    def _excess(self, scores: Floats, levels: Floats) -> Floats:
        """Return the scores above their levels, on a scale that does not grow with a class's number of labels.

        The levels go wholly where the scores are flat or rest on one label a class, else partly. Both a level
        and the rise above it grow with the labels. Dividing by the level alone would favour small classes.
        """
        walk, counts = self.walk, self._counts
        support = 1 - np.count_nonzero(counts, axis=1) / np.maximum(counts.sum(axis=1), 1)
        largest_variances = np.maximum(np.sum(levels * (1 - levels), axis=1), TINY)  # of scores 0 and 1
        contrast = walk.variances(scores) / largest_variances
        kept = (contrast * support[walk.parts]).clip(0, 1)[:, None]
        counts = counts[walk.parts]
        scales = levels if self.is_network else np.sqrt(np.maximum(counts, TINY) * levels)
        excess = (scores - levels) / scales
        if self.is_network:
            excess = self._about_robust_levels(excess)
        return np.where(counts > 0, excess + kept * levels / scales, -np.inf)

    def _about_robust_levels(self, excess: Floats) -> Floats:
        """A label in a remote corner raises a peak there, and with it the mean. The mean of arsinh hardly moves."""
        width, means = self._width(excess), self.walk.plain_means
        heights = excess / width
        newton_step = means(np.arcsinh(heights)) / means(1 / np.sqrt(1 + heights**2))
        return excess - width * newton_step

    def _width(self, excess: Floats) -> Floats:
        sizes = np.abs(np.nan_to_num(excess, neginf=0)).mean(axis=1, keepdims=True)
        return self.walk.plain_means(sizes) + TINY

    def _damped(self, excess: Floats) -> Floats:
        return np.arcsinh(excess / self._width(excess))

    def _ballots(self, excess: Floats) -> Floats:
        """Return each node's vote. Off networks, it is lighter for a class that won more than its prior suggests."""
        parts, classes = self.walk.parts, np.arange(excess.shape[1])
        if self.shares is None:
            sizes = self._tally(self._pinned(excess).argmax(axis=1))
            expected = priors.from_label_counts(self._counts, sizes)
            excess = excess * expected[parts]
        if self.is_network:
            excess = self._damped(excess)
            own = (excess.argmax(axis=1)[:, None] == classes) & (excess > -np.inf)
            excess -= _OWN_HEIGHT * np.sum(excess, axis=0, where=own) / own.sum(axis=0).clip(1)
        excess = self._pinned(excess)
        if self.shares is not None:
            expected, excess = self.shares, priors.to_shares(excess, self.shares, self._reached)
        if self.is_network:
            return _softmax(_SHARPNESS * excess)
        winners = excess.argmax(axis=1)
        return np.sqrt(expected / self._tally(winners))[parts] * (winners[:, None] == classes)

    def _pinned(self, excess: Floats) -> Floats:
        if self.is_exact:
            excess[self.nodes] = np.where(self.targets == self.targets.max(axis=1, keepdims=True), 1, -np.inf)
        return excess

    def _tally(self, winners: Indices) -> Floats:
        """Count each class's nodes in each component, at least 1."""
        parts, classes = self.walk.parts, self.targets.shape[1]
        cells = np.bincount(parts * classes + winners, minlength=(parts.max() + 1) * classes)
        return cells.clip(1.0).reshape(-1, classes)

    def _vote(self, ballots: Floats) -> Floats:
        """Average the ballots over short walks.

        On a small world, walks soon forget their start, and the majority would win everywhere. So on a network they
        stop in time, and what the forgetful ones contribute is taken out.
        """
        if not self.is_network:
            return self._walked(ballots, _VOTING_STEPS)
        votes, walk = ballots, self.walk
        after = before = walk.variances(ballots) + TINY
        for _ in range(_NETWORK_STEPS // _STRIDE):
            votes = self._walked(votes, _STRIDE)
            after = walk.variances(votes)
            if after.sum() < _MIXED * before.sum():
                break
        forgotten = (1 - np.sqrt(after / before)).clip(0, 1) ** 2
        return (votes - forgotten[:, None] * walk.means(votes)).clip(0)

    def _walked(self, votes: Floats, steps: int) -> Floats:
        """The walks stop at the imposed labels."""
        held = self.nodes if self.is_exact else self.nodes[:0]
        held_votes = votes[held]
        for _ in range(steps):
            votes = self.walk.steps @ votes
            votes[held] = held_votes
        return votes

    def _with_shares(self, weights: Floats) -> Floats:
        if self.shares is None:
            return weights
        with np.errstate(divide="ignore"):
            return _softmax(priors.to_shares(self._pinned(np.log(weights)), self.shares, self._reached))


def normalized(weights: Floats) -> Floats:
    """Scale each row to sum to 1. A row of zeros becomes uniform."""
    weights = np.where(weights.any(axis=1, keepdims=True), weights, 1)
    return weights / weights.sum(axis=1, keepdims=True)


def _softmax(scores: Floats) -> Floats:
    """As SciPy's, but a row of −inf becomes uniform."""
    return softmax(np.maximum(scores, -1e300), axis=1)
