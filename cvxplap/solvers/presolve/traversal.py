"""The walks over a program's graph that its reduction needs."""

import numpy as np

from cvxplap.arrays import Indices, Mask, frozen
from cvxplap.compiled import in_place, prefetch

_AHEAD = 8  # a search asks for the memory of nodes this far down its queue


def adjacency(size: int, heads: Indices, tails: Indices, names: Indices) -> tuple[Indices, Indices]:
    """List each node's links, from starts[i] to starts[i + 1], with node i renamed names[i].

    A link is a row: the neighbour, then twice the edge, plus 1 if the edge points towards the node.
    """
    starts, links = np.zeros(size + 1, np.uint32), np.empty((2 * len(heads), 2), np.uint32)
    _list_links(frozen(heads.view(np.uint32)), frozen(tails.view(np.uint32)), names, starts, links)
    return starts, links


@in_place
def _list_links(heads: Indices, tails: Indices, names: Indices, starts: Indices, links: Indices) -> None:
    for edge in range(len(heads)):
        starts[names[heads[edge]]] += 1
        starts[names[tails[edge]]] += 1
    for node in range(len(starts) - 1):
        starts[node + 1] += starts[node]
    for edge in range(len(heads)):
        head, tail = names[heads[edge]], names[tails[edge]]
        starts[head] -= 1
        links[starts[head], 0], links[starts[head], 1] = tail, 2 * edge
        starts[tail] -= 1
        links[starts[tail], 0], links[starts[tail], 1] = head, 2 * edge + 1


def find_leaders(starts: Indices, links: Indices, free: int, driven: Mask) -> Indices:
    """Return the node whose value each node must take, where the first `free` nodes are not fixed.

    A part with no fixed or `driven` node that hangs from one cut vertex follows it. Every other node leads itself.
    This is Hopcroft and Tarjan's search, with all of those tied to a root of rank 0.
    """
    leaders, *scratch = np.empty((6, len(starts) - 1), np.uint32)
    _search_depth_first(starts, links, free, driven, leaders, *scratch)
    return leaders


@in_place
def _search_depth_first(
    starts: Indices,
    links: Indices,
    free: int,
    driven: Mask,
    leaders: Indices,
    rank: Indices,
    low: Indices,
    cursor: Indices,
    parent: Indices,
    visits: Indices,
) -> None:
    size = len(starts) - 1
    unseen = size + 1
    for node in range(size):
        rank[node], leaders[node], cursor[node] = unseen, node, starts[node]
    count = 0
    for root in range(free, size):
        node = parent_of_new = root
        while rank[root] == unseen or node != root or cursor[root] < starts[root + 1]:
            if rank[node] == unseen:
                visits[count], parent[node] = node, parent_of_new
                count += 1
                rank[node], low[node] = count, count * (node < free and not driven[node])
            link, least = np.int64(cursor[node]), low[node]
            while link < starts[node + 1] and rank[links[np.uint32(link), 0]] != unseen:
                least = min(least, rank[links[np.uint32(link), 0]])
                link += 1
            cursor[node], low[node] = link, least
            if link < starts[node + 1]:
                node, parent_of_new = links[link, 0], node
            else:
                node = parent[node]
                low[node] = min(low[node], least)
    for node in visits[:count]:
        above = parent[node]
        if leaders[above] != above or low[node] >= rank[above]:
            leaders[node] = leaders[above]


def breadth_first(starts: Indices, links: Indices, free: int) -> tuple[Indices, Indices, Indices, int]:
    """Renumber the first `free` nodes by breadth-first searches, each from the last node not yet reached.

    Return the new starts and links, each node's new number, and the greatest depth of a search.
    """
    size = len(starts) - 1
    numbers, order = np.empty(size, np.uint32), np.empty(size + _AHEAD, np.uint32)
    new_starts, new_links = np.zeros(size + 1, np.uint32), np.empty_like(links)
    depth = _search_breadth_first(starts, links, free, numbers, order, new_starts, new_links)
    return new_starts, new_links, numbers, depth


@in_place
def _search_breadth_first(
    starts: Indices,
    links: Indices,
    free: int,
    numbers: Indices,
    order: Indices,
    new_starts: Indices,
    new_links: Indices,
) -> int:
    size = len(starts) - 1
    for node in range(size + _AHEAD):
        order[node] = min(node, size - 1)
        numbers[min(node, size - 1)] = size if min(node, size - 1) < free else min(node, size - 1)
    found = level_end = depth = deepest = 0
    seed = free - 1
    for done in range(size):
        if done == found < free:
            while numbers[seed] < size:
                seed -= 1
            numbers[seed], order[found], found, depth = found, seed, found + 1, 0
        if done == level_end:
            level_end, depth, deepest = found, depth + 1, max(deepest, depth)
        prefetch(starts, order[done + _AHEAD])
        for line in range(0, 64, 16):
            prefetch(links, 2 * starts[order[done + _AHEAD // 2]] + line)
        place = new_starts[done]
        for link in range(starts[order[done]], starts[order[done] + 1]):
            neighbor = links[link, 0]
            if numbers[neighbor] == size:
                numbers[neighbor], order[found], found = found, neighbor, found + 1
            new_links[place, 0], new_links[place, 1] = numbers[neighbor], links[link, 1]
            place = np.uint32(place + 1)
        new_starts[done + 1] = place
    return deepest


def upward_edges(
    starts: Indices, links: Indices, kept: Indices, numbers: Indices
) -> tuple[Indices, Indices, Indices]:
    """Return the heads, tails and links' codes of the edges from each kept node to a higher number."""
    heads, tails, codes = np.empty((3, len(links) // 2 + 1), np.uint32)
    count = _list_upward(starts, links, kept, numbers, heads, tails, codes)
    return heads[:count], tails[:count], codes[:count]


@in_place
def _list_upward(
    starts: Indices,
    links: Indices,
    kept: Indices,
    numbers: Indices,
    heads: Indices,
    tails: Indices,
    codes: Indices,
) -> int:
    count = 0
    for head in range(len(kept)):
        for link in range(starts[kept[head]], starts[kept[head] + 1]):
            place, tail = np.uint32(count), numbers[links[link, 0]]
            heads[place], tails[place], codes[place] = head, tail, links[link, 1]
            count += tail > head
    return count
