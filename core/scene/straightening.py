"""Lines the slots of a layout up in columns, around the main path, and keeps the order of each rank.

Graphviz knows neither the main path nor an open block's ports, so its columns are only nearly straight.
"""

from bisect import bisect_left
from collections.abc import Sequence
from graphlib import TopologicalSorter
from itertools import pairwise

from onnxlens.core.scene.ports import GAP, MAIN, Link

_SWEEPS = 3


def straighten(
    rows: list[list[int]], widths: Sequence[float], links: Sequence[Link], centres: list[float]
) -> list[float]:
    """Of a connected graph with a main path, whose `centres` do not overlap."""
    rows = [sorted(row, key=centres.__getitem__) for row in rows]
    column, offsets = _columns(rows, links, centres)
    lefts: dict[int, dict[int, float]] = {each: {} for each in column}  # its neighbours, with the least distance
    rights: dict[int, dict[int, float]] = {each: {} for each in column}
    for row in rows:
        for left, right in pairwise(row):
            apart = (widths[left] + widths[right]) / 2 + GAP - 2 + offsets[left] - offsets[right]
            a, b = column[left], column[right]
            lefts[b][a] = rights[a][b] = max(apart, lefts[b].get(a, apart))
    pulls: dict[int, list[tuple[int, float, int]]] = {each: [] for each in column}
    for upper, lower, weight, upper_port, lower_port in links:
        if column[upper] != column[lower]:
            apart = offsets[upper] + upper_port - offsets[lower] - lower_port
            pulls[column[lower]].append((column[upper], apart, weight))
            pulls[column[upper]].append((column[lower], -apart, weight))

    main = column[next(link.upper for link in links if link.weight == MAIN)]
    order, places = list(TopologicalSorter(lefts).static_order()), {main: 0.0}
    for each in order:  # what is to the right of the main path, as close to it as can be
        if each != main and (bounds := [places[left] + gap for left, gap in lefts[each].items() if left in places]):
            places[each] = max(bounds)
    for each in reversed(order):
        if each not in places:
            bounds = [places[right] - gap for right, gap in rights[each].items()]
            places[each] = min(bounds, default=centres[each] - centres[main])

    for _ in range(_SWEEPS):  # each towards what it is wired to, as far as its neighbours let it
        for each in sorted(places, key=lambda each: -abs(places[each])):
            if each != main and pulls[each]:
                wanted = _median([(places[other] + apart, weight) for other, apart, weight in pulls[each]])
                wanted = max([wanted, *(places[left] + gap for left, gap in lefts[each].items())])
                places[each] = min([wanted, *(places[right] - gap for right, gap in rights[each].items())])
    return [places[each] + offset for each, offset in zip(column, offsets, strict=True)]


def _columns(rows: list[list[int]], links: Sequence[Link], centres: list[float]) -> tuple[list[int], list[float]]:
    """For each slot, the top one of its column and its offset from that. The weightiest links come first."""
    rank = {slot: number for number, row in enumerate(rows) for slot in row}
    straight: list[list[tuple[float, float]]] = [[] for _ in rows]
    above: dict[int, Link] = {}
    continued: set[int] = set()

    def bend(link: Link) -> float:
        return abs(centres[link.upper] + link.upper_port - centres[link.lower] - link.lower_port)

    for link in sorted(links, key=lambda link: (-link.weight, bend(link))):
        if link.upper in continued or link.lower in above:
            continue
        others, ends = straight[rank[link.upper]], (centres[link.upper], centres[link.lower])
        at = bisect_left(others, ends)
        if (not at or others[at - 1][1] < ends[1]) and (at == len(others) or ends[1] < others[at][1]):
            others.insert(at, ends)
            above[link.lower] = link
            continued.add(link.upper)
    column, offsets = list(range(len(centres))), [0.0] * len(centres)
    for slot in rank:
        if found := above.get(slot):
            column[slot] = column[found.upper]
            offsets[slot] = offsets[found.upper] + found.upper_port - found.lower_port
    return column, offsets


def _median(pulls: list[tuple[float, int]]) -> float:
    """Of two that pull equally, the one nearer the main path."""
    pulls.sort()
    left = sum(weight for _, weight in pulls)
    for place, weight in pulls:
        left -= 2 * weight
        if left < 0 or (left == 0 and place >= 0):
            break
    return place
