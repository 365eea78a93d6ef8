"""Finds repeats and natural sections in a graph from its wiring alone.

Every stretch of an order that runs can be folded without making a cycle. So the graph is put into an order in which
equal parts read alike, and repeats and sections are then stretches of that order.
"""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from onnxlens.core.blocks.grouping import Sources, post_order, reverse

Numbers = NDArray[np.int64]


class Repeat(NamedTuple):
    start: int
    period: int
    times: int

    @property
    def stop(self) -> int:
        return self.start + self.period * self.times


def reading_order(sources: Sources) -> list[int]:
    """Each node right after the side branches that feed it, whatever order the exporter chose."""
    depth: list[int] = []
    for read in sources:
        depth.append(max((depth[source] + 1 for source in read), default=0))
    readers, deepest = reverse(sources), max(depth, default=0)
    deep_first = [sorted(read, key=lambda source: -depth[source]) for read in sources]
    # What all layers share, such as a mask, goes first: left to its first use it would make that layer differ.
    shared = [
        node
        for node, read_by in enumerate(readers)
        if len(read_by) > 2 and max(depth[r] for r in read_by) - min(depth[r] for r in read_by) > deepest / 2
    ]
    ends = sorted((node for node, read_by in enumerate(readers) if not read_by), key=lambda node: -depth[node])
    order = post_order([*shared, *ends[:1]], deep_first)
    place = {node: position for position, node in enumerate(order)}
    # A branch to another output, such as a layer's cache, follows the last node that it needs.
    side = [node for node in post_order(ends[1:], deep_first) if node not in place]
    after: dict[int, int] = {}
    for node in side:
        after[node] = max((place.get(source, after.get(source, -1)) for source in sources[node]), default=-1)
    for node in reversed(side):
        if after[node] < 0:
            after[node] = min((after[reader] for reader in readers[node]), default=-1)
    return sorted(order + side, key=lambda node: (place[node], 0) if node in place else (after[node], 1))


def cut_widths(sources: Sources) -> Numbers:
    """For each gap, before node 0 to after the last, how many nodes above it are read below it."""
    last_read = list(range(len(sources)))
    for reader, read in enumerate(sources):
        for source in read:
            last_read[source] = reader
    change = np.ones(len(sources) + 1, np.int64)
    change[0] = 0
    np.subtract.at(change, np.array(last_read, np.int64) + 1, 1)
    return np.cumsum(change)


def find_repeats(kinds: Sequence[Hashable], sizes: Sequence[int], widths: Numbers) -> list[Repeat]:
    """Stretches in which the same kinds follow each other again and again, apart from each other and in order."""
    codes: dict[Hashable, int] = {}
    tokens = np.array([codes.setdefault(kind, len(codes)) for kind in kinds], np.int64)
    total = np.concatenate([[0], np.cumsum(sizes)])
    candidates = []
    for period in _likely_periods(tokens):
        same = np.concatenate([[False], tokens[period:] == tokens[:-period], [False]])
        runs = np.flatnonzero(same[1:] != same[:-1]).reshape(-1, 2)
        for first, last in runs[runs[:, 1] - runs[:, 0] >= period].tolist():
            times, slack = divmod(last - first + period, period)
            # Of the places where the first unit may start, take the one with the fewest edges between units.
            start = first + int(np.argmin(widths[first + period : first + period + slack + 1]))
            repeat = Repeat(start, period, times)
            covered = int(total[repeat.stop] - total[start])
            if _worth_folding(times, covered // times, period):
                candidates.append((-covered * (times - 1) / times, period, repeat))
    taken, found = np.zeros(len(tokens), bool), []
    for *_, repeat in sorted(candidates):
        if not taken[repeat.start : repeat.stop].any():
            taken[repeat.start : repeat.stop] = True
            found.append(repeat)
    return sorted(found)


def _worth_folding(times: int, nodes_each: int, period: int) -> bool:
    if times == 2:
        return period > 1 and nodes_each >= 24
    return nodes_each >= 5 or times >= 16


def _likely_periods(tokens: Numbers) -> list[int]:
    """The commonest distances from a run of tokens to its previous occurrence, for runs of several lengths."""
    periods, digest, length = {1}, tokens, 1
    while length <= 256 and len(digest) > length:
        order = np.argsort(digest, kind="stable")
        distances = np.diff(order)[digest[order][1:] == digest[order][:-1]]
        periods.update(distance for distance, _ in Counter(distances.tolist()).most_common(10))
        digest = digest[:-length] * (1_000_003 + 2 * length) + digest[length:]  # wraps around, as a hash may
        length *= 2
    return sorted(period for period in periods if 2 * period <= len(tokens))


def find_sections(start: int, stop: int, widths: Numbers, size: int) -> list[tuple[int, int]]:
    """Cut a stretch into pieces of about `size`, where the fewest edges cross."""
    pieces = []
    while stop - start > size * 3 // 2:
        low, high = start + size // 2, min(start + size * 3 // 2, stop - size // 2)
        nearness = np.abs(np.arange(low, high + 1) - start - size) / (size + 1)
        cut = low + int(np.argmin(widths[low : high + 1] + nearness))
        pieces.append((start, cut))
        start = cut
    return [*pieces, (start, stop)]
