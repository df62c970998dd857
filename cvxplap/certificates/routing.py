"""The one flow on a spanning tree that balances a given flow off it, in exact arithmetic.

Each node's outflow is summed as a long integer, in limbs of 30 bits. So forces that cancel exactly leave nothing
behind, and a flow thousands of decades below its neighbours keeps all its digits. Node 0 is the root, where
nothing need balance.
"""

import math

import numpy as np

from cvxplap.arrays import Floats, Indices, Mask
from cvxplap.compiled import compiled, prefetch

LIMB, DIGITS = 30, 53
_SPARE_LIMBS = 4  # above the largest flow: two for its own digits, and two for a sum of 2^31 of them
_RANKS = 2**18  # conductances are told apart by their binary exponents, as far as this below the largest
_AHEAD = 16  # edges, whose sums are fetched while the present one is added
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
    bits, last, middle = amounts.view(np.int64), len(amounts) - 1, sums.shape[1] // 2
    for edge in range(len(amounts)):
        prefetch(sums, np.int64(heads[min(edge + _AHEAD, last)]) * sums.shape[1] + middle)
        prefetch(sums, np.int64(tails[min(edge + _AHEAD, last)]) * sums.shape[1] + middle)
        if amounts[edge] == 0 or heads[edge] == tails[edge]:
            continue
        place = exponents[edge] - DIGITS - base
        if place < 0:
            amounts[edge] = 0
            continue
        limb, head, tail = np.uint32(place) // np.uint32(LIMB), heads[edge], tails[edge]
        shift = place - np.int64(limb) * LIMB
        digits, sign = bits[edge] & _FRACTION | _FRACTION + 1, bits[edge] >> 63 | 1
        low, rest = (digits & (1 << LIMB - shift) - 1) << shift, digits >> LIMB - shift
        parts = sign * low, sign * (rest & (1 << LIMB) - 1), sign * (rest >> LIMB)
        _add(sums, head, limb, parts, 1)
        _add(sums, tail, limb, parts, -1)

    leaves, parents, places = _peel(heads[tree], tails[tree], size)
    is_cut = np.zeros(len(tree), np.bool_)
    for turn, leaf in enumerate(leaves):  # a leaf's edge must bring in all that leaves it
        for ahead in (
            leaves[min(turn + _AHEAD, len(leaves) - 1)],
            parents[min(turn + _AHEAD, len(leaves) - 1)],
        ):
            prefetch(sums, np.int64(ahead) * sums.shape[1] + middle)
        for column in range(sums.shape[1]):
            sums[parents[turn], column] += sums[leaf, column]
        sums[leaf, 0], sums[leaf, 1], is_cut[places[turn]] = _leading_digits(sums, leaf)
    for turn, leaf in enumerate(leaves):
        edge, outflow = tree[places[turn]], sums[leaf, 0] / 2.0**DIGITS
        amounts[edge], exponents[edge] = -outflow if heads[edge] == leaf else outflow, base + sums[leaf, 1]
    return is_cut


@compiled
def _peel(heads: Indices, tails: Indices, size: int) -> tuple[Indices, Indices, Indices]:
    """Return the nodes of a tree from its leaves to the root, each with its parent and the edge to that."""
    # A node's degree, and the xor of its neighbours and of its edges: for a leaf, the only ones.
    links, order, count = np.zeros((size, 3), np.int32), np.empty((3, len(heads)), np.int32), 0
    for place in range(len(heads)):
        for end, other in ((heads[place], tails[place]), (tails[place], heads[place])):
            links[end, 0] += 1
            links[end, 1] ^= other
            links[end, 2] ^= place
    for start in range(1, size):
        leaf = start
        while leaf and links[leaf, 0] == 1:
            parent, place = links[leaf, 1], links[leaf, 2]
            order[0, count], order[1, count], order[2, count] = leaf, parent, place
            links[leaf, 0] = 0
            links[parent, 0] -= 1
            links[parent, 1] ^= leaf
            links[parent, 2] ^= place
            leaf, count = int(parent), count + 1
    return order[0, :count], order[1, :count], order[2, :count]


@compiled
def _add(sums: Indices, node: int, limb: int, parts: tuple[int, int, int], sign: int) -> None:
    sums[node, limb] += sign * parts[0]
    sums[node, np.uint32(limb + 1)] += sign * parts[1]
    sums[node, np.uint32(limb + 2)] += sign * parts[2]


@compiled
def _leading_digits(sums: Indices, node: int) -> tuple[int, int, bool]:
    """Return a node's sum as 53 digits and an exponent, and whether it had more digits. The limbs are spoilt."""
    carry = 0
    for limb in range(sums.shape[1]):
        carry = (carry + sums[node, limb]) >> LIMB
    sign, carry, highest = -1 if carry < 0 else 1, 0, -1
    for limb in range(sums.shape[1]):
        carry += sign * sums[node, limb]
        sums[node, limb], carry = carry & (1 << LIMB) - 1, carry >> LIMB
        highest = limb if sums[node, limb] else highest
    if highest < 0:
        return 0, 0, False
    digits, lost = sums[node, highest], 0
    count = leading = math.frexp(float(digits))[1]
    for limb in range(highest - 1, -1, -1):
        taken = min(LIMB, DIGITS - count)
        digits, count = digits << taken | sums[node, limb] >> LIMB - taken, count + taken
        lost |= sums[node, limb] & (1 << LIMB - taken) - 1
    return sign * (digits << DIGITS - count), LIMB * highest + leading, lost != 0
