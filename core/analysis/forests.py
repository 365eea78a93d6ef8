"""A tree ensemble as a person reads it: its size, what it looks at, and each tree as lines."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from onnxlens.core.graph.elements import Array
from onnxlens.core.operators.families.classical.models import LEAF, MEMBER, Trees
from onnxlens.core.operators.notation import short_number
from onnxlens.core.wording import listing

_SIGNS = ("≤", "<", "≥", ">", "=", "≠")  # in the order of the modes
_MOST_VOTES = 6


class Line(NamedTuple):
    node: int
    guide: str  # the drawing of the branches that lead to it
    text: str
    is_cut: bool  # what lies below it is not listed


class Forest:
    def __init__(self, trees: Trees) -> None:
        self.trees = trees

    @cached_property
    def depth(self) -> int:
        """The most tests on a way from a root to a leaf."""
        trees, level, depth = self.trees, self.trees.roots, 0
        while (level := level[trees.modes[level] != LEAF]).size:
            level, depth = np.unique(np.append(trees.if_true[level], trees.if_false[level])), depth + 1
        return depth

    @cached_property
    def uses(self) -> list[tuple[int, int]]:
        """Each feature with how many tests look at it, the most used first."""
        trees = self.trees
        features, times = np.unique(trees.columns[trees.modes[: len(trees.columns)] != LEAF], return_counts=True)
        return sorted(zip(features.tolist(), times.tolist(), strict=True), key=lambda pair: -pair[1])

    @cached_property
    def _votes(self) -> tuple[Array, Array]:
        order = np.argsort(self.trees.leaves, kind="stable")
        return order, self.trees.leaves[order]

    def path(self, tree: int, row: Array) -> list[int]:
        trees, nodes = self.trees, [int(self.trees.roots[tree])]
        while trees.modes[node := nodes[-1]] != LEAF:
            (passed,) = trees.passes(np.array([node]), row[trees.columns[[node]]])
            nodes.append(int((trees.if_true if passed else trees.if_false)[node]))
        return nodes

    def lines(self, top: int, path: list[int], most: int) -> list[Line]:
        """From `top` down, with as many whole levels as fit into `most` lines, and all of the path."""
        trees, level, total, deepest = self.trees, np.array([top]), 1, 0
        while (level := level[trees.modes[level] != LEAF]).size and (total := total + 2 * level.size) <= most:
            level, deepest = np.append(trees.if_true[level], trees.if_false[level]), deepest + 1
        found, pending, taken = [], [(top, "", "", 0)], set(path)
        while pending:
            node, guide, below, depth = pending.pop()
            is_test = trees.modes[node] != LEAF
            is_cut = is_test and depth >= deepest and node not in taken
            taken.discard(node)  # branches may meet again, and it is followed only once
            found.append(Line(node, guide, self._test(node) if is_test else self._leaf(node), bool(is_cut)))
            if is_test and not is_cut:
                pending.append((int(trees.if_false[node]), f"{below}└ no: ", f"{below}\u2003\u2002", depth + 1))
                pending.append((int(trees.if_true[node]), f"{below}├ yes: ", f"{below}│\u2003", depth + 1))
        return found

    def _test(self, node: int) -> str:
        trees = self.trees
        if trees.modes[node] == MEMBER:
            test = f"is one of {listing([*map(short_number, trees.members[node].tolist())], 6)}"
        else:
            test = f"{_SIGNS[trees.modes[node]]} {trees.splits[node]!s}"  # all its digits: they decide
        return f"x[{trees.columns[node]}] {test}" + ", or is NaN" * bool(trees.missing_is_true[node])

    def _leaf(self, node: int) -> str:
        trees, (order, leaves) = self.trees, self._votes
        own = order[slice(*np.searchsorted(leaves, [node, node + 1]))]
        own = own[np.argsort(-np.abs(trees.weights[own]), kind="stable")]
        is_one_score = trees.scores == 1 or (len(trees.labels) == 2 and np.ptp(trees.targets) == 0)
        names = trees.labels if len(trees.labels) else range(trees.scores)
        votes = [
            short_number(float(trees.weights[each])) + f" for {names[trees.targets[each]]}" * (not is_one_score)
            for each in own
        ]
        return f"gives {listing(votes, _MOST_VOTES) or 'nothing'}"
