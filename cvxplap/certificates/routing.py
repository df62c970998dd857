"""The one flow on a spanning tree that balances a given flow off it, in exact arithmetic.

Each node's outflow is summed as a long integer, in limbs of 30 bits. So forces that cancel exactly leave nothing
behind, and a flow thousands of decades below its neighbours keeps all its digits. Node 0 is the root, where
nothing need balance.
"""

import math

import numpy as np

from cvxplap.arrays import Floats, Indices, Mask
from cvxplap.compiled import compiled

LIMB, DIGITS = 30, 53
_SPARE_LIMBS = 4  # above the largest flow: two for its own digits, and two for a sum of 2^31 of them
_RANKS = 2**18  # conductances are told apart by their binary exponents, as far as this below the largest
_FRACTION = 2**52 - 1


@compiled
def spanning_tree(
    heads: Indices, tails: Indices, conductances: Floats, exponents: Indices, size: int, wanted: int
) -> Indices:
    """Kruskal's algorithm, with the edges sorted only by the binary exponent of their conductance."""
    bits, ranks, top = conductances.view(np.int64), np.empty(len(heads), np.int32), -(2**31)
    for edge in range(len(bits)):
        ranks[edge] = (bits[edge] >> 52 & 2047) + exponents[edge]
        top = max(top, ranks[edge] if 0 < conductances[edge] < np.inf else top)
    last = 1
    for edge in range(len(bits)):
        below = min(max(np.int64(top) - ranks[edge], 0), _RANKS) + 1
        ranks[edge] = -1 if not conductances[edge] > 0 else below * (conductances[edge] < np.inf)
        last = max(last, ranks[edge] + 1)
    starts, order = np.zeros(last + 2, np.uint32), np.empty(len(bits), np.uint32)
    for edge in range(len(bits)):
        ranks[edge] = last if ranks[edge] < 0 else ranks[edge]
        starts[np.uint32(ranks[edge] + 1)] += 1
    for rank in range(last + 1):
        starts[rank + 1] += starts[rank]
    for edge in range(len(bits)):
        order[starts[np.uint32(ranks[edge])]] = edge
        starts[np.uint32(ranks[edge])] += 1
    parent, tree, count = np.empty(size, np.uint32), np.empty(wanted, np.uint32), 0
    for node in range(size):
        parent[node] = node
    for candidate in order:
        if count == wanted:
            break
        a, b = heads[candidate], tails[candidate]
        while parent[a] != parent[b]:  # Rem's union
            if parent[a] < parent[b]:
                a, b = b, a
            above, parent[a] = parent[a], parent[b]
            if above == a:
                tree[count] = candidate
                count += 1
                break
            a = above
    return tree[:count]


@compiled
def normalize(heads: Indices, tails: Indices, amounts: Floats, exponents: Indices) -> tuple[int, int]:
    """Bring each amount between 1/2 and 1 in size, or to 0 if it is not finite.

    Return the least and the greatest exponent of a flow at a free node.
    """
    bits, least, greatest = amounts.view(np.int64), 2**31, -(2**31)
    for edge in range(len(amounts)):
        field = bits[edge] >> 52 & 2047
        if 0 < field < 2047:
            bits[edge] += (1022 - field) << 52
            exponents[edge] += field - 1022
        elif field == 0 and amounts[edge]:
            amounts[edge], doublings = math.frexp(amounts[edge])
            exponents[edge] += doublings
        else:
            amounts[edge] = 0
            continue
        if heads[edge] != tails[edge]:
            least, greatest = min(least, int(exponents[edge])), max(greatest, int(exponents[edge]))
    return (least, greatest) if least <= greatest else (0, 0)


@compiled
def route(
    heads: Indices,
    tails: Indices,
    amounts: Floats,
    exponents: Indices,
    tree: Indices,
    size: int,
    base: int,
    top: int,
) -> Mask:
    """Fill in the tree of a normalized flow that is 0 on it. Flows with digits below 2^base are dropped first.

    A tree's flow is cut off towards 0 after 53 digits. Return the tree's edges on which that lost something.
    """
    sums = np.zeros((size, (top - DIGITS - base) // LIMB + 1 + _SPARE_LIMBS), np.int64)
    bits = amounts.view(np.int64)
    for edge in range(len(amounts)):
        if amounts[edge] == 0 or heads[edge] == tails[edge]:
            continue
        place = exponents[edge] - DIGITS - base
        if place < 0:
            amounts[edge] = 0
            continue
        limb, shift = np.uint32(place // LIMB), place % LIMB
        digits, sign = bits[edge] & _FRACTION | _FRACTION + 1, 1 if amounts[edge] > 0 else -1
        low, rest = (digits & (1 << LIMB - shift) - 1) << shift, digits >> LIMB - shift
        for part in (low, rest & (1 << LIMB) - 1, rest >> LIMB):
            sums[heads[edge], limb] += sign * part
            sums[tails[edge], limb] -= sign * part
            limb = np.uint32(limb + 1)

    degrees, places = np.zeros(size, np.int32), np.zeros(size, np.int32)  # a leaf's `places` is its one edge
    for place in range(len(tree)):
        for end in (heads[tree[place]], tails[tree[place]]):
            degrees[end] += 1
            places[end] ^= place
    is_cut = np.zeros(len(tree), np.bool_)
    for start in range(1, size):
        leaf = np.int64(start)
        while leaf and degrees[leaf] == 1:  # the leaf's edge must bring in all that leaves it
            place = places[leaf]
            edge = tree[place]
            other = np.int64(heads[edge] ^ tails[edge]) ^ leaf
            for column in range(sums.shape[1]):
                sums[other, column] += sums[leaf, column]
            outflow, doublings, is_cut[place] = _leading_digits(sums, leaf)
            amounts[edge], exponents[edge] = -outflow if heads[edge] == leaf else outflow, base + doublings
            degrees[leaf], degrees[other], places[other] = 0, degrees[other] - 1, places[other] ^ place
            leaf = other
    return is_cut


@compiled
def _leading_digits(sums: Indices, node: int) -> tuple[float, int, bool]:
    """Return a node's sum as a fraction and an exponent, and whether it had more digits. The limbs are spoilt."""
    carry = 0
    for limb in range(sums.shape[1]):
        carry = (carry + sums[node, limb]) >> LIMB
    sign, carry, highest = -1 if carry < 0 else 1, 0, -1
    for limb in range(sums.shape[1]):
        carry += sign * sums[node, limb]
        sums[node, limb], carry = carry & (1 << LIMB) - 1, carry >> LIMB
        highest = limb if sums[node, limb] else highest
    if highest < 0:
        return 0.0, 0, False
    digits, lost = sums[node, highest], 0
    count = leading = math.frexp(float(digits))[1]
    for limb in range(highest - 1, -1, -1):
        taken = min(LIMB, DIGITS - count)
        digits, count = digits << taken | sums[node, limb] >> LIMB - taken, count + taken
        lost |= sums[node, limb] & (1 << LIMB - taken) - 1
    return sign * digits / (1 << count), LIMB * highest + leading, lost != 0
