"""Compiled loops that find dominant sets, each in a small part of a sparse affinity matrix.

A matrix is the tuple (indptr, indices, data) of a symmetric CSR matrix with a zero diagonal.
"""

import heapq

import numpy as np

from cvxplap.arrays import Floats, Indices, Mask
from cvxplap.compiled import compiled, vectorized

Matrix = tuple[Indices, Indices, Floats]

_REST = 1e-8  # at rest, the members' payoffs are this close to their mean
_MAX_STEPS = 200_000
_MAX_ROUNDS = 200
_BATCH = 128  # how many nodes join the dynamics at a time, which keeps the dense block small
_TRIAL_STEPS = 12


@compiled
def peel(matrix: Matrix, limit: int) -> tuple[Indices, Floats, Floats]:
    """Remove up to `limit` dominant sets, the most promising first, while an edge is left.

    Returns each node's set (−1 for none) and weight, and each set's x'Ax.
    """
    n = len(matrix[0]) - 1
    alive, places, payoffs = np.ones(n, np.bool_), np.full(n, -1), np.zeros(n)
    sets, weights, cohesions = np.full(n, -1), np.zeros(n), np.zeros(n)
    queue = [(-_promise(matrix, seed, alive, places), seed) for seed in range(n)]
    heapq.heapify(queue)
    count = 0
    while queue and count < limit:
        stale, seed = heapq.heappop(queue)
        promise = _promise(matrix, seed, alive, places) if alive[seed] else 0.0
        if promise == 0:
            continue
        if promise >= -0.97 * stale:  # else it has lost neighbours, and waits for its new turn
            members, x, cohesions[count] = _settle(matrix, seed, alive, places, payoffs)
            alive[members], sets[members], weights[members] = False, count, x
            count += 1
        heapq.heappush(queue, (-promise, seed))
    return sets, weights, cohesions[:count]


@compiled
def _promise(matrix: Matrix, seed: int, alive: Mask, places: Indices) -> float:
    """Return x'Ax after a few steps on the seed's neighbourhood."""
    members, x = _start(matrix, seed, alive)
    if len(members) == 1:
        return 0.0
    block, payoffs, mean = _block(matrix, members, places), np.empty(len(x)), 0.0
    for _ in range(_TRIAL_STEPS):
        mean = _step(block, x, payoffs)
    return mean


@compiled
def _settle(
    matrix: Matrix, seed: int, alive: Mask, places: Indices, payoffs: Floats
) -> tuple[Indices, Floats, float]:
    """Run the dynamics from the seed's neighbourhood, letting in any other node that would grow."""
    members, x = _start(matrix, seed, alive)
    extinct, mean = 1e-2, 0.0
    for remaining in range(_MAX_ROUNDS, -1, -1):
        kept, x, mean = _rest(_block(matrix, members, places), x, extinct)
        members = members[kept]
        invaders = _invaders(matrix, members, x, mean, alive, payoffs)
        if not len(invaders) or not remaining:
            break
        grown, shares = np.empty(len(x) + len(invaders), np.int64), np.empty(len(x) + len(invaders))
        for place in range(len(grown)):
            old = place < len(x)
            grown[place] = members[place] if old else invaders[place - len(x)]
            shares[place] = x[place] if old else extinct * _jitter(place) / len(grown)
        members, x, extinct = grown, shares, max(extinct / 4, 1e-9)  # perhaps it was given up too early
    return members, x, mean


@compiled
def _start(matrix: Matrix, seed: int, alive: Mask) -> tuple[Indices, Floats]:
    """Return the seed with its strongest living neighbours, and nearly equal weights."""
    indptr, indices, data = matrix
    members, x, count = np.full(_BATCH, seed), np.ones(_BATCH), 1
    for entry in range(indptr[seed], indptr[seed + 1]):  # each row is sorted by falling weight
        if alive[indices[entry]] and data[entry] > 0 and count < _BATCH:
            members[count], x[count] = indices[entry], _jitter(count)
            count += 1
    return members[:count], x[:count] / x[:count].sum()


@compiled
def _jitter(place: int) -> float:
    """Return a number near 1. Equal weights could rest on a saddle, between two equally good sets."""
    return 1 - 0.1 * (place * 0.6180339887498949 % 1)


@compiled
def _block(matrix: Matrix, members: Indices, places: Indices) -> Floats:
    """Return the dense matrix among `members`. `places` is scratch space, all −1."""
    indptr, indices, data = matrix
    block = np.zeros((len(members), len(members)))
    for place, node in enumerate(members):
        places[node] = place
    for place, node in enumerate(members):
        for entry in range(indptr[node], indptr[node + 1]):
            if places[indices[entry]] >= 0:
                block[place, places[indices[entry]]] = data[entry]
    for node in members:
        places[node] = -1
    return block


@vectorized
def _step(block: Floats, x: Floats, payoffs: Floats) -> float:
    """Set `payoffs` to Ax and x_i to x_i (Ax)_i / x'Ax, and return x'Ax."""
    mean = 0.0
    for i in range(len(x)):
        payoff = 0.0
        for j in range(len(x)):
            payoff += block[i, j] * x[j]
        payoffs[i] = payoff
        mean += x[i] * payoff
    for i in range(len(x)):
        x[i] *= payoffs[i] / mean
    return mean


@compiled
def _rest(block: Floats, x: Floats, extinct: float) -> tuple[Indices, Floats, float]:
    """Step until the payoffs are equal, dropping the dying. Returns the survivors, their weights and x'Ax."""
    kept, payoffs, mean = np.arange(len(x)), np.empty(len(x)), 0.0
    for step in range(_MAX_STEPS):
        mean = _step(block, x, payoffs)
        if step % 8 < 7:
            continue
        unrest, dying = 0.0, False
        for i in range(len(x)):
            unrest = max(unrest, abs(payoffs[i] / mean - 1))
            if payoffs[i] < mean and x[i] * len(x) < extinct:
                x[i], dying = 0.0, True
        if dying or (unrest < 1e-3 and _merge_strangers(block, x, payoffs)):
            living = np.flatnonzero(x)
            block, kept, x, payoffs = (
                block[living][:, living].copy(),
                kept[living],
                x[living],
                payoffs[living],
            )
        elif unrest < _REST:
            break
    return kept, x, mean


@compiled
def _merge_strangers(block: Floats, x: Floats, payoffs: Floats) -> bool:
    """Of two members without an edge, give the better paid all the weight: x'Ax is linear along that move."""
    for i in range(len(x)):
        for j in range(len(x)):
            if i != j and block[i, j] == 0 and payoffs[i] >= payoffs[j]:
                x[i], x[j] = x[i] + x[j], 0.0
                return True
    return False


@compiled
def _invaders(
    matrix: Matrix, members: Indices, x: Floats, mean: float, alive: Mask, payoffs: Floats
) -> Indices:
    """Return living outsiders whose payoff exceeds the mean. `payoffs` is scratch space, all 0."""
    indptr, indices, data = matrix
    for place, node in enumerate(members):
        for entry in range(indptr[node], indptr[node + 1]):
            payoffs[indices[entry]] += data[entry] * x[place]
    for node in members:
        payoffs[node] = 0
    found, count = np.empty(_BATCH, np.int64), 0
    for node in members:
        for other in indices[indptr[node] : indptr[node + 1]]:
            if alive[other] and payoffs[other] > mean * (1 + 10 * _REST) and count < _BATCH:
                found[count] = other
                count += 1
            payoffs[other] = 0
    return found[:count]
