"""Dividing sets of nodes by minimum cuts, until each has one value.

Give a set its best single level, and find a maximum flow. Where an excess is stranded, the nodes that it can reach
lie above the level in every minimizer. Those that cannot go lower are at it, and are done. The cut edges stay full from
then on, so each part is a problem of the same kind, which starts from the flow that it has.
"""

from typing import NamedTuple

import numpy as np

from cvxplap.arrays import Floats, Indices
from cvxplap.compiled import in_place, inner
from cvxplap.rounding import two_sum
from cvxplap.solvers.cuts.levels import TIE, best_level, share_out, slopes
from cvxplap.solvers.cuts.network import FLOW, POWER, Arcs, Costs
from cvxplap.solvers.cuts.push_relabel import FAR, Loads, excess, spread, take_turn

FIRST, LAST, LOW, HIGH, LEVEL, REMAINDER, LINKS, TURN, SETTLED, LIVE = range(10)
"""The columns of a task. Its set is members[FIRST:LAST], whose values lie between LOW and HIGH.

It is being cut at LEVEL + REMAINDER, and has LINKS links. It has had TURN turns of pushing, the last SETTLED of which
found nothing to do, and its first LIVE members still take part. A set whose turn is UNDIVIDED may be in several parts.
"""
COLUMNS, UNDIVIDED = 10, -1

_BELOW, _AT, _ABOVE, _PLACED = -1, 0, 1, 2
# A turn relieves this many nodes for each node that it searched. That grows with the turns, so that they end.
_EFFORT, _TURNS_TO_DOUBLE = 0.6, 16


class Sets(NamedTuple):
    """The nodes, set by set; and for each where it lies, what leaves it along cut edges, and its final value."""

    members: Indices
    places: Indices
    outflows: Floats
    values: Floats


@in_place
def work(
    arcs: Arcs,
    costs: Costs,
    loads: Loads,
    sets: Sets,
    queue: Indices,
    tasks: Floats,
    count: int,
    budget: float,
) -> int:
    """Work on the stack tasks[:count] until about `budget` links have been read. Return how many tasks are left.

    `tasks` needs a row for each of their nodes, and `queue` two places and two more.
    """
    while count and budget > 0:
        task = tasks[count - 1]
        first, last = int(task[FIRST]), int(task[LAST])
        nodes, turn = sets.members[first:last], int(task[TURN])
        budget -= task[LINKS] + len(nodes)
        if turn == 0:
            _choose_level(arcs, costs, loads, sets, nodes, task)
        if turn != UNDIVIDED and task[SETTLED] < 2:
            effort = _EFFORT * (1 + turn // _TURNS_TO_DOUBLE)
            task[LIVE], is_settled = take_turn(arcs, loads, nodes[: int(task[LIVE])], queue, turn % 2, effort)
            task[TURN], task[SETTLED] = turn + 1, (task[SETTLED] + 1) * is_settled
            continue
        if turn != UNDIVIDED:
            _place(arcs, costs, loads, sets, nodes, queue, task)
        count = _stack_parts(arcs, sets, queue, tasks, count - 1)
    return count


@inner
def _choose_level(arcs: Arcs, costs: Costs, loads: Loads, sets: Sets, nodes: Indices, task: Floats) -> None:
    """Set the task's level, and each node's limits and inflow."""
    outflow = lost = gross = 0.0
    for node in nodes:
        outflow, error = two_sum(outflow, sets.outflows[node])
        lost, gross = lost + error, gross + abs(sets.outflows[node])
    task[LEVEL], task[REMAINDER] = best_level(costs, nodes, outflow + lost, gross, task[LOW], task[HIGH])
    for node in nodes:
        inflow, least, most = -sets.outflows[node], 0.0, 0.0
        gross = abs(inflow)
        for link in range(arcs.starts[node], arcs.ends[node]):
            flow = arcs.table[arcs.links[link, 1], FLOW]
            inflow, gross = inflow - flow, gross + abs(flow)
        for cost in range(costs.starts[node], costs.starts[node + 1]):
            below, above, _ = slopes(costs, cost, task[LEVEL])
            least, most = least + below, most + above
        for limit in (least, most):
            inflow = limit if abs(inflow - limit) <= TIE * gross else inflow
        loads.inflows[node], loads.limits[node, 0], loads.limits[node, 1] = inflow, most, -least


@inner
def _place(
    arcs: Arcs, costs: Costs, loads: Loads, sets: Sets, nodes: Indices, queue: Indices, task: Floats
) -> None:
    """Find where each node lies after a maximum flow, and finish those at the level. A tie goes below it."""
    distances, places, count = loads.distances, sets.places, 0
    for node in nodes:
        distances[node], places[node], queue[count] = FAR * (excess(loads, node, 1) <= 0), _AT, node
        count += distances[node] == 0
    for node in queue[: spread(arcs, distances, queue, count, 1)]:
        places[node] = _BELOW
    for place in (_ABOVE, _AT):
        count = 0
        for node in nodes:
            if places[node] == _AT:
                is_seed = excess(loads, node, 0) > 0 if place == _ABOVE else _resists(costs, loads, node)
                distances[node], queue[count] = FAR * (not is_seed), node
                count += is_seed
        for node in queue[: spread(arcs, distances, queue, count, 0)]:
            places[node] = place
    lowest, highest = _ABOVE, _BELOW
    for node in nodes:
        places[node] = _BELOW if distances[node] == FAR else places[node]
        lowest, highest = min(lowest, places[node]), max(highest, places[node])
    for node in nodes:
        if lowest == highest or places[node] == _AT:  # in a set that does not divide, any excess is rounding
            places[node], sets.values[node] = _AT, task[LEVEL]
            share_out(costs, node, task[LEVEL], task[REMAINDER], loads.inflows[node])


@inner
def _resists(costs: Costs, loads: Loads, node: int) -> bool:
    """Whether its own costs would rise if it went below the level."""
    is_curved = False
    for cost in range(costs.starts[node], costs.starts[node + 1]):
        is_curved |= costs.table[cost, POWER] > 0
    return is_curved or excess(loads, node, 1) < 0


@inner
def _stack_parts(arcs: Arcs, sets: Sets, queue: Indices, tasks: Floats, count: int) -> int:
    """Drop the cut edges of task `count`, and put a task for each open part in its stead. Return the new count."""
    first, last, low, high, level = tasks[count, : LEVEL + 1]
    members, old, places, links = sets.members, queue[: int(last - first)], sets.places, arcs.links
    for place in range(len(old)):
        old[place] = members[int(first) + place]
    read = write = int(first)
    for seed in old:
        place = places[seed]
        if place != _ABOVE and place != _BELOW:
            continue
        task, degrees = tasks[count], 0
        task[FIRST], members[write], places[seed] = write, seed, _PLACED * place
        write += 1
        while read < write:
            node = members[read]
            read, kept = read + 1, arcs.starts[node]
            for link in range(arcs.starts[node], arcs.ends[node]):
                other, arc = links[link, 0], links[link, 1]
                if places[other] * place <= 0:
                    sets.outflows[node] += arcs.table[arc, FLOW]
                    continue
                links[kept, 0], links[kept, 1] = other, arc
                kept = np.uint32(kept + 1)
                if places[other] == place:
                    members[write], places[other] = other, _PLACED * place
                    write += 1
            arcs.ends[node], degrees = kept, degrees + int(kept - arcs.starts[node])
        task[LAST], task[LINKS], task[TURN], task[SETTLED] = write, degrees, 0, 0
        task[LIVE] = task[LAST] - task[FIRST]
        task[LOW], task[HIGH] = (level, high) if place == _ABOVE else (low, level)
        count += 1
    return count


def first_task(sets: Sets, low: float, high: float) -> Floats:
    """Return the task of dividing all nodes, as if a cut had put them above `low`."""
    task = np.zeros((1, COLUMNS))
    task[0, [LAST, LEVEL, HIGH, TURN]] = len(sets.members), low, high, UNDIVIDED
    sets.places[:] = _ABOVE
    return task
