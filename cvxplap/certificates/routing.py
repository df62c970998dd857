"""The one flow on a spanning tree that balances a given flow off it, in exact arithmetic.

Each node's outflow is summed as a long integer, in limbs of 30 bits. So forces that cancel exactly leave nothing
behind, and a flow thousands of decades below its neighbours keeps all its digits. Node 0 is the root, where
nothing need balance.
"""

import math

import numpy as np

from cvxplap.arrays import Floats, Indices, Mask
from cvxplap.compiled import in_place, inner, prefetch
from cvxplap.graphs.edges import unite

LIMB, DIGITS = 30, 53
_SPARE_LIMBS = 4  # above the largest flow: two for its own digits, and two for a sum of 2^31 of them
_RANKS = 2**18  # conductances are told apart by their binary exponents, as far as this below the largest
_AHEAD = 16  # edges, whose sums are fetched while the present one is added
_FRACTION = 2**52 - 1


def spanning_tree(
    heads: Indices, tails: Indices, conductances: Floats, exponents: Indices, size: int, wanted: int
) -> Indices:
    """Kruskal's algorithm, with the edges sorted only by the binary exponent of their conductance."""
    ranks, order = np.empty(len(heads), np.int32), np.empty(len(heads), np.uint32)
    last = _rank(conductances, conductances.view(np.int64), exponents, ranks)
    _sort_by_rank(ranks, np.zeros(last + 2, np.uint32), order)
    tree = np.empty(wanted, np.uint32)
    return tree[: _join(heads, tails, order, np.arange(size, dtype=np.uint32), tree)]


@in_place
def _rank(conductances: Floats, bits: Indices, exponents: Indices, ranks: Indices) -> int:
    """Rank an infinite conductance 0, and none at all last. Return the last rank."""
    top, last = -(2**31), 1
    for edge in range(len(bits)):
        ranks[edge] = (bits[edge] >> 52 & 2047) + exponents[edge]
        top = max(top, ranks[edge] if 0 < conductances[edge] < np.inf else top)
    for edge in range(len(bits)):
        below = min(max(np.int64(top) - ranks[edge], 0), _RANKS) + 1
        ranks[edge] = -1 if not conductances[edge] > 0 else below * (conductances[edge] < np.inf)
        last = max(last, ranks[edge] + 1)
    for edge in range(len(bits)):
        ranks[edge] = last if ranks[edge] < 0 else ranks[edge]
    return last


@in_place
def _sort_by_rank(ranks: Indices, starts: Indices, order: Indices) -> None:
    for edge in range(len(ranks)):
        starts[np.uint32(ranks[edge] + 1)] += 1
    for rank in range(len(starts) - 1):
        starts[rank + 1] += starts[rank]
    for edge in range(len(ranks)):
        order[starts[np.uint32(ranks[edge])]] = edge
        starts[np.uint32(ranks[edge])] += 1


@in_place
def _join(heads: Indices, tails: Indices, order: Indices, parent: Indices, tree: Indices) -> int:
    count = 0
    for edge in order:
        if count == len(tree):
            break
        if unite(parent, heads[edge], tails[edge]):
            tree[count] = edge
            count += 1
    return count


@in_place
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
    order, is_cut = np.empty((3, len(tree)), np.int32), np.zeros(len(tree), bool)
    _sum_outflows(heads, tails, amounts, amounts.view(np.int64), exponents, base, sums)
    count = _peel(heads[tree], tails[tree], np.zeros((size, 3), np.int32), order)
    _bring_in(heads, tree, *order[:, :count], sums, base, amounts, exponents, is_cut)
    return is_cut


@in_place
def _sum_outflows(
    heads: Indices,
    tails: Indices,
    amounts: Floats,
    bits: Indices,
    exponents: Indices,
    base: int,
    sums: Indices,
) -> None:
    last, middle = len(amounts) - 1, sums.shape[1] // 2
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
        for step in range(3):
            sums[head, np.uint32(limb + step)] += parts[step]
            sums[tail, np.uint32(limb + step)] -= parts[step]


@in_place
def _bring_in(
    heads: Indices,
    tree: Indices,
    leaves: Indices,
    parents: Indices,
    places: Indices,
    sums: Indices,
    base: int,
    amounts: Floats,
    exponents: Indices,
    is_cut: Mask,
) -> None:
    """A leaf's edge must bring in all that leaves it."""
    middle = sums.shape[1] // 2
    for turn, leaf in enumerate(leaves):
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


@in_place
def _peel(heads: Indices, tails: Indices, links: Indices, order: Indices) -> int:
    """List and count the nodes of a tree from its leaves to the root, each with its parent and the edge to that.

    `links` takes a node's degree, and the xor of its neighbours and of its edges: for a leaf, the only ones.
    """
    count = 0
    for place in range(len(heads)):
        for end, other in ((heads[place], tails[place]), (tails[place], heads[place])):
            links[end, 0] += 1
            links[end, 1] ^= other
            links[end, 2] ^= place
    for start in range(1, len(links)):
        leaf = start
        while leaf and links[leaf, 0] == 1:
            parent, place = links[leaf, 1], links[leaf, 2]
            order[0, count], order[1, count], order[2, count] = leaf, parent, place
            links[leaf, 0] = 0
            links[parent, 0] -= 1
            links[parent, 1] ^= leaf
            links[parent, 2] ^= place
            leaf, count = int(parent), count + 1
    return count


@inner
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
